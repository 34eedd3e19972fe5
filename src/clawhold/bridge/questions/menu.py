"""The one list or confirmation that clawhold itself has open, and reading its answer."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clawhold.bridge.outbox import Posted
from clawhold.protocol.messages import Message

Read = Callable[[str], int | None]
"""From a message's text to the answer that it gives, or None if it gives none."""


def numbered(heading: str, options: Sequence[str], how_to_answer: str) -> str:
    lines = [f"{number}. {option}" for number, option in enumerate(options, 1)]
    return "\n".join([heading, *lines, "", how_to_answer])


@dataclass
class _List:
    """A list that waits for its answer."""

    posted: Posted
    read: Read
    answer: asyncio.Future[int | None]
    is_needed: bool
    """A turn cannot start without the answer."""
    talked_over_by: Posted | None = None

    def is_meant_by(self, message: Message) -> bool:
        if not self.posted.came_before(message):
            return False
        if message.quote:
            return message.quote.message_id in self.posted.message_ids
        return not (self.talked_over_by and self.talked_over_by.came_before(message))


class Menu:
    """Unlike a turn's question, a list is closed by any message that does not answer it."""

    def __init__(self) -> None:
        self._latest: _List | None = None

    @property
    def is_open(self) -> bool:
        return self._open is not None

    async def answer_to(self, posted: Posted, read: Read, patience: float | None) -> int | None:
        """With no `patience`, the answer is needed, and a look at the status leaves it open."""
        self.close()
        answer: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._latest = _List(posted, read, answer, is_needed=patience is None)
        try:
            await asyncio.wait([answer], timeout=patience)
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()

    async def until_closed(self) -> None:
        while shown := self._open:
            await asyncio.wait([shown.answer])

    def take(self, message: Message, text: str, *, only_looks: bool) -> bool:
        """Take the owner's message if it is the answer. `text` is without leading mentions."""
        if not (shown := self._open) or (only_looks and shown.is_needed):
            return False
        shown.answer.set_result(shown.read(text) if shown.is_meant_by(message) else None)
        return shown.answer.result() is not None

    def talk_over(self, posted: Posted) -> None:
        """That message may ask something of its own, so only a quote now answers the list."""
        if shown := self._open:
            shown.talked_over_by = shown.talked_over_by or posted

    def close(self) -> None:
        if shown := self._open:
            shown.answer.set_result(None)

    @property
    def _open(self) -> _List | None:
        return self._latest if self._latest and not self._latest.answer.done() else None
