"""A function as a host, in this process."""

import inspect
import uuid
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from clawhold.errors import SetupError
from clawhold.hosts.host import Answer, Event, Host, SessionOpened, Setup, Turn
from clawhold.hosts.own_work import Watch
from clawhold.hosts.responding import Respond, is_async, refuse_unfit, reply_of


class FunctionHost(Host):
    """A stop cancels `respond`, and its reply says so if the work is not known to have ended.

    If `respond` only submits work elsewhere, say so with `stoppable=False`.
    """

    remembers = False

    def __init__(self, respond: Respond, *, stoppable: bool = True) -> None:
        refuse_unfit(respond)
        self._respond = respond
        self._watch = Watch()
        self.stoppable = stoppable

    async def prepare(self, setup: Setup) -> Sequence[str]:
        if is_async(self._respond) or not self.stoppable:
            return ()
        return [
            "The function is not async, so it runs in a thread, which /stop cannot end."
            " Run ProcessHost(respond) in place of respond."
        ]

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        if not turn.session:
            yield (opened := SessionOpened(str(uuid.uuid4())))
            turn = replace(turn, session=opened.id)
        async with self._watch.turn():
            text = await reply_of(self._respond, turn)
        yield Answer(text)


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
            " yields an Answer. Or pass a function that returns the reply."
        )
    return given
