"""Running agents as their config says: one, or all of them side by side."""

import asyncio
import logging
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from clawhold.daemon import supervision
from clawhold.daemon.agent import Agent, agent_names
from clawhold.daemon.config import load_config
from clawhold.daemon.installed import until_replaced
from clawhold.daemon.notice import Notice
from clawhold.errors import ClawholdError, HeldError, NeedsPersonError, PairingLostError, SetupError

_ASKS_IF_IDLE_EVERY = 5


async def run_one(name: str, flags: Mapping[str, Any]) -> None:
    agent = Agent(name)
    await _until_upgraded([agent], _run(agent, name, flags))


async def run_all(flags: Mapping[str, Any]) -> None:
    agents = [Agent(name) for name in agent_names()]
    await _until_upgraded(agents, _run_side_by_side(agents, flags))


async def _until_upgraded(agents: Sequence[Agent], work: Coroutine[Any, Any, None]) -> None:
    """Say when the code was replaced. A service then ends once idle, and is started again."""

    async def follow_upgrade() -> None:
        await until_replaced()
        is_service = supervision.is_service()
        logging.getLogger("clawhold").warning("The installed code has changed since the start.")
        for agent in agents:
            agent.announce_new_code(restarts=is_service)
        while is_service and not all(agent.is_idle for agent in agents):
            await asyncio.sleep(_ASKS_IF_IDLE_EVERY)
        if is_service:
            running.cancel()

    running, following = asyncio.create_task(work), asyncio.create_task(follow_upgrade())
    try:
        await running
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
    finally:
        following.cancel()


async def _run(agent: Agent, service: str, flags: Mapping[str, Any]) -> None:
    """Nobody watches a service's log. So with a wrong setup it tells the owner, and stays down.

    While the owner cannot be reached, the setup is tried anew each time: it may have been mended.
    """
    notice = Notice(agent, service)
    while True:
        try:
            supervision.load_variables(supervision.env_file(service, agent.home.agents))
            config = load_config(agent.home, flags, supervision.starting_folder())
            await agent.run(config.make_host(), config, other_hosts=config.other_hosts())
        except SetupError as error:
            if isinstance(error, HeldError) or not supervision.is_service():
                raise
            if await notice.send(error):
                raise NeedsPersonError(str(error)) from error
            logging.getLogger(f"clawhold.{agent.name}").error("cannot start: %s", error)


async def _run_side_by_side(agents: Sequence[Agent], flags: Mapping[str, Any]) -> None:
    """An agent that fails is logged and leaves the rest running. Raises once none is left."""
    errors: list[Exception] = []

    async def run_alone(agent: Agent) -> None:
        try:
            await _run(agent, supervision.EVERYONE, flags)
        except Exception as error:
            is_bug = not isinstance(error, ClawholdError)
            log = logging.getLogger(f"clawhold.{agent.name}")
            log.error("ended: %s", error, exc_info=is_bug)
            errors.append(error)

    async with asyncio.TaskGroup() as group:
        for agent in agents:
            group.create_task(run_alone(agent))
    if not errors:
        raise PairingLostError("No agent is paired. Pair one with: clawhold pair CODE")
    can_retry = not all(isinstance(error, NeedsPersonError) for error in errors)
    raise (ClawholdError if can_retry else NeedsPersonError)(
        "No agent is left running. The lines above say why."
    )
