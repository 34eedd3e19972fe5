"""How fast the pinned Claude Code and Codex are stopped, against the scripted model."""

import asyncio
import os
import signal
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import ratio, reply_time
from tests.kit.processes import Sleepers
from tests.kit.rig import Rig
from tests.kit.scripted_model import ScriptedModel
from tests.kit.specimens import make_specimen

STOP_ROUNDS = 15
SETTLE = 0.5


async def exit_time(tool):
    """SIGTERM the host that runs `tool`, past the bridge, and time its own exit."""
    ancestors = tool.parents()
    keeper = next(each for each in ancestors if "clawhold.hosts.process.keeper" in each.cmdline())
    host = ancestors[ancestors.index(keeper) - 1]
    loop, exited, handle = asyncio.get_running_loop(), asyncio.Event(), os.pidfd_open(host.pid)
    loop.add_reader(handle, exited.set)
    began = time.perf_counter()
    host.send_signal(signal.SIGTERM)
    await exited.wait()
    seconds = time.perf_counter() - began
    loop.remove_reader(handle)
    os.close(handle)
    return seconds


async def stops(hub, host):
    """The yardstick runs without our tools, for any MCP server delays Codex's exit by 2 s."""
    sleepers, ours, theirs = Sleepers(), [], []

    async def mid_tool(mounts_tools):
        host.mounts_tools = mounts_tools
        await hub.ask("/new")
        hub.say(f"DO:sh {sleepers.sleep}")
        await sleepers.until(1)
        await asyncio.sleep(SETTLE)
        return sleepers.alive()[0]

    for _ in range(STOP_ROUNDS):
        await mid_tool(mounts_tools=True)
        ours.append(await reply_time(hub, None, "/stop", "Stopped."))
        assert not sleepers.alive()
        theirs.append(await exit_time(await mid_tool(mounts_tools=False)))
        await hub.reply()
        sleepers.kill()
    what = f"{host.name}: stop, to its own exit on SIGTERM"
    return ratio(what, median(ours), median(theirs), 1.5)


async def measure(hub, folder):
    for kind in ("claude", "codex"):
        scratch = tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
        with scratch as home, ScriptedModel() as model:
            (folder / kind).mkdir()
            rig = Rig(hub, folder / kind)
            await rig.pair()
            host = await rig.start(make_specimen(kind, Path(home), model).host, permissions="full")
            try:
                yield await stops(hub, host)
            finally:
                await rig.stop()
