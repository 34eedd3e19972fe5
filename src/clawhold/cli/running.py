"""`try`, `pair`, `reclaim`, `run` and `hub`."""

import signal
import sys

import click

from clawhold.cli.common import (
    HOSTS,
    Flags,
    agent_option,
    plain,
    refuse_both,
    run_options,
    until_signalled,
)


@click.command("try")
@agent_option
@run_options
def try_it(name: str, flags: Flags) -> None:
    """Chat with an agent in this terminal, with no account.

    Starts a local hub and a bridge on scratch state. Without --host, a demo tool answers.
    """
    from clawhold.cli.trial import try_out

    until_signalled(try_out(name, flags))


@click.command()
@click.argument("code")
@click.option("--server", metavar="URL", help="[default: CLAWCHAT_BASE_URL, or ClawChat itself]")
@click.option("--repair", is_flag=True, help="Pair again although the agent is paired.")
@click.option(
    "--host", type=HOSTS, help="The host to label it with. [default: the one that run picks]"
)
@agent_option
def pair(code: str, server: str | None, repair: bool, host: str | None, name: str) -> None:
    """Redeem a connect code from the ClawChat app."""
    import asyncio

    from clawhold import Agent
    from clawhold.daemon.config import platform_label

    agent = Agent(name)
    platform = platform_label(agent.home, {"host": host} if host else {})
    nickname = asyncio.run(agent.pair(code, server=server, repair=repair, platform=platform))
    click.echo(f"Paired as {plain(nickname) or name}. Start it with: clawhold run{agent.home.flag}")


@click.command()
@agent_option
def reclaim(name: str) -> None:
    """Take the agent back after another installation took it over."""
    from clawhold import Agent

    agent = Agent(name)
    if agent.reclaim():
        click.echo(
            f"Now start it, with its service or with: clawhold run{agent.home.flag}\n"
            "The other installation will then stop."
        )
    else:
        click.echo("This installation has not been taken over, so nothing was changed.")


@click.command()
@agent_option
@click.option("--all", "everyone", is_flag=True, help="Run every paired agent in this process.")
@run_options
def run(name: str, everyone: bool, flags: Flags) -> None:
    """Hold the connection and answer, until Ctrl-C.

    Each option is also a key in config.toml. The default host is the first of claude and codex
    on PATH.
    """
    from clawhold.daemon import supervision

    refuse_both(name, everyone=everyone)
    service = supervision.service_name(name, everyone=everyone)

    def leave(*_: object) -> None:
        sys.exit(supervision.exit_code_after_signal(service))

    signal.signal(signal.SIGTERM, leave)  # Until the loop takes the signal over.
    import logging

    from clawhold.daemon import fleet
    from clawhold.daemon.home import Home
    from clawhold.daemon.log_file import log_handler

    who = "%(name)s " if everyone else ""
    logging.basicConfig(
        format=f"%(asctime)s {who}%(levelname)s %(message)s",
        datefmt="%F %T",
        handlers=[log_handler(supervision.log_file(service, Home(name).agents))],
    )
    logging.getLogger("clawhold").setLevel(logging.INFO)
    until_signalled(fleet.run_all(flags) if everyone else fleet.run_one(name, flags))
    leave()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free one]")
@agent_option
def hub(port: int, name: str) -> None:
    """Run a local ClawChat, and chat with whatever client pairs with it."""
    from clawhold.cli.trial import serve_hub

    until_signalled(serve_hub(port, name))
