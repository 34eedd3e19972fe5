"""`service install`, `restart`, `uninstall`, `status` and `logs`."""

import os
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from clawhold.cli.common import Flags, agent_option, refuse_both, run_options
from clawhold.errors import SetupError, SupersededError

if TYPE_CHECKING:
    from clawhold.daemon.agent import Agent
    from clawhold.daemon.service import Manager
    from clawhold.daemon.variables import Variables

_all_option = click.option(
    "--all", "everyone", is_flag=True, help="The one service that runs every agent."
)


@click.group()
def service() -> None:
    """Keep the bridge running in the background, with systemd or launchd."""


@service.command()
@agent_option
@_all_option
@click.option("--print", "only_print", is_flag=True, help="Only show the file.")
@click.option(
    "--copy-secrets",
    is_flag=True,
    help="Save this shell's other variables for the service, in a file that only you can read.",
)
@run_options
def install(name: str, everyone: bool, only_print: bool, copy_secrets: bool, flags: Flags) -> None:
    """Install the service, and wait until it is connected. Takes the options of `run`."""
    from clawhold.daemon import service
    from clawhold.daemon.agent import checked
    from clawhold.daemon.config import load_config
    from clawhold.daemon.safety import refuse_unsafe
    from clawhold.daemon.variables import save_variables, sort_variables
    from clawhold.hosts.program import locate

    agents, pinned = _agents(name, everyone), dict(flags)
    for agent in agents:
        config = load_config(agent.home, flags)
        workdir = checked(config).workdir
        host = config.make_host()
        refuse_unsafe(host, config)
        program = locate(host.argv[0], workdir)
        # What a config file says stays out of the service's file, so that editing it works.
        is_configured = config.command or (config.host and "host" not in flags)
        if "command" in flags or not (everyone or is_configured):
            pinned["command"] = [program, *host.argv[1:]]
            pinned |= {} if everyone else {"host": config.host_kind()}

    manager = _manager(name, everyone, must_exist=False)
    who = ["--all"] if everyone else ["--agent", name]
    launch = service.Launch.like_this_shell(["run", *who, *_as_arguments(pinned)])
    variables = sort_variables(os.environ)
    if only_print:
        _name_what_is_missing(variables, manager)
        click.echo(manager.text(launch), nl=False)
        return
    agents = _able_to_connect(agents)
    if copy_secrets and variables.withheld:
        save_variables(variables.withheld, manager.env_file)
        click.echo(f"Saved in {manager.env_file}: {', '.join(variables.withheld)}")
    _name_what_is_missing(variables, manager)
    service.install(manager, launch)
    click.echo(f"Installed {manager.file}, with this shell's {', '.join(launch.variables)}.")
    if pinned:
        options = shlex.join(_as_arguments(pinned))
        click.echo(f"It runs with {options}, whatever config.toml says. To change that, reinstall.")
    _see_it_connect(manager, agents)


@service.command()
@agent_option
@_all_option
def restart(name: str, everyone: bool) -> None:
    """Start the service anew, and wait until it is connected. This ends a running turn."""
    manager = _manager(name, everyone)
    agents = _able_to_connect(_agents(name, everyone))
    manager.restart()
    _see_it_connect(manager, agents)


@service.command()
@agent_option
@_all_option
def uninstall(name: str, everyone: bool) -> None:
    """Stop and remove the service. The agent stays paired."""
    manager = _manager(name, everyone)
    try:
        manager.stop()
    finally:
        manager.file.unlink()
        click.echo(f"Removed {manager.file}")


@service.command()
@agent_option
@_all_option
def status(name: str, everyone: bool) -> None:
    """Show what the service manager knows."""
    _hand_over(_manager(name, everyone).status_command())


@service.command()
@agent_option
@_all_option
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
def logs(name: str, everyone: bool, follow: bool) -> None:
    """Show the service's log."""
    _hand_over(_manager(name, everyone).logs_command(200, follow=follow))


def _manager(name: str, everyone: bool, *, must_exist: bool = True) -> "Manager":
    from clawhold.daemon.home import Home
    from clawhold.daemon.service import manager
    from clawhold.daemon.supervision import service_name

    refuse_both(name, everyone=everyone)
    found = manager(service_name(name, everyone=everyone), Home(name).agents)
    if must_exist and not found.file.exists():
        raise SetupError(f"There is no service at {found.file}. Run: clawhold service install")
    return found


def _agents(name: str, everyone: bool) -> list["Agent"]:
    from clawhold.daemon.agent import Agent, agent_names

    return [Agent(each) for each in (agent_names() if everyone else [name])]


def _able_to_connect(agents: list["Agent"]) -> list["Agent"]:
    if not (paired := [agent for agent in agents if agent.is_paired]):
        raise SetupError("Pair first, then start the service: clawhold pair CODE")
    if not (able := [agent for agent in paired if not agent.is_superseded]):
        raise SupersededError(paired[0].home.flag)
    return able


def _name_what_is_missing(variables: "Variables", manager: "Manager") -> None:
    from clawhold.daemon.supervision import read_variables

    saved = read_variables(manager.env_file)
    if lacking := [name for name in variables.withheld if name not in saved]:
        _warn(
            "The service will not get these variables, which may hold secrets:"
            f" {', '.join(lacking)}. To give it all of them, install with --copy-secrets. For only"
            f" some, put NAME=value lines into {manager.env_file}, with mode 600."
        )
    if variables.loses_ssh_agent and "SSH_AUTH_SOCK" not in saved:
        _warn(
            "The service will not get SSH_AUTH_SOCK, since that ssh-agent ends with this login. If"
            " git needs it to push, use an agent with a fixed socket (ssh-agent -a PATH), and"
            " install again."
        )


def _see_it_connect(manager: "Manager", agents: list["Agent"]) -> None:
    import asyncio

    from clawhold.daemon.readiness import until_connected

    for obstacle in manager.obstacles([agent.home for agent in agents]):
        _warn(obstacle.text)
    asyncio.run(until_connected(manager, agents))
    click.echo("The service is running and connected.")


def _warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)


def _hand_over(argv: list[str]) -> None:
    from clawhold.daemon.service import run_tool

    sys.exit(run_tool(argv).returncode)


def _as_arguments(flags: Flags) -> Iterator[str]:
    for key, value in flags.items():
        option = key.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{option}" if value else f"--no-{option}"
        elif key != "command":
            yield from (f"--{option}", str(value))
    if "command" in flags:
        yield from ("--", *flags["command"])
