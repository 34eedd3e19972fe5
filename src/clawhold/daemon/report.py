"""The capability report: the tier that this setup reaches, and its known gaps."""

from clawhold.bridge.owner.chat import tier
from clawhold.daemon.agent import Agent
from clawhold.daemon.config import Config
from clawhold.daemon.drill import ORDINARY, survivors_of_a_stop
from clawhold.errors import SetupError
from clawhold.lenient import Json
from clawhold.store.facts import LastRun


async def capability_report(agent: Agent, config: Config) -> Json:
    """The last `run` counts too: the config knows neither its flags nor what the hub granted."""
    with agent.stored() as store:
        run = store.last_run.value if store else LastRun()
    traps = []
    try:
        survivors = await survivors_of_a_stop()
        traps += [f"/stop does not end {kind}." for kind in survivors]
        can_kill = not set(survivors) & set(ORDINARY)
    except SetupError as error:
        traps.append(f"/stop is unproven. {error}")
        can_kill = False
    is_unstoppable = config.unstoppable or not run.is_stoppable
    if is_unstoppable:
        traps.append("/stop cannot end a turn: the host is declared unstoppable.")
    if not run.is_reliable:
        traps.append("Without reliable delivery, a message can be lost between socket and disk.")
    traps.append("clawhold has not been run against the real ClawChat service.")
    reached = tier(is_stoppable=can_kill and not is_unstoppable)
    return {"capability": {"reached": reached}, "traps": traps}
