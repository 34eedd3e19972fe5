"""Holding off idle sleep while there is work, on the systems that have a program for that."""

import asyncio
import contextlib
import os
import shutil
import signal
from collections.abc import Iterator, Sequence

from clawhold.bridge.tasks import Tasks
from clawhold.hosts.process.process import PLACEHOLDER, environment

_REASON = "The agent is at work"
_INHIBITORS = (
    ("caffeinate", "-i"),
    ("systemd-inhibit", "--what=idle", "--who=clawhold", f"--why={_REASON}"),
    # GNOME has an idle timer of its own, which does not ask systemd.
    ("gnome-session-inhibit", "--inhibit", "suspend", "--app-id", "clawhold", "--reason", _REASON),
)
"""Each keeps the computer awake while the command after it runs."""
_DELAY = 1
"""Seconds before a change takes effect. So a short turn starts no program, and the computer does
not fall asleep between two turns."""


class Awake:
    """Counts what is at work, and keeps the computer awake while anything is."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._holds = 0
        self._inhibitors: list[asyncio.Task[None]] = []
        self._timer: asyncio.TimerHandle | None = None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        self._holds += change
        if self._timer:
            self._timer.cancel()
        if bool(self._holds) != bool(self._inhibitors):
            self._timer = self._tasks.later(_DELAY, self._start if self._holds else self._end)

    def _start(self) -> None:
        found = (argv for argv in _INHIBITORS if shutil.which(argv[0]))
        self._inhibitors = [self._tasks.spawn(_inhibit(argv)) for argv in found]

    def _end(self) -> None:
        while self._inhibitors:
            self._inhibitors.pop().cancel()


async def _inhibit(argv: Sequence[str]) -> None:
    """Run one inhibitor until cancelled. One that fails only lets the computer sleep."""
    with contextlib.suppress(OSError):
        # Its input closes with the bridge, so not even a killed one leaves it behind.
        process = await asyncio.create_subprocess_exec(
            *argv,
            PLACEHOLDER,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            cwd="/",
            env=environment(),
            start_new_session=True,
        )
        try:
            await process.wait()
        except asyncio.CancelledError:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGTERM)
            await process.wait()
            raise
