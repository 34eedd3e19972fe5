"""All chats but the owner's: admitting their messages, within the caps and the groups' settings."""

import asyncio
from collections.abc import Sequence

from clawhold.bridge.guests.batching import Batcher, GroupRules
from clawhold.bridge.guests.trimming import trimmed
from clawhold.bridge.guests.worker import GuestWorker
from clawhold.bridge.queue.gate import Gate
from clawhold.bridge.queue.job import Job, Stop
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.turn import gathering
from clawhold.commands.recognition import Command, Verdict, recognise
from clawhold.protocol import frames
from clawhold.protocol.messages import Message
from clawhold.store.inbox import NEW, Entry, Item, State
from clawhold.store.sessions import Place
from clawhold.store.unsent import Ordering


class GuestChats:
    """The way into the guests' queues."""

    def __init__(self, worker: GuestWorker, gate: Gate) -> None:
        self.caps = worker.caps
        self._worker = worker
        self._gate = gate
        self._store, self._lookups, self._line = worker.caps.store, worker.lookups, worker.line
        self._rules = GroupRules(self._lookups, self._store)
        self._batchers: dict[str, Batcher] = {}
        self._lookups.on_group_settings = self._apply_group_settings

    @property
    def queues(self) -> list[Queue]:
        return list(self._worker.queues.values())

    def queue(self, chat_id: str) -> Queue:
        """An empty one if the chat has no work."""
        return self._worker.queues.get(chat_id) or Queue(
            self._worker, self._worker.tasks, self._gate
        )

    def waiting(self, chat_id: str) -> int:
        batcher = self._batchers.get(chat_id)
        return self.queue(chat_id).waiting + (batcher.held if batcher else 0)

    def stop(self, chat_id: str) -> asyncio.Future[Stop]:
        return self.queue(chat_id).stop(can_stop_host=self._worker.settings.hosts.current.stoppable)

    def take(self, message: Message) -> None:
        """In the transaction that records it as handled."""
        me = self._lookups.me
        verdict = recognise(message, me)
        command = NEW if verdict is Command.NEW else None
        self._line.outbox.newest.note(message.chat_id, message.id)
        self._worker.log.info("%s: received %s", message.chat_id, command or "message")
        if verdict is Verdict.IGNORE:
            return
        job = Job([message := trimmed(message, me)], Place(), command)
        if not command and not self.caps.has_room(message.chat_id, me):
            self._refuse(job, "guest.no_room")
        elif message.in_group:
            self._store.inbox.add(message, State.HELD, command)
            self._store.after_commit(lambda: self._hold(job))
        else:
            self._store.inbox.add(message, State.WAITING)
            self._submit(job)

    def revise(self, chat_id: str, message_id: str, new: Message | None) -> None:
        self.queue(chat_id).revise(message_id, new)
        if batcher := self._batchers.get(chat_id):
            batcher.revise(message_id, new)

    def dissolve(self, chat_id: str) -> None:
        if batcher := self._batchers.pop(chat_id, None):
            batcher.task.cancel()
        queue = self.queue(chat_id)
        for job in reversed(queue.jobs):
            queue.cancel(job)
        with self._store.transaction():
            self._store.inbox.clear(chat_id)
            self._store.sessions.drop(chat_id)
            self._line.outbox.abandon(chat_id)

    def recover(self, entry: Entry, items: Sequence[Item], waiting: int) -> None:
        """Queue a job that waited when the bridge last went down, or close one that ran."""
        job, options = Job(items, Place(), entry.command), self._worker.options
        if entry.state is State.RUNNING:
            self._worker.outcomes(job).interrupted()
        elif entry.state is State.STOPPING:
            self._worker.outcomes(job).stopped(waiting)
        elif not (options.groups if job.in_group else options.friends):
            self._worker.outcomes(job).passed_over("its kind of chat is switched off")
        elif entry.state is State.HELD:
            self._hold(job)
        else:
            self._enqueue(job)

    async def react_to_confirmed_resets(self) -> None:
        """React to each group `/new` whose confirmation the hub has accepted."""
        await self._lookups.groups.fresh()
        for reset in self._store.unsent.confirmed_resets():
            reaction = frames.reaction(reset.chat_id, reset.message_id, "✅")
            if self._lookups.group_settings(reset.chat_id).muted or self._line.outbox.send_now(
                reaction
            ):
                self._store.unsent.remove_reset(reset)

    def _apply_group_settings(self) -> None:
        """New settings also count for what is kept, gathered, waiting or running."""
        with self._store.transaction():
            for chat_id, settings in self._store.groups.value.items():
                if settings.muted:
                    self._store.inbox.clear_context(chat_id)
            for queue in self.queues:
                for job in queue.jobs:
                    if not job.in_group or job.command or self._rules.is_wanted(job):
                        continue
                    if not job.has_reached_host:
                        self._rules.set_aside(job.chat_id, job.messages)
                        job.messages = []
                    queue.cancel(job)
        for batcher in self._batchers.values():
            batcher.apply_settings()

    def _hold(self, job: Job) -> None:
        if (chat_id := job.chat_id) not in self._batchers:
            self._batchers[chat_id] = Batcher(
                *(chat_id, self._rules, self.caps.limits, self._worker.tasks),
                submit=self._submit,
                on_idle=lambda: self._batchers.pop(chat_id),
            )
        self._batchers[chat_id].take(job)

    def _submit(self, job: Job) -> None:
        limits = self.caps.limits
        with self._store.transaction():
            if self.queue(job.chat_id).waiting + len(job.items) > limits.waiting:
                self._refuse(job, "queue.full", count=limits.waiting)
            elif not job.command and not self.caps.charge_senders(job):
                self._refuse(job, "guest.hourly_cap", count=limits.guest_turns_an_hour)
            else:
                if job.in_group:
                    self._store.inbox.move(job.messages, State.WAITING)
                self.caps.count_admission(job)
                # Only once it is stored: else a failed commit and a replay could run it twice.
                self._store.after_commit(lambda: self._enqueue(job))

    def _refuse(self, job: Job, key: str, **values: int) -> None:
        self._store.inbox.remove(job.items)
        self._worker.log.warning("%s: refused a message (%s)", job.chat_id, key)
        refusal = self._line.phrase(key, **values)
        is_muted = self._lookups.group_settings(job.chat_id).muted
        if job.command:
            self._line.say(refusal, Ordering.AT_ONCE)
        elif job.expects_reply(self._lookups.me) and not is_muted and self.caps.count_refusal(job):
            self._line.outbox.post(job.chat_id, refusal, Ordering.AT_ONCE)

    def _enqueue(self, job: Job) -> None:
        queue = self._worker.queues.setdefault(job.chat_id, self.queue(job.chat_id))
        if not (
            self._worker.settings.hosts.current.gathers_attachments and gathering.join(job, queue)
        ):
            queue.accept(job)
