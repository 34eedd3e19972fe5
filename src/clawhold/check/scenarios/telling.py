"""What the client says about itself, against what it does: `/help`, `/status` and its tier."""

import contextlib
import re

from clawhold.check import wording
from clawhold.check.forms import COMMANDS
from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.stops import stop
from clawhold.check.stage import Lost, Stage
from clawhold.check.turns import Turn
from clawhold.check.wording import quote

_PHONE_SCREEN = 600
_FAR_TOO_LONG = 4 * _PHONE_SCREEN
_ENTRY = re.compile(r"^[^\w/\n]*(?:\d\W+)?(/[a-z][\w-]*)(?![\w/.-])(.*)", re.MULTILINE)
_RUNS = re.compile(r"\b(busy|is running)\W*$", re.IGNORECASE)
_RESUMES = re.compile(r"\b(resumes|will resume)\b", re.IGNORECASE)


@scenario("S5")
async def ask_for_help(stage: Stage) -> None:
    report, before = stage.report, await stage.ask()
    outcome = stage.habits.outcomes["/help"] = await stage.send("/help")
    text = "\n".join(outcome.replies)
    answered = [each for each in COMMANDS if (await stage.outcome_of(each)).was_obeyed]
    missing = [each for each in answered if each not in text]
    lines = [line for line in text.splitlines() if "/stop" in line or "/new" in line]
    for holds, expected in (
        (outcome.was_obeyed and not missing, f"a list that has {' and '.join(missing) or 'it'}"),
        (len(lines) > 1 or not {"/stop", "/new"} <= set(answered), "one line for each command"),
        (len(text) <= _FAR_TOO_LONG, f"a list for a phone, not {len(text)} characters"),
        ("/status" in answered or "/status" not in text, "no /status, which it does not answer"),
        (outcome.turn.continues(before) or not stage.keeps_sessions, "the session kept"),
    ):
        stage.judge("S5", holds, sent='"/help"', expected=expected, seen=str(outcome))
    report.remark("S5", f"It said {quote(text)}.")
    if len(text) > _PHONE_SCREEN:
        report.remark("S5", f"At {len(text)} characters it is long for a phone.")


@scenario("S5")
async def try_what_help_lists(stage: Stage) -> None:
    if "S5" in stage.report.having("fail"):
        return
    # This ends its series, since a command of the client's own may well make it exit.
    with contextlib.suppress(Lost):
        for command, rest in _ENTRY.findall("\n".join((await stage.outcome_of("/help")).replies)):
            if command in COMMANDS or "|" in rest:
                continue
            outcomes = [await stage.send(text) for text in (command, f"{command} x")]
            stage.judge(
                "S5",
                any(outcome.replies or not outcome.reached_host for outcome in outcomes),
                sent=f"{quote(command)}, which /help lists",
                expected="the client's own answer",
                seen="an ordinary turn",
            )


@scenario("S6")
async def ask_for_the_status(stage: Stage) -> None:
    report = stage.report
    if not (await stage.outcome_of("/status")).replies:
        report.skip("S6", because="The client has no /status, which is optional.")
        return
    before, idle = await stage.ask(), await _status(stage)
    running = await stage.hold()
    busy = await _status(stage)
    running.finish()
    after = await stage.ask()
    stage.judge(
        "S6",
        stage.was_sent(running.answer) and (after.continues(before) or not stage.keeps_sessions),
        sent='"/status" before and during a turn',
        expected="the turn and the session untouched",
        seen="a new session" if stage.was_sent(running.answer) else "the turn stopped",
    )
    has_tier = wording.names_a_tier(idle)
    stage.judge("S6", has_tier, sent='"/status"', expected="the tier", seen=quote(*idle))
    report.remark("S6", f"Idle: {quote(*idle)}.")
    if busy:
        _tell_apart(stage, busy, idle, _RUNS, '"/status" during a turn, and when idle')
        report.remark("S6", f"Busy: {quote(*busy)}.")
    else:
        report.remark("S6", "It waits in the queue, so it never shows a running turn.")

    fresh: list[str] = []
    if stage.keeps_sessions and await stage.working("/new"):
        watch = stage.watch()
        stage.say("/new")
        await stage.within(stage.moment, watch.replies)
        await stage.lull()
        fresh = await _status(stage)
        _tell_apart(stage, idle, fresh, _RESUMES, '"/status" before and after "/new"')
        report.remark("S6", f"After /new: {quote(*fresh)}.")
    if stage.can_stop:
        before = await stage.ask()
        await stop(stage, await stage.hold())
        await stage.lull()
        await _compare_with_the_next_turn(
            stage, "a stop", before, idle=idle, busy=busy, fresh=fresh
        )
    before = await stage.ask()
    await stage.restart()
    await stage.lull()
    await _compare_with_the_next_turn(stage, "a restart", before, idle=idle, busy=busy, fresh=fresh)


async def _status(stage: Stage) -> list[str]:
    await stage.rest()
    parts, watch = len((await stage.outcome_of("/status")).replies), stage.watch()
    stage.say("/status")
    await stage.within(stage.moment, lambda: len(watch.replies()) >= parts)
    return watch.replies()


def _tell_apart(
    stage: Stage, when_so: list[str], otherwise: list[str], claim: re.Pattern[str], sent: str
) -> None:
    is_swapped = wording.affirms(claim, otherwise) and not wording.affirms(claim, when_so)
    stage.judge(
        "S6",
        not (wording.says_the_same(when_so, otherwise) or is_swapped),
        sent=sent,
        expected="each reply to say how things stand",
        seen=f"{quote(*when_so)}, and {quote(*otherwise)}",
    )


async def _compare_with_the_next_turn(
    stage: Stage, event: str, before: Turn, *, idle: list[str], busy: list[str], fresh: list[str]
) -> None:
    status = await _status(stage)
    resumes = (await stage.ask()).continues(before)
    untrue = [busy, fresh if resumes else idle] if fresh else [busy]
    stage.judge(
        "S6",
        not any(wording.says_the_same(status, reply) for reply in untrue),
        sent=f'"/status" after {event}',
        expected=f"no turn running, and {'a resumed' if resumes else 'a new'} session next",
        seen=quote(*status),
    )


@scenario("P1")
async def weigh_the_tier(stage: Stage) -> None:
    """A client's own report goes elsewhere. Only its `/status` may show what it claims."""
    report, status = stage.report, await stage.replies_to("/status")
    if report.has_passed("S1") and not {"T1", "T2"} & set(report.having("fail")):
        report.confirm("P1")
    elif any(map(wording.claims_a_tier, status)):
        expected = "a tier below L1, as /stop does not work"
        stage.refute("P1", Evidence('"/status"', expected, quote(*status)))
    else:
        said = f" Its /status says {quote(*status)}." if status else ""
        report.skip("P1", because=f"Without a working /stop it must report less than L1.{said}")
