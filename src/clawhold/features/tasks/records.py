"""What is stored of tasks, so that a restart neither forgets one nor resets a chain's count."""

import time
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from clawhold.bridge.plugin import (
    Job,
)
from clawhold.features.tasks.output import Output
from clawhold.lenient import well_formed
from clawhold.store.inbox import Origin
from clawhold.store.store import Store

MOST_RUNNING = 8
MOST_TURNS_IN_CHAIN = 10
_ENDED_KEPT = 12
_CHAINS_KEPT = 300
"""More than can have a task that runs or a turn that waits."""


class Task(msgspec.Struct, frozen=True):
    """A task that runs, or has lately ended."""

    id: int
    name: str
    began: float
    job: str
    """The turn that began it."""
    chain: str
    """The message or schedule that it goes back to, through any turns at other tasks' ends."""
    ending: str = ""
    """Empty while it runs."""
    folder: str = ""
    """Where it runs, which may be a worktree that its turn had gone on to."""
    project: str = ""
    thread: str = ""


class Source(NamedTuple):
    """What the turn at a task's end keeps of that task, whose record may be gone by then."""

    chain: str
    job: str

    @classmethod
    def of(cls, job: Job) -> Self | None:
        if job.request and job.origin is Origin.TASK:
            return cls(*job.request.source.split())
        return None

    def __str__(self) -> str:
        return " ".join(self)


class Records:
    """The tasks, oldest first, and how many turns each chain has had."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._folder = folder
        self._tasks = store.fact("tasks", list[Task], [])
        self._turns = store.fact("task_chains", dict[str, int], {})

    @property
    def all(self) -> list[Task]:
        return self._tasks.value

    @property
    def running(self) -> list[Task]:
        return [task for task in self.all if not task.ending]

    def output(self, task: Task) -> Output:
        return Output(self._folder, task.id)

    def add(self, name: str, job: Job, workdir: Path) -> Task:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        chain = source.chain if (source := Source.of(job)) else job.id
        id_ = self.all[-1].id + 1 if self.all else 1
        task = Task(
            id_,
            name,
            time.time(),
            job.id,
            chain,
            folder=well_formed(str(workdir)),
            project=job.place.workdir,
            thread=job.place.thread,
        )
        old = [each for each in self.all if each.ending][:-_ENDED_KEPT]
        for each in [*old, task]:
            self.output(each).remove()
        self._tasks.set([*(each for each in self.all if each not in old), task])
        return task

    def close(self, task: Task, ending: str) -> Task:
        ended = replace(task, ending=ending)
        self._tasks.set([ended if each.id == task.id else each for each in self.all])
        return ended

    def take_turn(self, task: Task) -> bool:
        """Count a turn at this task's end. False if its chain has had all that it may."""
        turns = dict(list(self._turns.value.items())[-_CHAINS_KEPT:])
        count = turns.pop(task.chain, 0) + 1
        self._turns.set({**turns, task.chain: count})
        return count <= MOST_TURNS_IN_CHAIN
