"""The line that ends a turn which changed files: how many, and their lines."""

import asyncio
import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clawhold.bridge.plugin import Feature, Job, Outcome, OwnerLine, Tasks, Threads
from clawhold.errors import ClawholdError
from clawhold.features.undo.history import History
from clawhold.features.undo.patch import Counts, count_lines, total
from clawhold.features.undo.snapshot import Change
from clawhold.features.undo.snapshots import Snapshots
from clawhold.features.undo.turns import Stay, Turns
from clawhold.hosts.host import Answer, Event, FolderChanged, ToolEnded, ToolStarted, Turn
from clawhold.hosts.later_files import may_run_later
from clawhold.protocol.silence import without_silence
from clawhold.store.threads import ThreadKind

_QUIET_FOR = 0.2
"""Seconds. Tool calls that follow one another sooner cost no count."""


class Tally(NamedTuple):
    """What a turn changed, in all of its folders."""

    files: int = 0
    added: int = 0
    removed: int = 0
    is_whole: bool = True


def count(history: History, numbers: list[int]) -> Tally:
    records = list(filter(None, map(history.record, numbers)))
    folders = {record.folder for record in records}
    files, added, removed, is_whole = Tally(is_whole=len(records) == len(numbers))
    for record in records:
        if record.is_open:
            history.compare(record)
        changes = [change for change in record.changes if not change.is_folder]
        counts = count_lines(history.objects.folder, changes)
        if record.is_open:
            changes = [change for change in changes if not _is_mount_point(change, counts)]
        plus, minus = total(counts)
        files += sum(change.is_certain for change in changes)
        added, removed = added + plus, removed + minus
        is_whole &= all(change.has_copies for change in changes)
        is_whole &= folders.issuperset(record.folder + b"/" + path for path in record.made)
    return Tally(files, added, removed, is_whole)


def _is_mount_point(change: Change, counts: Counts) -> bool:
    """A sandbox covers a missing settings file with an empty one, which goes with the host."""
    is_new_and_empty = not change.old and counts.get(change.path) == (0, 0)
    return is_new_and_empty and may_run_later(Path(os.fsdecode(change.path)))


@dataclass
class _Counting:
    """What is known so far of one turn's changes."""

    stay: Stay
    open_tools: set[str] = field(default_factory=set)
    ahead: asyncio.Task[Tally | None] | None = None
    told: Tally = field(default_factory=Tally)

    def forget_ahead(self) -> None:
        if self.ahead:
            self.ahead.cancel()
        self.ahead = None


class ClosingLine(Feature):
    """Counts while the model writes its answer, so that the line can be a part of the reply.

    The reply never waits. If the count is not ready, or the turn's last snapshot shows another,
    the line follows as a message of its own. This must come after `Undo`, which takes that.
    """

    def __init__(
        self, snapshots: Snapshots, turns: Turns, line: OwnerLine, tasks: Tasks, threads: Threads
    ) -> None:
        self._threads = threads
        self._snapshots = snapshots
        self._turns = turns
        self._line = line
        self._tasks = tasks
        self._counting: dict[str, _Counting] = {}

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if stay := self._turns.stays.get(job.id):
            self._counting[job.id] = _Counting(stay)
        return turn

    def see(self, job: Job, event: Event) -> None:
        if not (counting := self._counting.get(job.id)):
            return
        match event:
            case ToolStarted():
                counting.open_tools.add(event.id)
            case ToolEnded():
                counting.open_tools.discard(event.id)
            case FolderChanged():
                pass
            case Answer() if not (job.is_awaited or without_silence(event.text)):
                # A schedule that keeps a log would otherwise write to the owner at each run.
                self._counting.pop(job.id).forget_ahead()
                return
            case _:
                return
        counting.forget_ahead()
        if not counting.open_tools:
            counting.ahead = self._tasks.spawn(self._count(counting.stay, delay=_QUIET_FOR))

    def closing_line(self, job: Job) -> str:
        counting = self._counting.get(job.id)
        if not (counting and counting.ahead and counting.ahead.done()):
            return ""
        counting.told = counting.ahead.result() or Tally()
        return self._in_words(counting.told, job) if counting.told.files else ""

    async def after_turn(self, job: Job) -> None:
        if not (counting := self._counting.pop(job.id, None)):
            return
        counting.forget_ahead()
        if job.outcome is Outcome.STOPPED:
            return  # Nothing of a turn follows the reply to /stop.
        tally, told = await self._count(counting.stay), counting.told
        if tally and tally != told and (tally.files or told.files):
            text = "\n\n".join(filter(None, [job.label, self._in_words(tally, job)]))
            self._line.say(text, thread=job.place.thread, for_model="")

    async def _count(self, stay: Stay, delay: float = 0) -> Tally | None:
        await asyncio.sleep(delay)
        for watched in stay.all_watched:
            await watched.caught_up()
        if numbers := [watched.number for watched in stay.all_watched if not watched.has_failed]:
            with contextlib.suppress(ClawholdError, OSError):  # /diff tells why.
                tally = await self._snapshots.use(lambda history: count(history, numbers))
                return tally._replace(
                    is_whole=tally.is_whole and len(numbers) == len(stay.all_watched)
                )
        return None

    def _in_words(self, tally: Tally, job: Job) -> str:
        key = "diff.tally" if tally.is_whole else "diff.tally_at_least"
        line = self._line.phrase(key, count=tally.files, added=tally.added, removed=tally.removed)
        # A bare /diff is about the main thread's folder.
        is_fork = self._threads.of(job.place).kind is ThreadKind.FORK
        return f"{line} {self._line.phrase('diff.by_quote')}" if is_fork else line
