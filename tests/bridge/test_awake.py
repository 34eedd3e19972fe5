"""Holding off sleep, with stand-ins for the systems' programs."""

import asyncio
import os

import psutil
import pytest

from clawhold.hosts.process.strays import is_alive
from tests.kit.processes import SHELL_TOOL, eventually, shell_host


class Inhibitor:
    """Like the real ones, it runs its last argument and ends with it."""

    def __init__(self, folder):
        self.folder = folder
        self._log = folder / "started"
        folder.mkdir()
        self._log.touch()

    def install(self, name, ending='for last; do :; done; "$last"'):
        (self.folder / name).write_text(f'#!/bin/sh\necho "$$ $1" >> {self._log}\n{ending}\n')
        (self.folder / name).chmod(0o700)

    def runs(self):
        return [line.split() for line in self._log.read_text().splitlines()]

    async def process(self):
        return psutil.Process(int((await eventually(self.runs))[0][0]))


@pytest.fixture
def inhibitor(tmp_path, monkeypatch):
    inhibitor = Inhibitor(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{inhibitor.folder}:{os.defpath}")
    return inhibitor


async def test_one_hold_lasts_until_the_last_turn_has_ended(rig, hub, inhibitor, sleepers):
    inhibitor.install("caffeinate")
    await rig.start(shell_host())
    hub.say(sleepers.sleep)
    process = await inhibitor.process()
    await sleepers.until(1)
    hub.say(f"echo next; {sleepers.sleep}")
    await hub.ask("/stop")
    await sleepers.until(1)
    assert (is_alive(process), inhibitor.runs()) == (True, [[str(process.pid), "-i"]])
    await hub.ask("/stop")
    await eventually(lambda: not is_alive(process))


async def test_a_guests_turn_holds_it_too(rig, hub, inhibitor):
    async def think(turn):
        await asyncio.Event().wait()

    inhibitor.install("systemd-inhibit")
    await rig.start(think, friends=True)
    hub.say("hello", chat=hub.add_friend("Sam"))
    process = await inhibitor.process()
    assert inhibitor.runs()[0][1] == "--what=idle"
    await rig.stop()
    assert not is_alive(process)


async def test_it_ends_with_a_killed_bridge(clawhold, hub, inhibitor):
    inhibitor.install("systemd-inhibit")
    clawhold.env["PATH"] = os.environ["PATH"]
    await clawhold.pair()
    bridge = await clawhold.run("--host", "command", "--", *SHELL_TOOL)
    hub.say("sleep 60")
    process = await inhibitor.process()
    bridge.kill()
    await eventually(lambda: not is_alive(process))


async def test_a_system_that_refuses_does_not_disturb_the_turn(rig, hub, inhibitor):
    inhibitor.install("systemd-inhibit", ending="exit 1")
    (inhibitor.folder / "caffeinate").write_text("no program")
    (inhibitor.folder / "caffeinate").chmod(0o700)
    await rig.start(shell_host())
    line = f"until [ -s {inhibitor.folder}/started ]; do sleep 0.05; done; echo done"
    assert await hub.ask(line) == "done"
    assert await hub.ask("echo next") == "next"
