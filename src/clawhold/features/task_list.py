"""`/tasks`: all that goes on or is planned outside a turn, and ending one of them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from clawhold.bridge.plugin import (
    ChatCommand,
    Feature,
    Reply,
    Timing,
)

_MOST_SHOWN = 30


class Ongoing(NamedTuple):
    """An entry in `/tasks`."""

    line: str
    end: Callable[[], Awaitable[str]]
    """Ends or removes it, and returns what to tell the owner, if anything."""
    details: Callable[[], Awaitable[str]] | None = None
    """Gives what to show under its line, such as the end of its log."""


class TaskList(Feature):
    """Lists what the other features report as `ongoing`."""

    def __init__(self, sources: Sequence[Callable[[], Awaitable[Sequence[Ongoing]]]]) -> None:
        self._sources = sources

    def commands(self) -> Sequence[ChatCommand]:
        return [ChatCommand("/tasks", Timing.AT_ONCE, self._list)]

    async def _list(self, reply: Reply) -> None:
        ongoing = [each for source in self._sources for each in await source()]
        if not ongoing:
            reply.say(reply.phrases.say("tasks.none"))
            return
        heading = reply.phrases.say("tasks.heading")
        if ongoing[_MOST_SHOWN:]:
            heading += " " + reply.phrases.say("tasks.more", count=_MOST_SHOWN)
        picked = await reply.pick(heading, [each.line for each in ongoing[:_MOST_SHOWN]])
        if picked is not None:
            await self._show(reply, ongoing[picked])

    async def _show(self, reply: Reply, entry: Ongoing) -> None:
        details = await entry.details() if entry.details else ""
        question = reply.phrases.say("tasks.end_it")
        answer = await reply.confirm("\n\n".join(filter(None, [entry.line, details, question])))
        if answer is None:
            return
        if text := await entry.end() if answer else reply.phrases.say("undo.denied"):
            reply.say(text)
