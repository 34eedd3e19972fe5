"""Sending: each chat's messages in order, again and again under one id, until the hub answers."""

import asyncio
import functools
import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from clawhold.bridge.sending.addressing import Addressing, NewestMessages
from clawhold.bridge.sending.long_texts import LongTexts
from clawhold.bridge.sending.send_queue import Acceptance, Pending, SendQueue
from clawhold.bridge.sending.typing import Typing
from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.lenient import Json, as_count, as_text
from clawhold.link.link import Link
from clawhold.link.pace import Pace
from clawhold.protocol import frames
from clawhold.protocol.frames import Frame, Mode
from clawhold.protocol.messages import Message
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering, Outgoing, ResetCommand

_LONGEST_RESEND_WAIT = 300
_CHAT_IS_GONE = ("chat_not_found", "not_member")
_CHAT_PAUSE = 600
_WRITES_AT_A_TIME = 100
LOSS_NOTICE = "loss notice"
"""The `job_id` of a message that tells of a lost one. Its own loss is only logged."""


class Posted(NamedTuple):
    """A reply that the outbox has taken."""

    message_ids: list[str]
    acceptance: Acceptance

    def came_before(self, message: Message) -> bool:
        """Whether a message's sender can have seen this reply, by the hub's own stamps."""
        accepted_at = self.acceptance.result() if self.acceptance.done() else None
        return bool(accepted_at and accepted_at < message.sent_at)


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
        self.on_given_up: Callable[[str, str], object] = lambda _chat_id, _code: None
        self.on_posted: Callable[[Outgoing, Posted], object] = lambda _message, _posted: None
        self.on_unknown_to_model: Callable[[str, str | Sequence[Json]], object] = (
            lambda _chat_id, _what: None
        )
        """For each reply that the main thread's model knows nothing of."""
        self.is_empty = asyncio.Event()
        self.online = link.online
        self.send_now = link.send
        """For a frame that is not worth keeping. False if there is no connection."""
        self._store = store
        self._link = link
        self._long_texts = long_texts
        self._tasks = tasks
        self._pace = pace
        self._log = log
        self._queues: dict[str, SendQueue] = {}
        self._timers: dict[str, Countdown] = {}
        self._by_trace: dict[str, Pending] = {}
        self._losses_told: dict[str, str] = {}
        """For each guest's chat, the code of its refusals since its last ack."""
        self.newest = NewestMessages()
        self._paused_until: dict[str, float] = {}
        self._reactions: list[Json] = []
        self._typing: set[Typing] = set()
        self.is_empty.set()
        replies: dict[str, list[Pending]] = {}
        for message in store.unsent.all():
            reply = replies.setdefault(message.reply_id, [])
            reply.append(Pending(message, reply))
            self._enqueue(reply[-1])

    def post(
        self,
        chat_id: str,
        content: str | Iterable[Json],
        ordering: Ordering = Ordering.IN_ORDER,
        *,
        confirms: ResetCommand | None = None,
        job_id: str = "",
        transient: bool = False,
        mode: Mode = "normal",
        addressing: Addressing | None = None,
        thread: str = "",
        for_model: str | None = None,
    ) -> Posted:
        """Send text, or fragments, a message each. Inside a transaction, this is a part of it.

        `job_id` names the running turn that speaks. A `transient` reply is not stored. A
        quote of it leads to `thread`. The main thread's model learns of it, or else of `for_model`.
        """
        is_lasting = ordering is Ordering.IN_ORDER and not transient
        pieces: Iterable[Json | Path] = (
            self._long_texts.parts(content, may_use_file=is_lasting)
            if isinstance(content, str)
            else content
        )
        shared = Outgoing(
            "", chat_id, frames.new_message_id(), {}, ordering, confirms, mode, job_id
        )
        parts: list[Pending] = []
        for piece in pieces:
            body = {"upload": str(piece)} if isinstance(piece, Path) else {"fragment": piece}
            message = replace(shared, message_id=frames.new_message_id(), **body)
            if addressing:
                message = addressing.applied(message, is_first=not parts)
            parts.append(Pending(message, parts, is_stored=not transient))
        acceptance = parts[-1].acceptance = asyncio.get_running_loop().create_future()
        posted = Posted([part.message.message_id for part in parts], acceptance)
        if thread or not transient:
            with self._store.transaction():
                self._store.threads.add_messages(thread, posted.message_ids)
                for part in parts if not transient else ():
                    self._store.unsent.add(part.message)
                if is_lasting and mode == "normal" and for_model != "":
                    whole = (
                        content if isinstance(content, str) else [p.message.fragment for p in parts]
                    )
                    self.on_unknown_to_model(chat_id, for_model or whole)
        for part in parts:
            self._store.after_commit(functools.partial(self._enqueue, part))
        self.on_posted(shared, posted)
        return posted

    async def claim_work(self) -> None:
        """Call this before work begins that must not run twice.

        The flush holds against a power cut. The acknowledgement keeps the hub from sending the
        message to another computer, should one take the agent over.
        """
        await self._link.acknowledge(self._store.flush)

    def react(self, chat_id: str, message_id: str, emoji: str) -> None:
        """React now, or else as soon as there is a connection."""
        self._reactions.append(frames.reaction(chat_id, message_id, emoji))
        self._send_reactions()

    def typing(self, chat_id: str, peer: str | None) -> Typing:
        every = self._pace.typing_every
        return Typing(self._link, self._tasks, every, chat_id, peer, self._typing)

    def drop_transient(self, chat_id: str, job_id: str) -> None:
        if queue := self._queues.get(chat_id):
            self._give_up(each for each in queue.transient if each.message.job_id == job_id)

    def take_back(self, chat_id: str, job_id: str) -> None:
        """Give up what a turn has said and the hub has not accepted."""
        if queue := self._queues.get(chat_id):
            self._give_up(pending for pending in queue.all if pending.message.job_id == job_id)

    def abandon(self, chat_id: str) -> None:
        """Give up all for a chat that is gone."""
        self._losses_told.pop(chat_id, None)
        if queue := self._queues.get(chat_id):
            self._give_up(queue.all)
            self.on_given_up(chat_id, "chat_not_found")

    def saw_life(self, chat_id: str) -> None:
        if self._paused_until.pop(chat_id, None):
            self._pump(chat_id)

    def on_connected(self) -> None:
        self._send_reactions()
        self._by_trace.clear()
        for chat_id, queue in self._queues.items():
            for pending in queue.all:
                pending.traces.clear()
                self._resend_in(pending, None)
                self._start_upload(pending)
            queue.start_over()
            self._pump(chat_id)

    def on_ack(self, frame: Frame) -> None:
        if pending := self._by_trace.get(frame.trace_id):
            self._losses_told.pop(pending.message.chat_id, None)
            self._finish(pending, as_count(frame.payload.get("accepted_at")) or frame.emitted_at)
            if pending.message.confirms:
                self.on_reset_confirmed()

    def on_error(self, frame: Frame, owner_chat: str) -> None:
        if not (pending := self._by_trace.get(frame.trace_id)):
            return
        code, message = as_text(frame.payload.get("code")), pending.message
        if frame.payload.get("retryable", code == "send_rate_limited") is True:
            self._back_off(pending, as_count(frame.payload.get("retry_after_ms")) / 1000 or 1)
            return
        self._log.warning("the hub refused a reply in %s for good: %r", message.chat_id, code)
        is_news = message.chat_id == owner_chat or self._losses_told.get(message.chat_id) != code
        self._losses_told[message.chat_id] = code
        if code in _CHAT_IS_GONE and message.chat_id != owner_chat:
            self._paused_until[message.chat_id] = time.monotonic() + _CHAT_PAUSE
        with self._store.transaction():
            self._give_up(pending.reply)
            if is_news and message.mode == "normal" and message.job_id != LOSS_NOTICE:
                self.on_given_up(message.chat_id, code)

    def _back_off(self, pending: Pending, asked: float) -> None:
        """What the hub calls passing, such as a rate limit, ends some time. So it is waited out."""
        doubled = min(asked * 2 ** min(pending.rate_limits, 20), _LONGEST_RESEND_WAIT)
        wait = max(min(asked, _CHAT_PAUSE), doubled)
        pending.rate_limits += 1
        pending.not_before = time.monotonic() + wait
        self._queues[pending.message.chat_id].mark_refused(pending)
        self._resend_in(pending, wait)
        self._pump(pending.message.chat_id)

    def _enqueue(self, pending: Pending) -> None:
        chat_id = pending.message.chat_id
        if chat_id not in self._queues:
            self._queues[chat_id] = SendQueue(self._pace.stall_after)
            self._timers[chat_id] = Countdown(self._tasks, lambda: self._pump(chat_id))
        self._queues[chat_id].add(pending)
        self.is_empty.clear()
        self._start_upload(pending)
        self._pump(chat_id)

    def _give_up(self, which: Iterable[Pending]) -> None:
        for pending in list(which):
            if (queue := self._queues.get(pending.message.chat_id)) and pending in queue.all:
                self._finish(pending, None)

    def _finish(self, pending: Pending, accepted_at: int | None) -> None:
        message, chat_id = pending.message, pending.message.chat_id
        self._resend_in(pending, None)
        if pending.uploading:
            pending.uploading.cancel()
        if pending.is_stored:
            self._store.unsent.remove(message, accepted=accepted_at is not None)
        for trace in pending.traces:
            del self._by_trace[trace]
        if pending.acceptance and not pending.acceptance.done():
            pending.acceptance.set_result(accepted_at)
        self._queues[chat_id].remove(pending)
        if self._queues[chat_id].all:
            self._timers[chat_id].start(0)  # Not now: the next one may be given up too.
        else:
            del self._queues[chat_id]
            self._timers.pop(chat_id).cancel()
        if not self._queues:
            self.is_empty.set()

    def _pump(self, chat_id: str) -> None:
        """Write what may go now, and set the timer for when that next changes."""
        queue, now = self._queues.get(chat_id), time.monotonic()
        if not queue or not self._link.online.is_set():
            return
        if (wake := self._paused_until.get(chat_id, 0)) <= now:
            for count, pending in enumerate(queue.due(now)):
                if count == _WRITES_AT_A_TIME:
                    self._timers[chat_id].start(0)
                    return
                if not self._write(pending):
                    return
            wake = queue.next_change(now)
        if wake < math.inf:
            self._timers[chat_id].start(wake - now)

    def _start_upload(self, pending: Pending) -> None:
        if pending.message.upload and self._link.online.is_set() and not pending.uploading:
            pending.uploading = self._tasks.spawn(self._upload(pending))

    async def _upload(self, pending: Pending) -> None:
        message, reply = pending.message, pending.reply
        fragment = await self._long_texts.upload(Path(message.upload))
        pending.uploading = None
        if not fragment:
            self._finish(pending, None)
            return
        pending.message = replace(message, fragment=fragment, upload="")
        pending.acceptance, reply[-1].acceptance = reply[-1].acceptance, None
        with self._store.transaction():
            self._store.unsent.replace(pending.message)
            self._give_up(reply[reply.index(pending) + 1 :])
        self._pump(message.chat_id)

    def _send_reactions(self) -> None:
        self._reactions = [frame for frame in self._reactions if not self._link.send(frame)]

    def _write(self, pending: Pending) -> bool:
        """False if there is no connection. The next one starts over."""
        message = pending.message
        fragments = [message.fragment, *message.more_fragments]
        frame = frames.message(
            message.chat_id, message.message_id, fragments, message.mode, message.quote
        )
        if not self._link.send(frame):
            return False
        wait = self._pace.ack_within * 2 ** min(len(pending.traces), 8)
        self._resend_in(pending, min(wait, _LONGEST_RESEND_WAIT))
        self._queues[message.chat_id].mark_written(pending, time.monotonic())
        pending.traces.append(frame["trace_id"])
        self._by_trace[frame["trace_id"]] = pending
        return True

    def _resend_in(self, pending: Pending, seconds: float | None) -> None:
        def resend() -> None:
            self._write(pending)
            self._pump(pending.message.chat_id)

        if pending.resending:
            pending.resending.cancel()
        pending.resending = None if seconds is None else self._tasks.later(seconds, resend)
