"""The client under test, as a process. It runs under a keeper, so nothing that it starts stays."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from clawhold.hosts.process.process import Process

_BYTES_KEPT = 2000
_LINES_KEPT = 20


class Client:
    """Starts, watches and ends the program that is being checked."""

    def __init__(
        self, argv: Sequence[str], variables: Mapping[str, str], on_exit: Callable[[], None]
    ) -> None:
        self.last_output = ""
        """The end of its stdout and stderr, and how it exited. Set once it has."""
        self._argv = [shutil.which(argv[0]) or argv[0], *argv[1:]]
        self._env = {**os.environ, **variables}
        self._on_exit = on_exit
        self._running = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end()

    @property
    def has_exited(self) -> bool:
        return self._listener.done()

    async def start(self) -> None:
        process = Process(self._argv, cwd=Path.cwd(), env=self._env)
        await self._running.enter_async_context(process)
        self._listener = asyncio.create_task(self._listen(process))
        self._listener.add_done_callback(lambda _: self._on_exit())

    async def end(self) -> None:
        """Send SIGTERM, and soon after SIGKILL to whatever is left."""
        await self._running.aclose()
        await self._listener

    async def _listen(self, process: Process) -> None:
        stdout = b""
        while chunk := await process.stdout.read(2**16):
            stdout = (stdout + chunk)[-_BYTES_KEPT:]
        stderr_and_exit = await process.failure()
        output = f"{stdout.decode(errors='replace').strip()}\n{stderr_and_exit}".strip()
        self.last_output = "\n".join(output.splitlines()[-_LINES_KEPT:])
