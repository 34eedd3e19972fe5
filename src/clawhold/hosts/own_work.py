"""Whether a function that was cancelled in this process is known to have stopped.

Python cannot end a thread, nor tell whose work a thread or a child process is doing. So nothing is
guessed about them. A stop is known only if there is nothing left that could go on with the work:
no other thread, no task that a turn left behind, and no process that the function ever started.
"""

import asyncio
import contextlib
import functools
import gc
import logging
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Iterator
from contextvars import Context, ContextVar
from typing import Any

from clawhold.hosts.host import SurvivorsError
from clawhold.hosts.process import keeper
from clawhold.hosts.process.pool import KEEPER_WAITER
from clawhold.hosts.process.process import PLACEHOLDER

log = logging.getLogger(__name__)

_NEW_PROCESS = {"subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn"}
_WORKLESS = ("waitpid-", "asyncio-waitpid-", KEEPER_WAITER, "Dummy-")
"""How the names begin of threads that only wait for a child's exit, or that are not Python's."""
_POOL = "concurrent.futures.thread"
_PATIENCE = 1.0
_LOOK_EVERY = 0.05

_current: ContextVar["_Work | None"] = ContextVar("clawhold_work", default=None)


class _Work:
    """Marks the context of one turn, which the tasks that it starts inherit."""

    def __init__(self) -> None:
        self.programs: set[asyncio.Task[Any]] = set()
        """The tasks that are inside `run_program`."""
        self.is_over = False

    async def end_programs(self) -> int:
        """Returns how many processes would not die."""
        programs = list(self.programs)
        for task in programs:
            task.cancel()
        endings = await asyncio.gather(*programs, return_exceptions=True)
        return sum(each.count for each in endings if isinstance(each, SurvivorsError))


class _Launches:
    """Counts the processes that a turn or a thread has started without a keeper."""

    def __init__(self) -> None:
        self.count = 0

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _NEW_PROCESS and keeper.__name__ not in repr(arguments[1:2]):
            # A thread need not have its turn's context.
            self.count += bool(_current.get() or not asyncio._get_running_loop())


@functools.cache
def _launches() -> _Launches:
    sys.addaudithook((launches := _Launches()).audit)
    return launches


class Watch:
    """Watches all turns of one function, since a turn can hand work to what an earlier one left."""

    def __init__(self) -> None:
        self._earlier_launches = _launches().count

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """If the block is cancelled and its work may go on, raise `SurvivorsError`."""
        token = _current.set(work := _Work())
        try:
            yield
        finally:
            _current.reset(token)
            work.is_over = True
            if (task := asyncio.current_task()) and task.cancelling():
                await self._confirm_stop(work)

    async def _confirm_stop(self, work: _Work) -> None:
        if survivors := await work.end_programs():
            raise SurvivorsError(survivors)
        for _ in range(round(_PATIENCE / _LOOK_EVERY)):
            if not (doubt := next(self._doubts(), "")):
                return
            await asyncio.sleep(_LOOK_EVERY)
        log.warning(
            "A cancelled turn may go on in %s. To have /stop end all of a turn's work,"
            " run ProcessHost(respond) in place of respond.",
            doubt,
        )
        raise SurvivorsError

    def _doubts(self) -> Iterator[str]:
        if _launches().count > self._earlier_launches:
            yield "what a subprocess left running"
        yield from (f"the thread {t.name}" for t in threading.enumerate() if _may_work(t))
        yield from (f"the task {t.get_name()}" for t in asyncio.all_tasks() if _is_left_behind(t))
        yield from (f"the process {pid}" for pid in _children())


@contextlib.contextmanager
def ended_with_turn() -> Iterator[None]:
    """Have a stop cancel this block and wait for it, also in a task that the turn left behind."""
    work, task = _current.get(), asyncio.current_task()
    if not (work and task):
        yield
        return
    work.programs.add(task)
    try:
        yield
    finally:
        work.programs.discard(task)


def _may_work(thread: threading.Thread) -> bool:
    """Any may, except one of the standard library's pools that is idle or works for the bridge."""
    if thread is threading.current_thread() or thread.name.startswith(_WORKLESS):
        return False
    if not (top := sys._current_frames().get(thread.ident or 0)):
        return thread.is_alive()
    if (top.f_globals.get("__name__"), top.f_code.co_name) == (_POOL, "_worker"):
        return False
    modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(top)]
    callers = (name for name in reversed(modules) if name not in ("threading", _POOL))
    return not _is_clawholds(next(callers, ""))


def _is_left_behind(task: asyncio.Task[Any]) -> bool:
    # `Task.get_context` only came with Python 3.12.
    contexts = (each for each in gc.get_referents(task) if isinstance(each, Context))
    is_marked = any((work := context.get(_current)) and work.is_over for context in contexts)
    module = next((frame.f_globals.get("__name__") for frame in task.get_stack()), "")
    return is_marked and not _is_clawholds(module)


def _is_clawholds(module: object) -> bool:
    """Not `hosts`, which runs a function's own work: its programs, and a plain `def`."""
    return str(module).startswith("clawhold.") and not str(module).startswith("clawhold.hosts.")


def _children() -> Iterator[int]:
    """This process's living children, without those that clawhold answers for."""
    import psutil

    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            argv = child.cmdline()
            is_ours = keeper.__name__ in argv or argv[-1:] == [PLACEHOLDER]
            if not is_ours and child.status() != psutil.STATUS_ZOMBIE:
                yield child.pid
