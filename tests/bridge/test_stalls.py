"""A bridge or its keeper is suspended for longer than any of its waits, which are scaled down."""

import asyncio
import contextlib
import sys

import psutil
import pytest

from tests.kit.processes import SHELL_TOOL, Sleepers, eventually
from tests.kit.shell import Shell

STALL = 2.2
IMPATIENT_BRIDGE = """
import asyncio, dataclasses, sys
from clawhold import Agent, CommandHost, Options
from clawhold.hosts.process import keeper

keeper.PATIENCE = 0
agent = Agent()
agent.limits = dataclasses.replace(agent.limits, winding_up=2)
asyncio.run(agent.run(CommandHost(sys.argv[1:]), Options(turn_timeout=2)))
"""


@pytest.fixture
async def bridge(hub, tmp_path):
    shell = Shell(hub, tmp_path)
    await shell.pair()
    process = await shell.start(sys.executable, "-c", IMPATIENT_BRIDGE, *SHELL_TOOL)
    await hub.reply()
    yield psutil.Process(process.pid)
    await shell.close()


async def suspend(processes):
    for process in processes:
        process.suspend()
    await asyncio.sleep(STALL)
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.resume()


@pytest.mark.parametrize("who", ["bridge", "keeper", "both"])
async def test_a_stall_during_a_stop_is_no_fault(hub, bridge, tmp_path, who):
    sleepers, told = Sleepers(), tmp_path / "told"
    hub.say(
        f"trap 'touch {told}' TERM; (env -i setsid {sleepers.sleep} &); while :; do sleep 1; done"
    )
    await sleepers.until(1)
    keepers = bridge.children()
    hub.say("/stop")
    await eventually(told.exists)
    await suspend({"bridge": [bridge], "keeper": keepers, "both": [bridge, *keepers]}[who])
    assert (await hub.reply()).text == "Stopped."
    assert not sleepers.alive()
    assert await hub.ask("echo next") == "next"


async def test_a_stall_does_not_use_up_a_turns_time(hub, bridge, tmp_path):
    began, may_end = tmp_path / "began", tmp_path / "may-end"
    hub.say(f"touch {began}; until [ -e {may_end} ]; do sleep 0.05; done; echo done")
    await eventually(began.exists)
    await suspend([bridge, *bridge.children()])
    may_end.touch()
    assert (await hub.reply()).text == "done"
    assert await hub.ask("echo next") == "next"
