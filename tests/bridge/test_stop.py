"""Rules T1 to T9, each through the socket."""

import asyncio

from clawhold import FunctionHost, HostError
from clawhold.hosts.host import SurvivorsError
from tests.kit.processes import shell_host
from tests.kit.puppet import Puppet

STOP_NOTE = "Your owner stopped an earlier request"


async def test_t1_stop_waits_for_no_download_rest_call_or_ack(rig, hub, puppet):
    rig.tune(fetch_within=600, stall_after=600)
    await rig.restart()
    await rig.exchange("hello")
    hub.switches.rest_gate = asyncio.Event()
    hub.switches.full_buffer = True
    await hub.ask("/status")
    hub.say("look", hub.attachment("big.bin", b"x"))
    await hub.until(lambda: hub.requests[-1][0].startswith("/media/"))
    hub.set_behavior("This refetch hangs too.")
    assert await hub.ask("/stop") == "Stopped."
    assert puppet.texts == ["hello"]


async def test_t2_stopped_is_sent_once_every_descendant_is_gone(rig, hub, sleepers):
    await rig.start(shell_host())
    hub.say(f"trap '' TERM; {sleepers.escaping}")
    await sleepers.until(6)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_t2_a_survivor_is_admitted(rig, hub):
    started = asyncio.Event()

    async def leave_two(turn):
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            raise SurvivorsError(2)

    await rig.start(FunctionHost(leave_two))
    hub.say("work")
    await started.wait()
    assert (await hub.ask("/stop")).startswith("I could not end everything: 2 of")


async def test_t2_a_host_that_ignores_its_cancellation_is_not_called_stopped(rig, hub):
    rig.tune(winding_up=0.05)
    await rig.start()
    played = await rig.begin("work")
    played.may_die.clear()
    assert (await hub.ask("/stop")).startswith("I could not end everything")
    await rig.exchange("next")


async def test_t3_t4_nothing_of_a_stopped_turn_is_sent(rig, hub):
    started = asyncio.Queue()

    async def stubborn(turn):
        try:
            started.put_nowait(turn.text)
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            if turn.text == "fail":
                raise HostError("killed") from None
            return "last words"

    await rig.start(stubborn)
    for text in ("speak", "fail"):
        hub.say(text)
        assert await started.get() == text
        await hub.until(lambda: hub.typing.get(hub.agent.chat.id))
        assert await hub.ask("/stop") == "Stopped."
        assert hub.typing[hub.agent.chat.id] is False
        await rig.assert_quiet()
    assert started.empty()


async def test_t5_an_unstoppable_turn_goes_on_and_is_answered(rig, hub):
    await rig.start(Puppet(stoppable=False))
    played = await rig.begin("work")
    assert (await hub.ask("/stop")).startswith("This turn cannot be stopped from here")
    played.answer("late")
    assert (await hub.reply()).text == "late"
    assert STOP_NOTE not in (await rig.exchange("next")).prompt


async def test_t6_the_queue_and_other_conversations_are_untouched(rig, hub):
    puppet = await rig.start(friends=True)
    friend = hub.add_friend("Sam")
    friends_turn = await rig.begin("hi", chat=friend)
    await rig.begin("first")
    hub.say("second")
    hub.say("third")
    assert await hub.ask("/stop") == "Stopped. 2 messages are waiting."
    for text in ("second", "third"):
        (played := await puppet.next()).answer(played.text)
        assert (await hub.reply()).text == text
    friends_turn.answer("still here")
    assert (await hub.reply(friend)).text == "still here"


async def test_t7_the_note_outlasts_a_restart_and_a_failure_but_not_an_answer(rig, hub, puppet):
    await rig.begin("work")
    await hub.ask("/stop")
    await rig.restart()
    failing = await rig.begin("one")
    failing.emit(HostError("boom"))
    await hub.reply()
    assert STOP_NOTE in failing.prompt
    assert failing.turn.session == "session-1"
    assert STOP_NOTE in (await rig.exchange("two")).prompt
    assert STOP_NOTE not in (await rig.exchange("three")).prompt


async def test_t7_new_drops_the_note(rig, hub, puppet):
    await rig.begin("work")
    await hub.ask("/stop")
    await hub.ask("/new")
    assert STOP_NOTE not in (await rig.exchange("one")).prompt


async def test_t8_a_question_and_a_stop_in_one_replay_stop_that_question(rig, hub, puppet):
    await rig.stop()
    for text in ("/help", "question", *["/status"] * 40, "/stop", "next"):
        hub.say(text)
    await rig.start()
    (await puppet.next()).answer()
    await hub.until(lambda: hub.sent[-1].text == "done")
    replies = [sent.text[:8] for sent in hub.sent[1:] if "Tier" not in sent.text]
    assert replies == ["Stopped.", "- /stop:", "done"]
    assert puppet.texts == ["next"]


async def test_t9_a_stop_and_a_finish_have_one_winner(rig, hub, puppet):
    outcomes = set()
    for head_start in range(12):
        played = await rig.begin("work")
        hub.say("/stop")
        for _ in range(head_start):
            await asyncio.sleep(0)
        played.answer()
        replies = [(await hub.reply()).text]
        if replies == ["done"]:
            replies.append((await hub.reply()).text)
        outcomes.add(tuple(replies))
        await rig.assert_quiet()
    assert outcomes == {("done", "Nothing is running."), ("Stopped.",)}


async def test_t9_a_second_stop_joins_the_first(rig, hub, puppet):
    dying = await rig.begin("first")
    dying.may_die.clear()
    for text in ("second", "/stop", "/stop"):
        hub.say(text)
    assert "A turn has been running" in await hub.ask("/status")
    dying.may_die.set()
    assert (await hub.reply()).text == "Stopped. 1 message is waiting."
    assert (await hub.reply()).text == "Your earlier /stop already covered that turn."
    assert (await puppet.next()).text == "second"


async def test_r4_a_stop_with_an_attachment_stops_and_says_what_became_of_it(rig, hub, puppet):
    screenshot, note = hub.attachment("screen.png", b"png"), "The attachment was not passed on."
    await rig.begin("first")
    assert await hub.ask(screenshot, "/stop") == f"Stopped. {note}"
    assert await hub.ask("/stop", screenshot) == f"Nothing is running. {note}"
    assert "screen.png" not in (await rig.exchange("second")).turn.full_prompt
    assert puppet.texts == ["first", "second"]


async def test_t8_t9_a_question_between_two_stops_is_stopped_too(rig, hub, puppet):
    dying = await rig.begin("first")
    dying.may_die.clear()
    for text in ("/stop", "second", "/stop"):
        hub.say(text)
    await hub.sync()
    dying.may_die.set()
    assert [(await hub.reply()).text for _ in range(2)] == ["Stopped."] * 2
    await rig.restart()
    await rig.assert_quiet()
    assert puppet.texts == ["first"]
