"""`clawhold check`: the options, the live table and the exit code."""

from __future__ import annotations

import json
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from clawhold.check.report import Finding, Report
    from clawhold.check.runner import Progress
    from clawhold.check.stage import Options

_STYLES = {"pass": "green", "fail": "bold red", "skip": "yellow", "not judged": "yellow"}


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and no table.")
@click.option(
    "--patience",
    type=click.IntRange(1, 600),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for each thing that the client must do. A slow client gets more.",
)
@click.option(
    "--stand-in",
    type=click.Choice(["claude", "codex", "api"]),
    help="Stand in for that program on the client's PATH, or for the OpenAI and Anthropic APIs.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="RULES",
    help="Judge only these rules, such as S1,T3, or play only the scenario that a failure names.",
)
@click.option(
    "--can-stop/--cannot-stop",
    default=None,
    help="Declare whether the client can end a turn. Otherwise its reply is left for you to read.",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    default=6,
    show_default=True,
    metavar="NUMBER",
    help="How many copies of the client may run at once.",
)
@click.argument("client", nargs=-1, required=True, metavar="-- CLIENT...")
def check(
    client: Sequence[str],
    as_json: bool,
    patience: int,
    stand_in: str | None,
    only: Sequence[str],
    can_stop: bool | None,
    jobs: int,
) -> None:
    """Check any client against the owner-command rules.

    Starts a local hub, runs CLIENT against it, and plays owner, friend and group. The client
    inherits the environment, and also gets:

    \b
      CLAWCHAT_BASE_URL       the hub's REST address
      CLAWCHAT_WEBSOCKET_URL  its socket
      CLAWCHAT_CONNECT_CODE   a code to pair with
      CLAWHOLD_CHECK_STATE    an empty folder, kept across restarts
      CLAWHOLD_CHECK_TOOL     the program to use as its host: session id as first
                              argument, prompt on stdin, reply on stdout

    Exits with 0, with 1 if a rule failed, or with 2 if the client never connected or did not
    use its host in that way.
    """
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    from clawhold.check.stage import Options

    options = Options(patience, stand_in, can_stop, jobs, _choices(only))
    if not shutil.which(client[0]):
        raise click.UsageError(
            f"The client {client[0]!r} was not found, or is not executable. Give the program and"
            " each of its arguments as separate words after `--`."
        )
    console = Console(markup=False, emoji=False, highlight=False)
    if console.is_terminal and not as_json:
        with Live(
            Spinner("dots", "Waiting for the client"), console=console, transient=True
        ) as live:
            report = _run(client, options, lambda so_far: live.update(_so_far(so_far, console)))
    else:
        report = _run(client, options, lambda so_far: click.echo(_line(so_far), err=True))
    if as_json:
        click.echo(json.dumps(report.as_json(), indent=2))
    elif not report.is_unjudged:
        _print_findings(report, console)
    if report.cut_short:
        _explain_the_early_end(report)
    raise SystemExit(2 if report.is_unjudged else 1 if report.having("fail") else 0)


def _choices(only: Sequence[str]) -> list[str]:
    from clawhold.check.rules import RULES
    from clawhold.check.scenarios import SCENARIOS

    known = {name.lower(): name for name in (*RULES, *(each.name for each in SCENARIOS))}
    words = [word.strip() for each in only for word in each.split(",")]
    if unknown := [word for word in words if word.lower() not in known]:
        message = f"{unknown[0]!r} is no rule and no scenario. The rules are {', '.join(RULES)}."
        raise click.BadParameter(message, param_hint="--only")
    return [known[word.lower()] for word in words]


def _run(
    client: Sequence[str], options: Options, on_progress: Callable[[Progress], None]
) -> Report:
    import asyncio
    import signal

    from clawhold.check.runner import run_check

    async def run() -> Report:
        running = asyncio.create_task(run_check(client, options, on_progress))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        return await running

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        raise SystemExit(130) from None


def _line(progress: Progress) -> str:
    failed = " ".join(progress.report.having("fail"))
    so_far = f" (failed so far: {failed})" if failed else ""
    return f"[{progress.played}/{progress.total}] {progress.scenario}{so_far}"


def _so_far(progress: Progress, console: Console) -> Table:
    """The latest findings, as many as fit the screen."""
    from rich.spinner import Spinner

    report = progress.report
    judged = [rule for rule in report.findings if rule in report.rules]
    table = _table(report, judged[-max(1, console.height - 3) :], in_full=False)
    table.add_row(Spinner("dots"), "", f"{progress.played} of {progress.total} scenarios played")
    return table


def _verdict(finding: Finding) -> str:
    return "not judged" if finding.blocked_by else finding.result


def _table(report: Report, rules: Sequence[str], *, in_full: bool) -> Table:
    from rich.table import Table
    from rich.text import Text

    from clawhold.check.rules import RULES

    table = Table.grid(padding=(0, 2))
    for rule in rules:
        finding, about = report.findings[rule], Text(RULES[rule].summary)
        if in_full and (finding.remark or finding.result == "skip"):
            about.append(f"\n{report.detail(rule)}", "dim")
        table.add_row(rule, Text(_verdict(finding), _STYLES[_verdict(finding)]), about)
    return table


def _print_findings(report: Report, console: Console) -> None:
    from rich.table import Table
    from rich.text import Text

    from clawhold.check.rules import RULES

    console.print(_table(report, report.rules, in_full=True))
    for rule in report.having("fail"):
        finding = report.findings[rule]
        console.print(f"\n{rule} failed: {RULES[rule].summary}", style=_STYLES["fail"])
        rows = vars(finding.evidence) | {
            "frames": "\n".join(map(str, finding.events)),
            "again": finding.scenario and f"--only {finding.scenario}",
        }
        evidence = Table.grid(padding=(0, 2))
        for label, text in rows.items():
            if text:
                evidence.add_row(Text(f"  {label}", "dim"), Text(text))
        console.print(evidence)
    counts = Counter(_verdict(report.findings[rule]) for rule in report.rules)
    summary = f"{counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped"
    summary += f", {counts['not judged']} not judged." if counts["not judged"] else "."
    summary += f" Tier reached: {report.reached}" if report.reached else ""
    console.print(f"\n{summary}", style="bold")
    for trap in report.traps:
        console.print(f"Trap: {trap}")


def _explain_the_early_end(report: Report) -> None:
    from textwrap import indent

    from clawhold.check.wording import printable

    lines = [f"{report.cut_short} Its last output:", indent(printable(report.last_output), "  ")]
    if not report.has_connected:
        lines.append(
            "It must pair at $CLAWCHAT_BASE_URL with $CLAWCHAT_CONNECT_CODE, connect to"
            " $CLAWCHAT_WEBSOCKET_URL and stay in the foreground. See `clawhold check --help`."
        )
    click.echo("\n".join(lines), err=True)
