"""Every task and timer of one bridge: a crash in any ends the bridge, and none outlives it."""

import asyncio
import contextlib
import logging
import traceback
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator
from typing import Any, NoReturn, TypeVar

from clawhold.allowance import Allowance

T = TypeVar("T")

_CANCELLATIONS = 4
_BETWEEN_CANCELLATIONS = 0.25


def log_fault(log: logging.Logger, what: str, error: BaseException) -> None:
    """Only the frames are logged: the error's own words may quote a message."""
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.error("%s raised %s\n%s", what, type(error).__name__, frames)


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel tasks and wait for them. A library user's code may swallow the first attempt."""
    for _ in range(_CANCELLATIONS):
        if alive := [task for task in tasks if task.cancel()]:
            await asyncio.wait(alive, timeout=_BETWEEN_CANCELLATIONS)


async def succeeds(
    method: Callable[[], Awaitable[object]], seconds: float, log: logging.Logger, name: str
) -> bool:
    """Call a host's method outside any turn, where it may neither raise nor hang."""

    async def call() -> bool:
        try:
            await method()
        except Exception as error:
            log.error("the host's %s raised %s", name, type(error).__name__)
            return False
        return True

    task = asyncio.create_task(call())
    try:
        if not (await asyncio.wait([task], timeout=seconds))[0]:
            log.error("the host's %s did not return within %g s", name, seconds)
        return task.done() and not task.cancelled() and task.result()
    finally:
        await cancel_all([task])


class Tasks:
    """The owner of a bridge's tasks and timers."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._running: set[asyncio.Task[Any]] = set()
        self._crashed = asyncio.Event()
        self._is_closed = False
        self.error: BaseException | None = None
        self.alarms: set[Alarm] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self.spawn_watched(work)
        task.add_done_callback(self._crash_if_failed)
        return task

    def spawn_watched(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task whose failure is the caller's to deal with, and does not end the bridge."""
        task = self._loop.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def later(self, seconds: float, action: Callable[[], object]) -> asyncio.TimerHandle:
        return self._loop.call_later(seconds, self._guarded, action)

    def look_at_clock(self) -> None:
        """Ring the alarms that came due while the computer slept, or as its clock was set."""
        for alarm in list(self.alarms):
            alarm.ring_if_due()

    def crash(self, error: BaseException) -> None:
        self.error = self.error or error
        self._crashed.set()

    async def until_crash(self) -> NoReturn:
        await self._crashed.wait()
        assert self.error
        raise self.error

    async def close(self) -> None:
        self._is_closed = True
        await cancel_all(self._running)

    def _crash_if_failed(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.crash(error)

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            if not self._is_closed:
                action()
        except Exception as error:
            self.crash(error)


class Countdown:
    """A timer that can be paused and started over. It stands still while we are suspended."""

    def __init__(self, tasks: Tasks, action: Callable[[], object]) -> None:
        self._tasks = tasks
        self._action = action
        self._handle: asyncio.TimerHandle | None = None
        self._allowance = Allowance(0)
        self._left: float | None = None
        self._is_paused = False

    def start(self, seconds: float) -> None:
        self.cancel()
        if self._is_paused:
            self._left = seconds
        else:
            self._allowance = Allowance(seconds)
            self._handle = self._tasks.later(self._allowance.next_wait(), self._tick)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
        self._handle = self._left = None

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        if self._handle:
            self.start(self._allowance.left())
        try:
            yield
        finally:
            self._is_paused = False
            if self._left is not None:
                self.start(self._left)

    def _tick(self) -> None:
        if wait := self._allowance.next_wait():
            self._handle = self._tasks.later(wait, self._tick)
        else:
            self._handle = None
            self._action()


class Alarm:
    """A timer for a time of day. The loop's own timers stand still while the computer sleeps."""

    def __init__(
        self, tasks: Tasks, action: Callable[[], object], clock: Callable[[], float]
    ) -> None:
        self._tasks = tasks
        self._action = action
        self._clock = clock
        self._timer: asyncio.TimerHandle | None = None
        self._moment = 0.0

    def set(self, moment: float) -> None:
        self.cancel()
        self._moment = moment
        self._tasks.alarms.add(self)
        self._timer = self._tasks.later(moment - self._clock(), self.ring_if_due)

    def cancel(self) -> None:
        self._tasks.alarms.discard(self)
        if self._timer:
            self._timer.cancel()

    def ring_if_due(self) -> None:
        if self._clock() < self._moment:
            self.set(self._moment)
        else:
            self.cancel()
            self._action()
