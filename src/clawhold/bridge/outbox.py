"""Sending: each chat's messages in order, again and again under one id, until the hub answers."""

import asyncio
import functools
import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from clawhold.bridge.long_texts import LongTexts
from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.lenient import Json, as_count, as_text
from clawhold.link.link import Link
from clawhold.link.pace import Pace
from clawhold.protocol import frames
from clawhold.protocol.frames import Frame, Mode
from clawhold.protocol.messages import Message
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering, Outgoing, ResetCommand

Acceptance = asyncio.Future[int | None]
"""The hub's stamp on a reply's last part, or None if the reply was given up."""

_RATE_LIMIT_RETRIES = 3
_LONGEST_RESEND_WAIT = 300
_CHAT_IS_GONE = ("chat_not_found", "not_member")
_CHAT_PAUSE = 600


class Posted(NamedTuple):
    """A reply that the outbox has taken."""

    message_ids: list[str]
    acceptance: Acceptance

    def came_before(self, message: Message) -> bool:
        """Whether a message's sender can have seen this reply, by the hub's own stamps."""
        accepted_at = self.acceptance.result() if self.acceptance.done() else None
        return bool(accepted_at and accepted_at < message.sent_at)


@dataclass(eq=False)
class _Pending:
    """A message, and how far sending it has come."""

    message: Outgoing
    is_stored: bool = True
    acceptance: Acceptance | None = None
    traces: list[str] = field(default_factory=list)
    written_at: float | None = None
    """When it first went out on this connection."""
    due: float = 0
    rate_limits: int = 0
    uploading: asyncio.Task[None] | None = None
    was_refused: bool = False
    """The hub is known not to have it, so what passes it now would arrive out of order."""


@dataclass
class _ChatQueue:
    """One chat's messages in order, and the timer for its next attempt."""

    timer: Countdown
    messages: dict[str, _Pending] = field(default_factory=dict)


