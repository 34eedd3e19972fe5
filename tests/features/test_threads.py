"""Side questions and forks: routing by quote, stopping, and room for turns."""

import asyncio

import pytest

from clawhold import Action, Choice, Phrasebook, Said
from tests.kit.puppet import Puppet
from tests.kit.repository import Checkout

PHRASES = Phrasebook()
SIDE, FORK = "💬 Side question 1", "🌿 Fork 1"


@pytest.fixture
async def host(rig):
    Checkout(rig.workdir).begin()
    return await rig.start(Puppet(is_coding_agent=True, copies_sessions=True, mounts_tools=True))


async def fork(rig, text="write docs"):
    played = await rig.begin(f"/fork {text}")
    assert "It has the branch" in (await rig.hub.reply()).text
    return played


async def test_a_side_question_reads_a_copy_and_leaves_no_trace(rig, hub, host):
    main = await rig.begin("migrate")
    side = await rig.begin("/btw which table?")
    turn = side.turn
    assert (turn.text, turn.session, turn.copies_session) == ("which table?", "session-1", True)
    assert (turn.permissions, turn.tools, turn.workdir) == ("read-only", (), rig.workdir)
    assert "is not your job" in side.prompt
    side.answer("users")
    assert (await hub.reply()).text == f"{SIDE}\n\nusers"
    main.answer()
    await hub.reply()
    assert "users" not in (await rig.exchange("next")).prompt


@pytest.mark.parametrize("quoted", ["answer", "question"])
async def test_a_quote_goes_to_its_thread_also_after_a_restart(rig, hub, host, quoted):
    question = hub.say("/btw why?")
    (await host.next()).answer("because")
    answer = await hub.reply()
    await rig.restart()
    again = await rig.begin("and then?", quote=answer if quoted == "answer" else question)
    assert (again.turn.session, again.turn.copies_session) == ("session-1", False)
    assert (await rig.exchange("plain")).turn.session is None
    again.answer("so")
    assert (await hub.reply()).text == f"{SIDE}\n\nso"


async def test_after_an_idle_day_a_quote_goes_to_the_main_thread(rig, hub, host, monkeypatch):
    (await rig.begin("/btw why?")).answer("because")
    answer = await hub.reply()
    await rig.assert_quiet()
    await rig.restart()
    monkeypatch.setattr("clawhold.bridge.places.threads._IDLE_FOR_GOOD", 0)
    assert "because" in (await rig.exchange("and then?", quote=answer)).prompt
    assert await hub.ask("/threads") == PHRASES.say("thread.none")
    assert rig.rows("SELECT * FROM thread_messages") == []


async def test_a_host_that_cannot_copy_starts_from_the_recent_messages(rig, hub):
    await rig.start(Puppet(is_coding_agent=True))
    await rig.exchange("the word is tangerine")
    side = await rig.begin("/btw which word?")
    assert "cannot copy a conversation" in (await hub.reply()).text
    assert side.turn.session is None
    assert "tangerine" in side.prompt


async def test_a_bare_stop_ends_all_and_names_them_once_they_are_gone(rig, hub, host):
    turns = [await rig.begin("work"), await fork(rig), await rig.begin("/btw why?")]
    hub.say("waits")
    status = await hub.ask("/status")
    assert f"{FORK} · running for" in status
    assert "Side question 2 · running for" in status
    turns[1].may_die.clear()
    hub.say("/stop")
    await asyncio.gather(*(each.was_cancelled.wait() for each in turns))
    (await host.next()).answer()
    assert (await hub.reply()).text == "done"
    turns[1].may_die.set()
    assert (await hub.reply()).text == f"Stopped:\n- Main thread\n- {FORK}\n- 💬 Side question 2"
    await rig.assert_quiet()


