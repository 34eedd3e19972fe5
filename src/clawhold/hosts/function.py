"""An async function as a host."""

import inspect
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import replace

from clawhold.errors import SetupError
from clawhold.hosts import own_work
from clawhold.hosts.host import Answer, Event, Host, HostError, SessionOpened, Turn
from clawhold.lenient import well_formed

Respond = Callable[[Turn], Awaitable[str]]


class FunctionHost(Host):
    """A stop cancels `respond`, and its reply says so if a thread or process of the turn goes on.

    If `respond` only submits work elsewhere, say so with `stoppable=False`.
    """

    remembers = False

    def __init__(self, respond: Respond, *, stoppable: bool = True) -> None:
        self._respond = respond
        self.stoppable = stoppable

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        if not turn.session:
            yield (opened := SessionOpened(str(uuid.uuid4())))
            turn = replace(turn, session=opened.id)
        async with own_work.watched():
            if not inspect.isawaitable(reply := self._respond(turn)):
                raise HostError("Its function must be an `async def`, so that /stop can cancel it.")
            text = await reply
        yield Answer(well_formed(text or ""))


def as_host(given: Host | Respond) -> Host:
    """Name the mistakes that a type checker would, before they fail a turn."""
    if isinstance(given, type):
        raise SetupError(f"The host must be an instance: {given.__name__}(), not the class.")
    if callable(given):
        return FunctionHost(given)
    run = getattr(given, "run", None)
    if not run or getattr(run, "__func__", None) is Host.run or inspect.iscoroutinefunction(run):
        raise SetupError(
            f"{type(given).__name__} is no host: it needs an `async def run(self, turn)` that"
            " yields an Answer. Or pass an async function that returns the reply."
        )
    return given
