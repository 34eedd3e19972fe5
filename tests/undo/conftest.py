import asyncio
import os
import stat
import subprocess
from pathlib import Path

import pytest

import clawhold
from clawhold import Action
from tests.kit.puppet import Puppet

IDENTITY = {
    f"GIT_{who}_{what}": "n@example.org"
    for who in ("AUTHOR", "COMMITTER")
    for what in ("NAME", "EMAIL")
}


class Project:
    """A repository in which the owner and the puppet's turns work by shell."""

    def __init__(self, rig, home):
        self.rig = rig
        self.hub = rig.hub
        self.folder = rig.workdir
        self.store = rig.agent.home.database.parent / "snapshots"
        self._env = {"PATH": os.environ["PATH"], "HOME": str(home), **IDENTITY}
        self._env["PYTHONPATH"] = str(Path(clawhold.__file__).parents[1])

    def sh(self, script):
        command = ["sh", "-ec", script]
        done = subprocess.run(command, cwd=self.folder, env=self._env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace")

    def state(self, folder="."):
        """The mode and content of all that is in a folder, apart from any `.git` below it."""
        found = {}
        for parent, folders, files in os.walk(self.folder / folder):
            folders[:] = set(folders) - {".git"}
            for path in (self.folder / parent / name for name in [*folders, *files]):
                mode = path.lstat().st_mode
                content = path.read_bytes() if stat.S_ISREG(mode) else None
                found[path] = mode, path.readlink() if path.is_symlink() else content
        return found

    async def turn(self, script):
        played = await self.rig.begin("work")
        await asyncio.to_thread(self.sh, script)
        return await self.finish(played)

    async def wait_for_owner(self, played, script):
        """The turn asks a question, and the owner runs a script before they answer."""
        asking = asyncio.create_task(played.turn.owner.approve(Action("run", "make")))
        assert "make" in (await self.hub.reply()).text
        self.sh(script)
        self.hub.say("/approve")
        assert await asking

    async def finish(self, played):
        played.answer()
        assert (await self.hub.reply()).text == "done"
        # A queued command is answered once the snapshot after the turn has been taken.
        self.closing_line = await self.hub.ask("/help")
        if self.closing_line.startswith("Files changed"):
            assert (await self.hub.reply()).text.startswith("- /stop")
        else:
            assert self.closing_line.startswith("- /stop")
            self.closing_line = None
        return played

    async def approved(self, command="/undo"):
        """The question, and the reply to `/approve`."""
        question = await self.hub.ask(command)
        assert "`/approve`" in question
        return question, await self.hub.ask("/approve")


@pytest.fixture
async def project(rig, tmp_path, monkeypatch):
    (home := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    project = Project(rig, home)
    project.sh("git init -q; echo one > a; echo two > b; git add .; git commit -qm first")
    await rig.start(Puppet(is_coding_agent=True))
    return project
