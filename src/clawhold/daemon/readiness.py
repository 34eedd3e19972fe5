"""Waiting until a service that was just started is really connected, or saying why it is not."""

import asyncio
import time
from collections.abc import Sequence

import psutil

from clawhold import localsocket
from clawhold.daemon.agent import Agent
from clawhold.daemon.service import Manager, run_tool
from clawhold.daemon.supervision import service_flag
from clawhold.errors import NotRunningError, SetupError

_CONNECTS_WITHIN = 30
_SPAWNS_WITHIN = 2
_LOG_LINES = 8


async def until_connected(manager: Manager, agents: Sequence[Agent]) -> None:
    began = time.monotonic()
    while waiting := [agent.name for agent in agents if not await _is_connected(agent, manager)]:
        waited = time.monotonic() - began
        if waited > _SPAWNS_WITHIN and not manager.pid():
            raise SetupError(f"The service started, but has ended. {_log_of(manager)}")
        if waited > _CONNECTS_WITHIN:
            raise SetupError(
                f"The service runs, but has not connected as {', '.join(map(repr, waiting))}."
                f" {_log_of(manager)}"
            )
        await asyncio.sleep(0.2)


async def _is_connected(agent: Agent, manager: Manager) -> bool:
    """Another holder would answer too, and may well be connected."""
    if not (status := await agent.status())["running"]:
        return False
    try:
        holder = (await localsocket.request(agent.home.control, {"order": "code"})).get("pid")
    except NotRunningError:
        return False
    pid = manager.pid()
    if holder and not psutil.pid_exists(holder):
        return False  # It has ended since it answered.
    if not holder or holder != pid:
        process = f" (process {holder})" if holder else ""
        raise SetupError(
            f"Another clawhold{process} holds the agent {agent.name!r}, so the service cannot. It"
            " is a `clawhold run` in a terminal, or another service. End it, then run:"
            f" clawhold service restart{service_flag(manager.name)}"
        )
    return bool(status["connected"])


def _log_of(manager: Manager) -> str:
    lines = run_tool(manager.logs_command(_LOG_LINES, follow=False), capture=True).stdout.strip()
    return f"Its log ends:\n{lines}" if lines else "`clawhold doctor` may say why."
