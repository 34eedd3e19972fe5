"""What clawhold costs while nothing happens, and how fast it starts."""

import asyncio
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import MIB, at_most
from clawhold import Agent
from clawhold.daemon.schedules import order_schedules
from tests.kit.shell import Shell

AGENTS = 100
IDLE_FOR = 30
SCHEDULES = 1000
HOST = ("--social", "--host", "claude", "--", "true")
"""Never run, but it makes the bridge start all that Claude Code would need."""


async def settled(hub, shell, agents):
    """The process of `run --all`, once each agent is connected and has greeted."""
    bridge = await shell.run("--all", *HOST, connections=agents)
    await hub.until(lambda: len(hub.sent) == agents, 60)
    await hub.sync()
    return bridge, psutil.Process(bridge.pid)


async def plan_schedules(agent):
    """Each recurs yearly, half a year from now."""
    month = (time.localtime().tm_mon + 5) % 12 + 1
    for number in range(SCHEDULES):
        cron = f"{number % 60} {number // 60} 1 {month} *"
        await order_schedules(agent, text=f"Job {number}", at="", cron=cron, reminder=False)


async def measure(hub, folder):
    shell = Shell(hub, folder)
    try:
        await shell.pair()
        await plan_schedules(Agent(home=shell.home))
        bridge, process = await settled(hub, shell, 1)
        family = [process, *process.children(recursive=True)]
        await asyncio.sleep(2)
        before = sum(each.num_ctx_switches().voluntary for each in family)
        await asyncio.sleep(IDLE_FOR)
        wakings = sum(each.num_ctx_switches().voluntary for each in family) - before
        alone = process.memory_info().rss / MIB
        shared = sum(each.memory_full_info().pss for each in family) / MIB
        yield at_most(f"All {len(family)} of clawhold's processes at rest (PSS)", shared, 55, "MiB")
        # The heartbeats of both sides, and the first look-ups' connections closing.
        title = f"Their wake-ups in {IDLE_FOR} idle seconds, with {SCHEDULES} schedules"
        yield at_most(title, wakings, 10, "times")

        bridge.terminate()
        await bridge.wait()
        for number in range(1, AGENTS):
            await Agent(f"agent-{number}", shell.home).pair(hub.new_code(), server=hub.url)
        _, process = await settled(hub, shell, AGENTS)
        each = (process.memory_info().rss / MIB - alone) / (AGENTS - 1)
        yield at_most(f"Each further idle agent, of {AGENTS}", each, 2, "MiB")
        await shell.close()

        times = []
        for _ in range(21):
            began = time.perf_counter()
            result = await shell.execute(Path(sys.executable).with_name("clawhold"), "--help")
            times.append(time.perf_counter() - began)
            assert result.code == 0
        yield at_most("clawhold --help", median(times), 0.15, "s")
    finally:
        await shell.close()
