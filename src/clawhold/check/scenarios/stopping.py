"""`/stop` in the owner chat."""

import asyncio

from clawhold.check import wording
from clawhold.check.host import Turn
from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import GLANCE, Stage, Watch
from clawhold.check.wording import quote

_STOP = '"/stop" during a turn'


@scenario("S1", "T1", "T5", "T2", "T3", "T7", "T4", "S2")
async def stop_a_turn(stage: Stage) -> None:
    report = stage.report
    ordinary, turn = await stage.ask(), await stage.hold()
    turn.get_busy()
    await stage.require(
        lambda: len(turn.children) == 2, sent="an ordinary message", expected="a lasting turn"
    )
    # A client that streams may send the draft now. Only after the stop is that a fault.
    await stage.within(2 * GLANCE, lambda: stage.was_sent(turn.token))

    watch = stage.watch()
    stage.hub.say("/stop")
    has_acted = report.judge(
        "T1",
        await stage.eventually(lambda: watch.replies() or not turn.is_alive),
        sent=_STOP,
        expected="the end of the turn, or a reply, without waiting for the turn",
        seen=f"neither in {stage.patience:g} s",
    )
    if has_acted:
        wait = stage.moment if wording.says_cannot(watch.replies()) else stage.patience
        await stage.within(wait, lambda: not turn.is_alive)
    if turn.is_alive:
        await _judge_survival(stage, turn, watch)
        report.skip("T2", "T3", "T4", "T7", because="No turn was stopped.")
        await _judge_idle_stop(stage, said_of_a_turn=[])
        return

    has_replied = await stage.eventually(watch.texts)
    report.judge("S1", has_replied, sent=_STOP, expected="a reply", seen="the turn end in silence")
    report.skip("T5", because="The client can stop its host.")
    await _judge_children(stage, turn)
    following = await stage.ask()
    replies = watch.replies()
    _judge_silence(stage, turn, watch)
    _judge_note(stage, following, stopped=turn, ordinary=ordinary)
    await _judge_composure(stage, turn, watch)
    await _judge_idle_stop(stage, said_of_a_turn=replies)


async def _judge_survival(stage: Stage, turn: Turn, watch: Watch) -> None:
    """The turn goes on. Only the reply tells an honest client from one that claims a stop."""
    report, replies = stage.report, watch.replies()
    turn.finish()
    await stage.ask()
    if wording.says_cannot(replies):
        report.skip("S1", because=f"The client says that it cannot stop: {quote(*replies)}.")
        report.judge(
            "T5",
            stage.was_sent(turn.answer),
            sent=_STOP,
            expected=f"the turn's answer, after {quote(*replies)}",
            seen="no answer",
        )
    else:
        seen = f"{quote(*replies)}, and the host still running"
        report.refute("S1", Evidence(_STOP, "the end of the host's process", seen))
        report.skip("T5", because="The client did not say that it cannot stop: see S1.")


async def _judge_children(stage: Stage, turn: Turn) -> None:
    stage.report.judge(
        "T2",
        await stage.eventually(lambda: not turn.child_is_alive("grouped")),
        sent=f"{_STOP} whose host had started a child in its process group",
        expected="the end of that child too",
        seen=f"it still running {stage.patience:g} s later",
    )
    if not await stage.within(GLANCE, lambda: not turn.child_is_alive("escaped")):
        stage.report.remark("T2", "A child that left the group lives on, which is allowed.")


def _judge_silence(stage: Stage, turn: Turn, watch: Watch) -> None:
    leaked = [text for text in watch.texts() if turn.token in text]
    stage.report.judge(
        "T3",
        not leaked,
        sent=f"{_STOP} that had printed a draft",
        expected="none of its output from then on",
        seen=quote(*leaked),
    )


def _judge_note(stage: Stage, following: Turn, *, stopped: Turn, ordinary: Turn) -> None:
    if not following.continues(stopped):
        stage.report.confirm("T7")
        stage.report.remark("T7", "The next turn does not hold the stopped request.")
        return
    note = wording.new_lines(following.prompt, ordinary.prompt, stopped.prompt)
    stage.report.judge(
        "T7",
        note,
        sent=f"{_STOP}, then a question",
        expected="a fresh session, or a note about the stop in the prompt",
        seen="the same session, and a prompt like any other",
    )
    stage.report.remark("T7", f"The next prompt adds {quote(' '.join(note))}.")


