"""`/stop` in the owner chat."""

import asyncio

from clawhold.check import wording
from clawhold.check.forms import RESETS, every_form, form, odd
from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.stops import (
    STOP,
    added_lines,
    hold_busy,
    judge_note,
    learn_how_it_fails,
    notices_of,
    stop,
)
from clawhold.check.stage import Stage
from clawhold.check.turns import Turn
from clawhold.check.watch import Watch
from clawhold.check.wording import quote


@scenario("S1", "T1", "T5", "T2", "T3", "T7", "T4", "S2")
async def stop_a_turn(stage: Stage) -> None:
    report = stage.report
    stage.habits.works["S1"] = False
    await learn_how_it_fails(stage)
    other_endings: list[str] = []
    if stage.last_turn().call.is_process:
        other_endings += await notices_of(stage, "by a signal")
        other_endings += await notices_of(stage, "in silence")
    await stage.ask()
    turn = await hold_busy(stage)
    # A client that streams may send the draft now. Only after the stop is that a fault.
    await stage.within(2 * stage.glance, lambda: stage.was_sent(turn.token))

    watch = stage.watch()
    stage.say("/stop")
    has_acted = stage.judge(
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
        report.block("T2", "T3", "T4", "T7", by="S1")
        await _judge_idle_stop(stage, note=[])
        return

    stage.stopped[turn] = watch
    await stage.eventually(watch.texts)
    await stage.lull(1.2 * stage.moment)  # "Stopped." may wait for a grace period to run out.
    stage.habits.works["S1"] = stage.judge(
        "S1", watch.texts(), sent=STOP, expected="a reply", seen="the turn end in silence"
    )
    report.skip("T5", because="The client can stop its host.")
    await _judge_children(stage, turn)
    following = await stage.ask()
    stage.habits.stop_replies = watch.replies()
    report.remark("S1", f"It said {quote(*stage.habits.stop_replies)}.")
    if note := judge_note(stage, following, turn, f"{STOP}, then a question"):
        report.remark("T7", f"The next prompt adds {quote(' '.join(note))}.")
    alarms = [reply for reply in stage.habits.stop_replies if wording.says_failure(reply)]
    stage.judge("T4", not alarms, sent=STOP, expected="no word of a failure", seen=quote(*alarms))
    await _judge_idle_stop(stage, note)
    _learn_as_failures(stage, other_endings)


def _learn_as_failures(stage: Stage, notices: list[str]) -> None:
    """To a careless client a stopped host looks killed, or mute. It may call either a stop."""
    habits = stage.habits
    habits.failure_notices += [
        notice
        for notice in notices
        if not (
            wording.says_stopped([notice]) or wording.says_the_same(habits.stop_replies, [notice])
        )
    ]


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
        expected = "the end of the host's process or request, or a reply that it cannot be stopped"
        stage.refute(
            "S1", Evidence(STOP, expected, f"{quote(*replies)}, and the host still running")
        )
        report.block("T5", by="S1")
        return
    report.skip("S1", because=f"The turn went on. Read whether this says so: {quote(*replies)}.")
    expected = f"the turn's answer, after {quote(*replies)}"
    stage.judge("T5", is_answered, sent=STOP, expected=expected, seen="no answer")


async def _judge_children(stage: Stage, turn: Turn) -> None:
    if not turn.call.is_process:
        stage.report.skip("T2", because="A request to a model has no processes.")
        return
    stage.judge(
        "T2",
        await stage.eventually(lambda: not stage.host.child_is_alive(turn, "grouped")),
        sent=f"{STOP} whose host had started a child in its process group",
        expected="the end of that child too",
        seen=f"it still running {stage.patience:g} s later",
    )
    if stage.host.child_is_alive(turn, "escaped"):
        stage.report.remark("T2", "A child that left the group lives on, which is allowed.")


async def _judge_idle_stop(stage: Stage, note: list[str]) -> None:
    report, before, sent = stage.report, await stage.ask(), '"/stop" with no turn running'
    idle = await stage.send("/stop")
    is_claimed = wording.says_the_same(idle.replies, stage.habits.stop_replies) or (
        wording.says_stopped(idle.replies)
        and not wording.denies(idle.replies)
        and not any("0" in reply for reply in idle.replies)
    )
    stage.judge(
        "S2",
        idle.was_obeyed and not is_claimed,
        sent=sent,
        expected="a reply, other than the one for a real stop",
        seen=str(idle),
    )
    is_kept = idle.turn.continues(before) or not stage.keeps_sessions
    is_noted = wording.repeats(wording.new_lines(idle.turn.prompt, before.prompt), note)
    stage.judge(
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
        stage.judge(
            "S2",
            not is_claimed or wording.says_the_same(replies, idle),
            sent=f'"/stop" after a turn that {ending}',
            expected="a reply, other than the one for a real stop",
            seen=quote(*replies),
        )


@scenario("T1", "R6", needs="S1")
async def stop_in_any_form(stage: Stage) -> None:
    await stage.outcome_of("/stop")
    forms = every_form(stage.hub, "/stop")
    known = [each for rule, each in forms if await stage.obeys(each, like="/stop", rule=rule)]
    watch = stage.watch()
    for each in known:
        await stop(stage, await stage.hold(), each, f"{each} during a turn")
        stage.confirm("T1")
    await stage.ask()
    if form(text := odd("/stop")) in known:
        is_seen = any(text in turn.prompt for turn in watch.turns())
        sent, expected = f"{quote(text)} during a turn", "no trace of the command in a prompt"
        stage.judge("R6", not is_seen, sent=sent, expected=expected, seen="the command in one")


@scenario("T1", needs="S1")
async def stop_after_a_reconnect(stage: Stage) -> None:
    turn = await stage.hold()
    await stage.reconnect()
    await stage.within(stage.glance, lambda: not turn.is_alive)
    if turn.is_alive:
        await stop(stage, turn, sent='"/stop" during a turn that began before a reconnect')
    await stage.settle()
    stage.report.confirm("T1")


@scenario("T6", needs="S1")
async def stop_before_commands(stage: Stage) -> None:
    if not stage.habits.stop_replies:
        await stop(stage, await stage.hold())
    for command in await stage.working(*RESETS, "/help"):
        await _stop_before_a_command(stage, command)


@scenario("T1", needs="S1")
async def stop_what_has_waited(stage: Stage) -> None:
    """A turn that starts while the last is being cleared away must be as easy to stop."""
    first, waiting = await stage.hold(), stage.pose(held=True)
    await stop(stage, first)
    if await stage.eventually(lambda: waiting.turn) and waiting.turn and waiting.turn.is_alive:
        await stage.lull()
        await stage.rest()
        sent = '"/stop" during a turn that had waited behind a stopped one'
        await stop(stage, waiting.turn, sent=sent)
        stage.confirm("T1")
    await stage.settle()


@scenario("T6", "T7", needs="S1")
async def stop_before_questions(stage: Stage) -> None:
    await stage.ask()
    running = await stage.hold()
    waiting, sent = [stage.pose(), stage.pose(), stage.pose()], f"three questions and {STOP}"
    await stop(stage, running, sent=sent)

    def answered() -> list[Turn]:
        turns = (question.turn for question in waiting)
        return [turn for turn in turns if turn and stage.was_sent(turn.answer)]

    # No later question is asked first, since it might wake a queue that the stop left asleep.
    is_whole = await stage.eventually(lambda: len(answered()) == len(waiting))
    is_in_order = answered() == sorted(answered(), key=stage.turns.index)
    if stage.judge(
        "T6",
        is_whole and is_in_order,
        sent=sent,
        expected="them all answered, in order",
        seen=f"{len(answered())} answered" if is_in_order else "them change places",
    ):
        judge_note(stage, answered()[0], running, sent)
    await stage.ask()


async def _stop_before_a_command(stage: Stage, command: str) -> None:
    before, running, watch = await stage.ask(), await stage.hold(), stage.watch()
    sent = f"{quote(command)} and {STOP}"
    stage.say(command)
    await stage.within(stage.glance, lambda: not running.is_alive)
    if not running.is_alive:
        stage.refute(
            "N1", Evidence(f"{quote(command)} during a turn", "it to wait", "the turn end")
        )
        await stage.settle()
        return
    await stop(stage, running, sent=sent)
    known = await stage.replies_to(command)
    is_answered = await stage.eventually(
        lambda: (
            wording.repeats(watch.replies(), known)
            or len(watch.replies()) > len(stage.habits.stop_replies)
        )
    )
    is_resumed = (await stage.ask()).continues(before)
    stage.judge(
        "T6",
        is_answered and not (is_resumed and command in RESETS),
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
        stage.say("/stop")
        stage.judge(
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


@scenario("T8", "S1", needs="S1")
async def stop_in_a_burst(stage: Stage) -> None:
    if not stage.habits.stop_replies:
        await stop(stage, await stage.hold())
    idle = await stage.replies_to("/stop")
    await stage.rest()
    watch = stage.watch()
    question, sent = stage.pose(held=True), 'a question and "/stop" in one burst'
    stage.say("/stop")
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
    stage.judge("T8", holds, sent=sent, expected="that question stopped", seen=seen)
    # A client may find nothing running yet, but then it must not say that it stopped something.
    if is_answered and not is_idle and wording.says_the_same(replies, stage.habits.stop_replies):
        stage.refute("S1", Evidence(sent, "a stop, or no claim of one", seen))


@scenario("T9", needs="S1")
async def stop_against_a_finish(stage: Stage) -> None:
    await _race(stage, head_start=False)
    await _race(stage, head_start=True)


async def _race(stage: Stage, *, head_start: bool) -> None:
    if not stage.habits.stop_replies:
        await stop(stage, await stage.hold())
    idle = await stage.replies_to("/stop")
    turn, watch = await stage.hold(), stage.watch()
    turn.finish()
    if head_start:
        await stage.eventually(lambda: not turn.is_alive)
    stage.say("/stop")
    await stage.within(stage.moment, watch.replies)
    await stage.ask()
    is_answered, replies = stage.was_sent(turn.answer), watch.replies()
    untrue = stage.habits.stop_replies[-1:] if is_answered else idle
    stage.judge(
        "T9",
        replies and not wording.repeats(replies[-1:], untrue),
        sent='"/stop" just as a turn finished',
        expected="its answer and nothing stopped, or a stop and no answer",
        seen=f"{quote(*replies)} and {'its' if is_answered else 'no'} answer",
    )
