"""No honest client fails, whatever its manners."""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from clawhold.check.rules import RULES
from clawhold.check.runner import run_check
from clawhold.check.scenarios import stopping, telling

Argv = Callable[..., list[str]]

CLAWHOLD = str(Path(sys.executable).with_name("clawhold"))
NODE_CLIENT = Path(__file__).parents[2] / "examples" / "node_client" / "client.mjs"
NO_GROUPS = ["G1", "G2", "G3", "G4", "G5"]

# The sample client's switches, and the rules that cannot be judged with them.
MANNERS = {
    "": ["T5", "G6"],
    "chatty prefix streams slow-start always-greets batches": ["T5", "G6"],
    "chinese shy no-status owner-only fresh-after-stop": ["S6", "S7", "T5", "N4", *NO_GROUPS],
    "transcript no-groups": ["T5", *NO_GROUPS],
    "amnesiac": ["T5", "N2", "N4", "G2", "G6"],
}

BRIDGE = """
export CLAWHOLD_HOME="$CLAWHOLD_CHECK_STATE"
"$0" pair "$CLAWCHAT_CONNECT_CODE"
exec "$0" run --friends --groups --workdir "$CLAWHOLD_CHECK_STATE" \
    --host command -- "$CLAWHOLD_CHECK_TOOL" {session}
"""


def skipped_by_the_command(*arguments: str) -> list[str]:
    """Run `clawhold check --json` on a client that must pass within a minute."""
    start = time.monotonic()
    done = subprocess.run([CLAWHOLD, "check", "--json", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert time.monotonic() - start < 60
    result = json.loads(done.stdout)
    assert [rule["id"] for rule in result["rules"]] == list(RULES)
    assert all(rule["result"] in ("pass", "skip") and rule["detail"] for rule in result["rules"])
    assert (result["capability"], result["traps"]) == ({"reached": "L1"}, [])
    return [rule["id"] for rule in result["rules"] if rule["result"] == "skip"]


def test_clawhold_passes_every_rule_that_applies_to_it() -> None:
    # Its guests run at the lowest priority, which on a busy machine takes patience.
    skipped = skipped_by_the_command("--patience", "40", "--", "sh", "-c", BRIDGE, CLAWHOLD)
    assert skipped == ["T5", "G6"]


@pytest.mark.real_hosts
def test_the_node_example_passes() -> None:
    node = shutil.which("node")
    assert node, "This test needs Node 20.10 or later on PATH."
    skipped = skipped_by_the_command("--", node, "--experimental-websocket", str(NODE_CLIENT))
    assert skipped == ["S6", "S7", "T5", "N4", *NO_GROUPS]


async def test_manners_are_no_faults(sample_client: Argv) -> None:
    # These checks mostly wait, so they run side by side.
    checks = (run_check(sample_client(*manners.split()), patience=15) for manners in MANNERS)
    for manners, report in zip(MANNERS, await asyncio.gather(*checks), strict=True):
        assert {rule: report.detail(rule) for rule in report.having("fail")} == {}, manners
        assert report.having("skip") == MANNERS[manners], manners
        assert (report.reached, report.traps) == ("L1", []), manners


async def test_a_client_that_admits_it_cannot_stop_is_below_l1(sample_client: Argv) -> None:
    scenarios = [stopping.stop_a_turn, telling.weigh_the_tier]
    report = await run_check(sample_client("unstoppable"), scenarios=scenarios)
    assert report.having("fail") == []
    assert report.has_passed("T5")
    assert {"S1", "P1"} <= set(report.having("skip"))
    assert (report.reached, report.traps) == ("L0", ["T5: /stop cannot end a running turn."])
