"""What a guest's queue has done for each job: a turn is run, or the owner's `/new` obeyed."""

import asyncio
import functools
import logging
from dataclasses import dataclass, field
from pathlib import Path

from clawhold.bridge.awake import Awake
from clawhold.bridge.guests.caps import GuestCaps
from clawhold.bridge.guests.outcomes import GuestOutcomes
from clawhold.bridge.guests.turn import GuestTurn
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.options import Options
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue, Worker
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.tasks import Tasks
from clawhold.bridge.turn import gathering
from clawhold.bridge.turn.clocks import Clocks
from clawhold.protocol.outgoing import code_span
from clawhold.store.sessions import Place
from clawhold.store.unsent import Ordering, ResetCommand


@dataclass(kw_only=True)
class GuestWorker(Worker):
    """Works for all of the guests' queues, and builds their turns."""

    caps: GuestCaps
    tasks: Tasks
    options: Options
    lookups: Lookups
    line: OwnerLine
    uploads: Uploads
    settings: ChatSettings
    awake: Awake
    state: Path
    log: logging.Logger
    queues: dict[str, Queue] = field(default_factory=dict)
    """Those that have work. An idle chat is only a row in the store."""

    def outcomes(self, job: Job) -> GuestOutcomes:
        """A guest's turn keeps this host, even if the owner changes to another meanwhile."""
        host = self.settings.hosts.current
        return GuestOutcomes(job, host, self.lookups.me, self.caps, self.line, self.log)

    async def work(self, job: Job, queue: Queue) -> None:
        if job.command:
            await self._reset_group(job, queue)
            return
        settings, limits, sessions = self.settings, self.caps.limits, self.caps.store.sessions
        if settings.hosts.current.gathers_attachments and gathering.awaits_more(job):
            await asyncio.sleep(limits.gathering)
        sessions.move_to(job.chat_id, Place(settings.hosts.current.name))
        usual_model = settings.usual_model if sessions.get(job.chat_id).has_named_model else ""
        cancel = functools.partial(queue.cancel, job)
        turn = GuestTurn(
            *(
                self.outcomes(job),
                queue,
                Clocks(self.tasks, limits, self.options.turn_timeout, cancel),
            ),
            *(self.uploads, self.lookups),
            home=self.options.workdir,
            state=self.state,
            model=settings.model or usual_model,
        )
        with self.awake.held():
            await turn.run(self.tasks)

    def conclude_stop(self, job: Job, queue: Queue) -> None:
        self.outcomes(job).stopped(queue.left)

    def discard(self, job: Job) -> None:
        self.caps.store.inbox.remove(job.items)

    def see_less_work(self, queue: Queue) -> None:
        if queue.is_idle:
            self.queues = {chat: each for chat, each in self.queues.items() if each is not queue}

    async def _reset_group(self, job: Job, queue: Queue) -> None:
        line, hosts, store, message = (
            self.line,
            self.settings.hosts,
            self.caps.store,
            job.messages[0],
        )
        is_forgotten = await hosts.forget(job.chat_id, self.caps.limits.winding_up)
        title = (await self.lookups.room(job.chat_id)).title or job.chat_id
        reply = line.phrases.new_conversation(code_span(title))
        if not is_forgotten:
            reply += " " + line.phrase("new.not_forgotten", host=hosts.current.name)
        queue.leave(job)
        with store.transaction():
            store.inbox.remove([*store.inbox.context(job.chat_id, message), message])
            store.sessions.drop(job.chat_id)
            reset = ResetCommand(message.id, job.chat_id)
            line.outbox.post(line.chat_id, reply, Ordering.PASSES_STALLED, confirms=reset)
