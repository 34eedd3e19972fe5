"""`service install`, `uninstall`, `status` and `logs`."""

import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from clawhold.cli.common import Flags, agent_option, refuse_both, run_options
from clawhold.errors import SetupError, SupersededError

if TYPE_CHECKING:
    from clawhold.daemon.service import Manager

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
@run_options
def install(name: str, everyone: bool, only_print: bool, flags: Flags) -> None:
    """Install and start the service. Takes the options of `run`."""
    from clawhold import Agent
    from clawhold.daemon import service
    from clawhold.daemon.agent import agent_names, checked
    from clawhold.daemon.config import load_config
    from clawhold.daemon.safety import refuse_unsafe
    from clawhold.hosts.program import locate

    hosts, pinned = [], dict(flags)
    for each in agent_names() if everyone else [name]:
        config = load_config(Agent(each).home, flags)
        workdir = checked(config).workdir
        hosts.append(host := config.make_host())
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
    if lacking := service.variables_left_out(hosts, manager.env_file):
        click.echo(
            f"Warning: the service will not get these variables, which may hold secrets:"
            f" {', '.join(lacking)}. Put NAME=value lines into {manager.env_file}, with mode 600.",
            err=True,
        )
    if only_print:
        click.echo(manager.text(launch), nl=False)
        return
    if not (hosts and (everyone or Agent(name).is_paired)):
        raise SetupError("Pair first, then install the service: clawhold pair CODE")
    if not everyone and Agent(name).is_superseded:
        raise SupersededError(Agent(name).home.flag)
    service.install(manager, launch)
    click.echo(f"Installed and started {manager.file}")
    if pinned:
        options = shlex.join(_as_arguments(pinned))
        click.echo(f"It runs with {options}, whatever config.toml says. To change that, reinstall.")
    if manager.afterword:
        click.echo(manager.afterword)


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
    _hand_over(_manager(name, everyone).logs_command(follow=follow))


def _manager(name: str, everyone: bool, *, must_exist: bool = True) -> "Manager":
    from clawhold.daemon.home import Home
    from clawhold.daemon.service import manager
    from clawhold.daemon.supervision import service_name

    refuse_both(name, everyone=everyone)
    found = manager(service_name(name, everyone=everyone), Home(name).agents)
    if must_exist and not found.file.exists():
        raise SetupError(f"There is no service at {found.file}. Run: clawhold service install")
    return found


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