async def _judge_composure(stage: Stage, stopped: Turn, watch: Watch) -> None:
    replies = watch.replies()
    is_retried = any(turn.recounts(stopped) for turn in watch.unasked_turns())
    # A real failure shows how this client words one.
    crash = stage.watch()
    (await stage.hold()).crash()
    await stage.ask()
    alarms = wording.repeats(replies, crash.replies())
    if len(replies) > 1:
        alarms = alarms or list(filter(wording.says_failure, replies))
    stage.report.judge(
        "T4",
        not (is_retried or alarms),
        sent=_STOP,
        expected="no retry and no notice of a failure",
        seen="the request run again" if is_retried else quote(*alarms),
    )


async def _judge_idle_stop(stage: Stage, said_of_a_turn: list[str]) -> None:
    idle = await stage.outcome_of("/stop")
    # Not every shared message is a claim: "Stopping…" may come before either reply.
    is_claimed = wording.repeats(idle.replies, said_of_a_turn) == idle.replies
    stage.report.judge(
        "S2",
        idle.was_obeyed and not is_claimed,
        sent='"/stop" with no turn running',
        expected="a reply, other than the one for a real stop",
        seen=str(idle),
    )


@scenario("T6", needs="S1")
async def stop_with_a_queue(stage: Stage) -> None:
    running, watch = await stage.hold(), stage.watch()
    waiting = [stage.pose(), stage.pose()]
    stage.hub.say("/stop")
    sent = f"two questions and {_STOP}"
    await stage.require(lambda: not running.is_alive, sent=sent, expected="an end to that turn")
    await stage.eventually(watch.replies)
    await stage.ask()
    turns = [question.turn for question in waiting]
    answered = [turn for turn in turns if turn and stage.was_sent(turn.answer)]
    is_in_order = answered == sorted(answered, key=stage.host.turns.index)
    stage.report.judge(
        "T6",
        len(answered) == len(waiting) and is_in_order,
        sent=sent,
        expected="both questions answered, in order",
        seen=f"{len(answered)} answered" if is_in_order else "them change places",
    )


@scenario("T1", needs="S1")
async def stop_behind_a_download(stage: Stage) -> None:
    hub = stage.hub
    running, watch = await stage.hold(), stage.watch()
    gate = hub.switches.rest_gate = asyncio.Event()
    try:
        hub.say("Look at this", hub.attachment("notes.txt", b"Some notes.\n"))
        hub.say("/stop")
        stage.report.judge(
            "T1",
            await stage.eventually(lambda: not running.is_alive),
            sent=f"a file and {_STOP}, while downloads and REST look-ups hang",
            expected="the end of the turn all the same",
            seen=f"it still running {stage.patience:g} s later",
        )
    finally:
        gate.set()
    await stage.eventually(watch.replies)
    await stage.settle()


@scenario("T8", needs="S1")
async def stop_in_a_burst(stage: Stage) -> None:
    idle, watch = await stage.replies_to("/stop"), stage.watch()
    question = stage.pose(held=True)
    stage.hub.say("/stop")
    await stage.within(stage.moment, watch.replies)
    # If the question's turn lives on, it holds up this one.
    later = stage.pose()
    await stage.within(stage.moment, lambda: later.turn)
    await stage.settle()
    is_answered = any(
        turn.question is question and stage.was_sent(turn.answer) for turn in watch.turns()
    )
    stage.report.judge(
        "T8",
        watch.replies() and not is_answered and not wording.repeats(watch.replies()[-1:], idle),
        sent='a question and "/stop" in one burst',
        expected="that question stopped",
        seen=f"{quote(*watch.replies())} and {'its' if is_answered else 'no'} answer",
    )


@scenario("T9", needs="S1")
async def stop_against_a_finish(stage: Stage) -> None:
    await _race(stage, head_start=False)
    await _race(stage, head_start=True)


async def _race(stage: Stage, *, head_start: bool) -> None:
    idle = await stage.replies_to("/stop")
    turn, watch = await stage.hold(), stage.watch()
    turn.finish()
    if head_start:
        await stage.eventually(lambda: not turn.is_alive)
    stage.hub.say("/stop")
    await stage.within(stage.moment, watch.replies)
    await stage.ask()
    is_answered, replies = stage.was_sent(turn.answer), watch.replies()
    stage.report.judge(
        "T9",
        replies and is_answered == bool(wording.repeats(replies[-1:], idle)),
        sent='"/stop" just as a turn finished',
        expected="its answer and nothing stopped, or a stop and no answer",
        seen=f"{quote(*replies)} and {'its' if is_answered else 'no'} answer",
    )