async def test_a_quoted_stop_ends_one_thread_or_if_that_is_idle_all(rig, hub, host):
    main, forked = await rig.begin("work"), await fork(rig)
    notice = hub.sent[-1]
    hub.say("/stop", quote=notice)
    assert (await hub.reply()).text == f"{FORK}\n\nStopped."
    assert (forked.is_over.is_set(), main.is_over.is_set()) == (True, False)
    hub.say("/stop", quote=notice)
    assert (await hub.reply()).text == "Stopped."
    assert main.is_over.is_set()


async def test_beyond_the_limit_a_turn_waits_and_outlasts_a_bare_stop(rig, hub, host):
    await rig.restart(parallel_turns=2)
    await rig.begin("work")
    await rig.begin("/btw one")
    assert "limit of turns at once is 2" in await hub.ask("/btw two")
    assert "Side question 2 · waiting to start" in await hub.ask("/status")
    assert (await hub.ask("/stop")).startswith(f"Stopped:\n- Main thread\n- {SIDE}\n\n1 message")
    assert (await host.next()).text == "two"


async def test_with_two_questions_open_only_a_quote_answers(rig, hub, host):
    main, forked = await rig.begin("work"), await fork(rig)
    first = asyncio.ensure_future(main.turn.owner.approve(Action("run", "make")))
    await hub.reply()
    second = asyncio.ensure_future(forked.turn.owner.approve(Action("run", "git push")))
    question = await hub.reply()
    assert question.text.startswith(FORK)
    for guess in ("yes", "/approve"):
        assert await hub.ask(guess) == PHRASES.say("approval.several")
    hub.say("yes", quote=question)
    assert await second
    assert not first.done()


async def test_a_plain_message_is_no_answer_to_a_forks_choice(rig, hub, host):
    forked = await fork(rig)
    choice = asyncio.ensure_future(forked.turn.owner.choose(Choice("Tea?", [("Green", "")])))
    question = await hub.reply()
    for text in ("fix the build", "no, the other build"):
        await rig.exchange(text)
    hub.say("oolong", quote=question)
    assert await choice == ["oolong"]


async def test_new_leaves_the_others_and_the_main_model_hears_what_a_fork_said(rig, hub, host):
    forked = await fork(rig)
    forked.emit(Said("Shall I add a chapter?", "message"))
    await hub.reply()
    assert (await hub.ask("/new")).endswith(f"These go on: {FORK}")
    assert "Shall I add a chapter?" in (await rig.exchange("what did it ask?")).prompt
    assert "chapter" not in (await rig.exchange("thanks")).prompt
    assert not forked.is_over.is_set()


async def test_a_tasks_turn_belongs_to_the_fork_that_started_it(rig, hub, host):
    await rig.restart(permissions="full")
    forked = await fork(rig)
    await forked.call("start_task", command="pwd")
    forked.answer()
    ended = await host.next()
    assert (ended.turn.workdir, ended.turn.session) == (forked.turn.workdir, "session-1")
    assert f"{forked.turn.workdir}\\n" in ended.prompt


async def test_a_kill_runs_no_thread_twice_and_says_which_was_cut(rig, hub, host):
    await fork(rig)
    hub.switches.repeat_on_reconnect = 100
    await rig.restart()
    assert (await hub.reply()).text.startswith(FORK)
    await rig.assert_quiet()
    assert host.texts == ["write docs"]


@pytest.mark.parametrize("command", ["btw", "fork"])
async def test_without_a_text_it_says_how(hub, host, command):
    assert await hub.ask(f"/{command}") == PHRASES.say(f"{command}.how")


@pytest.mark.parametrize("answer", ["yes", "/approve"])
async def test_a_yes_for_a_closed_confirmation_approves_no_other_question(rig, hub, host, answer):
    played = await rig.begin("work")
    (rig.workdir / "a.txt").write_text("changed")
    played.answer()
    await hub.reply()
    assert "Files changed" in (await hub.reply()).text
    forked = await fork(rig)
    push = asyncio.ensure_future(forked.turn.owner.approve(Action("run", "git push")))
    question = await hub.reply()
    assert "Undo the turn" in await hub.ask("/undo")
    await hub.ask("/status")
    assert (await hub.ask(answer)).endswith(PHRASES.say("approval.unclear"))
    assert not push.done()
    hub.say(answer, quote=question)
    assert await push


