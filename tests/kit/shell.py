"""The `clawhold` command, run as a user would run it."""

import asyncio
import contextlib
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import clawhold

SOURCE = str(Path(clawhold.__file__).parents[1])
"""The code under test, which need not be the code that is installed."""
CLAWHOLD = [sys.executable, "-m", "clawhold"]
NO_BUS = {f"DBUS_{bus}_BUS_ADDRESS": "unix:path=/dev/null" for bus in ("SYSTEM", "SESSION")}
"""Or a long turn would ask this machine's own services to hold off sleep."""


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    def __init__(self, hub, folder):
        self.hub = hub
        self.home = folder / "home"
        self.cwd = folder / "work"
        self.cwd.mkdir(exist_ok=True)
        self.log = folder / "bridge.log"
        self.env = {
            "PATH": os.defpath,
            "PYTHONPATH": SOURCE,
            "HOME": str(folder / "user"),
            "CLAWHOLD_HOME": str(self.home),
            "CLAWCHAT_BASE_URL": hub.url,
            **NO_BUS,
        }
        self._started = []

    async def spawn(self, *argv, **streams):
        argv = map(str, argv)
        process = await asyncio.create_subprocess_exec(*argv, cwd=self.cwd, env=self.env, **streams)
        self._started = [*(p for p in self._started if p.returncode is None), process]
        return process

    async def execute(self, *argv, stdin=b"", timeout=90):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await self.spawn(*argv, **pipes)
        out, err = await asyncio.wait_for(process.communicate(stdin), timeout)
        return Result(process.returncode, out.decode(), err.decode())

    async def __call__(self, *arguments, stdin=b"", timeout=90):
        result = await self.execute(*CLAWHOLD, *arguments, stdin=stdin, timeout=timeout)
        assert "Traceback" not in result.err, result.err
        return result

    async def pair(self, *arguments):
        result = await self("pair", self.hub.new_code(), *arguments)
        assert result.code == 0, result.err

    async def start(self, *argv, connections=1):
        """Start a client, and wait until it has connected."""
        wanted = self.hub.gateway.connections + connections
        with self.log.open("a") as log:
            process = await self.spawn(*argv, stdin=asyncio.subprocess.DEVNULL, stderr=log)
        await self.hub.until(lambda: self.hub.gateway.connections >= wanted, 90)
        return process

    async def run(self, *arguments, connections=1):
        return await self.start(*CLAWHOLD, "run", *arguments, connections=connections)

    async def close(self):
        for process in self._started:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
