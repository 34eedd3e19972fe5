"""From a message to the host's first model request, against the same host started bare."""

import asyncio
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import ratio
from benchmarks.snapshot import make_repository
from tests.kit.rig import Rig
from tests.kit.scripted_model import ScriptedModel, tool_names
from tests.kit.specimens import make_specimen

ROUNDS = 15
PROMPT = "DO:say ready"
BARE = {"claude": ["-p"], "codex": ["exec", "-"]}
SETTLE = 3
"""Seconds, so that neither start shares the processor with the end of the other's turn."""


async def first_request(model, turn):
    await asyncio.sleep(SETTLE)
    model.requests.clear()
    began = time.time()
    await turn
    return next(each["time"] for each in model.requests if tool_names(each["body"])) - began


async def starts(hub, kind, specimen, repository):
    host, model, ours, theirs = specimen.host, specimen.model, [], []

    async def through_bridge():
        assert (await hub.ask(PROMPT)).startswith("ready")

    def bare():
        argv, prompt = [*host.argv, *BARE[kind]], PROMPT.encode()
        subprocess.run(
            argv, input=prompt, cwd=repository, env=host.env, check=True, capture_output=True
        )

    for _ in range(1 + ROUNDS):
        ours.append(await first_request(model, through_bridge()))
        await hub.ask("/new")
        theirs.append(await first_request(model, asyncio.to_thread(bare)))
    what = f"{host.name}: message to first model request, to its bare start"
    return ratio(what, median(ours[1:]), median(theirs[1:]), 1.1)


async def measure(hub, folder):
    await make_repository(repository := folder / "repository")
    for kind in BARE:
        scratch = tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
        with scratch as home, ScriptedModel() as model:
            (folder / kind).mkdir()
            rig, specimen = Rig(hub, folder / kind), make_specimen(kind, Path(home), model)
            await rig.pair()
            await rig.start(specimen.host, workdir=repository)
            try:
                yield await starts(hub, kind, specimen, repository)
            finally:
                await rig.stop()
