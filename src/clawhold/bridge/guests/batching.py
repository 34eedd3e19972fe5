"""A group's messages on their way to its queue: muted, kept as context, or gathered in batches."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable

from clawhold.bridge.guests.trimming import as_context
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.options import Limits
from clawhold.bridge.queue.job import Job, revised
from clawhold.bridge.tasks import Tasks
from clawhold.protocol.messages import Message
from clawhold.store.inbox import State
from clawhold.store.sessions import Place
from clawhold.store.store import Store

_CONTEXT_KEPT = 100
_ALL_CONTEXT_KEPT = 1000


class GroupRules:
    """What the groups' settings, as they are now, make of messages."""

    def __init__(self, lookups: Lookups, store: Store) -> None:
        self.lookups = lookups
        self._store = store

    def is_wanted(self, job: Job) -> bool:
        settings = self.lookups.group_settings(job.chat_id)
        return not settings.muted and (
            not settings.mention_only or job.expects_reply(self.lookups.me)
        )

    def set_aside(self, chat_id: str, messages: list[Message]) -> None:
        """Keep messages that get no turn as context for a later one, unless the group is muted."""
        inbox = self._store.inbox
        with self._store.transaction():
            if self.lookups.group_settings(chat_id).muted:
                inbox.remove(messages)
                return
            for message in messages:
                inbox.replace(as_context(message, self.lookups.me))
            inbox.move(messages, State.CONTEXT)
            inbox.trim_context(chat_id, _CONTEXT_KEPT, _ALL_CONTEXT_KEPT)


class Batcher:
    """Holds one group's messages until its settings say what becomes of them."""

    def __init__(
        self,
        chat_id: str,
        rules: GroupRules,
        limits: Limits,
        tasks: Tasks,
        submit: Callable[[Job], object],
        on_idle: Callable[[], object],
    ) -> None:
        self._chat_id = chat_id
        self._rules = rules
        self._lookups = rules.lookups
        self._limits = limits
        self._submit = submit
        self._on_idle = on_idle
        self._unsorted: deque[Job] = deque()
        self._batch: list[Message] = []
        self._first_at = self._last_at = 0.0
        self._arrival = asyncio.Event()
        self.task = tasks.spawn(self._run())

    @property
    def held(self) -> int:
        return len(self._unsorted) + len(self._batch)

    def take(self, job: Job) -> None:
        self._unsorted.append(job)
        if len(self._unsorted) >= self._limits.batch:
            # A flood cannot wait for fresh settings. Those are applied again when they come.
            self._sort_all()
        self._arrival.set()

    def apply_settings(self) -> None:
        settings = self._lookups.group_settings(self._chat_id)
        if settings.muted or settings.mention_only:
            self._flush()
        self._arrival.set()  # The batch delay may be another.

    def revise(self, message_id: str, new: Message | None) -> None:
        self._batch = revised(self._batch, message_id, new)
        for job in self._unsorted:
            job.messages = revised(job.messages, message_id, new)

    async def _run(self) -> None:
        while self._unsorted or self._batch:
            await self._lookups.groups.fresh()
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
        settings = self._lookups.group_settings(self._chat_id)
        is_full = len(self._batch) >= self._limits.batch
        if (
            settings.muted
            or settings.mention_only
            or is_full
            or job.expects_reply(self._lookups.me)
        ):
            self._flush()

    def _flush_at(self) -> float:
        delay = self._lookups.group_settings(self._chat_id).batch_delay
        longest = max(self._limits.longest_batching, delay)
        return min(self._last_at + delay, self._first_at + longest)

    def _flush(self) -> None:
        """Decide by the settings as they are now, which may not be those at the batch's start."""
        if not self._batch:
            return
        job, self._batch = Job(self._batch, Place()), []
        if self._rules.is_wanted(job):
            self._submit(job)
        else:
            self._rules.set_aside(self._chat_id, job.messages)
