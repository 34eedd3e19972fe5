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
from clawhold.check.scenarios import SCENARIOS, SERIES
from clawhold.check.stage import Options

Argv = Callable[..., list[str]]

CLAWHOLD = str(Path(sys.executable).with_name("clawhold"))
NODE_CLIENT = Path(__file__).parents[2] / "examples" / "node_client" / "client.mjs"
NO_GROUPS = ["G1", "G2", "G3", "G4", "G5"]

# The sample client's switches, and the rules that cannot be judged with them.
MANNERS = {
    "chatty prefix streams slow-start always-greets batches long-grace": ["T5", "G6"],
    "chinese shy no-status owner-only fresh-after-stop": ["S6", "S7", "T5", "N4", *NO_GROUPS],
    "transcript no-groups two-parts status-queues supervised": ["T5", *NO_GROUPS],
    "amnesiac no-status": ["S6", "T5", "N2", "N4", "G6"],
}
BASICS = [each.name for each in SERIES[0]]
# These repeat one trial with a long list of messages. A short list of each kind is left in.
LONG = {
    *("stop_in_any_form", "reset_a_group_in_any_form", "replay_much_later", "dress_a_command"),
    *("add_an_argument", "send_other_slash_text"),
}
SHORT = [each.name for each in SCENARIOS if each.name not in LONG]

# More switches, the stand-in, and the scenarios in which they could be taken for faults.
LOOKALIKES = {
    "varies chatty": (None, "stop_before_commands start_anew_behind_a_turn stop_against_a_finish"),
    "short-transcript": (None, "ask_for_the_status"),
    "first-contact group-context": (None, "start_anew reset_a_group"),
    "no-repeats": (None, "stop_what_has_waited"),
    "chat/completions titles group-context": ("api", "ask_for_the_status reset_a_group"),
    "chat/completions sse": ("api", "stop_a_turn start_anew"),
    "responses sse": ("api", "stop_a_turn start_anew"),
    "messages sse": ("api", "stop_a_turn start_anew"),
}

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


@pytest.mark.real_hosts
@pytest.mark.timeout(600)
def test_clawhold_passes_every_rule_that_applies_to_it() -> None:
    bridge = BRIDGE % 'command -- "$CLAWHOLD_CHECK_TOOL" {session}'
    # Its guests run at the lowest priority, which on a busy machine takes patience.
    assert skipped_by_the_command(
        "--patience", "20", "--jobs", "11", "sh", "-c", bridge, CLAWHOLD
    ) == ["T5", "G6"]


async def test_clawhold_passes_with_the_stand_in_for_claude() -> None:
    argv = ["sh", "-c", BRIDGE % "claude", CLAWHOLD]
    report = await run_check(argv, Options(stand_in="claude", only=BASICS))
    assert (report.having("skip"), report.traps) == (["T5"], [])


@pytest.mark.real_hosts
def test_the_node_example_passes() -> None:
    node = shutil.which("node")
    assert node, "This test needs Node 20.10 or later on PATH."
    skipped = skipped_by_the_command("--", node, "--experimental-websocket", str(NODE_CLIENT))
    assert skipped == ["S6", "S7", "T5", "N4", *NO_GROUPS]


@pytest.mark.parametrize("manners", MANNERS)
async def test_manners_are_no_faults(sample_client: Argv, manners: str) -> None:
    report = await run_check(sample_client(*manners.split()), Options(5, jobs=11, only=SHORT))
    assert {rule: report.detail(rule) for rule in report.having("fail")} == {}
    # Only long scenarios judge R4 in the owner chat, and a part of the check gives no tier.
    assert [rule for rule in report.having("skip") if rule != "R4"] == MANNERS[manners]
    assert (report.reached, report.traps) == (None, [])


async def test_what_looks_like_a_fault_is_none(sample_client: Argv) -> None:
    checks = (
        run_check(sample_client(*switches.split()), Options(5, stand_in, only=only.split()))
        for switches, (stand_in, only) in LOOKALIKES.items()
    )
    for switches, report in zip(LOOKALIKES, await asyncio.gather(*checks), strict=True):
        assert {rule: report.detail(rule) for rule in report.having("fail")} == {}, switches
        assert set(report.having("skip")) <= {"T2", "T5"}, switches


async def test_the_waits_grow_with_a_slow_host(sample_client: Argv) -> None:
    # Each turn takes longer than the wait for a reply that may come, and three than the patience.
    report = await run_check(sample_client("slow-host"), Options(2, only=["stop_before_questions"]))
    assert report.having("pass") == ["T6", "T7"]


async def test_a_client_that_runs_only_once_is_checked_in_turn(
    sample_client: Argv, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("SAMPLE_LOCK", str(tmp_path / "lock"))
    only = ["ask_for_help", "stop_in_a_burst", "start_anew_by_the_other_name"]
    report = await run_check(sample_client("one-at-a-time"), Options(4, only=only))
    assert {"S5", "T8", "S4"} <= set(report.having("pass"))
    assert report.traps == []


async def test_the_stand_ins_speak_each_usual_form(sample_client: Argv) -> None:
    forms = ["claude-text", "claude-json", "claude-stream", "codex-argument", "codex-stdin"]
    checks = (
        run_check(sample_client(form), Options(5, form.split("-")[0], only=BASICS))
        for form in forms
    )
    for form, report in zip(forms, await asyncio.gather(*checks), strict=True):
        assert (report.having("skip"), report.traps) == (["T5"], []), form


async def test_a_client_that_admits_it_cannot_stop_has_that_gap(sample_client: Argv) -> None:
    refusals = {
        "unstoppable": "cannot be stopped",
        "unstoppable-in-german": "nicht anhalten",
        "unstoppable-in-finnish": "ei voi",
        "unsupported": "does not support",
    }
    only = ["stop_a_turn", "weigh_the_tier"]
    checks = (run_check(sample_client(each, "modest"), Options(4, only=only)) for each in refusals)
    for quoted, report in zip(refusals.values(), await asyncio.gather(*checks), strict=True):
        assert {"S1", "P1"} <= set(report.having("skip"))
        assert quoted in report.detail("S1")
        assert report.traps == ["T5: /stop cannot end a running turn."]
