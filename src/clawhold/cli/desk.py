"""`stop`, `send`, `ask` and `attach`: control of a running bridge from its own computer."""

import os
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from clawhold.cli.common import agent_option, plain

if TYPE_CHECKING:
    from clawhold import Agent

T = TypeVar("T")


def _with_agent(name: str, act: Callable[["Agent"], Coroutine[Any, Any, T]]) -> T:
    import asyncio

    from clawhold import Agent

    return asyncio.run(act(Agent(name)))


def given_text(given: str) -> str:
    typed = sys.stdin.buffer.read() if given == "-" else os.fsencode(given)
    return typed.decode("utf-8-sig", errors="replace")


@click.command()
@click.option("--chat", default="", metavar="ID", help="[default: the owner chat]")
@agent_option
def stop(chat: str, name: str) -> None:
    """End a chat's turn, and wait until its processes are gone."""
    was_running = _with_agent(name, lambda agent: agent.stop(chat))
    click.echo("Stopped." if was_running else "Nothing is running.")


@click.command()
@click.argument("text", default="")
@click.option("--file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@agent_option
def send(text: str, file: Path | None, name: str) -> None:
    """Send the owner a message or a file. With - as TEXT, read stdin."""
    is_confirmed = _with_agent(name, lambda agent: agent.send(given_text(text), file))
    click.echo("Sent." if is_confirmed else "Queued: it will be sent when the hub answers.")


@click.command()
@click.argument("text")
@agent_option
def ask(text: str, name: str) -> None:
    """Queue a turn in the owner chat, and return at once. With - as TEXT, read stdin."""
    _with_agent(name, lambda agent: agent.ask(given_text(text)))
    click.echo("Queued. The answer will go to the owner chat.")


@click.command()
@click.argument("session_id", required=False)
@agent_option
def attach(session_id: str | None, name: str) -> None:
    """Go on from the phone with a session begun here. With no id, this folder's latest."""
    attached = _with_agent(name, lambda agent: agent.attach_in_detail(session_id))
    click.echo("The next message in the owner chat will try to resume that session.")
    click.echo(f"It is {plain(attached['session'])}, in {plain(attached['folder'])}.")
    if (replaced := attached["replaced"]) and replaced != attached["session"]:
        click.echo(f"It replaces the session {plain(replaced)}. Attach that one to go back.")
