"""One task's shell, under a keeper of its own."""

import asyncio
import shutil
from collections.abc import Mapping
from pathlib import Path

from clawhold.features.tasks.output import Output
from clawhold.hosts.host import SurvivorsError
from clawhold.hosts.process.process import Process
from clawhold.piecewise import Pauses

_RUN_STDIN = 'exec 2>&1; eval "$(command -p cat)"'
"""The command comes through stdin, since every user of the computer can read an argv."""
_CHUNK = 2**16


class Run:
    """Runs a command until it exits or is dismissed. All that it started ends with it."""

    def __init__(self, command: str, folder: Path, env: Mapping[str, str], output: Output) -> None:
        self.dismissed = asyncio.Event()
        self.ending = "ended on request"
        """How it ended, in words for the model."""
        self.survivors = 0
        shell = shutil.which("bash") or "/bin/sh"
        self._process = Process(
            [str(Path(shell).absolute()), "-c", _RUN_STDIN], cwd=folder, env=env
        )
        self._command = command
        self._output = output

    async def finish(self) -> None:
        try:
            async with self._process, asyncio.TaskGroup() as group:
                following = group.create_task(self._follow())
                waiting = group.create_task(self.dismissed.wait())
                await asyncio.wait([following, waiting], return_when=asyncio.FIRST_COMPLETED)
                following.cancel()
                waiting.cancel()
        except SurvivorsError as error:
            self.survivors = error.count
        except OSError as error:
            self.ending = f"could not start: {error}"

    async def _follow(self) -> None:
        process, pauses = self._process, Pauses()
        process.stdin.write(self._command.encode())
        process.stdin.close()
        while chunk := await process.stdout.read(_CHUNK):
            self._output.append(chunk)
            await pauses.take_if_due()
        failure = await process.failure()
        code = process.exit_code
        self.ending = f"exit code {code}" if code is not None and code >= 0 else str(failure)
