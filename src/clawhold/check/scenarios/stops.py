"""Steps that the scenarios about `/stop` share."""

from clawhold.check import wording
from clawhold.check.forms import Form
from clawhold.check.report import Evidence
from clawhold.check.stage import Stage, Stalled
from clawhold.check.turns import Crash, OnSignal, Turn
from clawhold.check.watch import Watch

STOP = '"/stop" during a turn'


async def hold_busy(stage: Stage, on_signal: OnSignal = "dies") -> Turn:
    """Start a turn whose host has printed a draft and, if it is a process, has two children."""
    turn = await stage.hold()
    turn.get_busy(on_signal)
    await stage.require(
        lambda: stage.host.has_children(turn) or not turn.call.is_process,
        sent="an ordinary message",
        expected="a lasting turn",
    )
    return turn


async def stop(stage: Stage, turn: Turn, message: Form | str = "/stop", sent: str = STOP) -> Watch:
    """Stop a turn, and wait for its end and for the whole reply."""
    watch = stage.watch()
    stage.say(message)
    if not await stage.eventually(lambda: not turn.is_alive):
        rule = "S1" if wording.says_the_same(watch.replies(), stage.habits.stop_replies) else "T1"
        seen = f"{wording.quote(*watch.replies())}, and the host still running"
        raise Stalled(sent, "the end of that turn", seen, rule, is_excused=False)
    await stage.require(watch.replies, sent=sent, expected="a reply", rule="S1")
    if alarms := wording.repeats(watch.replies(), stage.habits.failure_notices):
        stage.refute("T4", Evidence(sent, "no notice of a failure", wording.quote(*alarms)))
    # A draft that was already on its way may have come before the reply.
    stage.stopped[turn] = stage.watch()
    stage.stopped[turn].first_event = watch.first_event
    if stage.habits.stop_replies:
        await stage.within(
            2 * stage.moment, lambda: len(watch.replies()) >= len(stage.habits.stop_replies)
        )
    else:
        await stage.lull()
        stage.habits.stop_replies = watch.replies()
    return watch


async def notices_of(stage: Stage, how: Crash) -> list[str]:
    """What this client says when its host really ends so."""
    watch = stage.watch()
    (await stage.hold()).crash(how)
    await stage.within(stage.moment, watch.texts)
    await stage.ask()
    return watch.replies()


async def learn_how_it_fails(stage: Stage) -> None:
    if not stage.habits.failure_notices:
        stage.habits.failure_notices = await notices_of(stage, "with an error")


def added_lines(stage: Stage, following: Turn, stopped: Turn) -> list[str]:
    """What the prompt after a stop has, and ordinary prompts lack."""
    assert stopped.question
    ordinary = ["Draft", *stage.plain_prompts[1:]]
    # A transcript may hold the same note already, about an earlier stop.
    since = following.prompt.partition(stopped.question.token)[2].partition("\n")[2]
    return wording.new_lines(following.prompt, stopped.prompt, *ordinary) or wording.new_lines(
        since, *ordinary
    )


def judge_note(stage: Stage, following: Turn, stopped: Turn, sent: str) -> list[str]:
    """Judge the turn after a stopped one, and return the lines that tell it of the stop."""
    report = stage.report
    # A fresh session may be told which request was stopped.
    if not following.remembers(stopped) or following.session != stopped.session:
        report.confirm("T7")
        report.remark("T7", "The next turn does not resume the stopped one.")
        return []
    note = added_lines(stage, following, stopped)
    stage.judge(
        "T7",
        note,
        sent=sent,
        expected="a fresh session, or a note about the stop in the prompt",
        seen="the same session, and a prompt like any other",
    )
    return note
