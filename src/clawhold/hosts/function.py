"""An async function as a host."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable

from clawhold.hosts.host import Answer, Event, Host, HostError, Turn
from clawhold.lenient import well_formed

Respond = Callable[[Turn], Awaitable[str]]


class FunctionHost(Host):
    """A stop cancels `respond`. If that does not end its work, say so with `stoppable=False`."""

    remembers = False

    def __init__(self, respond: Respond, *, stoppable: bool = True) -> None:
        self._respond = respond
        self.stoppable = stoppable

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        if not inspect.isawaitable(reply := self._respond(turn)):
            raise HostError("Its function must be an `async def`, so that /stop can cancel it.")
        yield Answer(well_formed(await reply or ""))
