"""A bridge whose code is replaced under it says so, and a service makes way for the new code."""

import asyncio
import os

import pytest

from clawhold import Phrasebook
from clawhold.daemon import fleet, installed
from tests.kit.processes import SHELL_TOOL

PHRASES = Phrasebook()


@pytest.fixture
def code(rig, tmp_path, monkeypatch):
    """The one file of a scratch install."""
    (file := tmp_path / "package" / "module.py").parent.mkdir()
    file.write_text("old")
    monkeypatch.setenv("CLAWHOLD_HOME", str(rig.agent.home.root))
    monkeypatch.setattr(installed, "_PACKAGE", file.parent)
    monkeypatch.setattr(installed, "_LOOKS_EVERY", 0.02)
    monkeypatch.setattr(fleet, "_ASKS_IF_IDLE_EVERY", 0.02)
    installed.code_digest.cache_clear()
    yield file
    installed.code_digest.cache_clear()


async def start(rig):
    flags = {"host": "command", "command": list(SHELL_TOOL), "workdir": str(rig.workdir)}
    rig.task = asyncio.create_task(fleet.run_all(flags))
    await rig.hub.reply()


async def test_in_a_terminal_it_says_so_once_and_goes_on(rig, hub, code):
    await start(rig)
    code.write_text("new")
    assert (await hub.reply()).text == PHRASES.say("upgrade.restart_it")
    assert await hub.ask("echo fine") == "fine"
    await rig.assert_quiet()


async def test_a_service_ends_only_after_its_turn(rig, hub, code, monkeypatch):
    monkeypatch.setenv("SYSTEMD_EXEC_PID", str(os.getpid()))
    await start(rig)
    os.mkfifo(rig.workdir / "gate")
    hub.say("cat gate")
    with await asyncio.to_thread((rig.workdir / "gate").open, "w") as gate:
        code.write_text("new")
        assert (await hub.reply()).text == PHRASES.say("upgrade.restarts")
        assert "running for" in await hub.ask("/status")
        gate.write("finished")
    assert (await hub.reply()).text == "finished"
    assert await rig.failure() is None
