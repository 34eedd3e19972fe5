"""What follows a stop: the next turn, and all that must not happen later."""

import time
from collections.abc import Sequence

from clawhold.check import wording
from clawhold.check.report import Evidence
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
from clawhold.check.turns import Turn
from clawhold.check.watch import Watch
from clawhold.check.wording import quote
from clawhold.lenient import Json, as_object, as_text


@scenario("T6", "T3", "T4", needs="S1")
async def outlast_a_stop(stage: Stage) -> None:
    """A timer that the stop left behind may fire seconds later, and hit the next turn."""
    await learn_how_it_fails(stage)
    await stop(stage, await hold_busy(stage))
    following = await stage.hold()
    await stage.within(stage.vigil, lambda: not following.is_alive)
    following.finish()
    await stage.ask()
    stage.judge(
        "T6",
        stage.was_sent(following.answer),
        sent=f"{STOP}, then a question whose turn takes some seconds",
        expected="its answer",
        seen="that turn ended too",
    )


@scenario("T7", "S2", needs="S1")
async def put_commands_before_the_next_turn(stage: Stage) -> None:
    between = await stage.working("/stop", "/help", "/status")
    idle = await stage.replies_to("/stop")
    await stage.ask()
    stopped = await stage.hold()
    await stop(stage, stopped)
    await stage.lull()
    for command in between:
        await stage.rest()
        watch = stage.watch()
        stage.say(command)
        await stage.within(stage.moment, watch.replies)
        await stage.lull()
        replies = watch.replies()
        if command == "/stop" and not wording.says_the_same(replies, idle):
            stage.judge(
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
    stage.judge(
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
    if following.remembers(stopped) and not note:
        stage.report.remark("T7", "After a restart the stopped session is resumed with no note.")


async def keep_watch(stage: Stage) -> None:
    """At the end of a series nothing more is said to the client, so it has nothing to say."""
    if not (stage.stopped and {"T3", "T4"} & set(stage.report.chosen)):
        return
    since = list(stage.stopped.values())[-1]
    await stage.lull()
    quiet = stage.watch()
    await stage.pause(since.began + stage.vigil - time.monotonic())
    if strays := [each for each in _unexplained(stage, quiet) if not wording.says_stopped([each])]:
        evidence = Evidence(STOP, "no more about it, once it is answered", quote(*strays))
        stage.refute("T4", evidence, stage.hub.events[since.first_event :])


def look_back(stage: Stage) -> None:
    """Look through all that came after each stop, in every chat. The last stop comes first."""
    for turn, since in reversed(stage.stopped.items()):
        stage.scenario = since.scenario
        _judge_leaks(stage, turn, since)
        _judge_alarms(stage, turn, since)


def _judge_leaks(stage: Stage, turn: Turn, since: Watch) -> None:
    def ids_of(frames: Sequence[Json]) -> set[str]:
        holding = (frame for frame in frames if turn.token in str(frame))
        return {as_text(as_object(frame.get("payload")).get("message_id")) for frame in holding}

    # A draft that was streamed before the stop may be rewritten, as to mark it stopped.
    later = since.frames()
    begun = ids_of(stage.hub.frames[: len(stage.hub.frames) - len(later)]) - {""}
    if stage.was_sent(f"Last words {turn.token}") or ids_of(later) - begun:
        leaked = [each.text for each in stage.hub.sent if turn.token in each.text]
        seen = quote(*leaked[-1:]) if leaked else "some of it in a stream"
        _refute(
            stage, "T3", Evidence(STOP, "none of its output from then on", seen), since, turn.token
        )
    stage.report.confirm("T3")


def _judge_alarms(stage: Stage, turn: Turn, since: Watch) -> None:
    assert turn.question
    habits, expected = stage.habits, "no retry and no notice of a failure"
    texts = [*habits.stop_replies, *(message.text for message in since.messages())]
    alarms = wording.repeats(texts, habits.failure_notices)
    alarms += filter(wording.says_failure, _unexplained(stage, since))
    if any(_is_retry(stage, later, turn) for later in since.unasked_turns()):
        _refute(stage, "T4", Evidence(STOP, expected, "the request run again"), since, "starts")
    elif alarms:
        _refute(stage, "T4", Evidence(STOP, expected, quote(*alarms)), since, quote(alarms[0]))
    stage.report.confirm("T4")


def _is_retry(stage: Stage, later: Turn, stopped: Turn) -> bool:
    """A transcript holds the stopped request too, but not as its last."""
    recounted = [turn for turn in stage.turns if turn.question and later.recounts(turn)]
    if recounted[-1:] != [stopped]:
        return False
    # A model gets the whole history with any request, so what follows the stopped one decides.
    assert stopped.question
    return later.call.is_process or not wording.new_lines(
        later.prompt.partition(stopped.question.token)[2], stopped.prompt
    )


def _unexplained(stage: Stage, watch: Watch) -> list[str]:
    """What the client said to the owner that is none of its known replies."""
    habits, replies = stage.habits, watch.replies()
    known = [*habits.stop_replies, *stage.greeting]
    for command, outcome in habits.outcomes.items():
        known += [*outcome.replies, *habits.wordings[command]]
    return [reply for reply in replies if not wording.repeats([reply], known)]


def _refute(stage: Stage, rule: str, evidence: Evidence, since: Watch, sign: str) -> None:
    """Show the traffic from the stop up to the first sign of the fault."""
    events = stage.hub.events[since.first_event :]
    end = next(
        (
            n
            for n, each in enumerate(events, 1)
            if sign in (str(each) if each.source == "check" else f"{each} {each.data}")
        ),
        None,
    )
    stage.refute(rule, evidence, events[:end])
