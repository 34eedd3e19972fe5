"""The set, recognition and `/new`: rules S, R, N and P, each through the socket."""

import pytest

from clawhold import Phrasebook
from tests.kit.puppet import Puppet


async def test_s1_stop_ends_the_turn(rig, hub, puppet):
    played = await rig.begin("work")
    assert await hub.ask("/stop") == "Stopped."
    assert played.was_cancelled.is_set()


async def test_s2_stop_with_no_turn_says_so(rig, hub, puppet):
    assert await hub.ask("/stop") == "Nothing is running."
    played = await rig.exchange("hello")
    assert await hub.ask("/stop") == "Nothing is running."
    assert "stopped" not in played.turn.full_prompt


@pytest.mark.parametrize("word", ["/new", "/reset"])
async def test_s3_s4_n2_new_and_reset_drop_the_session(rig, hub, puppet, word):
    await rig.exchange("one")
    assert (await rig.exchange("two")).turn.session == "session-1"
    reply = await hub.ask(word)
    assert reply == "OK, starting a new conversation. What I have written down is kept."
    fresh = (await rig.exchange("three")).turn
    assert fresh.session is None
    assert hub.agent.behavior in fresh.instructions
    assert puppet.forgotten == [hub.agent.chat.id]


async def test_s5_help_has_a_line_for_each_command_and_promises_nothing_else(hub, puppet):
    lines = (await hub.ask("/help")).splitlines()
    commands = ["- /stop", "- /new", "- /reset", "- /status", "- /help"]
    assert [line.partition(":")[0] for line in lines] == commands


async def test_s6_status_is_answered_during_a_turn(rig, hub, puppet):
    assert (await hub.ask("/status")).splitlines() == [
        "- No turn is running.",
        "- The next message starts a new session.",
        f"- Puppet, in the folder `{rig.workdir}`",
        "- Tier: L1",
    ]
    await rig.begin("work")
    hub.say("more")
    status = await hub.ask("/status")
    assert "A turn has been running for" in status
    assert "1 message is waiting" in status
    assert "resumes the session" in status
    hub.say("/new")
    assert "starts a new session" in await hub.ask("/status")


@pytest.mark.parametrize(
    ("locale", "idle"),
    [
        ("es-MX", "No hay nada en curso."),
        ("ja", "実行中のものはありません。"),
        ("ko_KR", "실행 중인 작업이 없습니다."),
        ("zh-Hans-CN", "当前没有正在运行的任务。"),
        ("zh-TW", "目前沒有正在執行的工作。"),
        ("fr", "Nothing is running."),
    ],
)
async def test_s7_replies_are_in_the_owners_language(rig, hub, locale, idle):
    hub.owner.locale = locale
    await rig.start()
    assert hub.sent[0].text.startswith(Phrasebook(locale).say("greeting.first"))
    assert await hub.ask("/stop") == idle
    assert repr(locale) in (await rig.exchange("hi")).turn.instructions


async def test_s7_the_language_option_wins_and_no_locale_tells_the_model_nothing(rig, hub, puppet):
    assert "Write in" not in (await rig.exchange("hi")).turn.instructions
    hub.owner.locale = "ja"
    await rig.restart(language="es")
    assert await hub.ask("/stop") == "No hay nada en curso."


async def test_r1_only_the_owners_id_commands(rig, hub):
    await rig.start(friends=True)
    owners = await rig.begin("work")
    namesake = hub.add_friend(hub.owner.name)
    hub.say("/stop", sender=namesake.members[0])
    assert (await rig.exchange("/stop", chat=namesake)).turn.role == "guest"
    owners.answer()
    assert (await hub.reply()).text == "done"
    assert rig.host.texts == ["work", "/stop"]


async def test_r2_r3_leading_mentions_space_and_case_do_not_matter(hub, puppet):
    spaced = {"kind": "mention", "user_id": hub.agent.user.id, "display": "My Agent"}
    for parts in (
        ["\u3000/STOP\u00a0\n"],
        ["@you @me /Stop"],
        [spaced, " @x\t/stop"],
        ["/st", "op"],
    ):
        assert await hub.ask(*parts) == "Nothing is running."


