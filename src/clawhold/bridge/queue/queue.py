"""The shell around `state.py`: it holds the jobs and the task, and carries the effects out."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from clawhold.bridge.queue import state as rules
from clawhold.bridge.queue.gate import Gate
from clawhold.bridge.queue.job import Job, Stop, StopRequest, revised
from clawhold.bridge.queue.state import Do, Ending, Entry, Kind, Phase, Signal
from clawhold.bridge.tasks import Tasks
from clawhold.protocol.messages import Message
from clawhold.store.inbox import NEW


class Worker(Protocol):
    """What a chat does for its queues."""

    async def work(self, job: Job, queue: "Queue") -> None:
        """See a job through, from PREPARING on."""

    def conclude_stop(self, job: Job, queue: "Queue") -> None:
        """Give its outcome to a job that was stopped before it had a turn."""

    def discard(self, job: Job) -> None:
        """Forget a job that will never run."""

    def see_less_work(self, queue: "Queue") -> None:
        """A job has left, or the task has ended."""


class Queue:
    """One line of jobs. Only one has the task, and the next starts when that has ended."""

    def __init__(self, worker: Worker, tasks: Tasks, gate: Gate) -> None:
        self.task: asyncio.Task[None] | None = None
        self._worker = worker
        self._tasks = tasks
        self._gate = gate
        self._state = rules.State(is_closed=gate.is_closed)
        self._jobs: dict[str, Job] = {}
        self._cancel_turn: Callable[[Ending], None] = lambda _: None
        self._since = time.monotonic()
        """When the current job became that."""

    @property
    def jobs(self) -> list[Job]:
        return [self._jobs[entry.id] for entry in self._state.entries]

    @property
    def current(self) -> Job | None:
        return self._jobs[entry.id] if (entry := self._state.current) else None

    @property
    def is_idle(self) -> bool:
        return not (self._jobs or self.task)

    @property
    def is_closed(self) -> bool:
        return self._state.is_closed

    @property
    def running_for(self) -> float | None:
        return time.monotonic() - self._since if self._running else None

    @property
    def waiting(self) -> int:
        """The messages that wait, beside those of the current turn."""
        return self.left - (len(job.items) if (job := self._running) else 0)

    @property
    def left(self) -> int:
        """All messages in it, but for a command that is being answered."""
        return sum(len(job.items) for job in self.jobs if not (job.command and job.is_active))

    def accept(self, job: Job, *, goes_first: bool = False) -> None:
        """Take a job that the store already holds."""
        kind = Kind.RESET if job.command == NEW else Kind.COMMAND if job.command else Kind.TURN
        self._jobs[job.id] = job
        self._step(rules.Accepted(Entry(job.id, kind, job.is_awaited), goes_first))

    def advance(self, job: Job, phase: Phase) -> None:
        self._step(rules.Advanced(job.id, phase))

    def begin_turn(self, job: Job, cancel: Callable[[Ending], None]) -> None:
        self._cancel_turn = cancel
        self.advance(job, Phase.STARTING)

    def leave(self, job: Job) -> None:
        self._step(rules.Left(job.id))

    def cancel(self, job: Job, why: Ending = Ending.WITHDRAWN) -> None:
        self._step(rules.Cancelled(job.id, why))

    def prepare_again(self, job: Job) -> None:
        """For a job that has changed while its task was waiting to begin it."""
        if self.task and job.phase is Phase.PREPARING:
            self.task.cancel()

    def hold(self, is_on: bool) -> None:
        self._step(rules.Held(is_on))

    def close(self) -> None:
        self._step(Signal.CLOSED)

    def stop(
        self, *, can_stop_host: bool, has_attachment: bool = False, is_one_of_several: bool = False
    ) -> asyncio.Future[Stop]:
        """Stop the current job. The result comes once its processes are gone."""
        request = StopRequest(asyncio.Future(), has_attachment, is_one_of_several)
        if self.current:
            self._step(rules.StopAsked(can_stop_host), request)
        else:
            request.result.set_result(Stop.IDLE)
        return request.result

    def revise(self, message_id: str, new: Message | None) -> None:
        """Replace or remove a message that has not reached a host."""
        for job in self.jobs:
            job.messages = revised(job.messages, message_id, new)
            if not job.items:
                self.cancel(job)

    @property
    def _running(self) -> Job | None:
        """The current job, unless it waits: for the hub, for other threads, or in a held queue."""
        job = self.current
        if job and job.has_not_begun:
            waits = self._state.is_held or job.waits_for_others or self._gate.holds(self.jobs[0])
            return None if waits else job
        return job

    def _step(self, event: rules.Event, stop: StopRequest | None = None) -> None:
        jobs, before = self._jobs, self._state.current
        self._state, effects = rules.step(self._state, event)
        entries = {entry.id: entry for entry in self._state.entries}
        self._jobs = {key: job for key, job in jobs.items() if key in entries}
        for job in jobs.values():
            entry = entries.get(job.id)
            job.phase = entry.phase if entry else Phase.OVER
            job.has_reached_host |= bool(entry and entry.has_reached_host)
        if (current := self._state.current) and current.id != (before and before.id):
            self._since = time.monotonic()
        for effect, key in effects:
            self._carry_out(effect, jobs[key], entries.get(key), stop)
        if len(entries) < len(jobs) or event is Signal.TASK_ENDED:
            self._worker.see_less_work(self)

    def _carry_out(
        self, effect: Do, job: Job, entry: Entry | None, stop: StopRequest | None
    ) -> None:
        match effect:
            case Do.START_TASK:
                self.task = self._tasks.spawn(self._work(job))
                self.task.add_done_callback(self._on_task_done)
            case Do.CANCEL_TASK if self.task:
                self.task.cancel()
            case Do.CANCEL_TURN if entry and entry.ending:
                self._cancel_turn(entry.ending)
            case Do.DISCARD:
                self._worker.discard(job)
            case Do.CONCLUDE_STOP:
                self._worker.conclude_stop(job, self)
            case Do.ATTACH_STOP | Do.JOIN_STOP if stop:
                stop.only_joins = effect is Do.JOIN_STOP
                job.stops.append(stop)
            case Do.REFUSE_STOP if stop:
                stop.result.set_result(Stop.IMPOSSIBLE)

    async def _work(self, job: Job) -> None:
        await self._gate.admit(job)
        if not self._tasks.error:
            await self._worker.work(job, self)

    def _on_task_done(self, _: object) -> None:
        self.task, self._cancel_turn = None, lambda _: None
        if self._tasks.error:
            self.close()
        self._step(Signal.TASK_ENDED)
