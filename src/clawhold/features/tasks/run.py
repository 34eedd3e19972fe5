"""One task's shell, under a keeper of its own."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from clawhold.features.tasks.output import Output
from clawhold.hosts.host import Host, HostError, SurvivorsError
from clawhold.hosts.process.process import Process, environment
from clawhold.hosts.program import ProgramHost
from clawhold.hosts.shell import Shell, find_shell
from clawhold.piecewise import Pauses

_RUN_STDIN = 'exec 2>&1; eval "$(command -p cat)"'
"""The command comes through stdin, since every user of the computer can read an argv."""
_PROFILE_WITHIN = 10
_CHUNK = 2**16


async def shell_of(host: Host, folder: Path, session: str = "") -> Shell:
    """Like the one that the agent has there, so that its commands work the same."""
    if isinstance(host, ProgramHost):
        return await asyncio.to_thread(host.shell, folder, session)
    return Shell(find_shell(env := environment()), env)


class Run:
    """Runs a command until it exits or is dismissed. All that it started ends with it."""

    def __init__(
        self,
        command: str,
        folder: Path,
        shell: Shell,
        output: Output,
        dismissed: asyncio.Event | None = None,
    ) -> None:
        self.dismissed = dismissed or asyncio.Event()
        self.ending = "ended on request"
        """How it ended, in words for the model."""
        self.survivors = 0
        self._command = command
        self._folder = folder
        self._shell = shell
        self._output = output
        self._profile = ""

    async def finish(self) -> None:
        try:
            if reader := self._shell.profile_reader():
                await self._attend(reader, self._read_profile)
            if not self.dismissed.is_set():
                await self._attend([self._shell.program, "-c", _RUN_STDIN], self._follow)
        except OSError as error:
            self.ending = f"could not start: {error}"

    async def _attend(
        self, argv: list[str], work: Callable[[Process], Coroutine[Any, Any, None]]
    ) -> None:
        process = Process(argv, cwd=self._folder, env=self._shell.env)
        try:
            async with process, asyncio.TaskGroup() as group:
                working = group.create_task(work(process))
                waiting = group.create_task(self.dismissed.wait())
                await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
                working.cancel()
                waiting.cancel()
        except SurvivorsError as error:
            self.survivors += error.count

    async def _read_profile(self, process: Process) -> None:
        """If the owner's start-up files hang or fail, the command runs without them."""
        process.stdin.close()
        with contextlib.suppress(TimeoutError, HostError):
            async with asyncio.timeout(_PROFILE_WITHIN):
                self._profile = await process.output()

    async def _follow(self, process: Process) -> None:
        script, pauses = self._shell.script(self._command, self._profile), Pauses()
        process.stdin.write(script.encode(errors="surrogateescape"))
        process.stdin.close()
        while chunk := await process.stdout.read(_CHUNK):
            self._output.append(chunk)
            await pauses.take_if_due()
        failure = await process.failure()
        code = process.exit_code
        self.ending = f"exit code {code}" if code is not None and code >= 0 else str(failure)
