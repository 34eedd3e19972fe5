"""`tasks`: listing what runs in the background, and ending one of them."""

import json
from datetime import timedelta
from typing import Any

import click

from clawhold.cli.common import agent_option, json_option, plain


def _line(task: dict[str, Any]) -> str:
    kind = "left by a turn" if task["leftover"] else "task"
    return plain(f"{task['id']}  {kind}, {timedelta(seconds=task['running_for'])}: {task['name']}")


@click.command()
@click.option("--end", metavar="ID", help="End this one, and all that it started.")
@json_option
@agent_option
def tasks(end: str | None, as_json: bool, name: str) -> None:
    """List background tasks and what turns left running, or end one."""
    import asyncio

    from clawhold import Agent, localsocket

    order = {"order": "tasks"} if end is None else {"order": "tasks", "end": end}
    found = asyncio.run(localsocket.request(Agent(name).home.control, order))["tasks"]
    if as_json:
        click.echo(json.dumps(found, indent=2))
    elif end:
        click.echo(f"Ended {_line(found[0])}")
    else:
        click.echo("\n".join(map(_line, found)) or "Nothing runs in the background.")
