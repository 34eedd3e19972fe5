"""What threads cost: a stop of several on the pinned hosts, and many that are idle."""

import asyncio
import sys
import tempfile
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import MIB, at_most, ratio, reply_time
from tests.kit.processes import Sleepers
from tests.kit.repository import Checkout
from tests.kit.rig import Rig
from tests.kit.scripted_model import ScriptedModel
from tests.kit.shell import Shell
from tests.kit.specimens import make_specimen

ROUNDS = 7
FORKS = 3
IDLE = 100
SETTLE = 0.5
STAND_IN = Path(__file__).with_name("soak_claude.py")


async def stops(hub, name):
    sleepers, times, forks = Sleepers(), {0: [], FORKS: []}, []
    for _ in range(FORKS):
        forks.append(hub.say("/fork DO:say ready"))
        while not (await hub.reply(timeout=90)).text.endswith("ready"):
            pass
    labels = "".join(f"\n- 🌿 Fork {number + 1}" for number in range(FORKS))
    for _ in range(ROUNDS):
        for count, reply in ((0, "Stopped."), (FORKS, f"Stopped:\n- Main thread{labels}")):
            for quote in [None, *forks[:count]]:
                hub.say(f"DO:sh {sleepers.sleep}", quote=quote)
            await sleepers.until(count + 1)
            await asyncio.sleep(SETTLE)
            times[count].append(await reply_time(hub, None, "/stop", reply))
            assert not sleepers.alive()
    what = f"{name}: stop of {FORKS + 1} threads, to that of one"
    return ratio(what, median(times[FORKS]), median(times[0]), 1.5)


async def idle(hub, folder):
    """Each has had a turn. As many turns come first, so that only the threads are counted."""
    shell = Shell(hub, folder)
    (claude := folder / "claude").write_text(f"#!{sys.executable} -IS\n{STAND_IN.read_text()}")
    claude.chmod(0o700)
    shell.env["CLAUDE_SOAK_BOOKS"] = str(folder)
    try:
        await shell.pair()
        bridge = psutil.Process((await shell.run("--host", "claude", "--", claude)).pid)
        await hub.reply()
        sizes = []
        for command in ("", "/btw "):
            for number in range(IDLE):
                assert (await hub.ask(f"{command}side-{number}")).endswith(f"side-{number}.")
            await asyncio.sleep(2)
            sizes.append((len(bridge.children(recursive=True)), bridge.memory_info().rss / MIB))
        assert f"Idle threads: {IDLE}" in await hub.ask("/status")
    finally:
        await shell.close()
    processes, memory = (after - before for before, after in zip(*sizes, strict=True))
    yield at_most(f"Further processes for {IDLE} idle threads", processes, 0, "")
    yield at_most("Further memory for them", memory, 2, "MiB")


async def measure(hub, folder):
    async for figure in idle(hub, folder):
        yield figure
    for kind in ("claude", "codex"):
        scratch = tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
        with scratch as home, ScriptedModel() as model:
            (own := folder / f"with-{kind}").mkdir()
            rig = Rig(hub, own)
            Checkout(rig.workdir).begin()
            await rig.pair()
            host = make_specimen(kind, Path(home), model).host
            await rig.start(host, permissions="full", progress="off")
            try:
                yield await stops(hub, host.name)
            finally:
                await rig.stop()
