"""The `clawhold` command."""

import io
import sys

import click

from clawhold._version import __version__
from clawhold.cli import check, desk, inspecting, running, schedule, service, tasks
from clawhold.cli.common import exit_code
from clawhold.errors import ClawholdError


class _InGivenOrder(click.Group):
    """Lists its commands in the order of their definition, not of the alphabet."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes clawhold's commands in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(clawhold, {}, "clawhold", "_CLAWHOLD_COMPLETE", f"{shell}_source")


@click.group(
    cls=_InGivenOrder,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        *(running.try_it, running.pair, running.run, running.reclaim),
        *(inspecting.status, inspecting.report, inspecting.doctor),
        *(desk.stop, desk.send, desk.ask, desk.attach, tasks.tasks, schedule.schedule),
        *(service.service, running.hub, check.check, completion),
    ],
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def clawhold() -> None:
    """Hold a ClawChat agent's connection, and answer with Claude Code, Codex or any command.

    Start with `clawhold try`, which needs no account.
    """


def _leave_only_help(group: click.Group) -> None:
    """Stopping a turn and the control socket both rest on what only Unix has."""

    def refuse(**_: object) -> None:
        raise ClawholdError("clawhold does not run on Windows. Use it in WSL: wsl --install")

    for command in group.commands.values():
        if isinstance(command, click.Group):
            _leave_only_help(command)
        else:
            command.callback = refuse


def main() -> None:
    if sys.platform == "win32":
        _leave_only_help(clawhold)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A reply may hold what the locale cannot.
    try:
        clawhold(prog_name="clawhold")
    except (ClawholdError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(exit_code(error))
