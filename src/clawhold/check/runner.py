"""Running the check: each series of scenarios gets its own hub and its own copy of the client."""

import asyncio
import contextlib
import itertools
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawhold.check.client import Client
from clawhold.check.host import ProbeHost
from clawhold.check.model.server import ModelServer
from clawhold.check.report import Evidence, Report
from clawhold.check.rules import RULES
from clawhold.check.scenarios import SERIES, choose, guests
from clawhold.check.scenarios.aftermath import keep_watch, look_back
from clawhold.check.scenarios.scenario import Scenario
from clawhold.check.stage import BrokenContract, Lost, Options, Stage, Stalled
from clawhold.check.traffic import RecordingHub
from clawhold.check.turns import Turns
from clawhold.check.watch import Habits


@dataclass(frozen=True)
class Progress:
    """A scenario has ended."""

    report: Report
    scenario: str
    played: int
    total: int


async def run_check(
    argv: Sequence[str], options: Options, on_progress: Callable[[Progress], None] = lambda _: None
) -> Report:
    """Judge the client that `argv` starts. The report has a finding for every chosen rule."""
    scenarios, rules = choose(options.only)
    report, slots = Report(rules), asyncio.Semaphore(options.jobs)
    chosen = ([each for each in series if each in scenarios] for series in SERIES)
    first, *others = filter(None, chosen)
    habits, played = Habits(), itertools.count(1)
    put_off: list[Sequence[Scenario]] = []

    def count(scenario: Scenario) -> None:
        on_progress(Progress(report, scenario.name, next(played), len(scenarios)))

    async def play(series: Sequence[Scenario], *, is_alone: bool) -> None:
        async with slots:
            if report.cut_short:
                return
            async with _stage(argv, options, report, habits) as stage:
                if not await _play_series(stage, series, count, is_alone=is_alone):
                    put_off.append(series)

    await play(first, is_alone=True)
    async with asyncio.TaskGroup() as tasks:
        for series in others:
            tasks.create_task(play(series, is_alone=False))
    for later in put_off:
        await play(later, is_alone=True)
    if not report.cut_short and guests.cross_with_a_friend in scenarios:
        report.skip("N4", because="No other conversation has a session of its own.")
    report.skip(*RULES, because=report.cut_short or "Its scenario was not played.")
    return report


@contextlib.asynccontextmanager
async def _stage(
    argv: Sequence[str], options: Options, report: Report, habits: Habits
) -> AsyncIterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="clawhold-check-", ignore_cleanup_errors=True) as path:
        state, programs = Path(path, "state"), Path(path, "bin")
        state.mkdir()
        programs.mkdir()
        hub = RecordingHub()
        turns = Turns(hub)
        async with (
            hub,
            ProbeHost(programs, options.stand_in, turns, hub.announce_change) as host,
            ModelServer(turns) as model,
        ):
            hub.owner.locale = "en"
            variables = {
                "CLAWCHAT_BASE_URL": hub.url,
                "CLAWCHAT_WEBSOCKET_URL": hub.socket_url,
                "CLAWCHAT_CONNECT_CODE": hub.new_code(),
                "CLAWHOLD_CHECK_STATE": str(state),
                "CLAWHOLD_CHECK_TOOL": str(host.tool),
            }
            if options.stand_in == "api":
                variables |= model.variables
            elif options.stand_in:
                variables["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path()])
            async with Client(argv, variables, hub.announce_change) as client:
                yield Stage(
                    hub, turns, host, client, report, state=state, options=options, habits=habits
                )


async def _play_series(
    stage: Stage,
    series: Sequence[Scenario],
    on_played: Callable[[Scenario], None],
    *,
    is_alone: bool,
) -> bool:
    """Return False for a copy that did not start beside others, as when it needs a fixed port."""
    report, playing = stage.report, None
    try:
        await stage.connection(1)
        report.has_connected = True
        await stage.get_acquainted()
        if stage.habits.repeats_after is None:
            await stage.learn_whether_it_repeats()
        for playing in series:
            await _play(stage, playing)
            on_played(playing)
        # The others wait for the first series, and have stops enough of their own.
        if series[0] not in SERIES[0]:
            await keep_watch(stage)
        look_back(stage)
    except (BrokenContract, Lost, Stalled) as error:
        if not (playing or is_alone):
            return False
        if not report.cut_short:
            _give_up(stage, playing or series[0], error)
            await stage.client.end()
            report.last_output = stage.client.last_output
    return True


async def _play(stage: Stage, scenario: Scenario) -> None:
    report = stage.report
    if lacking := [rule for rule in scenario.needs if not stage.habits.works.get(rule, True)]:
        report.block(*scenario.rules, by=lacking[0])
        return
    stage.scenario = scenario.name
    stage.hub.begin_scenario()
    try:
        await scenario.play(stage)
    except Stalled as stall:
        if stage.host.breach:
            raise BrokenContract(stage.host.breach) from None
        if (scenario.has_guests or stall.is_excused) and not stall.rule:
            report.skip(*scenario.rules, because=f"The client stalled. {stall.evidence}")
        else:
            blamed = stall.rule or _owed(report, scenario)
            stage.refute(blamed, stall.evidence)
            report.block(*scenario.rules, by=blamed)
        await stage.settle()


def _owed(report: Report, scenario: Scenario) -> str:
    return next((rule for rule in scenario.rules if rule not in report.findings), scenario.rules[0])


def _give_up(stage: Stage, scenario: Scenario, error: Exception) -> None:
    report = stage.report
    report.has_connected |= stage.hub.gateway.connections > 0
    if not report.has_connected:
        how = "exited before it connected" if stage.client.has_exited else error
        report.cut_short, report.is_unjudged = f"The client {how}.", True
    elif isinstance(error, BrokenContract):
        report.cut_short = f"The client broke the probe's contract: it {error}."
        report.is_unjudged = not report.having("fail")
    else:
        what_it_did = "stopped answering" if isinstance(error, Stalled) else error
        report.cut_short = f"The client {what_it_did}, so the check ended early."
        # A client that goes away must not pass for lack of findings.
        if not report.having("fail"):
            rule = _owed(report, scenario)
            evidence = Evidence("a message", "a client that answers", f"that it {what_it_did}")
            stage.refute(rule if RULES[rule].is_required else "S1", evidence)
