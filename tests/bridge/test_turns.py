"""A turn's ordinary life: its prompt, typing, reply, and each way that it fails."""

import asyncio
import logging

import pytest

from clawhold import Action, Cause, HostError, Retrying, SessionLostError, Working
from tests.kit.processes import eventually, shell_host
from tests.kit.puppet import Puppet


def typing_frames(hub):
    return [frame for frame in hub.frames if frame["event"] == "typing.update"]


async def test_there_is_one_greeting_ever_even_if_its_ack_is_lost(rig, hub):
    hub.switches.lose_acks = 1
    await rig.start()
    await rig.restart()
    await rig.stop()
    await rig.pair(repair=True)
    await rig.start()
    await rig.assert_quiet()
    assert len(hub.sent) == 2


async def test_typing_is_repeated_while_the_turn_lives_and_then_ended(rig, hub):
    rig.tune(typing_every=0.01)
    await rig.start()
    played = await rig.begin("work")
    await hub.until(lambda: len(typing_frames(hub)) >= 3)
    assert typing_frames(hub)[0]["to"] == {"id": hub.owner.id, "type": "direct"}
    played.answer()
    await hub.until(lambda: hub.typing[hub.agent.chat.id] is False)


@pytest.mark.parametrize(
    "silence",
    [
        *("<clawchat:no-reply/>", "<clawchat:no_reply />", "CLAWCHAT:NOREPLY", "[silent]"),
        *(" NO_REPLY ", "NO_REPLY.", "**NO REPLY**。", "_SILENT._"),
    ],
)
async def test_a_silence_token_suppresses_the_reply(rig, puppet, silence):
    (await rig.begin("hi")).answer(silence)
    await rig.assert_quiet()


@pytest.mark.parametrize("answer", ["Say CLAWCHAT:SILENT.", "`<clawchat:no-reply/>`", "No reply."])
async def test_talk_of_the_token_reaches_the_owner_but_no_guest(rig, hub, answer):
    await rig.start(friends=True)
    await rig.exchange("What keeps you quiet?", answer=answer)
    (await rig.begin("hi", chat=(sam := hub.add_friend("Sam")))).answer(answer)
    await rig.exchange("again", chat=sam)


async def test_an_empty_answer_is_not_left_to_look_like_a_hang(rig, hub, puppet):
    (await rig.begin("hi")).answer(" \n")
    assert (await hub.reply()).text == "The turn ended without a reply."


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (HostError("detail", Cause.LOGGED_OUT), "Puppet is not logged in"),
        (HostError("detail", Cause.USAGE_LIMIT), "Puppet has reached a usage limit"),
        (HostError("detail", Cause.MISSING), "Puppet could not be started"),
        (HostError("detail"), "Puppet failed"),
        (KeyError("detail"), "Puppet failed"),
    ],
)
async def test_a_failure_is_one_message_and_keeps_the_session(rig, hub, puppet, error, words):
    (await rig.begin("hi")).emit(error)
    reply = (await hub.reply()).text
    assert reply.startswith(words)
    assert "detail" in reply
    assert (await rig.exchange("again")).turn.session == "session-1"


async def test_a_lost_session_gets_one_fresh_start_and_no_second(rig, hub, puppet):
    await rig.exchange("one")
    (await rig.begin("two")).emit(SessionLostError("gone"))
    fresh = await puppet.next()
    assert (fresh.text, fresh.turn.session) == ("two", None)
    fresh.emit(SessionLostError("gone"))
    assert "could not be found" in (await hub.reply()).text
    assert "Puppet failed" in (await hub.reply()).text
    assert puppet.texts == ["one", "two", "two"]


async def test_another_hosts_session_id_is_not_used(rig, puppet):
    await rig.exchange("one")
    await rig.restart(Puppet(name="Other"))
    assert (await rig.exchange("two")).turn.session is None


