"""`status`, `report` and `doctor`."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from clawhold.cli.common import Flags, agent_option, json_option, plain, run_options
from clawhold.errors import ClawholdError

_MARKS = {"ok": ("ok", "green"), "warning": ("note", "yellow"), "problem": ("PROBLEM", "red")}


@click.command()
@click.option("--agent", "name", metavar="NAME", help="Only this agent.")
@json_option
def status(name: str | None, as_json: bool) -> None:
    """Show each agent's connection, turns and queues."""
    import asyncio

    from clawhold import Agent
    from clawhold.daemon.agent import agent_names

    names = [name] if name else agent_names()
    agents, problems = [], []
    for each in names:
        try:
            agents.append(asyncio.run(Agent(each).status()))
        except ClawholdError as error:  # One agent's trouble does not hide the others.
            problems.append(str(error))
    if as_json:
        click.echo(json.dumps({"agents": agents}, indent=2))
    elif not names:
        click.echo("No agent is paired. Pair one with: clawhold pair CODE")
    elif agents:
        click.echo(plain("\n".join(line for agent in agents for line in _status_lines(agent))))
    if problems:
        raise ClawholdError("\n".join(problems))


def _status_lines(agent: dict[str, Any]) -> Iterator[str]:
    from clawhold import Phrasebook
    from clawhold.daemon.home import Home

    if not agent["paired"]:
        state = "revoked by the server" if "server" in agent else "not paired"
        yield f"{agent['name']}: {state}. Run: clawhold pair CODE{Home(agent['name']).flag}"
        return
    state = "not running"
    if agent["superseded"]:
        state = f"taken over by another installation (clawhold reclaim{Home(agent['name']).flag})"
    elif agent["running"]:
        state = f"running {agent['host']}, {'connected' if agent['connected'] else 'not connected'}"
    unsent = f", {agent['unsent']} unsent" if agent["unsent"] else ""
    yield f"{agent['name']}: {agent['nickname']} on {agent['server']}, {state}{unsent}"
    for chat in agent["conversations"]:
        turn = "idle"
        if chat["running_for"] is not None:
            turn = f"turn running for {Phrasebook().duration(chat['running_for'])}"
        if chat["asking_owner"]:
            turn += " (waiting for your answer)"
        title = "owner chat" if chat["is_owner_chat"] else chat["chat_id"]
        yield f"  {title}: {turn}, {chat['waiting']} waiting"
        if chat["resume_command"]:
            yield f"    resume at the desk: {chat['resume_command']}"
        elif chat["session"]:
            yield f"    session: {chat['session']}"


@click.command()
@agent_option
@json_option
@run_options
def report(name: str, as_json: bool, flags: Flags) -> None:
    """Print the capability report, after a stop drill. Nothing is sent."""
    import asyncio

    from clawhold import Agent
    from clawhold.daemon.config import load_config
    from clawhold.daemon.report import capability_report

    agent = Agent(name)
    result = asyncio.run(capability_report(agent, load_config(agent.home, flags)))
    if as_json:
        click.echo(json.dumps(result, indent=2))
    else:
        click.echo(f"Tier reached: {result['capability']['reached']}\nKnown gaps:")
        click.echo("\n".join(f"- {trap}" for trap in result["traps"]))


@click.command()
@agent_option
@run_options
def doctor(name: str, flags: Flags) -> None:
    """Check everything that `run` needs, and say how to mend what is wrong."""
    import asyncio

    from clawhold import Agent
    from clawhold.daemon.doctor import Doctor

    async def examine() -> set[str]:
        levels: set[str] = set()
        async for subject, finding in Doctor(Agent(name), flags).examine():
            mark, colour = _MARKS[finding.level]
            click.echo(f"{click.style(f'{mark:8}', fg=colour)}{subject:12}{plain(finding.text)}")
            levels.add(finding.level)
        return levels

    sys.exit(1 if "problem" in asyncio.run(examine()) else 0)
