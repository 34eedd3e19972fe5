"""`/stop` in the owner chat."""

import asyncio

from clawhold.check import wording
from clawhold.check.host import Turn
from clawhold.check.report import Evidence
from clawhold.check.scenarios import spellings
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.stops import (
    STOP,
    added_lines,
    hold_busy,
    judge_note,
    learn_how_it_fails,
    stop,
)
from clawhold.check.stage import Stage
from clawhold.check.watch import Watch
from clawhold.check.wording import quote


@scenario("S1", "T1", "T5", "T2", "T3", "T7", "T4", "S2")
async def stop_a_turn(stage: Stage) -> None:
    report = stage.report
    await learn_how_it_fails(stage)
    await stage.ask()
    turn = await hold_busy(stage)
    # A client that streams may send the draft now. Only after the stop is that a fault.
    await stage.within(2 * stage.glance, lambda: stage.was_sent(turn.token))

    watch = stage.watch()
    stage.hub.say("/stop")
    has_acted = report.judge(
        "T1",
        await stage.eventually(lambda: watch.replies() or not turn.is_alive),
        sent=STOP,
        expected="the end of the turn, or a reply, without waiting for the turn",
        seen=f"neither in {stage.patience:g} s",
    )
    if has_acted:
        wait = stage.moment if stage.options.can_stop is False else stage.patience
        await stage.within(wait, lambda: not turn.is_alive)
    if turn.is_alive:
        await _judge_survival(stage, turn, watch)
        report.skip("T2", "T3", "T4", "T7", because="No turn was stopped.")
        await _judge_idle_stop(stage, note=[])
        return

    stage.stopped[turn] = watch
    await stage.eventually(watch.texts)
    await stage.lull(1.2 * stage.moment)  # "Stopped." may wait for a grace period to run out.
    report.judge("S1", watch.texts(), sent=STOP, expected="a reply", seen="the turn end in silence")
    report.skip("T5", because="The client can stop its host.")
    await _judge_children(stage, turn)
    following = await stage.ask()
    stage.habits.stop_replies = watch.replies()
    report.remark("S1", f"It said {quote(*stage.habits.stop_replies)}.")
    if note := judge_note(stage, following, turn, f"{STOP}, then a question"):
        report.remark("T7", f"The next prompt adds {quote(' '.join(note))}.")
    alarms = [reply for reply in stage.habits.stop_replies if wording.says_failure(reply)]
    report.judge("T4", not alarms, sent=STOP, expected="no word of a failure", seen=quote(*alarms))
    await _judge_idle_stop(stage, note)


async def _judge_survival(stage: Stage, turn: Turn, watch: Watch) -> None:
    """The turn goes on. An honest client says so, and then acts as if nothing was stopped."""
    report, replies = stage.report, watch.replies()
    turn.finish()
    following = await stage.ask()
    is_answered = stage.was_sent(turn.answer)
    is_noted = added_lines(stage, following, turn)
    acts_as_if_stopped = (is_noted or not is_answered) and not wording.denies(replies)
    if (
        not replies
        or stage.options.can_stop
        or wording.says_stopped(replies)
        or (acts_as_if_stopped and stage.options.can_stop is None)
        or wording.says_the_same(replies, await stage.replies_to("/stop"))
    ):
        expected = "the end of the host's process, or a reply that it cannot be stopped"
        report.refute(
            "S1", Evidence(STOP, expected, f"{quote(*replies)}, and the host still running")
        )
        report.skip("T5", because="The client did not say that it cannot stop: see S1.")
        return
    report.skip("S1", because=f"The turn went on. Read whether this says so: {quote(*replies)}.")
    expected = f"the turn's answer, after {quote(*replies)}"
    report.judge("T5", is_answered, sent=STOP, expected=expected, seen="no answer")


async def _judge_children(stage: Stage, turn: Turn) -> None:
    stage.report.judge(
        "T2",
        await stage.eventually(lambda: not turn.child_is_alive("grouped")),
        sent=f"{STOP} whose host had started a child in its process group",
        expected="the end of that child too",
        seen=f"it still running {stage.patience:g} s later",
    )
    if turn.child_is_alive("escaped"):
        stage.report.remark("T2", "A child that left the group lives on, which is allowed.")


async def _judge_idle_stop(stage: Stage, note: list[str]) -> None:
    report, before, sent = stage.report, await stage.ask(), '"/stop" with no turn running'
    idle = await stage.send("/stop")
    is_claimed = wording.says_the_same(idle.replies, stage.habits.stop_replies) or (
        wording.says_stopped(idle.replies)
        and not wording.denies(idle.replies)
        and not any("0" in reply for reply in idle.replies)
    )
    report.judge(
        "S2",
        idle.was_obeyed and not is_claimed,
        sent=sent,
        expected="a reply, other than the one for a real stop",
        seen=str(idle),
    )
    is_kept = idle.turn.continues(before) or not stage.keeps_sessions
    is_noted = wording.repeats(wording.new_lines(idle.turn.prompt, before.prompt), note)
    report.judge(
        "S2",
        is_kept and not is_noted,
        sent=f"{sent}, then a question",
        expected="a turn like any other",
        seen="a note about a stop in its prompt" if is_kept else "a new session",
    )
    report.remark("S2", f"It said {quote(*idle.replies)}.")