async def test_an_ok_to_the_main_threads_later_words_goes_there(rig, hub, host):
    forked = await fork(rig)
    push = asyncio.ensure_future(forked.turn.owner.approve(Action("run", "git push")))
    await hub.reply()
    await rig.exchange("fix the build", answer="Shall I add a test?")
    await hub.sync()
    assert (await rig.begin("ok")).text == "ok"
    assert not push.done()


@pytest.mark.parametrize("text", ["/sh touch made", "/fork write docs", "/btw why?"])
async def test_nothing_overtakes_a_waiting_change_of_folder(rig, hub, host, text):
    await rig.begin("work")
    hub.say("/cd ~/other")
    assert await hub.ask(text) == PHRASES.say("command.behind_cd", command=text.split()[0])
    assert (host.texts, (rig.workdir / "made").exists()) == (["work"], False)


@pytest.mark.parametrize("command", ["/fork", "/btw"])
async def test_a_picture_goes_along_into_the_new_thread(rig, hub, host, command):
    await rig.begin("work")
    played = await rig.begin(f"{command} what is this?", hub.attachment("shot.png", b"picture"))
    assert (played.text, [file.path.read_bytes() for file in played.turn.files]) == (
        "what is this?",
        [b"picture"],
    )


async def test_a_copy_of_a_stopped_conversation_is_told_of_the_stop(rig, hub, host):
    await rig.begin("delete the old migrations")
    await hub.ask("/stop")
    forked = await fork(rig)
    assert "Do not continue it" in forked.turn.stop_note
    assert "not interrupted" not in forked.prompt


async def test_a_second_stop_of_several_threads_claims_nothing(rig, hub, host):
    turns = [await rig.begin("work"), await rig.begin("/btw why?")]
    for played in turns:
        played.may_die.clear()
    hub.say("/stop")
    hub.say("/stop")
    await hub.sync()
    for played in turns:
        played.may_die.set()
    replies = [(await hub.reply()).text for _ in range(2)]
    assert replies == [f"Stopped:\n- Main thread\n- {SIDE}", PHRASES.already_stopping()]


async def test_a_stop_that_quotes_the_list_of_threads_says_what_goes_on(rig, hub, host):
    await rig.begin("work")
    forked = await fork(rig)
    hub.say("/threads")
    hub.say("/stop", quote=await hub.reply())
    assert (await hub.reply()).text == f"Stopped:\n- Main thread\n\nThese go on: {FORK}"
    assert not forked.was_cancelled.is_set()


async def test_the_agent_types_until_the_last_thread_is_done(rig, hub, host):
    def is_typing():
        updates = [frame for frame in hub.frames if frame["event"] == "typing.update"]
        return updates[-1]["payload"]["is_typing"]

    main = await rig.begin("work")
    (await rig.begin("/btw why?")).answer()
    await hub.reply()
    await hub.ask("/status")
    assert is_typing()
    main.answer()
    await hub.until(lambda: not is_typing())


async def test_a_recall_reaches_the_recent_messages_of_a_thread_that_waits(rig, hub):
    host = await rig.start(Puppet(is_coding_agent=True), parallel_turns=1)
    secret = hub.say("the password is tangerine")
    (await host.next()).answer("Noted, thanks.")
    await hub.reply()
    main = await rig.begin("work")
    hub.say("/btw why?")
    hub.recall(secret)
    await hub.sync()
    main.answer()
    prompt = (await host.next()).prompt
    assert "Noted, thanks." in prompt
    assert "tangerine" not in prompt
