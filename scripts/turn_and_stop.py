"""Run a turn and a stop against a local hub, with only what the installed package brings."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import psutil

from clawhold import Agent, CommandHost, Hub

SHELL = ["sh", "-c", 'eval "$(tail -n 1)"']
"""Runs the last line of its prompt, which is the owner's message."""


def sleepers() -> list[psutil.Process]:
    return [child for child in psutil.Process().children(recursive=True) if child.name() == "sleep"]


async def chat(hub: Hub) -> None:
    await hub.reply()  # The greeting.
    assert (reply := await hub.ask("echo hello")) == "hello", reply
    hub.say("(env -i setsid sleep 60 &); sleep 60")
    while len(started := sleepers()) < 2:
        await asyncio.sleep(0.02)
    assert (reply := await hub.ask("/stop")) == "Stopped.", reply
    assert not any(process.is_running() for process in started)


async def main(scratch: Path) -> None:
    (workdir := scratch / "work").mkdir()
    os.chdir(workdir)
    async with asyncio.timeout(60), Hub() as hub, asyncio.TaskGroup() as tasks:
        agent = Agent("default", scratch / "home")
        await agent.pair(hub.new_code(), server=hub.url)
        bridge = tasks.create_task(agent.run(CommandHost(SHELL)))
        await chat(hub)
        bridge.cancel()
    print(f"A turn and a stop work as user {os.getuid()} on Python {sys.version}")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder)))
