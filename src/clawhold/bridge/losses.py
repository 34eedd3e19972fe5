"""Owning up to what is lost: a reply that the hub refused, a message that was not stored."""

import asyncio
import contextlib
import time

from clawhold.bridge.outbox import LOSS_NOTICE
from clawhold.bridge.services import Services
from clawhold.errors import StoreError
from clawhold.protocol import frames
from clawhold.protocol.frames import Frame
from clawhold.protocol.messages import Message, filter_frame
from clawhold.protocol.outgoing import code_span

_QUIET = 0.4
"""Seconds without a message, after which a burst is taken to be over."""


class Losses:
    """Tells those who would otherwise wait for nothing."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._last_unstored_at = 0.0
        self._gap_told = services.store.fact("history_gap", str, "")

    def reply_given_up(self, chat_id: str, code: str) -> None:
        if chat_id == self._services.me.owner_chat:
            self._tell_owner("loss.reply", code=code_span(code))
        else:
            self._services.tasks.spawn(self._reply_given_up_elsewhere(chat_id, code))

    def frame_not_stored(self, frame: Frame | None) -> None:
        """Answer a message that will not come again. This must work without the store."""
        services, options, me = self._services, self._services.options, self._services.me
        self._last_unstored_at = time.monotonic()
        message = frame and filter_frame(frame, me, friends=options.friends, groups=options.groups)
        if not isinstance(message, Message) or (message.in_group and not message.addresses(me)):
            return
        with contextlib.suppress(StoreError):
            if services.store.inbox.is_handled(message.id):
                return
        key = "turn.not_stored" if message.is_owner_chat(me) else "failure.for_guest"
        notice = [frames.text_fragment(services.phrases.say(key))]
        services.link.send(frames.message(message.chat_id, frames.new_message_id(), notice))

    def frame_not_handled(self, frame: Frame) -> None:
        me = self._services.me
        if (frame.chat_id, frame.sender_id) == (me.owner_chat, me.owner_id):
            self._tell_owner("loss.message")

    def history_truncated(self, frame: Frame) -> None:
        """The hub may say this at each connect, so each gap is told once."""
        if (oldest := str(frame.payload.get("oldest_seq"))[:100]) != self._gap_told.value:
            with self._services.store.transaction():
                self._gap_told.set(oldest)
                self._tell_owner("loss.history")

    async def until_quiet(self) -> None:
        """Once the socket is closing, the rest of a burst could not be answered."""
        while (left := self._last_unstored_at + _QUIET - time.monotonic()) > 0:
            await asyncio.sleep(left)

    async def _reply_given_up_elsewhere(self, chat_id: str, code: str) -> None:
        title = (await self._services.lookups.room(chat_id)).title or chat_id
        self._tell_owner("loss.reply_in_chat", chat=code_span(title), code=code_span(code))

    def _tell_owner(self, phrase: str, **values: str) -> None:
        services = self._services
        text = services.phrases.say(phrase, **values)
        services.outbox.post(services.me.owner_chat, text, job_id=LOSS_NOTICE)
