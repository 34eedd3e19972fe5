"""What a function's turn has started, which cancelling the function does not end.

Turns share one process, so each marks its own context. Python reports a new process to an audit
hook in the context that starts it, and `asyncio.to_thread` takes the context along. Other threads
have no mark, so they count for every turn that was running when they began.
"""

import asyncio
import contextlib
import functools
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Iterator
from contextvars import Context, ContextVar
from typing import Any

from clawhold.hosts.host import SurvivorsError
from clawhold.hosts.process import keeper
from clawhold.hosts.process.pool import KEEPER_WAITER

_NEW_PROCESS = {"subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn"}
_WAITERS = ("waitpid-", "asyncio-waitpid-", KEEPER_WAITER)
"""How the names begin of threads that only wait for a child's exit."""
_PATIENCE = 1.0
_LOOK_EVERY = 0.05

_current: ContextVar["_Work | None"] = ContextVar("clawhold_work", default=None)


class _Work:
    """The programs, threads and child processes of one turn."""

    def __init__(self) -> None:
        self.programs: set[asyncio.Task[Any]] = set()
        """The tasks that are inside `run_program`."""
        self.earlier_children: set[int] | None = None
        """None until the turn starts a process."""
        self._earlier_threads = set(threading.enumerate())
        self._earlier_calls = list(_pool_threads().values())

    async def wind_up(self) -> int:
        """End its programs, give the rest a moment, and count what is still at work."""
        programs = list(self.programs)
        for task in programs:
            task.cancel()
        endings = await asyncio.gather(*programs, return_exceptions=True)
        survivors = sum(each.count for each in endings if isinstance(each, SurvivorsError))
        for _ in range(round(_PATIENCE / _LOOK_EVERY)):
            if not self._count():
                break
            await asyncio.sleep(_LOOK_EVERY)
        return survivors + self._count()

    def _count(self) -> int:
        """What may be another turn's counts too: a needless warning does the lesser harm."""
        pooled = _pool_threads()
        calls = [call for call in pooled.values() if call and call not in self._earlier_calls]
        count = sum(self._may_own(call) for call in calls)
        threads = set(threading.enumerate()) - self._earlier_threads
        count += sum(t.ident not in pooled and not t.name.startswith(_WAITERS) for t in threads)
        if self.earlier_children is not None:
            count += len(_children() - self.earlier_children)
        return count

    def _may_own(self, call: object) -> bool:
        """`to_thread` submits `partial(context.run, ...)`. Any other call may be anyone's."""
        run = getattr(getattr(call, "fn", None), "func", None)
        context = getattr(run, "__self__", None)
        return not isinstance(context, Context) or context.get(_current) is self


@contextlib.asynccontextmanager
async def watched() -> AsyncIterator[None]:
    """If the block is cancelled and leaves work going on, raise `SurvivorsError`."""
    _install_hook()
    token = _current.set(work := _Work())
    try:
        yield
    finally:
        _current.reset(token)
        task = asyncio.current_task()
        if task and task.cancelling() and (survivors := await work.wind_up()):
            raise SurvivorsError(survivors)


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


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _NEW_PROCESS and (work := _current.get()):
        is_keeper = keeper.__name__ in repr(arguments[1:2])
        if work.earlier_children is None and not is_keeper:
            work.earlier_children = _children()


def _pool_threads() -> dict[int, object]:
    """Each thread of a `ThreadPoolExecutor` by its id, with the call that it is in, or None."""
    return {
        ident: frame.f_locals.get("work_item")
        for ident, top in sys._current_frames().items()
        for frame, _ in traceback.walk_stack(top)
        if frame.f_globals.get("__name__") == "concurrent.futures.thread"
        and frame.f_code.co_name == "_worker"
    }


def _children() -> set[int]:
    """This process's living children, without the keepers, which answer for their own."""
    import psutil

    pids = set()
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if child.status() != psutil.STATUS_ZOMBIE and keeper.__name__ not in child.cmdline():
                pids.add(child.pid)
    return pids