async def test_a_timeout_cancels_the_turn_and_tells_the_next(rig, hub):
    await rig.start(turn_timeout=0.2)
    played = await rig.begin("work")
    assert "timed out" in (await hub.reply()).text
    assert played.was_cancelled.is_set()
    await rig.restart(turn_timeout=60)
    assert "was interrupted" in (await rig.exchange("next")).prompt


async def test_an_unstoppable_turn_that_times_out_is_not_said_to_be_ended(rig, hub):
    await rig.start(Puppet(stoppable=False), turn_timeout=0.2)
    assert "its work may go on" in await hub.ask("work")


async def test_a_streaming_host_that_falls_silent_is_ended(rig, hub):
    rig.tune(silence=0.05)
    await rig.start(Puppet(streams=True))
    assert "Puppet was silent" in await hub.ask("work")


async def test_the_next_turn_waits_for_the_hosts_exit_but_the_reply_does_not(rig, hub):
    class Lingering(Puppet):
        may_exit = asyncio.Event()

        async def run(self, turn):
            async for event in super().run(turn):
                yield event
            await self.may_exit.wait()

    host = await rig.start(Lingering())
    await rig.exchange("one")
    hub.say("two")
    await hub.ask("/status")
    assert host.texts == ["one"]
    host.may_exit.set()
    assert (await host.next()).text == "two"


async def test_a_session_is_briefed_again_only_when_its_instructions_change(rig, hub):
    await rig.start(Puppet(keeps_instructions=True))
    await rig.exchange("one")
    assert hub.agent.behavior not in (await rig.exchange("two")).prompt
    hub.set_behavior("Rhyme.")
    assert "Rhyme." in (await rig.exchange("three")).prompt
    assert "Rhyme." not in (await rig.exchange("four")).prompt


async def test_the_saved_behavior_serves_while_rest_hangs(rig, hub):
    rig.tune(fetch_within=0.05)
    hub.switches.rest_gate = asyncio.Event()
    await rig.start()
    assert hub.agent.behavior in (await rig.exchange("hi")).turn.instructions


async def test_a_persona_saved_on_windows_reads_like_a_clean_one(rig, puppet, caplog):
    persona = rig.workdir / "clawchat" / "agent.md"
    persona.parent.mkdir()
    persona.write_text("Un búho.\nSabio.")
    clean = (await rig.exchange("hi")).turn.instructions
    persona.write_bytes("Un búho.\r\nSabio.\r\n".encode("utf-8-sig"))
    assert (await rig.exchange("hi")).turn.instructions == clean
    persona.write_bytes("Un búho.".encode("utf-16"))
    assert "Save it as UTF-8" in (await rig.exchange("hi")).turn.instructions
    assert "Save it as UTF-8" in caplog.text


async def test_the_transcript_is_bounded_and_keeps_the_newest(rig):
    await rig.start(Puppet(remembers=False))
    for number in range(30):
        played = await rig.exchange(f"question {number}. " + "x" * 5000)
    assert "question 28." in played.prompt
    assert "question 0." not in played.prompt
    assert len(played.prompt) < 30_000


async def test_past_the_queues_limit_a_message_is_refused_and_stop_still_works(rig, hub, puppet):
    await rig.begin("work")
    for number in range(200):
        hub.say(str(number))
    assert (await hub.ask("one too many")).startswith("200 messages are already waiting")
    assert await hub.ask("/stop") == "Stopped. 200 messages are waiting."
    for number in range(200):
        (played := await puppet.next()).answer(played.text)
        assert (await hub.reply()).text == str(number)
    await rig.assert_quiet()


async def test_neither_text_nor_tokens_reach_the_log_the_prompt_or_the_host(
    rig, hub, caplog, monkeypatch
):
    monkeypatch.setenv("CLAWCHAT_TOKEN", "from-the-environment")
    caplog.set_level(logging.DEBUG, "clawhold")
    await rig.start(shell_host())
    environment = await hub.ask("env | grep -e CLAW -e eyJ # private words")
    await hub.ask("echo private words >&2; exit 3")
    assert "CLAWHOLD_ROLE=owner" in environment
    assert "owner chat: turn answered" in caplog.text
    for secret in ("private words", "from-the-environment", hub.grants[0].access):
        assert secret not in caplog.text + environment


