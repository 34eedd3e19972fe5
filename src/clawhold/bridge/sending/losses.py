"""Owning up to what is lost: a reply that the hub refused, a message that was not stored."""

import asyncio
import contextlib
import time

from clawhold.bridge.lookups import Lookups
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.sending.outbox import LOSS_NOTICE
from clawhold.bridge.tasks import Tasks
from clawhold.errors import StoreError
from clawhold.link.link import Link
from clawhold.protocol import frames
from clawhold.protocol.frames import Frame
from clawhold.protocol.messages import Dropped, Message
from clawhold.protocol.outgoing import code_span
from clawhold.store.store import Store

_QUIET = 0.4
"""Seconds without a message, after which a burst is taken to be over."""


class Losses:
    """Tells those who would otherwise wait for nothing."""

    def __init__(
        self, line: OwnerLine, link: Link, lookups: Lookups, store: Store, tasks: Tasks
    ) -> None:
        self._tasks = tasks
        self._line = line
        self._link = link
        self._lookups = lookups
        self._store = store
        self._last_unstored_at = 0.0
        self._gap_told = store.fact("history_gap", str, "")

    def reply_given_up(self, chat_id: str, code: str) -> None:
        if chat_id == self._line.chat_id:
            self._tell_owner("loss.reply", code=code_span(code))
        else:
            self._tasks.spawn(self._given_up_elsewhere(chat_id, code))

    def not_stored(self, message: Message | Dropped) -> None:
        """Answer a message that will not come again. This must work without the store."""
        me, self._last_unstored_at = self._lookups.me, time.monotonic()
        if not isinstance(message, Message) or (message.in_group and not message.addresses(me)):
            return
        with contextlib.suppress(StoreError):
            if self._store.inbox.is_handled(message.id):
                return
        key = "turn.not_stored" if message.is_owner_chat(me) else "failure.for_guest"
        notice = [frames.text_fragment(self._line.phrase(key))]
        self._link.send(frames.message(message.chat_id, frames.new_message_id(), notice))

    def not_handled(self, frame: Frame) -> None:
        me = self._lookups.me
        if (frame.chat_id, frame.sender_id) == (me.owner_chat, me.owner_id):
            self._tell_owner("loss.message")

    def history_truncated(self, frame: Frame) -> None:
        """The hub may say this at each connect, so each gap is told once."""
        if frame.payload.get("reason") == "cursor_started_above_zero":
            return  # A new device is not sent what came before it, and nothing was dropped.
        if (oldest := str(frame.payload.get("oldest_seq"))[:100]) != self._gap_told.value:
            with self._store.transaction():
                self._gap_told.set(oldest)
                self._tell_owner("loss.history")

    async def until_quiet(self) -> None:
        """Once the socket is closing, the rest of a burst could not be answered."""
        while (left := self._last_unstored_at + _QUIET - time.monotonic()) > 0:
            await asyncio.sleep(left)

    async def _given_up_elsewhere(self, chat_id: str, code: str) -> None:
        title = (await self._lookups.room(chat_id)).title or chat_id
        self._tell_owner("loss.reply_in_chat", chat=code_span(title), code=code_span(code))

    def _tell_owner(self, key: str, **values: str) -> None:
        line = self._line
        line.outbox.post(line.chat_id, line.phrase(key, **values), job_id=LOSS_NOTICE)
