"""One chat's queue: its turns and queued commands, one after another, and stopping them."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from clawhold.bridge.job import Job, Stop, revised
from clawhold.bridge.services import Services
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.runner import Ending, TurnRunner
from clawhold.commands.recognition import Command
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span
from clawhold.store.inbox import State
from clawhold.store.unsent import Ordering, ResetCommand


class Conversation:
    def __init__(self, services: Services, chat_id: str, on_idle: Callable[[], object]) -> None:
        self.worker: asyncio.Task[None] | None = None
        self._services = services
        self._chat_id = chat_id
        self._on_idle = on_idle
        self._queue: deque[Job] = deque()
        """A job stays in here until it has its outcome."""
        self._turn: TurnRunner | None = None

    @property
    def current(self) -> Job | None:
        """The running turn: the first job for the model, whether or not its host has started."""
        return next((job for job in self._queue if not job.command), None)

    @property
    def running_for(self) -> float | None:
        return time.monotonic() - job.since if (job := self.current) else None

    @property
    def waiting(self) -> int:
        current = self.current
        return sum(len(job.messages) for job in self._queue if job is not current)

    @property
    def is_asking(self) -> bool:
        return self._turn is not None and self._turn.questions.is_open

    @property
    def will_resume(self) -> bool:
        """Whether a message sent now would find a session."""
        for job in reversed(self._queue):
            if job.command is not Command.HELP:
                return job.command is None
        host, sessions = self._services.host, self._services.store.sessions
        if host.remembers:
            return sessions.get(self._chat_id).id_for(host.name) is not None
        return bool(sessions.transcript(self._chat_id))

    def enqueue(self, job: Job) -> None:
        """Take a job that the store already holds."""
        job.came_during_stop = bool(self.current and self.current.stops)
        self._queue.append(job)
        if not self.worker:
            self.worker = self._services.tasks.spawn(self._work())

    def take_answer(self, message: Message) -> bool:
        return self._turn is not None and self._turn.questions.take(message)

    def stop(self) -> asyncio.Future[Stop]:
        """Stop the running turn. The result comes once its processes are gone."""
        result: asyncio.Future[Stop] = asyncio.get_running_loop().create_future()
        job = self.current
        turn = self._turn if self._turn and self._turn.job is job else None
        if not job:
            result.set_result(Stop.IDLE)
        elif turn and turn.has_reached_host and not self._services.host.stoppable:
            result.set_result(Stop.IMPOSSIBLE)
        elif turn:
            if job.stops:
                self._stop_successor(job)
            job.stops.append(result)
            turn.end(Ending.STOP)
            self._services.store.inbox.move(job.messages, State.STOPPING)
        else:
            job.stops.append(result)
            Outcomes(self._services, job).stopped(self._remove(job))
        return result

    def revise(self, message_id: str, new: Message | None) -> None:
        """Replace or remove a message that has not reached a host."""
        for job in list(self._queue):
            job.messages = revised(job.messages, message_id, new)
            if not job.messages:
                self._withdraw(job)

    def dissolve(self) -> None:
        for job in list(self._queue):
            self._withdraw(job)

    def shut_down(self) -> None:
        if self._turn:
            self._turn.end(Ending.SHUTDOWN)
        elif self.worker:
            self.worker.cancel()

    def _stop_successor(self, dying: Job) -> None:
        """A second stop joins the first, unless a new question came between the two."""
        successor = next((j for j in self._queue if j is not dying and not j.command), None)
        if successor and successor.came_during_stop:
            self._queue.remove(successor)
            self._services.store.inbox.remove(successor.messages)

    def _withdraw(self, job: Job) -> None:
        if self._turn and self._turn.job is job:
            self._turn.end(Ending.WITHDRAWN)
        else:
            self._remove(job)

    def _remove(self, job: Job) -> int:
        """Take a job out, and return how many messages are left."""
        was_current = job is self.current
        self._queue.remove(job)
        if was_current and self.current:
            self.current.since = time.monotonic()
        return sum(len(other.messages) for other in self._queue)

    async def _work(self) -> None:
        services = self._services
        while self._queue and not services.is_closing:
            job = self._queue[0]
            await services.lookups.profile.fresh()
            await services.replay.wait()
            if services.tasks.error:
                return
            if job not in self._queue:
                continue
            if job.command:
                await self._obey(job)
            else:
                await self._take_turn(job)
        self.worker = None
        if not self._queue:
            self._on_idle()

    async def _take_turn(self, job: Job) -> None:
        self._turn = TurnRunner(self._services, job, lambda: self._remove(job))
        try:
            await self._turn.finish()
        finally:
            self._turn = None

    async def _obey(self, job: Job) -> None:
        services, store = self._services, self._services.store
        if job.command is Command.NEW:
            await services.host.forget(self._chat_id)
        if job.in_group:
            job.title = (await services.lookups.room(self._chat_id)).title or job.title
        if job not in self._queue:
            return
        self._remove(job)
        phrases, message, receipt = services.phrases, job.messages[0], None
        with store.transaction():
            if job.command is Command.HELP:
                settings = services.settings.help_lines(phrases)
                reply = phrases.help(settings, stoppable=services.host.stoppable)
            elif job.in_group:
                store.inbox.remove(store.inbox.context(self._chat_id, message))
                reply = phrases.new_conversation(code_span(job.title))
                receipt = ResetCommand(message.id, self._chat_id)
            else:
                reply = phrases.new_conversation()
            if job.command is Command.NEW:
                store.sessions.drop(self._chat_id)
            store.inbox.remove([message])
            services.outbox.post(
                services.me.owner_chat, reply, Ordering.PASSES_STALLED, confirms=receipt
            )
