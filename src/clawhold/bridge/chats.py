"""All of an agent's conversations: admitting work to them, and picking it up after a restart."""

import asyncio
from collections import Counter

from clawhold.bridge.conversation import Conversation
from clawhold.bridge.guests.batching import Batcher, is_wanted, set_aside
from clawhold.bridge.guests.trimming import as_context, trimmed
from clawhold.bridge.job import Job, Phase
from clawhold.bridge.services import Services
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.protocol.frames import new_message_id
from clawhold.protocol.messages import Message
from clawhold.store.inbox import Item, LocalRequest, Origin, QueuedCommand, State
from clawhold.store.unsent import Ordering


class Chats:
    """The conversations that have work, and the way into their queues."""

    def __init__(self, services: Services) -> None:
        self.busy: dict[str, Conversation] = {}
        """An idle conversation is only a row in the store."""
        self._services = services
        self._store = services.store
        self._batchers: dict[str, Batcher] = {}
        services.lookups.on_group_settings = self._apply_group_settings

        services.pause.on_lifted = self._advance

    def conversation(self, chat_id: str) -> Conversation:
        if chat_id in self.busy:
            return self.busy[chat_id]
        return Conversation(self._services, chat_id, self._retire)

    def waiting(self, chat_id: str) -> int:
        batcher = self._batchers.get(chat_id)
        return self.conversation(chat_id).waiting + (batcher.held if batcher else 0)

    def accept(self, message: Message, command: QueuedCommand | None = None) -> None:
        """Record a message and send it on its way, in the caller's transaction."""
        services, me = self._services, self._services.me
        if not message.is_owner_chat(me):
            message = trimmed(message, me)
            if not command and not services.guests.has_room(message.chat_id, me):
                self._refuse(Job([message], me), "guest.no_room")
                return
        if message.in_group:
            self._store.inbox.add(message, State.HELD, command)
            self._store.after_commit(lambda: self._hold(message, command))
        else:
            self._store.inbox.add(message, State.WAITING, command)
            self._submit(Job([message], self._services.me, command))

    def request(self, origin: Origin, text: str, *, heading: str, source: str = "") -> None:
        """Record local work and queue it. It is never a command, nor the answer to a question."""
        services = self._services
        now = int(services.link.hub_time() * 1000)
        request = LocalRequest(
            new_message_id(), services.me.owner_chat, origin, text, now, heading, source
        )
        with self._store.transaction():
            self._store.inbox.add(request, State.WAITING)
            self._submit(Job([request], self._services.me))

    def interject(self, text: str) -> None:
        """Tell the owner something that they may answer. That answer must approve nothing."""
        chat_id = self._services.me.owner_chat
        self.conversation(chat_id).talk_over(self._services.outbox.post(chat_id, text))

    def requests(self, origin: Origin) -> list[Job]:
        """The local jobs of one origin that wait or run."""
        jobs = self.conversation(self._services.me.owner_chat).jobs
        return [job for job in jobs if job.origin is origin]

    def drop_request(self, job: Job) -> None:
        """Take back a local job, unless it has begun, or the owner has added a message to it."""
        if job.may_be_dropped:
            self._store.inbox.remove(job.items)
            self.conversation(job.chat_id).withdraw(lambda other: other is job)

    def revise(self, message_id: str, new: Message | None) -> None:
        """Replace or remove a message, unless it has reached a host."""
        entry = self._store.inbox.find(message_id)
        if not entry or entry.state in (State.RUNNING, State.STOPPING):
            return
        if new:
            if not new.is_owner_chat(me := self._services.me):
                new = as_context(new, me) if entry.state is State.CONTEXT else trimmed(new, me)
            self._store.inbox.replace(new)
        else:
            self._store.inbox.remove([entry.item])
        self.conversation(entry.item.chat_id).revise(message_id, new)
        if batcher := self._batchers.get(entry.item.chat_id):
            batcher.revise(message_id, new)

    def recall(self, chat_id: str, message_id: str) -> None:
        """Keep a message out of every later prompt. A recall reaches into no other chat."""
        self._store.sessions.remove_from_transcript(chat_id, message_id)
        if (entry := self._store.inbox.find(message_id)) and entry.item.chat_id == chat_id:
            if job := self.conversation(chat_id).current:
                job.recalled.add(message_id)
            self.revise(message_id, None)

    def dissolve(self, chat_id: str) -> None:
        if batcher := self._batchers.pop(chat_id, None):
            batcher.task.cancel()
        self.conversation(chat_id).dissolve()
        with self._store.transaction():
            self._store.inbox.clear(chat_id)
            self._store.sessions.drop(chat_id)
            self._services.outbox.abandon(chat_id)

    def recover(self) -> None:
        """Queue what waited when the bridge last went down, and close what was running."""
        items: dict[str, list[Item]] = {}
        entries = self._store.inbox.unfinished()
        for entry in entries:
            items.setdefault(entry.job or entry.item.id, []).append(entry.item)
        waiting = Counter(entry.item.chat_id for entry in entries if entry.state is State.WAITING)
        for entry in entries:
            if not (together := items.pop(entry.job or entry.item.id, None)):
                continue
            job = Job(together, self._services.me, entry.command)
            if entry.state is State.RUNNING:
                self._outcomes(job).interrupted()
            elif entry.state is State.STOPPING:
                self._outcomes(job).stopped(waiting[job.chat_id])
            elif not self._is_welcome(job):
                self._outcomes(job).passed_over("its kind of chat is switched off")
            elif entry.state is State.HELD:
                self._hold(job.messages[0], job.command)
            else:
                self._enqueue(job)
        # Only now: the note about a turn that was cut short belongs to the session that it ran in.
        owner_chat = self._services.me.owner_chat
        self._store.sessions.move_to(owner_chat, self._services.place(owner_chat))

    async def shut_down(self) -> None:
        self._services.gate.close()
        for conversation in self.busy.values():
            conversation.shut_down()
        if tasks := [chat.task for chat in self.busy.values() if chat.task]:
            await asyncio.wait(tasks)

    def _retire(self, idle: Conversation) -> None:
        if self.busy.get(idle.chat_id) is idle:
            del self.busy[idle.chat_id]

    def _advance(self) -> None:
        if conversation := self.busy.get(self._services.me.owner_chat):
            conversation.advance()

    def _outcomes(self, job: Job) -> Outcomes:
        job.enter(Phase.ENDING)
        return Outcomes(self._services, job)

    def _is_welcome(self, job: Job) -> bool:
        options = self._services.options
        return job.role == "owner" or (options.groups if job.in_group else options.friends)

    def _apply_group_settings(self) -> None:
        """New settings also count for what is kept, gathered, waiting or running."""
        services = self._services

        def is_unwanted(job: Job) -> bool:
            return job.in_group and not job.command and not is_wanted(services, job)

        with self._store.transaction():
            for chat_id, settings in self._store.groups.value.items():
                if settings.muted:
                    self._store.inbox.clear_context(chat_id)
            for chat_id, conversation in list(self.busy.items()):
                if unseen := conversation.withdraw(is_unwanted):
                    set_aside(services, chat_id, unseen)
        for batcher in self._batchers.values():
            batcher.apply_settings()

    def _hold(self, message: Message, command: QueuedCommand | None) -> None:
        chat_id = message.chat_id
        if chat_id not in self._batchers:
            self._batchers[chat_id] = Batcher(
                self._services, chat_id, self._submit, lambda: self._batchers.pop(chat_id)
            )
        self._batchers[chat_id].take(message, command)

    def _submit(self, job: Job) -> None:
        services, limits = self._services, self._services.limits
        with self._store.transaction():
            # Nobody would send local work again, and each source of it has a limit of its own.
            is_full = self.conversation(job.chat_id).waiting + len(job.items) > limits.waiting
            if is_full and not job.request:
                self._refuse(job, "queue.full", count=limits.waiting)
                return
            if job.role == "guest" and not job.command and not services.guests.charge_senders(job):
                self._refuse(job, "guest.hourly_cap", count=limits.guest_turns_an_hour)
                return
            if job.in_group:
                self._store.inbox.move(job.messages, State.WAITING)
            if job.role == "guest":
                services.guests.count_admission(job)
            # Only once it is stored: else a failed commit and a replay could run it twice.
            self._store.after_commit(lambda: self._enqueue(job))

    def _refuse(self, job: Job, phrase: str, **values: int) -> None:
        services, me = self._services, self._services.me
        self._store.inbox.remove(job.items)
        services.log.warning("%s: refused a message (%s)", services.label(job.chat_id), phrase)
        refusal = services.phrases.say(phrase, **values)
        if job.role == "owner" or job.command:
            services.outbox.post(me.owner_chat, refusal, Ordering.AT_ONCE)
            return
        is_muted = services.lookups.group_settings(job.chat_id).muted
        if job.expects_reply(me) and not is_muted and services.guests.count_refusal(job):
            services.outbox.post(job.chat_id, refusal, Ordering.AT_ONCE)

    def _enqueue(self, job: Job) -> None:
        self.busy.setdefault(job.chat_id, self.conversation(job.chat_id)).enqueue(job)
