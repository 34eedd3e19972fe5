"""Running agents as their config says: one, or all of them side by side."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any

from clawhold.daemon.agent import Agent, agent_names
from clawhold.daemon.config import load_config
from clawhold.errors import ClawholdError, PairingLostError


async def run_one(name: str, flags: Mapping[str, Any]) -> None:
    agent = Agent(name)
    config = load_config(agent.home, flags)
    await agent.run(config.make_host(), config, other_hosts=config.other_hosts())


async def run_all(flags: Mapping[str, Any]) -> None:
    """An agent that fails is logged and leaves the rest running. Raises once none is left."""
    errors: list[Exception] = []

    async def run_alone(name: str) -> None:
        try:
            await run_one(name, flags)
        except Exception as error:
            is_bug = not isinstance(error, ClawholdError)
            logging.getLogger(f"clawhold.{name}").error("ended: %s", error, exc_info=is_bug)
            errors.append(error)

    async with asyncio.TaskGroup() as agents:
        for name in agent_names():
            agents.create_task(run_alone(name))
    if not errors:
        raise PairingLostError("No agent is paired. Pair one with: clawhold pair CODE")
    can_retry = not all(isinstance(error, PairingLostError) for error in errors)
    raise (ClawholdError if can_retry else PairingLostError)(
        "No agent is left running. The lines above say why."
    )
