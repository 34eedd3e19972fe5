"""What clawhold costs while nothing happens, and how fast it starts."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import MIB, at_most
from clawhold import Agent, Hub
from clawhold.daemon.schedules import order_schedules
from clawhold.features.undo.limits import MOST_FILES
from tests.kit.shell import Shell

AGENTS = 100
IDLE_FOR = 30
SCHEDULES = 1000
REPOSITORIES = (95_000, 200_000)
"""In files: nearly the most that get a snapshot, and far too many."""
HOST = ("--social", "--host", "claude", "--", "true")
"""Never run, but it makes the bridge start all that Claude Code would need."""


async def settled(hub, shell, agents):
    """The process of `run --all`, once each agent is connected and has greeted."""
    bridge = await shell.run("--all", *HOST, connections=agents)
    await hub.until(lambda: len({sent.chat_id for sent in hub.sent}) == agents, 60)
    await hub.sync()
    return bridge, psutil.Process(bridge.pid)


async def plan_schedules(agent):
    """Each recurs yearly, half a year from now."""
    month = (time.localtime().tm_mon + 5) % 12 + 1
    for number in range(SCHEDULES):
        cron = f"{number % 60} {number // 60} 1 {month} *"
        await order_schedules(agent, text=f"Job {number}", at="", cron=cron, reminder=False)


async def after_a_turn(hub, folder, files):
    """The memory at rest, once a turn has run in a repository of that many files."""
    folder.mkdir(exist_ok=True)
    shell = Shell(hub, folder)
    for number in range(files):
        file = shell.cwd / f"module{number // 100}/file{number}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"# {number % 1000}\n")
    await asyncio.to_thread(subprocess.run, ["git", "init", "-q", shell.cwd], check=True)
    # It ends once it has its prompt, which is sent after the first snapshot.
    (claude := folder / "claude").write_text("#!/bin/sh\ngrep -q role\ntrue\n")
    claude.chmod(0o700)
    try:
        await shell.pair()
        bridge = await shell.run(*HOST[:-1], claude)
        await hub.reply()  # The greeting.
        hub.say("work")
        await hub.reply(timeout=90)  # The host fails, between the two snapshots.
        hub.say("/undo")
        answer = (await hub.reply(timeout=90)).text
        assert ("too much" if files > MOST_FILES else "no turn left") in answer, answer
        await asyncio.sleep(2)
        process = psutil.Process(bridge.pid)
        family = [process, *process.children(recursive=True)]
        shared = sum(each.memory_full_info().pss for each in family) / MIB
        return at_most(f"At rest after a turn among {files:,} files (PSS)", shared, 55, "MiB")
    finally:
        await shell.close()


async def measure(hub, folder):
    for files in REPOSITORIES:
        async with Hub() as own_hub:
            yield await after_a_turn(own_hub, folder / str(files), files)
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
