"""A program that has moved, and `~` in a configured command."""

import os

import pytest

from clawhold import CommandHost
from clawhold.daemon.config import read_file


@pytest.mark.parametrize("moves_before_the_start", [False, True])
async def test_a_program_is_followed_along_path(rig, hub, tmp_path, moves_before_the_start):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    (old / "bot").write_text("#!/bin/sh\necho here\n")
    (old / "bot").chmod(0o700)
    host = CommandHost([str(old / "bot")])
    host.env = {"PATH": os.pathsep.join([str(old), str(new)])}
    if moves_before_the_start:
        old.rename(new)
    await rig.start(host)
    if not moves_before_the_start:
        old.rename(new)
    assert await hub.ask("hi") == "here"

    new.rename(tmp_path / "away")
    assert "Once it is back" in await hub.ask("hi")
    (tmp_path / "away").rename(old)
    assert await hub.ask("hi") == "here"


@pytest.mark.parametrize("written", ['"sh ~/bot.sh ~/remote"', '["sh", "~/bot.sh", "~/remote"]'])
def test_a_tilde_in_a_command_finds_the_file_that_is_here(tmp_path, monkeypatch, written):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "bot.sh").touch()
    (file := tmp_path / "config.toml").write_text(f"command = {written}")
    assert list(read_file(file)["command"]) == ["sh", str(tmp_path / "bot.sh"), "~/remote"]