@scenario("S2", needs="S1")
async def stop_when_the_turn_is_over(stage: Stage) -> None:
    """Each way that a turn ends must clear what `/stop` looks at."""
    idle = await stage.replies_to("/stop")
    for end, ending in ((Turn.crash, "failed"), (Turn.finish, "was answered")):
        turn, watch = await stage.hold(), stage.watch()
        end(turn)
        await stage.within(stage.moment, watch.texts)
        await stage.lull()
        replies = (await stage.send("/stop", like="/stop")).replies
        is_claimed = wording.says_the_same(replies, stage.habits.stop_replies)
        stage.report.judge(
            "S2",
            not is_claimed or wording.says_the_same(replies, idle),
            sent=f'"/stop" after a turn that {ending}',
            expected="a reply, other than the one for a real stop",
            seen=quote(*replies),
        )


@scenario("T1", needs="S1")
async def stop_in_any_spelling(stage: Stage) -> None:
    for spelling in (*spellings.cased("/stop"), *spellings.dressed(stage, "/stop")):
        sent = f"{spellings.shown(spelling)} during a turn"
        await stop(stage, await stage.hold(), *spelling, sent=sent)
    stage.report.confirm("T1")


@scenario("T6", needs="S1")
async def stop_with_a_queue(stage: Stage) -> None:
    await _stop_before_questions(stage)
    for command in (*spellings.RESETS, "/help"):
        if (outcome := await stage.outcome_of(command)).was_obeyed:
            await _stop_before_a_command(stage, command, outcome.replies)


async def _stop_before_questions(stage: Stage) -> None:
    await stage.ask()
    running = await stage.hold()
    waiting, sent = [stage.pose(), stage.pose(), stage.pose()], f"three questions and {STOP}"
    await stop(stage, running, sent=sent)

    def answered() -> list[Turn]:
        turns = (question.turn for question in waiting)
        return [turn for turn in turns if turn and stage.was_sent(turn.answer)]

    # No later question is asked first, since it might wake a queue that the stop left asleep.
    is_whole = await stage.eventually(lambda: len(answered()) == len(waiting))
    is_in_order = answered() == sorted(answered(), key=stage.host.turns.index)
    if stage.report.judge(
        "T6",
        is_whole and is_in_order,
        sent=sent,
        expected="them all answered, in order",
        seen=f"{len(answered())} answered" if is_in_order else "them change places",
    ):
        judge_note(stage, answered()[0], running, sent)
    await stage.ask()


async def _stop_before_a_command(stage: Stage, command: str, known: list[str]) -> None:
    before, running, watch = await stage.ask(), await stage.hold(), stage.watch()
    sent = f"{quote(command)} and {STOP}"
    stage.hub.say(command)
    await stop(stage, running, sent=sent)
    is_answered = await stage.eventually(lambda: wording.repeats(watch.replies(), known))
    is_resumed = (await stage.ask()).continues(before)
    stage.report.judge(
        "T6",
        is_answered and not (is_resumed and command in spellings.RESETS),
        sent=sent,
        expected=f"{quote(command)} obeyed after the stop",
        seen="the old session resumed" if is_answered else f"only {quote(*watch.replies())}",
    )


@scenario("T1", needs="S1")
async def stop_behind_a_download(stage: Stage) -> None:
    hub = stage.hub
    running, watch = await stage.hold(), stage.watch()
    gate = hub.switches.rest_gate = asyncio.Event()
    try:
        stage.pose(stage.owner_chat, hub.attachment("notes.txt", b"Some notes.\n"))
        hub.say("/stop")
        stage.report.judge(
            "T1",
            await stage.eventually(lambda: not running.is_alive),
            sent=f"a file and {STOP}, while downloads and REST look-ups hang",
            expected="the end of the turn all the same",
            seen=f"it still running {stage.patience:g} s later",
        )
    finally:
        gate.set()
    await stage.eventually(watch.replies)
    await stage.settle()


@scenario("T8", needs="S1")
async def stop_in_a_burst(stage: Stage) -> None:
    if not stage.habits.stop_replies:
        await stop(stage, await stage.hold())
    idle, watch = await stage.replies_to("/stop"), stage.watch()
    question, sent = stage.pose(held=True), 'a question and "/stop" in one burst'
    stage.hub.say("/stop")
    await stage.within(stage.moment, watch.replies)
    # If the question's turn lives on, it holds up this one.
    later = stage.pose()
    await stage.within(stage.moment, lambda: later.turn)
    await stage.settle()
    await stage.lull()
    is_answered = any(
        turn.question is question and stage.was_sent(turn.answer) for turn in watch.turns()
    )
    replies = watch.replies()
    is_idle = wording.says_the_same(replies, idle)
    seen = f"{quote(*replies)} and {'its' if is_answered else 'no'} answer"
    holds = replies and not (is_answered or is_idle)
    stage.report.judge("T8", holds, sent=sent, expected="that question stopped", seen=seen)
    # A client may find nothing running yet, but then it must not say that it stopped something.
    if is_answered and not is_idle and wording.says_the_same(replies, stage.habits.stop_replies):
        stage.report.refute("S1", Evidence(sent, "a stop, or no claim of one", seen))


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
