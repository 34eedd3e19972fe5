"""Every task and timer of one bridge: a crash in any ends the bridge, and none outlives it."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


class Tasks:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._running: set[asyncio.Task[Any]] = set()
        self._crashed = asyncio.Event()
        self._is_closed = False
        self.error: BaseException | None = None

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._loop.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    def later(self, seconds: float, action: Callable[[], object]) -> asyncio.TimerHandle:
        return self._loop.call_later(seconds, self._guarded, action)

    def crash(self, error: BaseException) -> None:
        self.error = self.error or error
        self._crashed.set()

    async def until_crash(self) -> NoReturn:
        await self._crashed.wait()
        assert self.error
        raise self.error

    async def close(self) -> None:
        self._is_closed = True
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.crash(error)

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            if not self._is_closed:
                action()
        except Exception as error:
            self.crash(error)


class Countdown:
    """A timer that can be paused and started over."""

    def __init__(self, tasks: Tasks, action: Callable[[], object]) -> None:
        self._tasks = tasks
        self._action = action
        self._handle: asyncio.TimerHandle | None = None
        self._left: float | None = None
        self._is_paused = False

    def start(self, seconds: float) -> None:
        self.cancel()
        if self._is_paused:
            self._left = seconds
        else:
            self._handle = self._tasks.later(seconds, self._ring)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
        self._handle = self._left = None

    def pause(self) -> None:
        self._is_paused = True
        if self._handle:
            self.start(self._handle.when() - asyncio.get_running_loop().time())

    def resume(self) -> None:
        self._is_paused = False
        if self._left is not None:
            self.start(self._left)

    def _ring(self) -> None:
        self._handle = None
        self._action()
