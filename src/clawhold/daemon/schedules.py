"""Schedules from the command line: through the running bridge, or else straight in its store."""

import contextlib

from clawhold import localsocket
from clawhold.bridge.local_time import zone_of
from clawhold.daemon.agent import Agent
from clawhold.daemon.config import load_config
from clawhold.errors import NotRunningError, SetupError
from clawhold.features.schedules import orders
from clawhold.lenient import Json
from clawhold.store.store import Store


async def order_schedules(agent: Agent, **details: object) -> tuple[list[Json], bool]:
    """Returns the schedules concerned, and whether the bridge is running."""
    order: Json = {"order": "schedule", **details}
    with contextlib.suppress(NotRunningError):
        return (await localsocket.request(agent.home.control, order))["schedules"], True
    if not agent.is_paired:
        raise SetupError(
            f"The agent {agent.name!r} is not paired. First: clawhold pair CODE{agent.home.flag}"
        )
    zone = zone_of(load_config(agent.home, {}).timezone)
    with agent.home.held(), contextlib.closing(Store(agent.home.database)) as store:
        schedules = orders.carry_out(order, store.schedules, zone)
    return [orders.describe(each, zone) for each in schedules], False
