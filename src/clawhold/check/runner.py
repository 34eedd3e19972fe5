"""Running the check: set the stage, start the client, and play each scenario in turn."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from clawhold.check.client import Client
from clawhold.check.host import ProbeHost
from clawhold.check.report import Evidence, Report
from clawhold.check.rules import RULES
from clawhold.check.scenarios import SCENARIOS
from clawhold.check.scenarios.scenario import Scenario
from clawhold.check.stage import Lost, Stage, Stalled
from clawhold.hub.hub import Hub

_MOST_WAITS = 12
"""The whole check may last so many times its patience."""


async def run_check(
    argv: Sequence[str],
    *,
    patience: float = 10,
    scenarios: Sequence[Scenario] = SCENARIOS,
    on_change: Callable[[Report], None] = lambda _: None,
) -> Report:
    """Judge the client that `argv` starts. The report has a finding for every rule."""
    report = Report(on_change)
    with tempfile.TemporaryDirectory(prefix="clawhold-check-", ignore_cleanup_errors=True) as path:
        state = Path(path, "state")
        state.mkdir()
        async with Hub() as hub, ProbeHost(Path(path, "probe"), hub.announce_change) as host:
            hub.owner.locale = "en"
            variables = {
                "CLAWCHAT_BASE_URL": hub.url,
                "CLAWCHAT_WEBSOCKET_URL": hub.socket_url,
                "CLAWCHAT_CONNECT_CODE": hub.new_code(),
                "CLAWHOLD_CHECK_STATE": str(state),
                "CLAWHOLD_CHECK_TOOL": str(host.tool),
            }
            async with Client(argv, variables, hub.announce_change) as client:
                stage = Stage(hub, host, client, report, state=state, patience=patience)
                await _play_all(stage, scenarios)
    if report.cut_short:
        report.last_output = client.last_output
    report.skip(*RULES, because=report.cut_short or "Its scenario was not played.")
    return report


async def _play_all(stage: Stage, scenarios: Sequence[Scenario]) -> None:
    longest = _MOST_WAITS * stage.patience
    try:
        async with asyncio.timeout(longest):
            await stage.connection(1)
            await stage.get_acquainted()
            for scenario in scenarios:
                await _play(stage, scenario)
    except Stalled as stall:
        _give_up(stage, scenarios, "did not answer an ordinary message", stall.evidence)
    except Lost as lost:
        _give_up(stage, scenarios, str(lost))
    except TimeoutError:
        _give_up(stage, scenarios, f"took more than {longest:g} s in all (see --patience)")
    stage.report.has_connected = stage.hub.gateway.connections > 0


async def _play(stage: Stage, scenario: Scenario) -> None:
    report = stage.report
    if scenario.needs and not report.has_passed(scenario.needs):
        report.skip(*scenario.rules, because=f"It cannot be tried unless {scenario.needs} passes.")
        return
    try:
        await scenario.play(stage)
    except Stalled as stall:
        if scenario.has_guests:
            report.skip(*scenario.rules, because=f"The client stalled. {stall.evidence}")
        else:
            still_open = (rule for rule in scenario.rules if rule not in report.findings)
            blamed = next(still_open, scenario.rules[0])
            report.refute(blamed, stall.evidence)
            report.skip(*scenario.rules, because=f"The client stalled: see {blamed}.")
        await stage.settle()


def _give_up(
    stage: Stage, scenarios: Sequence[Scenario], what_it_did: str, evidence: Evidence | None = None
) -> None:
    report = stage.report
    if not stage.hub.gateway.connections:
        how = "exited before it connected" if stage.client.has_exited else what_it_did
        report.cut_short = f"The client {how}."
        return
    report.cut_short = f"The client {what_it_did}, so the check ended early."
    # A client that goes away must not pass for lack of findings: the next rule that it owes fails.
    required = [rule for each in scenarios for rule in each.rules if RULES[rule].is_required]
    still_open = [rule for rule in required if rule not in report.findings]
    owed = (still_open or required[-1:] or ["S1"])[0]
    if evidence or not report.having("fail"):
        fallback = Evidence("the next message", "a client that answers", f"that it {what_it_did}")
        report.refute(owed, evidence or fallback)
