"""`schedule add`, `list` and `remove`."""

import json
from typing import Any

import click

from clawhold.cli.common import agent_option, json_option, plain
from clawhold.cli.desk import given_text


def _order(name: str, **details: object) -> list[dict[str, Any]]:
    import asyncio

    from clawhold import Agent
    from clawhold.daemon.schedules import order_schedules

    agent = Agent(name)
    schedules, is_running = asyncio.run(order_schedules(agent, **details))
    if schedules and not is_running and "remove" not in details:
        click.echo(f"Nothing comes due until you start it: clawhold run{agent.home.flag}", err=True)
    return schedules


def _line(schedule: dict[str, Any]) -> str:
    kind = "reminder" if schedule["reminder"] else "turn"
    repeats = f", then at {schedule['cron']}" if schedule["cron"] else ""
    when = "paused after failing" if schedule["paused"] else f"{schedule['next']}{repeats}"
    return plain(f"{schedule['id']}  {kind}, {when}: {' '.join(schedule['text'].split())}")


@click.group()
def schedule() -> None:
    """Plan turns and reminders in the owner chat."""


@schedule.command()
@click.argument("text")
@click.option("--at", default="", metavar="TIME", help="Once, such as 2027-01-31T09:00.")
@click.option("--cron", default="", metavar="FIELDS", help="Repeatedly, such as '0 9 * * MON'.")
@click.option("--reminder", is_flag=True, help="Only send TEXT to the owner, with no turn.")
@click.option("--model", default="", help="Another model for its turns.")
@click.option(
    "--check", default="", metavar="COMMAND", help="Runs first. Exit code 1 skips the turn."
)
@agent_option
def add(text: str, name: str, **details: object) -> None:
    """Add a schedule. With - as TEXT, read stdin."""
    [added] = _order(name, text=given_text(text), **details)
    click.echo(f"Added {_line(added)}")


@schedule.command("list")
@json_option
@agent_option
def list_all(as_json: bool, name: str) -> None:
    """List the schedules with their ids, soonest first."""
    schedules = _order(name)
    listing = "\n".join(map(_line, schedules)) or "There are no schedules."
    click.echo(json.dumps(schedules, indent=2) if as_json else listing)


@schedule.command()
@click.argument("id_", metavar="ID", type=click.IntRange(1, 2**62))
@agent_option
def remove(id_: int, name: str) -> None:
    """Remove a schedule."""
    [removed] = _order(name, remove=id_)
    click.echo(f"Removed {_line(removed)}")