class Outbox:
    """All that the agent has said and the hub has not yet accepted."""

    def __init__(
        self,
        store: Store,
        link: Link,
        long_texts: LongTexts,
        tasks: Tasks,
        pace: Pace,
        log: logging.Logger,
    ) -> None:
        self.on_reset_confirmed: Callable[[], object] = lambda: None
        self.is_empty = asyncio.Event()
        self._store = store
        self._link = link
        self._long_texts = long_texts
        self._tasks = tasks
        self._pace = pace
        self._log = log
        self._queues: dict[str, _ChatQueue] = {}
        self._by_trace: dict[str, _Pending] = {}
        self._paused_until: dict[str, float] = {}
        self._reactions: list[Json] = []
        self.is_empty.set()
        for message in store.unsent.all():
            self._enqueue(_Pending(message))

    def post(
        self,
        chat_id: str,
        content: str | Iterable[Json],
        ordering: Ordering = Ordering.IN_ORDER,
        *,
        confirms: ResetCommand | None = None,
        job_id: str = "",
        fleeting: bool = False,
        mode: Mode = "normal",
    ) -> Posted:
        """Send text, or fragments, a message each. Inside a transaction, this is a part of it.

        `job_id` names the running turn that speaks. A `fleeting` reply is not stored.
        """
        pieces: Iterable[Json | Path] = (
            self._long_texts.parts(content, may_use_file=not fleeting)
            if isinstance(content, str)
            else content
        )
        shared = Outgoing(
            "", chat_id, frames.new_message_id(), {}, ordering, confirms, mode, job_id
        )
        parts = []
        for piece in pieces:
            body = {"upload": str(piece)} if isinstance(piece, Path) else {"fragment": piece}
            message = replace(shared, message_id=frames.new_message_id(), **body)
            parts.append(_Pending(message, is_stored=not fleeting))
        acceptance = parts[-1].acceptance = asyncio.get_running_loop().create_future()
        if not fleeting:
            with self._store.transaction():
                for part in parts:
                    self._store.unsent.add(part.message)
        for part in parts:
            self._store.after_commit(functools.partial(self._enqueue, part))
        return Posted([part.message.message_id for part in parts], acceptance)

    def react(self, chat_id: str, message_id: str, emoji: str) -> None:
        """React now, or else as soon as there is a connection."""
        self._reactions.append(frames.reaction(chat_id, message_id, emoji))
        self._send_reactions()

    def drop_fleeting(self, chat_id: str) -> None:
        self._give_up(chat_id, lambda pending: not pending.is_stored)

    def take_back(self, chat_id: str, job_id: str) -> None:
        """Give up what a turn has said and the hub has not accepted."""
        self._give_up(chat_id, lambda pending: pending.message.job_id == job_id)

    def abandon(self, chat_id: str) -> None:
        self._give_up(chat_id, lambda _: True)

    def saw_life(self, chat_id: str) -> None:
        if self._paused_until.pop(chat_id, None):
            self._pump(chat_id)

    def on_connected(self) -> None:
        self._send_reactions()
        self._by_trace.clear()
        for chat_id, queue in self._queues.items():
            for pending in queue.messages.values():
                pending.written_at = None
                pending.traces.clear()
                pending.due = pending.due if pending.was_refused else 0
            self._pump(chat_id)

    def on_ack(self, frame: Frame) -> None:
        if pending := self._by_trace.get(frame.trace_id):
            self._finish(pending, as_count(frame.payload.get("accepted_at")) or frame.emitted_at)
            if pending.message.confirms:
                self.on_reset_confirmed()

    def on_error(self, frame: Frame, owner_chat: str) -> None:
        if not (pending := self._by_trace.get(frame.trace_id)):
            return
        code, message = as_text(frame.payload.get("code")), pending.message
        if code == "send_rate_limited" and pending.rate_limits < _RATE_LIMIT_RETRIES:
            wait = as_count(frame.payload.get("retry_after_ms")) / 1000 or 1
            pending.due = time.monotonic() + min(wait, _CHAT_PAUSE)
            pending.rate_limits += 1
            pending.was_refused = True
            self._pump(message.chat_id)
            return
        self._log.warning("the hub refused a reply in %s for good: %r", message.chat_id, code)
        if code in _CHAT_IS_GONE and message.chat_id != owner_chat:
            self._paused_until[message.chat_id] = time.monotonic() + _CHAT_PAUSE
        self._give_up(message.chat_id, lambda other: other.message.reply_id == message.reply_id)

    def _enqueue(self, pending: _Pending) -> None:
        chat_id = pending.message.chat_id
        if chat_id not in self._queues:
            self._queues[chat_id] = _ChatQueue(Countdown(self._tasks, lambda: self._pump(chat_id)))
        queue = self._queues[chat_id]
        queue.messages[pending.message.message_id] = pending
        self.is_empty.clear()
        if len(queue.messages) == 1:
            self._pump(chat_id)
        else:
            queue.timer.start(0)  # One pass over a long queue then serves a whole burst.

    def _give_up(self, chat_id: str, which: Callable[[_Pending], bool]) -> None:
        if queue := self._queues.get(chat_id):
            for pending in list(filter(which, queue.messages.values())):
                self._finish(pending, None)

    def _finish(self, pending: _Pending, accepted_at: int | None) -> None:
        message, queue = pending.message, self._queues[pending.message.chat_id]
        if pending.uploading:
            pending.uploading.cancel()
        if pending.is_stored:
            self._store.unsent.remove(message, accepted=accepted_at is not None)
        for trace in pending.traces:
            del self._by_trace[trace]
        if pending.acceptance and not pending.acceptance.done():
            pending.acceptance.set_result(accepted_at)
        del queue.messages[message.message_id]
        if queue.messages:
            queue.timer.start(0)
        else:
            self._queues.pop(message.chat_id).timer.cancel()
        if not self._queues:
            self.is_empty.set()

    def _pump(self, chat_id: str) -> None:
        """Write each message that may go now, and set the timer for when that next changes."""
        queue, now = self._queues.get(chat_id), time.monotonic()
        if not queue or not self._link.online.is_set():
            return
        if (paused_until := self._paused_until.get(chat_id, 0)) > now:
            queue.timer.start(paused_until - now)
            return
        wake = math.inf
        before: Outgoing | None = None
        any_stalled, all_passable = False, True
        for pending in queue.messages.values():
            message = pending.message
            if before is None or pending.written_at or message.ordering is Ordering.AT_ONCE:
                may_go = True
            elif message.reply_id == before.reply_id:
                may_go = False
            else:
                may_go = (
                    any_stalled if message.ordering is Ordering.PASSES_STALLED else all_passable
                )
            if message.upload:
                self._start_upload(pending)
            elif may_go and pending.due <= now:
                self._write(pending, now)
            stalls_at = (pending.written_at or math.inf) + self._pace.stall_after
            wake = min([wake, *(at for at in (pending.due, stalls_at) if at > now)])
            any_stalled |= stalls_at <= now or pending.was_refused
            all_passable &= stalls_at <= now and not pending.was_refused
            before = message
        if wake < math.inf:
            queue.timer.start(wake - now)

    def _start_upload(self, pending: _Pending) -> None:
        pending.was_refused = True
        pending.uploading = pending.uploading or self._tasks.spawn(self._upload(pending))

    async def _upload(self, pending: _Pending) -> None:
        message = pending.message
        fragment = await self._long_texts.upload(Path(message.upload))
        pending.uploading = None
        if not fragment:
            self._finish(pending, None)
            return
        queue = self._queues[message.chat_id].messages.values()
        reply = [other for other in queue if other.message.reply_id == message.reply_id]
        pending.message = replace(message, fragment=fragment, upload="")
        pending.acceptance, reply[-1].acceptance = reply[-1].acceptance, None
        with self._store.transaction():
            self._store.unsent.replace(pending.message)
            for stand_in in reply[reply.index(pending) + 1 :]:
                self._finish(stand_in, None)
        self._pump(message.chat_id)

    def _send_reactions(self) -> None:
        self._reactions = [frame for frame in self._reactions if not self._link.send(frame)]

    def _write(self, pending: _Pending, now: float) -> None:
        message = pending.message
        frame = frames.message(
            message.chat_id, message.message_id, [message.fragment], message.mode
        )
        if self._link.send(frame):
            wait = self._pace.ack_within * 2 ** min(len(pending.traces), 8)
            pending.due = now + min(wait, _LONGEST_RESEND_WAIT)
            if pending.was_refused or not pending.written_at:
                pending.written_at, pending.was_refused = now, False
            pending.traces.append(frame["trace_id"])
            self._by_trace[frame["trace_id"]] = pending
