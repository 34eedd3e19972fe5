"""The two ways from a recording to its words. Cancelling either ends its process."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from clawhold.bridge.tasks import Tasks
from clawhold.hosts.host import HostError, SurvivorsError
from clawhold.hosts.process.process import Process, environment
from clawhold.lenient import Json

_PATIENCE = 600
"""Seconds for a command, and from one sign of life of Whisper's to the next."""
_LONGEST_TRANSCRIPT = 2**16
_WHISPER = (sys.executable, "-P", "-m", "clawhold.bridge.speech.whisper_process")
_NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


async def transcribe_with(command: Sequence[str], file: Path) -> str:
    """By the owner's own command."""
    argv = [argument.replace("{file}", str(file)) for argument in command]
    if argv == list(command):
        argv.append(str(file))
    async with asyncio.timeout(_PATIENCE), Process(argv, cwd=file.parent, env=environment()) as run:
        run.stdin.close()
        words = await run.output(_LONGEST_TRANSCRIPT)
        if not await run.succeeded():
            raise await run.failure()
        return words.strip()


class Whisper:
    """Keeps faster-whisper's process for the next recording, and ends it once it is idle."""

    def __init__(self, tasks: Tasks, idle: float) -> None:
        self._tasks = tasks
        self._idle = idle
        self._one_at_a_time = asyncio.Lock()
        self._process: Process | None = None
        self._running = contextlib.AsyncExitStack()
        self._ending: asyncio.Task[None] | None = None

    async def transcribe(
        self,
        file: Path,
        workdir: Path,
        model: str,
        language: str,
        on_fetched: Callable[[int], None],
    ) -> str:
        """`on_fetched` is told the bytes so far, if the model has to be fetched first."""
        request = {"file": str(file), "workdir": str(workdir), "model": model, "language": language}
        async with self._one_at_a_time:
            if self._ending:
                self._ending.cancel()
            try:
                words = await _ask(await self._start(), request, on_fetched)
            except BaseException:
                await self.close()
                raise
            self._ending = self._tasks.spawn(self._end_when_idle())
            return words

    async def close(self) -> None:
        self._process = None
        await self._running.aclose()

    async def _start(self) -> Process:
        if not (self._process and self._process.is_running):
            await self.close()
            process = Process(_WHISPER, cwd=Path("/"), env=environment() | _NO_TELEMETRY)
            process.grace = 0
            self._process = await self._running.enter_async_context(process)
        return self._process

    async def _end_when_idle(self) -> None:
        await asyncio.sleep(self._idle)
        async with self._one_at_a_time:
            with contextlib.suppress(SurvivorsError):  # No reason to end the bridge.
                await self.close()


async def _ask(process: Process, request: Json, on_fetched: Callable[[int], None]) -> str:
    process.send(request)
    words = ""
    async with asyncio.timeout(_PATIENCE) as patience:
        async for report in process.messages():
            patience.reschedule(asyncio.get_running_loop().time() + _PATIENCE)
            match report:
                case {"fetched": int(size)}:
                    on_fetched(size)
                case {"words": str(more)}:
                    words += more
                case {"error": str(error)}:
                    raise HostError(error)
                case {"is_done": True}:
                    return words.strip()[:_LONGEST_TRANSCRIPT]
        raise await process.failure()
