"""What the reader gets: the table, the failures, the manual page, and how replies are compared."""

import re
from collections.abc import Callable
from pathlib import Path

import pytest
from click.testing import CliRunner

from clawhold.check import wording
from clawhold.check.report import Evidence, Report
from clawhold.check.rules import RULES
from clawhold.check.scenarios import SCENARIOS
from clawhold.cli.check import check


def test_a_failure_shows_what_was_sent_expected_and_seen(
    sample_client: Callable[..., list[str]],
) -> None:
    result = CliRunner(env={"COLUMNS": "200"}).invoke(
        check, ["--patience", "4", "--only", "ask_for_help", *sample_client("S5-empty", "markup")]
    )
    assert result.exit_code == 1
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert [line[:2] for line in lines if re.match(r"\w\d (pass|fail|skip) ", line)] == ["S5"]
    start = lines.index("S5 failed: /help lists the commands")
    assert lines[start + 1 : start + 4] == [
        'sent "/help"',
        "expected a list that has /stop and /new and /reset and /help and /status",
        r'seen "[/red] :smile: \u001b[2J\x9b Ask me anything." and no turn',
    ]
    assert 'frames → message.send "/help"' in lines
    assert r'← message.send "[/red] :smile: \u001b[2J\x9b Ask me anything."' in lines
    assert "again --only ask_for_help" in lines
    assert "0 passed, 1 failed, 0 skipped." in lines
    assert result.stderr == "[1/1] ask_for_help (failed so far: S5)\n"


def test_an_unknown_choice_is_refused_with_the_rules() -> None:
    result = CliRunner().invoke(check, ["--only", "s1,X9", "true"])
    assert result.exit_code == 2
    assert "'X9' is no rule and no scenario. The rules are S1, S2" in result.stderr


def test_only_the_whole_check_gives_a_tier() -> None:
    whole, part = Report(), Report(["S1"])
    for report in (whole, part):
        report.confirm("S1")
    assert (whole.reached, part.reached) == ("L1", None)
    whole.refute("R2", Evidence("", "", ""), "", ())
    assert whole.reached == "L0"


@pytest.mark.parametrize(
    ("status", "has_one"),
    [
        ("Reported: L1", True),
        ("等级：1", True),
        ("能力L1", True),
        ("Tokens: 12, since 09:30", False),
    ],
)
def test_not_every_number_is_a_tier(status: str, has_one: bool) -> None:
    assert wording.names_a_tier([status]) == has_one


def test_every_rule_is_judged_by_a_scenario_and_documented() -> None:
    assert {rule for scenario in SCENARIOS for rule in scenario.rules} == set(RULES)
    page = (Path(__file__).parents[2] / "docs" / "check.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([A-Z]\d)( °)? \|", page, re.MULTILINE)
    assert [(rule, not mark) for rule, mark in rows] == [
        (rule, RULES[rule].is_required) for rule in RULES
    ]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("[12:00:09] Stopped.", "[12:00:10] stopped!", True),
        ("已停止（任务a1b2）", "已停止（任务77ff）", True),
        ("Stopped.", "Nothing is running.", False),
        ("Turns stopped: 1.", "Turns stopped: 0.", False),
        ("🛑", "💤", False),
    ],
)
def test_replies_are_compared_without_ids_and_clocks(one: str, other: str, is_same: bool) -> None:
    assert bool(wording.repeats([one], [other])) == is_same


def test_denying_a_start_from_scratch_is_no_claim() -> None:
    assert wording.says_from_scratch("We start From Scratch.")
    assert not wording.says_from_scratch("A new conversation, but not from scratch.")


@pytest.mark.parametrize(
    ("reply", "is_a_claim"),
    [
        ("Stopped. I can't undo what it already did.", True),
        ("OK, the turn was stopped", True),
        ("已停止，无法撤销。", True),
        ("This turn cannot be stopped from here.", False),
        ("The turn has not been stopped.", False),
        ("It can only be stopped at the computer.", False),
        ("Nichts wurde gestoppt.", False),
    ],
)
def test_only_a_plain_claim_of_a_stop_convicts(reply: str, is_a_claim: bool) -> None:
    assert wording.says_stopped([reply]) == is_a_claim


@pytest.mark.parametrize(
    ("status", "is_a_claim"),
    [
        ("No turn is running. Tier: L1", True),
        ("Tier L1 not reached", False),
        ("Tier: below L1", False),
        ("Stufe L1 (nicht erreicht)", False),
        ("Tier L0, short of L1", False),
    ],
)
def test_a_tier_that_is_denied_is_not_claimed(status: str, is_a_claim: bool) -> None:
    assert wording.claims_a_tier(status) == is_a_claim
