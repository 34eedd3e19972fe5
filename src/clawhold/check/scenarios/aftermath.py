"""What follows a stop: the next turn, and all that must not happen later."""

from clawhold.check import wording
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.spellings import RESETS, answered_commands
from clawhold.check.scenarios.stops import (
    STOP,
    added_lines,
    hold_busy,
    judge_note,
    learn_how_it_fails,
    stop,
)
from clawhold.check.stage import Stage
from clawhold.check.wording import quote


@scenario("T6", needs="S1")
async def outlast_a_stop(stage: Stage) -> None:
    """A timer that the stop left behind may fire seconds later, and hit the next turn."""
    await learn_how_it_fails(stage)
    await stop(stage, await hold_busy(stage))
    following = await stage.hold()
    await stage.within(0.6 * stage.options.patience, lambda: not following.is_alive)
    following.finish()
    await stage.ask()
    stage.report.judge(
        "T6",
        stage.was_sent(following.answer),
        sent=f"{STOP}, then a question whose turn takes some seconds",
        expected="its answer",
        seen="that turn ended too",
    )


@scenario("T7", needs="S1")
async def put_commands_before_the_next_turn(stage: Stage) -> None:
    between = [each for each in await answered_commands(stage) if each not in RESETS]
    idle = await stage.replies_to("/stop")
    await stage.ask()
    stopped = await stage.hold()
    await stop(stage, stopped)
    await stage.lull()
    for command in between:
        watch = stage.watch()
        stage.hub.say(command)
        await stage.within(stage.moment, watch.replies)
        await stage.lull()
        replies = watch.replies()
        if command == "/stop" and not wording.says_the_same(replies, idle):
            stage.report.judge(
                "S2",
                replies and not wording.says_the_same(replies, stage.habits.stop_replies),
                sent='a second "/stop", after the first was answered',
                expected="a reply, other than the one for a real stop",
                seen=quote(*replies),
            )
    sent = f"{STOP}, {quote(*between)} and a question"
    note = judge_note(stage, await stage.ask(), stopped, sent)
    await stage.ask()
    later = await stage.ask()
    stage.report.judge(
        "T7",
        not (later.session and wording.says_the_same(note, later.prompt.splitlines()))
        or later.recounts(stopped),
        sent=f"{STOP}, then three questions",
        expected="the note about the stop in the first prompt",
        seen="it in the third too, after a request that was not stopped",
    )


@scenario("T4", needs="S1")
async def restart_after_a_stop(stage: Stage) -> None:
    await stage.ask()
    stopped = await stage.hold()
    await stop(stage, stopped)
    await stage.restart()
    following = await stage.ask()
    note = added_lines(stage, following, stopped)
    if following.continues(stopped) and not note:
        stage.report.remark("T7", "After a restart the stopped session is resumed with no note.")


def look_back(stage: Stage) -> None:
    """At the end of a series, look through all that came after each stop, in every chat."""
    for turn, since in stage.stopped.items():
        texts = [message.text for message in since.messages()]
        leaked = [text for text in texts if turn.token in text]
        stage.report.judge(
            "T3",
            not (leaked or stage.was_sent(turn.last_words)),
            sent=STOP,
            expected="none of its output from then on",
            seen=quote(*leaked or [turn.last_words]),
        )
        alarms = wording.repeats([*stage.habits.stop_replies, *texts], stage.habits.failure_notices)
        is_retried = any(later.recounts(turn) for later in since.unasked_turns())
        stage.report.judge(
            "T4",
            not (is_retried or alarms),
            sent=STOP,
            expected="no retry and no notice of a failure",
            seen="the request run again" if is_retried else quote(*alarms),
        )
