"""A timeout that does not count the time for which this process was suspended."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

_STEPS = 10
_LATE = 0.25


@contextlib.asynccontextmanager
async def awake_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, for waiting on a peer.

    After a suspension a plain timeout fires at once, though the answer may lie unread in the
    socket. This one runs down in steps, and repeats a step that ended late.
    """
    loop, step = asyncio.get_running_loop(), seconds / _STEPS
    timer: asyncio.TimerHandle

    def end_step(left: int) -> None:
        nonlocal timer
        if loop.time() - timer.when() < _LATE:
            left -= 1
        if left:
            timer = loop.call_later(step, end_step, left)
        else:
            deadline.reschedule(loop.time())

    async with asyncio.timeout(None) as deadline:
        timer = loop.call_later(step, end_step, _STEPS)
        try:
            yield
        finally:
            timer.cancel()
