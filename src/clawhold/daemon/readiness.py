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
from clawhold.lenient import Json

_SPAWNS_WITHIN = 2
_STARTS_WITHIN = 120
"""A small computer takes long to load the bridge and to ask the host for its version."""
_CONNECTS_WITHIN = 20
_LOG_LINES = 8


async def until_connected(manager: Manager, agents: Sequence[Agent]) -> None:
    began = time.monotonic()
    deadline = began + _STARTS_WITHIN
    while True:
        statuses = {agent.name: await _status_in_service(agent, manager) for agent in agents}
        if not (waiting := [name for name, each in statuses.items() if not each.get("connected")]):
            return
        if any(statuses.values()):
            deadline = min(deadline, time.monotonic() + _CONNECTS_WITHIN)
        if time.monotonic() > began + _SPAWNS_WITHIN and not manager.pid():
            raise SetupError(f"The service started, but has ended. {_log_of(manager)}")
        if time.monotonic() >= deadline:
            raise SetupError(
                f"The service runs, but has not connected as {', '.join(map(repr, waiting))}."
                f" {_log_of(manager)}"
            )
        await asyncio.sleep(0.3)


async def _status_in_service(agent: Agent, manager: Manager) -> Json:
    """Empty while no bridge answers. Another holder would answer too, and may well be connected."""
    if not (agent.home.control.exists() and (status := await agent.status())["running"]):
        return {}
    try:
        holder = (await localsocket.request(agent.home.control, {"order": "code"})).get("pid")
    except NotRunningError:
        return {}
    if holder and holder == manager.pid():
        return status
    if holder and not psutil.pid_exists(holder):
        return {}  # It has ended since it answered.
    process = f" (process {holder})" if holder else ""
    raise SetupError(
        f"Another clawhold{process} holds the agent {agent.name!r}, so the service cannot. It is a"
        " `clawhold run` in a terminal, or another service. End it, then run:"
        f" clawhold service restart{service_flag(manager.name)}"
    )


def _log_of(manager: Manager) -> str:
    lines = run_tool(manager.logs_command(_LOG_LINES, follow=False), capture=True).stdout.strip()
    return f"Its log ends:\n{lines}" if lines else "`clawhold doctor` may say why."
