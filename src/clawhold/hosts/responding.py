"""Calling an author's function for its reply, whichever kind of function it is."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator

from clawhold.errors import SetupError
from clawhold.hosts.host import HostError, Turn
from clawhold.lenient import well_formed

Respond = Callable[[Turn], Awaitable[str | None] | AsyncIterable[str] | Iterable[str] | None]
"""Returns the reply, or yields it in pieces. It need not be async."""


def refuse_unfit(respond: Respond) -> None:
    try:
        inspect.signature(respond).bind(None)
    except ValueError:  # One that is built into Python may not tell.
        return
    except TypeError as error:
        raise SetupError(
            f"{name_of(respond)} must be a function that takes the turn as its one argument:"
            f" {error}."
        ) from None


def name_of(respond: Respond) -> str:
    return getattr(respond, "__name__", type(respond).__name__)


def is_async(respond: Respond) -> bool:
    candidates = respond, inspect.unwrap(respond), type(respond).__call__
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in candidates)


async def reply_of(respond: Respond, turn: Turn) -> str:
    result = respond(turn) if is_async(respond) else await _in_thread(lambda: respond(turn))
    pieces: list[str] = []
    try:
        if inspect.isawaitable(result):
            pieces.append(_text(await result))
        elif isinstance(result, AsyncIterable):
            async for piece in result:
                pieces.append(_text(piece))
        elif isinstance(result, Iterator):
            # One piece at a time, so that after a stop it is not asked for another.
            while (step := await _in_thread(lambda: next(result, _END))) is not _END:
                pieces.append(_text(step))
        else:
            pieces.append(_text(result))
    except Exception:
        await turn.send("".join(pieces))  # What it had said before it failed.
        raise
    return well_formed("".join(pieces))


_END = object()


def _text(value: object) -> str:
    if value is not None and not isinstance(value, str):
        raise HostError(f"Its function must give text, and gave a {type(value).__name__}.")
    return value or ""


async def _in_thread(call: Callable[[], object]) -> object:
    """Not in asyncio's pool: calls that never end would fill it, and hold up the program's exit."""
    future: concurrent.futures.Future[object] = concurrent.futures.Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except (StopIteration, SystemExit) as error:  # Neither can pass through a task.
                future.set_exception(RuntimeError(repr(error)))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(future)