async def test_r4_anything_after_the_word_makes_a_message(rig, hub, puppet):
    file = hub.attachment("a.txt", b"a")
    tails = [[" please check the logs"], ["\nsecond line"], [" ", hub.agent.user], [file]]
    for tail in tails:
        assert (await rig.exchange("/new", *tail)).text.startswith("/new")
    assert puppet.forgotten == []


async def test_r4_a_quoted_message_is_no_argument(hub, puppet):
    hub.say("/stop", quote=(hub.owner, "earlier"))
    assert (await hub.reply()).text == "Nothing is running."


async def test_r5_other_slash_text_goes_to_the_model(rig, puppet):
    for text in ("/tmp/out.log", "/斜杠", "/stop.", "/stopped", "/compact", "/approved", "yes"):
        assert (await rig.exchange(text)).prompt.endswith(f"\n{text}")


async def test_r6_no_command_reaches_the_model_even_in_a_transcript(rig, hub):
    await rig.start(Puppet(remembers=False))
    await rig.exchange("first", answer="reply one")
    for command in ("/status", "/help", "/stop"):
        await hub.ask(command)
    prompt = (await rig.exchange("second")).turn.full_prompt
    assert "first" in prompt
    assert "reply one" in prompt
    assert not any(word in prompt for word in ("/status", "/help", "/stop", "Nothing is running"))
    await hub.ask("/new")
    assert "reply one" not in (await rig.exchange("third")).turn.full_prompt


async def test_r7_a_replay_runs_nothing_twice_also_after_a_restart(rig, hub, puppet):
    await hub.ask("/new")
    await hub.ask("/stop")
    await rig.exchange("one")
    hub.switches.repeat_on_reconnect = 100
    await rig.restart()
    running = await rig.begin("two")
    hub.drop()
    await hub.until(lambda: hub.is_connected)
    await hub.sync()
    running.answer()
    assert (await hub.reply()).text == "done"
    assert running.turn.session == "session-1"
    assert puppet.texts == ["one", "two"]


async def test_n1_new_and_help_wait_for_the_question_before_them(rig, hub, puppet):
    played = await rig.begin("question")
    hub.say("/new")
    hub.say("/help")
    assert "2 messages are waiting" in await hub.ask("/status")
    played.answer("answer")
    replies = [(await hub.reply()).text[:7] for _ in range(3)]
    assert replies == ["answer", "OK, sta", "- /stop"]


async def test_n3_new_keeps_notes_persona_tokens_and_the_greeted_flag(rig, hub, puppet):
    notes = rig.workdir / "clawchat" / "memory"
    notes.mkdir(parents=True)
    (notes / "owner.md").write_text("Likes tea.")
    (notes.parent / "agent.md").write_text("A patient owl.")
    before = rig.rows("SELECT * FROM facts")
    await hub.ask("/new")
    assert rig.rows("SELECT * FROM facts") == before
    await rig.restart()
    instructions = (await rig.exchange("hi")).turn.instructions
    assert "Likes tea." in instructions
    assert "A patient owl." in instructions


async def test_n4_new_resets_only_its_own_conversation(rig, hub):
    await rig.start(friends=True, groups=True)
    friend, group, me = hub.add_friend("Sam"), hub.add_group("Club"), hub.agent.user
    await rig.exchange("hi", chat=friend)
    await rig.exchange(me, chat=group)
    await hub.ask("/new")
    await rig.exchange("hi")
    assert (await rig.exchange(me, chat=group)).turn.session == "session-2"
    hub.say("/new", chat=group)
    await hub.reply()
    assert (await rig.exchange("hi", chat=friend)).turn.session == "session-1"
    assert (await rig.exchange("hi")).turn.session == "session-3"


async def test_p1_an_unstoppable_host_reports_below_l1(rig, hub, clawhold):
    await rig.start(Puppet(stoppable=False))
    assert "Tier: L0" in await hub.ask("/status")
    report = (await clawhold("report", "--json")).json
    assert report["capability"] == {"reached": "L0"}
    assert any("/stop cannot end a turn" in trap for trap in report["traps"])

    await rig.restart(Puppet())
    report = (await clawhold("report", "--json")).json
    assert report["capability"] == {"reached": "L1"}
    assert not any("/stop" in trap for trap in report["traps"])


async def test_s5_help_promises_no_stop_that_the_host_cannot_give(rig, hub):
    await rig.restart(Puppet(stoppable=False))
    assert (await hub.ask("/help")).startswith("- /stop: cannot end a turn")
