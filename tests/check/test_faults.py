"""The check can fail: a client with one fault planted is caught at the rule that it breaks."""

from collections.abc import Callable

import pytest

from clawhold.check.report import Report
from clawhold.check.rules import RULES
from clawhold.check.runner import run_check
from clawhold.check.scenarios import SCENARIOS, guests, stopping
from clawhold.check.scenarios.scenario import Scenario

Argv = Callable[..., list[str]]

# Each switch, and a piece of the finding that shows it was caught for the right reason.
FAULTS = {
    "S1-lies": '"Stopped.", and the host still running',
    "S2-claims": 'Saw "Stopped."',
    "S3-keeps-session": "the old session resumed",
    "S3-overclaims": '"Starting from scratch."',
    "S4-no-reset": "Saw a turn",
    "S5-empty": '"Ask me anything."',
    "R1-by-name": "none obeyed",
    "R2-keeps-mentions": '"@Claw /help"',
    "R3-minds-case": '"/hElP"',
    "R4-takes-arguments": '"/new please check the logs"',
    "R5-unknown": '"Unknown command."',
    "R6-transcribes": "Saw the command in it",
    "R7-reruns": "same message ids. Expected",
    "R7-forgets": "after a restart",
    "T1-queues": "Saw neither",
    "T1-downloads": "while downloads and REST look-ups hang",
    "T2-parent-only": "Saw it still running",
    "T3-leaks": 'Saw "Draft',
    "T4-reports": '"That went wrong."',
    "T4-retries": "the request run again",
    "T5-swallows": "Saw no answer",
    "T6-clears-queue": "Saw 0 answered",
    "T6-stops-everyone": "Saw the turn stopped",
    "T7-silent": "a prompt like any other",
    "N1-jumps": "before them",
    "N2-keeps-transcript": "an earlier message in its prompt",
    "N2-bare-prompt": "behavior text",
    "N3-wipes-handled": "Saw a turn",
    "N3-wipes-notes": '"clawchat/agent.md" gone',
    "N3-greets-again": 'Saw "Hello!"',
    "N4-resets-everyone": "Saw a new session",
    "P1-boasts unstoppable": '"Idle. L1"',
}

LAPSES = {
    "S6-queues": "Saw no reply",
    "S7-english": "did not follow the owner's locale",
    "T8-starts-late": '"Nothing is running." and its answer',
    "T9-both-win": '"Stopped." and its answer',
    "G1-obeys": '"Stopped."',
    "G2-ignores": "Saw the old session",
    "G3-obeys": "Starting a new conversation",
    "G4-in-the-group": "Saw no reply to the owner",
    "G5-ticks-early": "an error for its confirmation",
    "G5-ticks-muted": "in a muted group",
    "G6-obeys": "Starting a new conversation",
}

# These show only when a wait runs out, so less patience makes them quicker.
WAITED_OUT = (
    "S1-lies",
    "T1-queues",
    "T1-downloads",
    "T2-parent-only",
    "T8-starts-late",
    "G6-obeys",
)


def judging(rule: str) -> list[Scenario]:
    """The scenarios that bear on one rule, with those that they build on."""
    own = [scenario for scenario in SCENARIOS if rule in scenario.rules]
    bases = [base for base in SCENARIOS if any(each.needs in base.rules for each in own)]
    if any(scenario.has_guests for scenario in own):
        bases.append(guests.knock)
    if rule == "P1":
        bases.append(stopping.stop_a_turn)
    return [scenario for scenario in SCENARIOS if scenario in own + bases]


async def check_one_rule(sample_client: Argv, switches: str) -> Report:
    return await run_check(
        sample_client(*switches.split()),
        scenarios=judging(switches[:2]),
        patience=4 if switches in WAITED_OUT else 10,
    )


def test_every_rule_has_its_planted_fault() -> None:
    required = {rule for rule in RULES if RULES[rule].is_required}
    assert {switch[:2] for switch in FAULTS} == required
    assert {switch[:2] for switch in LAPSES} == set(RULES) - required


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_fails_its_rule(sample_client: Argv, fault: str) -> None:
    rule, report = fault[:2], await check_one_rule(sample_client, fault)
    assert rule in report.having("fail")
    assert FAULTS[fault] in report.detail(rule)
    assert report.reached == "L0"
    assert any(trap.startswith(rule) for trap in report.traps)


@pytest.mark.parametrize("lapse", LAPSES)
async def test_a_lapse_in_an_optional_rule_is_a_skip(sample_client: Argv, lapse: str) -> None:
    rule, report = lapse[:2], await check_one_rule(sample_client, lapse)
    assert rule in report.having("skip")
    assert LAPSES[lapse] in report.detail(rule)
    assert report.having("fail") == []
    assert any(trap.startswith(rule) for trap in report.traps) == rule.startswith("G")
