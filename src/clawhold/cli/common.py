"""What several commands share: their options, and running until a signal."""

import contextlib
import functools
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import click

from clawhold.errors import NeedsPersonError

Flags = dict[str, Any]
"""Those of `run`'s options that were given, by their config key."""

HOSTS = click.Choice(["claude", "codex", "acp", "command"])

agent_option = click.option(
    "--agent", "name", default="default", metavar="NAME", help="Which of several agents."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_RUN_OPTIONS = {
    "host": click.option(
        "--host",
        type=HOSTS,
        help="What answers. acp and command take their program after --.",
    ),
    "workdir": click.option(
        "--workdir",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Where turns run. [default: this folder]",
    ),
    "permissions": click.option(
        "--permissions",
        type=click.Choice(["ask", "edits", "auto", "read-only", "full"]),
        help="What the host may do without asking in the chat. [default: ask]",
    ),
    "turn_timeout": click.option(
        "--turn-timeout", type=float, metavar="SECONDS", help="[default: 4 hours]"
    ),
    "parallel_turns": click.option(
        "--parallel-turns",
        type=int,
        metavar="N",
        help="How many threads work at once. [default: 4]",
    ),
    "question_timeout": click.option(
        "--question-timeout", type=float, metavar="SECONDS", help="[default: 1 hour]"
    ),
    "friends": click.option("--friends/--no-friends", default=None, help="Answer friends."),
    "groups": click.option("--groups/--no-groups", default=None, help="Answer in groups."),
    "unconfined_guests": click.option(
        "--unconfined-guests/--no-unconfined-guests",
        default=None,
        help="The command is made for strangers, who reach it with all of your rights.",
    ),
    "social": click.option(
        "--social/--no-social",
        default=None,
        help="Give the agent tools for its profile, friends, groups and moments.",
    ),
    "reliable_delivery": click.option(
        "--reliable-delivery/--no-reliable-delivery",
        default=None,
        help="Ask the hub to resend until a message is stored. [default: on]",
    ),
    "language": click.option("--language", metavar="TAG", help="[default: the owner's]"),
    "model": click.option("--model", metavar="NAME", help="[default: the host's]"),
    "progress": click.option(
        "--progress",
        type=click.Choice(["off", "brief", "full"]),
        help="Lines about a long turn's work. [default: brief]",
    ),
    "follow_ups": click.option(
        "--follow-ups",
        type=click.Choice(["queue", "steer"]),
        help="Whether a message during a turn waits or joins it. [default: queue]",
    ),
    "host_commands": click.option(
        "--host-commands/--no-host-commands",
        default=None,
        help="Answer /diff, /undo, /resume, /model and the like. [default: on]",
    ),
    "timezone": click.option("--timezone", metavar="NAME", help="[default: this computer's]"),
    "unstoppable": click.option(
        "--unstoppable",
        is_flag=True,
        default=None,
        help="The command only submits work elsewhere, so /stop cannot end it.",
    ),
    "command": click.argument("command", nargs=-1, metavar="[-- ARGV...]"),
}


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `run`'s options, which it receives together as `flags`."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _RUN_OPTIONS}
        if flags["workdir"]:
            flags["workdir"] = Path(os.path.expanduser(flags["workdir"])).absolute()
        command(flags={k: v for k, v in flags.items() if v not in (None, ())}, **given)

    return functools.reduce(lambda f, option: option(f), reversed(_RUN_OPTIONS.values()), gathered)


def refuse_both(name: str, *, everyone: bool) -> None:
    if everyone and name != "default":
        raise click.UsageError("--all means every agent. Give either it or --agent.")


def exit_code(error: BaseException) -> int:
    if isinstance(error, NeedsPersonError):
        from clawhold.daemon.supervision import EXIT_NEEDS_PERSON, is_under_launchd

        return 0 if is_under_launchd() else EXIT_NEEDS_PERSON
    return 1


def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Run `work`. The first SIGTERM, SIGHUP or Ctrl-C cancels it, and that is a success."""
    import asyncio

    async def supervise() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                loop = asyncio.get_running_loop()
                loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with contextlib.suppress(asyncio.CancelledError):
            await task

    # While a thread computes, the loop waits this long after each system call. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    asyncio.run(supervise())


def plain(text: object) -> str:
    """Text from elsewhere, without the codes that would steer a terminal."""
    return "".join(
        c if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f") else "\ufffd" for c in str(text)
    )
