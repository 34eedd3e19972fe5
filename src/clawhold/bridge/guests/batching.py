"""A group's messages on their way to its queue: muted, kept as context, or gathered in batches."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable

from clawhold.bridge.guests.trimming import as_context
from clawhold.bridge.job import Job, revised
from clawhold.bridge.services import Services
from clawhold.protocol.messages import Message
from clawhold.store.inbox import QueuedCommand, State

_CONTEXT_KEPT = 100
_ALL_CONTEXT_KEPT = 1000


def is_wanted(services: Services, job: Job) -> bool:
    """Whether a group's settings, as they are now, let these messages have a turn."""
    settings = services.lookups.group_settings(job.chat_id)
    return not settings.muted and (not settings.mention_only or job.expects_reply(services.me))


def set_aside(services: Services, chat_id: str, messages: list[Message]) -> None:
    """Keep messages that get no turn as context for a later one, unless the group is muted."""
    inbox = services.store.inbox
    with services.store.transaction():
        if services.lookups.group_settings(chat_id).muted:
            inbox.remove(messages)
            return
        for message in messages:
            inbox.replace(as_context(message, services.me))
        inbox.move(messages, State.CONTEXT)
        inbox.trim_context(chat_id, _CONTEXT_KEPT, _ALL_CONTEXT_KEPT)


class Batcher:
    """Holds one group's messages until its settings say what becomes of them."""

    def __init__(
        self,
        services: Services,
        chat_id: str,
        submit: Callable[[Job], object],
        on_idle: Callable[[], object],
    ) -> None:
        self._services = services
        self._chat_id = chat_id
        self._submit = submit
        self._on_idle = on_idle
        self._unsorted: deque[Job] = deque()
        self._batch: list[Message] = []
        self._first_at = self._last_at = 0.0
        self._arrival = asyncio.Event()
        self.task = services.tasks.spawn(self._run())

    @property
    def held(self) -> int:
        return len(self._unsorted) + len(self._batch)

    def take(self, message: Message, command: QueuedCommand | None) -> None:
        self._unsorted.append(Job([message], self._services.me, command))
        if len(self._unsorted) >= self._services.limits.batch:
            # A flood cannot wait for fresh settings. Those are applied again when they come.
            self._sort_all()
        self._arrival.set()

    def apply_settings(self) -> None:
        settings = self._services.lookups.group_settings(self._chat_id)
        if settings.muted or settings.mention_only:
            self._flush()
        self._arrival.set()  # The batch delay may be another.

    def revise(self, message_id: str, new: Message | None) -> None:
        self._batch = revised(self._batch, message_id, new)
        for job in self._unsorted:
            job.messages = revised(job.messages, message_id, new)

    async def _run(self) -> None:
        while self._unsorted or self._batch:
            await self._services.lookups.groups.fresh()
            self._arrival.clear()
            self._sort_all()
            if (left := self._flush_at() - time.monotonic()) <= 0:
                self._flush()
            elif self._batch:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._arrival.wait()
        self._on_idle()

    def _sort_all(self) -> None:
        while self._unsorted:
            if (job := self._unsorted.popleft()).messages:
                self._sort(job)

    def _sort(self, job: Job) -> None:
        if job.command:
            self._flush()
            self._submit(job)
            return
        self._last_at = time.monotonic()
        self._first_at = self._first_at if self._batch else self._last_at
        self._batch += job.messages
        settings = self._services.lookups.group_settings(self._chat_id)
        is_full = len(self._batch) >= self._services.limits.batch
        if (
            settings.muted
            or settings.mention_only
            or is_full
            or job.expects_reply(self._services.me)
        ):
            self._flush()

    def _flush_at(self) -> float:
        delay = self._services.lookups.group_settings(self._chat_id).batch_delay
        longest = max(self._services.limits.longest_batching, delay)
        return min(self._last_at + delay, self._first_at + longest)

    def _flush(self) -> None:
        """Decide by the settings as they are now, which may not be those at the batch's start."""
        if not self._batch:
            return
        job, self._batch = Job(self._batch, self._services.me), []
        if is_wanted(self._services, job):
            self._submit(job)
        else:
            set_aside(self._services, self._chat_id, job.messages)