async def test_progress_comes_at_growing_intervals_and_never_after_a_stop(rig, hub):
    rig.tune(first_progress=0.1)
    await rig.start()
    played = await rig.begin("work")
    played.emit(Working("pytest `-x`\n" + "long " * 50))
    await hub.until(lambda: "pytest" in hub.sent[-1].text and len(hub.sent) > 3)
    line = hub.sent[-1].text
    assert line.startswith("Still working (")
    assert "`pytest '-x' long" in line
    assert len(line) < 100
    assert hub.sent[3].accepted_at - hub.sent[1].accepted_at > 300
    hub.say("/stop")
    while (await hub.reply()).text != "Stopped.":
        pass
    await rig.assert_quiet()


async def test_progress_can_be_off_or_full(rig, hub):
    rig.tune(first_progress=0.01, retry_notice=0, typing_every=0.05)
    await rig.start(progress="off")
    played = await rig.begin("work")
    played.emit(Retrying())
    await hub.until(lambda: len(typing_frames(hub)) > 2)
    played.answer()
    assert (await hub.reply()).text == "done"

    await rig.restart(progress="full")
    (await rig.begin("work")).emit(Working("x" * 300))
    await hub.until(lambda: "x" * 300 in hub.sent[-1].text)


async def test_retrying_is_told_once_however_many_attempts_follow(rig, hub):
    rig.tune(retry_notice=0)
    await rig.start()
    played = await rig.begin("work")
    played.emit(Retrying())
    assert "is retrying" in (await hub.reply()).text
    played.emit(Retrying())
    await eventually(played.moves.empty)
    played.answer()
    assert (await hub.reply()).text == "done"


async def test_waiting_for_the_owner_does_not_count_towards_a_timeout(rig, hub):
    async def ask_first(turn):
        return str(await turn.owner.approve(Action("run", "make")))

    rig.tune(typing_every=0.2)
    await rig.start(ask_first, turn_timeout=1)
    await hub.ask("work")
    await hub.until(lambda: len(typing_frames(hub)) > 7)
    assert await hub.ask("yes") == "True"


async def test_one_retry_that_may_have_succeeded_is_never_called_retrying(rig, hub):
    rig.tune(retry_notice=0.01, first_progress=0.05)
    await rig.start()
    (await rig.begin("work")).emit(Retrying())
    for _ in range(2):
        assert (await hub.reply()).text.startswith("Still working")


@pytest.mark.parametrize(
    ("answer", "words"),
    [(" " * 90_000 + "x", "reply.md"), (None, "failed before")],
    ids=["blank for pages", "no text"],
)
async def test_an_answer_that_cannot_be_sent_still_gets_a_reply(rig, hub, puppet, answer, words):
    (await rig.begin("work")).answer(answer)
    assert words in str((await hub.reply()).fragments)
    assert rig.rows("SELECT * FROM inbox") == []


async def test_each_folder_and_host_keeps_a_session_of_its_own(rig):
    await rig.start()
    await rig.exchange("one")
    await rig.restart(workdir=rig.workdir.parent)
    assert (await rig.exchange("two")).turn.session is None
    await rig.restart(Puppet(name="Other"), workdir=rig.workdir)
    assert (await rig.exchange("three")).turn.session is None
    await rig.restart(Puppet())
    assert (await rig.exchange("four")).turn.session == "session-1"
    await rig.restart(workdir=rig.workdir.parent)
    assert (await rig.exchange("five")).turn.session == "session-2"


async def test_instructions_count_as_given_only_once_a_turn_was_answered(rig, hub):
    await rig.start(Puppet(keeps_instructions=True))
    (await rig.begin("one")).emit(HostError("refused"))
    await hub.reply()
    assert hub.agent.behavior in (await rig.exchange("two")).prompt
    assert hub.agent.behavior not in (await rig.exchange("three")).prompt
