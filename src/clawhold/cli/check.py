"""`clawhold check`: the options, the live table and the exit code."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from clawhold.check.report import Report
    from clawhold.check.stage import Options

_STYLES = {"pass": "green", "fail": "bold red", "skip": "yellow"}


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
    type=click.Choice(["claude", "codex"]),
    help="Put a stand-in for this host first on the client's PATH.",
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

    from clawhold.check.report import Report
    from clawhold.check.stage import Options

    options = Options(patience, stand_in, can_stop, jobs)
    if not shutil.which(client[0]):
        raise click.UsageError(
            f"The client {client[0]!r} was not found, or is not executable. Give the program and"
            " each of its arguments as separate words after `--`."
        )
    if as_json:
        report = _run(client, options, lambda _: None)
        click.echo(json.dumps(report.as_json(), indent=2))
    else:
        console = Console(markup=False, emoji=False, highlight=False)
        with Live(_progress(Report(), console), console=console, transient=True) as live:
            report = _run(client, options, lambda so_far: live.update(_progress(so_far, console)))
        if not report.is_unjudged:
            _print_findings(report, console)
    if report.cut_short:
        _explain_the_early_end(report)
    raise SystemExit(2 if report.is_unjudged else 1 if report.having("fail") else 0)


def _run(client: Sequence[str], options: Options, on_change: Callable[[Report], None]) -> Report:
    import asyncio
    import signal

    from clawhold.check.runner import run_check

    async def run() -> Report:
        running = asyncio.create_task(run_check(client, options, on_change=on_change))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        return await running

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        raise SystemExit(130) from None


def _progress(report: Report, console: Console) -> Table:
    """The latest findings, as many as fit the screen."""
    from rich.spinner import Spinner

    from clawhold.check.rules import RULES

    table = _table(report, list(report.findings)[-max(1, console.height - 3) :], in_full=False)
    count = f"{len(report.findings)} of {len(RULES)} rules judged"
    table.add_row(Spinner("dots"), "", count if report.findings else "Waiting for the client")
    return table


def _table(report: Report, rules: Sequence[str], *, in_full: bool) -> Table:
    from rich.table import Table
    from rich.text import Text

    from clawhold.check.rules import RULES

    table = Table.grid(padding=(0, 2))
    for rule in rules:
        finding, about = report.findings[rule], Text(RULES[rule].summary)
        if in_full and (finding.remark or finding.result == "skip"):
            about.append(f"\n{report.detail(rule)}", "dim")
        table.add_row(rule, Text(finding.result, _STYLES[finding.result]), about)
    return table


def _print_findings(report: Report, console: Console) -> None:
    from rich.table import Table
    from rich.text import Text

    from clawhold.check.rules import RULES

    console.print(_table(report, list(RULES), in_full=True))
    for rule in report.having("fail"):
        console.print(f"\n{rule} failed: {RULES[rule].summary}", style=_STYLES["fail"])
        evidence = Table.grid(padding=(0, 2))
        for label, text in vars(report.findings[rule].evidence).items():
            evidence.add_row(Text(f"  {label}", "dim"), Text(text))
        console.print(evidence)
    passed, failed, skipped = (len(report.having(result)) for result in ("pass", "fail", "skip"))
    summary = f"{passed} passed, {failed} failed, {skipped} skipped. Tier reached: {report.reached}"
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
