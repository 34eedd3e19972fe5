"""One run of a schedule, in a thread of its own: its check, its model and its result."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from clawhold.bridge.plugin import (
    CalledOffError,
    ChatSettings,
    Feature,
    Job,
    OwnerLine,
    Tasks,
    Thread,
    Threads,
)
from clawhold.features.tasks.output import Output
from clawhold.features.tasks.run import Run, shell_of
from clawhold.hosts.host import Answer, Event, HostError, Turn
from clawhold.protocol.clipping import clipped
from clawhold.protocol.outgoing import error_block, tidied
from clawhold.protocol.quoting import quoted
from clawhold.protocol.silence import is_silence
from clawhold.store.inbox import Origin, State
from clawhold.store.store import Store

_CHECK_ENDS_WITHIN = 300
_LONGEST_RESULT = 2000
_RUNS_KEPT = 3
"""Of one schedule, to be quoted. One that runs each minute must not pile them up."""


class ScheduledRuns(Feature):
    """A run never enters the owner's own conversation, so it neither fills nor waits for that."""

    def __init__(
        self,
        line: OwnerLine,
        store: Store,
        threads: Threads,
        settings: ChatSettings,
        tasks: Tasks,
        folder: Path,
    ) -> None:
        self._line = line
        self._store = store
        self._threads = threads
        self._settings = settings
        self._tasks = tasks
        self._folder = folder
        self._checks: dict[str, tuple[Run, asyncio.Task[None]]] = {}

    async def prepare(self, job: Job) -> None:
        thread = self._threads.of(job.place)
        if job.origin is not Origin.SCHEDULE or not (thread.record and thread.record.check):
            return
        if not self._settings.may_work_in(Path(job.place.workdir)):
            return  # The run is called off for that.
        self._store.inbox.move(job.items, State.RUNNING)  # So that no restart repeats the check.
        await self._store.flush()
        ending, output = await self._check(job, thread.record.check, thread.number)
        if ending == "exit code 1":
            raise CalledOffError
        if ending != "exit code 0":
            error = error_block(HostError(f"{ending}\n{output}".strip()))
            raise CalledOffError(f"{self._line.phrase('schedule.check_failed')}\n{error}")
        with self._store.transaction():
            self._store.tell_next_turn(f"Its check printed: {quoted({'text': output})}", thread.id)
            # Should a usage limit cut the turn short, the check might not find its news again.
            self._threads.change(thread, check="")
            self._store.inbox.move(job.items, State.WAITING)

    def stop_work_of(self, job: Job) -> Sequence[Awaitable[int]]:
        async def survivors(run: Run, finishing: asyncio.Task[None]) -> int:
            await asyncio.shield(finishing)
            return run.survivors

        return [survivors(*check)] if (check := self._checks.get(job.id)) else []

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        record = self._threads.of(job.place).record
        return replace(turn, model=record.model, effort=None) if record and record.model else turn

    def see(self, job: Job, event: Event) -> None:
        record = self._threads.of(job.place).record
        if not (isinstance(event, Answer) and record and job.origin is Origin.SCHEDULE):
            return
        text, schedule = tidied(event.text), self._store.schedules.find(record.schedule)
        if schedule and text and not is_silence(text, in_owner_chat=True):
            plan = structs.replace(schedule.plan, last_result=clipped(text, _LONGEST_RESULT))
            self._store.schedules.save(schedule._replace(plan=plan))

    async def after_turn(self, job: Job) -> None:
        threads, record = self._threads, self._threads.of(job.place).record
        if not (record and record.schedule):
            return
        runs = [t for t in threads if t.record and t.record.schedule == record.schedule]
        spoken = [thread for thread in runs if self._has_spoken(thread)]
        for thread in runs:
            is_over = thread.queue.is_idle or (
                thread.id == job.place.thread and not thread.queue.jobs
            )
            if is_over and thread not in spoken[-_RUNS_KEPT:]:
                threads.end(thread)

    def _has_spoken(self, thread: Thread) -> bool:
        return self._store.threads.has_messages(thread.id)

    async def _check(self, job: Job, command: str, number: int) -> tuple[str, str]:
        """How it ended, and the end of what it printed."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        host, output = self._settings.hosts.named(job.place.host), Output(self._folder, number)
        folder = Path(job.place.workdir)
        run = Run(command, folder, await shell_of(host, folder), output)
        self._checks[job.id] = _, finishing = run, self._tasks.spawn(run.finish())
        finishing.add_done_callback(lambda _: self._checks.pop(job.id, None))
        try:
            if not (await asyncio.wait([finishing], timeout=_CHECK_ENDS_WITHIN))[0]:
                return f"no end within {_CHECK_ENDS_WITHIN} s", ""
            return run.ending, output.tail(_LONGEST_RESULT)
        finally:
            run.dismissed.set()
            output.remove()
