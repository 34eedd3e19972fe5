"""Which turn is watched in which folder, and how each folder's last snapshot went."""

import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from clawhold.bridge.plugin import Job, Tasks
from clawhold.features.undo import limits
from clawhold.features.undo.history import History, real_name
from clawhold.features.undo.snapshots import LastTurn, Snapshots, WatchedTurn
from clawhold.store.store import Store

_DAY = 24 * 3600


@dataclass
class Stay:
    """A turn, and the folders that it has worked in. All are watched until it ends."""

    job: Job
    folder: bytes
    """Where it works now."""
    watched: dict[bytes, WatchedTurn] = field(default_factory=dict)
    all_watched: list[WatchedTurn] = field(default_factory=list)
    """Also those of a folder that another turn took over, before this one came back to it."""

    def watches(self, folder: bytes) -> bool:
        return folder in self.watched and not self.watched[folder].is_ending


class Turns:
    """A folder has one open record at a time, so a turn that comes ends the one before it."""

    def __init__(
        self, snapshots: Snapshots, store: Store, tasks: Tasks, has_task_in: Callable[[Path], bool]
    ) -> None:
        self._snapshots = snapshots
        self._tasks = tasks
        self._has_task_in = has_task_in
        self._last = store.fact("last_snapshots", list[LastTurn], [])
        self._only_last = store.fact("last_snapshot", LastTurn, LastTurn())
        """Earlier versions kept one for all folders."""
        self._number = 0
        self.stays: dict[str, Stay] = {}
        """By job."""

    def start(self, main_folder: Path) -> None:
        if self._only_last.value.number:
            self._note(real_name(main_folder), "", self._only_last.value)
            self._only_last.set(LastTurn())
        for last in self._last.value:
            self._number = max(self._number, last.number)
            if not (last.failure or last.has_ended):
                self._tasks.spawn(self._end_late(last))
        self._prune_daily()

    def last_in(self, folder: bytes) -> LastTurn:
        return next((last for last in self._last.value if last.folder == folder), LastTurn())

    def parts_of_last_in(self, folder: bytes) -> list[LastTurn]:
        """The last turn there, and then its parts in other folders where it is still the last."""
        last = self.last_in(folder)
        others = (each for each in self._last.value if each is not last)
        return [last, *(each for each in others if last.job and each.job == last.job)]

    def is_running_in(self, folder: bytes) -> bool:
        return any(stay.job.is_active for stay in self.stays.values() if stay.watches(folder))

    async def catch_up(self, folder: bytes) -> None:
        """Wait for the snapshots there that no running turn waits for."""
        for stay in list(self.stays.values()):
            if watched := stay.watched.get(folder):
                await (watched.caught_up() if stay.job.is_active else watched.end())

    async def until_recorded(self, workdir: Path) -> None:
        """What is written before a finished turn's last snapshot would count as its work."""
        if not self.is_running_in(folder := real_name(workdir)):
            await self.catch_up(folder)

    def begin(self, job: Job, workdir: Path) -> WatchedTurn:
        stay = self.stays[job.id] = Stay(job, real_name(workdir))
        earlier = self._watching(stay.folder)
        (watched := self._watch(stay)).begin(workdir, after=earlier, is_late=False)
        return watched

    def follow(self, job: Job, workdir: Path) -> None:
        if not (stay := self.stays.get(job.id)):
            return
        stay.watched[stay.folder].look_for_others()  # All that it did there so far is its own.
        stay.folder = real_name(workdir)
        if not stay.watches(stay.folder):
            earlier = self._watching(stay.folder)
            self._watch(stay).begin(workdir, after=earlier, is_late=True)

    @contextlib.asynccontextmanager
    async def waiting(self, job: Job) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            for watched in self._watched_for(job):
                await stack.enter_async_context(watched.waiting())
            yield

    async def end(self, job: Job) -> None:
        for watched in self._watched_for(job):
            await watched.end()
        self.stays.pop(job.id, None)

    def _watched_for(self, job: Job) -> list[WatchedTurn]:
        return list(stay.all_watched) if (stay := self.stays.get(job.id)) else []

    def _watching(self, folder: bytes) -> list[WatchedTurn]:
        return [stay.watched[folder] for stay in self.stays.values() if folder in stay.watched]

    def _watch(self, stay: Stay) -> WatchedTurn:
        self._number = max(time.time_ns(), self._number + 1)
        watched = stay.watched[stay.folder] = WatchedTurn(
            self._number,
            self._snapshots,
            self._tasks.spawn,
            is_shared=partial(self._is_shared, stay, stay.folder),
            report=partial(self._note, stay.folder, stay.job.id),
        )
        stay.all_watched.append(watched)
        return watched

    def _is_shared(self, stay: Stay, folder: bytes) -> bool:
        """Whether what changes in a folder now may be another's work."""
        here = Path(os.fsdecode(folder))
        others = (each for each in self.stays.values() if each is not stay and each.job.is_active)
        theirs = (Path(os.fsdecode(other.folder)) for other in others)
        overlaps = any(here.is_relative_to(each) or each.is_relative_to(here) for each in theirs)
        return stay.folder != folder or overlaps or self._has_task_in(here)

    async def _end_late(self, last: LastTurn) -> None:
        outcome = await self._snapshots.take(
            last.number, partial(History.end_late, number=last.number)
        )
        self._note(last.folder, last.job, replace(outcome, has_ended=True))

    def _note(self, folder: bytes, job: str, outcome: LastTurn) -> None:
        if (outcome := replace(outcome, folder=folder, job=job)) != self.last_in(folder):
            others = [last for last in self._last.value if last.folder != folder]
            self._last.set([*others[-limits.MOST_TURNS :], outcome])

    def _prune_daily(self) -> None:
        if self._last.value:
            self._tasks.spawn(self._snapshots.prune())
        self._tasks.later(_DAY, self._prune_daily)
