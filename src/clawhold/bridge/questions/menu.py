"""The one list or confirmation that a host command has open, and reading its answer."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clawhold.bridge.outbox import Posted
from clawhold.protocol.messages import Message

Read = Callable[[str], int | None]
"""From a message's text to the answer that it gives, or None if it gives none."""


def numbered(heading: str, options: Sequence[str], how_to_answer: str) -> str:
    lines = [f"{number}. {option}" for number, option in enumerate(options, 1)]
    return "\n".join([heading, *lines, "", how_to_answer])


class _Open(NamedTuple):
    """A list that waits for its answer."""

    posted: Posted
    read: Read
    answer: asyncio.Future[int | None]


class Menu:
    """Unlike a turn's question, a list is closed by any message that does not answer it."""

    def __init__(self) -> None:
        self._open: _Open | None = None

    @property
    def is_open(self) -> bool:
        return self._open is not None and not self._open.answer.done()

    async def answer_to(self, posted: Posted, read: Read, patience: float | None) -> int | None:
        self.close()
        answer: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._open = _Open(posted, read, answer)
        try:
            await asyncio.wait([answer], timeout=patience)
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()

    def take(self, message: Message, text: str) -> bool:
        """Take the owner's message if it is the answer. `text` is without leading mentions."""
        if not (self._open and self.is_open):
            return False
        posted, read, answer = self._open
        is_elsewhere = message.quote and message.quote.message_id not in posted.message_ids
        answer.set_result(read(text) if posted.came_before(message) and not is_elsewhere else None)
        return answer.result() is not None

    def close(self) -> None:
        if self._open and self.is_open:
            self._open.answer.set_result(None)
