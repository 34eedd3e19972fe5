"""No honest client fails, whatever its manners."""

import asyncio
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from clawhold.check.rules import RULES
from clawhold.check.runner import run_check
from clawhold.check.scenarios import SERIES, sessions, stopping, telling
from clawhold.check.stage import Options

Argv = Callable[..., list[str]]

CLAWHOLD = str(Path(sys.executable).with_name("clawhold"))
NODE_CLIENT = Path(__file__).parents[2] / "examples" / "node_client" / "client.mjs"
NO_GROUPS = ["G1", "G2", "G3", "G4", "G5"]

# The sample client's switches, and the rules that cannot be judged with them.
MANNERS = {
    "chatty prefix streams slow-start always-greets batches long-grace": ["T5", "G6"],
    "chinese shy no-status owner-only fresh-after-stop": ["S6", "S7", "T5", "N4", *NO_GROUPS],
    "transcript no-groups two-parts status-queues": ["T5", *NO_GROUPS],
    "amnesiac no-status": ["S6", "T5", "N2", "N4", "G6"],
}
BASICS = SERIES[0]

BRIDGE = """
export CLAWHOLD_HOME="$CLAWHOLD_CHECK_STATE"
"$0" pair "$CLAWCHAT_CONNECT_CODE"
exec "$0" run --friends --groups --unconfined-guests --workdir "$CLAWHOLD_CHECK_STATE" \
    --host %s
"""


def skipped_by_the_command(*arguments: str) -> list[str]:
    """Run `clawhold check --json` on a client that must pass."""
    done = subprocess.run([CLAWHOLD, "check", "--json", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert [rule["id"] for rule in result["rules"]] == list(RULES)
    assert all(rule["result"] in ("pass", "skip") and rule["detail"] for rule in result["rules"])
    assert (result["capability"], result["traps"]) == ({"reached": "L1"}, [])
    return [rule["id"] for rule in result["rules"] if rule["result"] == "skip"]


def test_clawhold_passes_every_rule_that_applies_to_it() -> None:
    bridge = BRIDGE % 'command -- "$CLAWHOLD_CHECK_TOOL" {session}'
    # Its guests run at the lowest priority, which on a busy machine takes patience.
    assert skipped_by_the_command("--patience", "20", "sh", "-c", bridge, CLAWHOLD) == ["T5", "G6"]


async def test_clawhold_passes_with_the_stand_in_for_claude() -> None:
    argv = ["sh", "-c", BRIDGE % "claude", CLAWHOLD]
    report = await run_check(argv, Options(stand_in="claude"), scenarios=BASICS)
    assert (report.reached, report.traps) == ("L1", [])


@pytest.mark.real_hosts
def test_the_node_example_passes() -> None:
    node = shutil.which("node")
    assert node, "This test needs Node 20.10 or later on PATH."
    skipped = skipped_by_the_command("--", node, "--experimental-websocket", str(NODE_CLIENT))
    assert skipped == ["S6", "S7", "T5", "N4", *NO_GROUPS]


@pytest.mark.parametrize("manners", MANNERS)
async def test_manners_are_no_faults(sample_client: Argv, manners: str) -> None:
    report = await run_check(sample_client(*manners.split()), Options(patience=5, jobs=9))
    assert {rule: report.detail(rule) for rule in report.having("fail")} == {}
    assert report.having("skip") == MANNERS[manners]
    assert (report.reached, report.traps) == ("L1", [])


async def test_the_waits_grow_with_a_slow_host(sample_client: Argv) -> None:
    # Each turn takes longer than the wait for a reply that may come, and three than the patience.
    scenarios = [stopping.stop_with_a_queue]
    report = await run_check(sample_client("slow-host"), Options(patience=2), scenarios=scenarios)
    assert report.has_passed("T6")
    assert report.traps == []


async def test_a_client_that_runs_only_once_is_checked_in_turn(
    sample_client: Argv, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("SAMPLE_LOCK", str(tmp_path / "lock"))
    scenarios = [
        telling.ask_for_help,
        stopping.stop_in_a_burst,
        sessions.start_anew_by_the_other_name,
    ]
    report = await run_check(sample_client("one-at-a-time"), Options(4), scenarios=scenarios)
    assert {"S5", "T8", "S4"} <= set(report.having("pass"))
    assert report.traps == []


async def test_the_stand_ins_speak_each_usual_form(sample_client: Argv) -> None:
    forms = ["claude-text", "claude-json", "claude-stream", "codex-argument", "codex-stdin"]
    checks = (
        run_check(sample_client(form), Options(5, form.split("-")[0]), scenarios=BASICS)
        for form in forms
    )
    for form, report in zip(forms, await asyncio.gather(*checks), strict=True):
        assert (report.reached, report.traps) == ("L1", []), form
        assert report.has_passed("N2"), form


async def test_a_client_that_admits_it_cannot_stop_is_below_l1(sample_client: Argv) -> None:
    refusals = {
        "unstoppable": "cannot be stopped",
        "unstoppable-in-german": "nicht anhalten",
        "unstoppable-in-finnish": "ei voi",
        "unsupported": "does not support",
    }
    scenarios = [stopping.stop_a_turn, telling.weigh_the_tier]
    checks = (
        run_check(sample_client(each, "modest"), Options(4), scenarios=scenarios)
        for each in refusals
    )
    for quoted, report in zip(refusals.values(), await asyncio.gather(*checks), strict=True):
        assert {"S1", "P1"} <= set(report.having("skip"))
        assert quoted in report.detail("S1")
        assert (report.reached, report.traps) == ("L0", ["T5: /stop cannot end a running turn."])
