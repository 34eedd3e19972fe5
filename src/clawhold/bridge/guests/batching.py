"""A group's messages on their way to its queue: muted, kept as context, or gathered in batches."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable

from clawhold.bridge.job import Job, revised
from clawhold.bridge.services import Services
from clawhold.commands.recognition import Command
from clawhold.protocol.messages import Message
from clawhold.store.inbox import State

_CONTEXT_KEPT = 100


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
        self._inbox = services.store.inbox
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

    def take(self, message: Message, command: Command | None) -> None:
        self._unsorted.append(Job([message], self._services.me, command))
        self._arrival.set()

    def revise(self, message_id: str, new: Message | None) -> None:
        self._batch = revised(self._batch, message_id, new)
        for job in self._unsorted:
            job.messages = revised(job.messages, message_id, new)

    async def _run(self) -> None:
        while self._unsorted or self._batch:
            await self._services.lookups.groups.fresh()
            self._arrival.clear()
            while self._unsorted:
                if (job := self._unsorted.popleft()).messages:
                    self._sort(job)
            if (left := self._flush_at() - time.monotonic()) <= 0:
                self._flush()
            elif self._batch:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._arrival.wait()
        self._on_idle()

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
        settings = self._services.lookups.group_settings(self._chat_id)
        with self._services.store.transaction():
            if settings.muted:
                self._inbox.remove(job.messages)
            elif settings.mention_only and not job.expects_reply(self._services.me):
                self._inbox.move(job.messages, State.CONTEXT)
                self._inbox.trim_context(self._chat_id, _CONTEXT_KEPT)
            else:
                self._submit(job)
