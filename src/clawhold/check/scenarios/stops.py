"""Steps that the scenarios about `/stop` share."""

from clawhold.check import wording
from clawhold.check.host import OnSignal, Turn
from clawhold.check.report import Evidence
from clawhold.check.stage import Stage
from clawhold.check.watch import Watch
from clawhold.hub.hub import Part

STOP = '"/stop" during a turn'


async def hold_busy(stage: Stage, on_signal: OnSignal = "dies") -> Turn:
    """Start a turn whose host has printed a draft and has two children."""
    turn = await stage.hold()
    turn.get_busy(on_signal)
    await stage.require(
        lambda: turn.has_branched and len(turn.children) == 2,
        sent="an ordinary message",
        expected="a lasting turn",
    )
    return turn


async def stop(stage: Stage, turn: Turn, *spelling: Part, sent: str = STOP) -> Watch:
    """Stop a turn, and wait for its end and for the whole reply."""
    watch = stage.watch()
    stage.hub.say(*spelling or ["/stop"])
    await stage.require(lambda: not turn.is_alive, sent=sent, expected="an end to that turn")
    await stage.require(watch.replies, sent=sent, expected="a reply")
    if alarms := wording.repeats(watch.replies(), stage.habits.failure_notices):
        stage.report.refute("T4", Evidence(sent, "no notice of a failure", wording.quote(*alarms)))
    # A draft that was already on its way may have come before the reply.
    stage.stopped[turn] = stage.watch()
    if stage.habits.stop_replies:
        await stage.within(
            2 * stage.moment, lambda: len(watch.replies()) >= len(stage.habits.stop_replies)
        )
    else:
        await stage.lull()
        stage.habits.stop_replies = watch.replies()
    return watch


async def learn_how_it_fails(stage: Stage) -> None:
    """A real failure shows how this client words one."""
    if stage.habits.failure_notices:
        return
    watch = stage.watch()
    (await stage.hold()).crash()
    await stage.within(stage.moment, watch.texts)
    await stage.ask()
    stage.habits.failure_notices = watch.replies()


def added_lines(stage: Stage, following: Turn, stopped: Turn) -> list[str]:
    """What the prompt after a stop has, and ordinary prompts lack."""
    return wording.new_lines(following.prompt, stopped.prompt, *stage.plain_prompts[1:])


def judge_note(stage: Stage, following: Turn, stopped: Turn, sent: str) -> list[str]:
    """Judge the turn after a stopped one, and return the lines that tell it of the stop."""
    report = stage.report
    # A fresh session may be told which request was stopped.
    if not following.continues(stopped) or following.session != stopped.session:
        report.confirm("T7")
        report.remark("T7", "The next turn does not resume the stopped one.")
        return []
    note = added_lines(stage, following, stopped)
    report.judge(
        "T7",
        note,
        sent=sent,
        expected="a fresh session, or a note about the stop in the prompt",
        seen="the same session, and a prompt like any other",
    )
    return note
