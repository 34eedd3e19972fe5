"""One chat's queue: its turns and queued commands, one after another, and stopping them."""

import asyncio
import itertools
import math
import time
from collections import deque
from collections.abc import Callable

from clawhold.bridge import gathering
from clawhold.bridge.job import Job, Phase, Stop, StopRequest, revised
from clawhold.bridge.obstacles import Obstacles
from clawhold.bridge.outbox import Posted
from clawhold.bridge.questions.reply import Reply
from clawhold.bridge.queued_commands import obey
from clawhold.bridge.services import Services
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.runner import Ending, TurnRunner
from clawhold.commands.recognition import Command
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span
from clawhold.store.inbox import State


class Conversation:
    """The jobs of one chat. Only the first has a task, and the next starts when that has ended."""

    def __init__(
        self, services: Services, chat_id: str, on_idle: Callable[["Conversation"], object]
    ) -> None:
        self.task: asyncio.Task[None] | None = None
        self._services = services
        self.chat_id = chat_id
        self._on_idle = on_idle
        self._queue: deque[Job] = deque()
        """A job stays in here until it has its outcome."""
        self._first: Job | None = None
        """The job that the task is for."""
        self._turn: TurnRunner | None = None

    @property
    def jobs(self) -> list[Job]:
        return list(self._queue)

    @property
    def current(self) -> Job | None:
        """What `/stop` stops: the first job for the model, whether or not its host has started."""
        return next((job for job in self._queue if job.items and not job.command), None)

    @property
    def running_for(self) -> float | None:
        return time.monotonic() - job.since if (job := self._running) else None

    @property
    def waiting(self) -> int:
        running = self._running
        return sum(len(job.items) for job in self._queue if job not in (running, self._command))

    @property
    def is_asking(self) -> bool:
        if self._turn:
            return self._turn.questions.is_open
        job = self._first
        return bool(job and job.role == "owner" and not job.command and self._services.menu.is_open)

    @property
    def allows_all(self) -> bool:
        """Whether the owner answered `/approve all` in the turn that is running."""
        turn = self._turn
        return turn is not None and turn.job.is_active and turn.questions.grants.allows_all

    @property
    def will_resume(self) -> bool:
        """Whether a message sent now would find a session."""
        for job in reversed(self._queue):
            if job.command in (None, Command.NEW):
                return job.command is None
        host, sessions = self._services.host, self._services.store.sessions
        if sessions.at(self.chat_id, self._services.place(self.chat_id)).id:
            return True
        return not host.remembers and bool(sessions.transcript(self.chat_id))

    def enqueue(self, job: Job) -> None:
        """Take a job that the store already holds."""
        last = self._queue[-1] if self._queue else None
        if last and self._services.host.gathers_attachments and gathering.belongs_with(job, last):
            last.messages += job.messages
            self._interrupt_wait(last)
        else:
            self._queue.append(job)
        self._offer_follow_ups()
        self.advance()

    def advance(self) -> None:
        """Start the next job, if it is time for one."""
        services = self._services
        if self.task or services.gate.is_closed or services.tasks.error:
            return
        if job := self._next():
            self._first, self.task = job, services.tasks.spawn(self._do(job))
            self.task.add_done_callback(self._on_task_done)
        elif not self._queue:
            self._on_idle(self)

    def take_answer(self, message: Message) -> bool:
        return self._turn is not None and self._turn.questions.take(message)

    def talk_over(self, posted: Posted) -> None:
        self._services.menu.talk_over(posted)
        if self._turn:
            self._turn.questions.talk_over(posted)

    def stop(self, *, has_attachment: bool = False) -> asyncio.Future[Stop]:
        """Stop the running turn. The result comes once its processes are gone."""
        result: asyncio.Future[Stop] = asyncio.get_running_loop().create_future()
        if not (job := self.current):
            result.set_result(Stop.IDLE)
        elif job.has_reached_host and not self._services.host.stoppable:
            result.set_result(Stop.IMPOSSIBLE)
        elif self._turn and self._turn.job is job:
            only_joins = bool(job.stops) and not self._stop_successor(job)
            job.stops.append(StopRequest(result, has_attachment, only_joins))
            self._turn.end(Ending.STOP)
            self._services.store.inbox.move(job.items, State.STOPPING)
        else:
            job.stops.append(StopRequest(result, has_attachment))
            self._interrupt_wait(job)
            self._stop_unstarted(job)
        return result

    def revise(self, message_id: str, new: Message | None) -> None:
        """Replace or remove a message that has not reached a host."""
        for job in list(self._queue):
            if self._turn and any(message.id == message_id for message in job.messages):
                self._turn.steering.recall(job)
            job.messages = revised(job.messages, message_id, new)
            if not job.items:
                self._withdraw(job)

    def withdraw(self, is_unwanted: Callable[[Job], bool]) -> list[Message]:
        """Take jobs out, running or not. Returns their messages that no host has seen."""
        unseen: list[Message] = []
        for job in list(filter(is_unwanted, self._queue)):
            if not job.has_reached_host:
                unseen += job.messages
                job.messages = []
            self._withdraw(job)
        return unseen

    def dissolve(self) -> None:
        for job in list(self._queue):
            self._withdraw(job)

    def shut_down(self) -> None:
        if self._turn:
            self._turn.end(Ending.SHUTDOWN)
        elif self.task:
            self.task.cancel()

    @property
    def _running(self) -> Job | None:
        """The current job, unless it waits for the hub to be reached, or for a usage limit."""
        if self._queue and self._services.gate.holds_until_connected(self._queue[0]):
            return None
        return None if self._is_paused else self.current

    @property
    def _command(self) -> Job | None:
        """The host command that is being answered."""
        job = self._first
        return job if job and job.command and job.phase is Phase.STARTING else None

    @property
    def _is_paused(self) -> bool:
        return self.chat_id == self._services.me.owner_chat and self._services.pause.is_on

    def _next(self) -> Job | None:
        """While a usage limit holds the turns, the commands that need no model pass them."""
        if self._is_paused and self._queue and self._queue[0].command is not Command.NEW:
            return next((j for j in self._queue if j.command not in (None, Command.NEW)), None)
        return next(iter(self._queue), None)

    def _stop_unstarted(self, job: Job) -> None:
        """One that a usage limit cut short may have begun work that still runs."""
        services = self._services
        dying = services.features.stop_work_of(job)  # This can shorten the queue.
        waiting = self._remove(job)

        async def see_out() -> None:
            Outcomes(services, job).stopped(waiting, sum([await each for each in dying]))

        if dying:
            services.store.inbox.move(job.items, State.STOPPING)
            services.tasks.spawn(see_out())
        else:
            Outcomes(services, job).stopped(waiting)

    def _stop_successor(self, dying: Job) -> bool:
        """A second stop joins the first, unless a new question came between the two.

        Returns whether there was such a question to stop.
        """
        successor = next((j for j in self._queue if j is not dying and not j.command), None)
        first_stop = dying.entered.get(Phase.CANCELLING, math.inf)
        if (
            not (successor and successor.is_awaited)
            or successor.entered[Phase.QUEUED] <= first_stop
        ):
            return False
        self._remove(successor)
        self._services.store.inbox.remove(successor.items)
        return True

    def _withdraw(self, job: Job) -> None:
        if self._turn and self._turn.job is job:
            self._turn.end(Ending.WITHDRAWN)
        else:
            self._interrupt_wait(job)
            self._remove(job)

    def _remove(self, job: Job) -> int:
        """Take a job out, and return how many messages are left."""
        was_current = job is self.current
        job.enter(Phase.ENDING)
        self._queue.remove(job)
        if was_current and self.current:
            self.current.since = time.monotonic()
        if self._is_paused:
            self._reconsider_pause()
        return sum(len(other.items) for other in self._queue if other is not self._command)

    def _reconsider_pause(self) -> None:
        """No task's end moves a paused queue on, and no timer ends a pause with no known end."""
        services = self._services
        if not (self.current or services.pause.until):
            services.pause.lift()
        services.store.after_commit(self.advance)

    def _offer_follow_ups(self) -> None:
        if self._turn:
            # What comes after a `/new` is meant for another conversation.
            for job in itertools.takewhile(lambda j: j.command is not Command.NEW, self._queue):
                self._turn.steering.consider(job)

    def _interrupt_wait(self, job: Job) -> None:
        """If the task is waiting to begin this job, have the queue looked at afresh."""
        if self.task and not self._turn and job is self._first:
            self.task.cancel()

    def _on_task_done(self, _: object) -> None:
        self._first = self.task = None
        self.advance()

    async def _do(self, job: Job) -> None:
        services = self._services
        await services.gate.admit(job)
        if services.host.gathers_attachments and gathering.awaits_more(job):
            await asyncio.sleep(services.limits.gathering)
        if services.tasks.error:
            return
        if isinstance(job.command, Command):
            await obey(services, job, lambda: self._remove(job))
        elif job.command:
            await self._answer_host_command(job, job.command)
        elif job.role == "guest" or await self._clear_obstacles(job):
            await self._run_turn(job)
        # The job may have changed the project or the host, and `clawhold status` reads the store.
        services.store.sessions.move_to(job.chat_id, services.place(job.chat_id))

    async def _clear_obstacles(self, job: Job) -> bool:
        def command_waits() -> bool:
            commands = self._services.features.commands().values()
            ways_out = [Command.NEW, *(each.word for each in commands if each.changes_folder)]
            return any(other.command in ways_out for other in self._queue)

        if await Obstacles(self._services, job, command_waits).clear():
            return True
        self._remove(job)
        words = code_span(job.request.text if job.request else job.messages[0].text)
        notice = self._services.phrases.say("obstacle.not_run", words=words)
        Outcomes(self._services, job).passed_over("its folder is gone", notice)
        return False

    async def _answer_host_command(self, job: Job, word: str) -> None:
        def is_overtaken() -> bool:
            later = list(self._queue)[self._queue.index(job) + 1 :]
            return any(other.messages for other in later)

        services = self._services
        job.enter(Phase.STARTING)
        await Reply(services, job, is_overtaken).run(services.features.commands().get(word))
        self._remove(job)
        services.store.inbox.remove(job.items)
        job.enter(Phase.DONE)

    async def _run_turn(self, job: Job) -> None:
        services = self._services
        services.store.sessions.move_to(job.chat_id, services.place(job.chat_id))
        self._turn = TurnRunner(services, job, self._remove)
        try:
            self._offer_follow_ups()
            await self._turn.finish()
        finally:
            self._turn = None
        if job.found_session_open or (self._is_paused and services.pause.has_cut(job)):
            self._queue.appendleft(again := Job(job.items, services.me))
            again.found_session_open = job.found_session_open
        if job.role == "owner" and not services.gate.is_closed:
            await services.features.after_turn(job)
