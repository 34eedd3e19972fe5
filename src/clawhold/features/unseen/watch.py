"""One folder's unseen files, from a turn's start until the owner has decided about them."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from clawhold.features.unseen.files import Approved, Baseline, Stamps, show
from clawhold.hosts.asking import Action
from clawhold.store.facts import Fact

_CLOCK_TICK = 10_000_000
"""Nanoseconds by which a file's time can lag behind the clock."""


class Watch:
    """Its baseline is stored along with those of the other folders."""

    def __init__(self, folder: Path, baselines: Fact[list[Baseline]], notes: Path) -> None:
        self.folder = folder
        self.jobs: set[str] = set()
        """The turns that have come into the folder, and have not ended."""
        self.one_at_a_time = asyncio.Lock()
        self.asking: asyncio.Task[None] | None = None
        self._baselines = baselines
        self._notes = notes
        self._approved: list[Approved] = []
        self._running: dict[str, list[Approved]] = {}

    @property
    def baseline(self) -> Baseline | None:
        return next((each for each in self._baselines.value if each.folder == self.folder), None)

    def start_from(self, baseline: Baseline | None) -> None:
        self._approved.clear()
        self._store(baseline)

    def keep(self, files: Stamps) -> None:
        if baseline := self.baseline:
            self._store(structs.replace(baseline, seen=baseline.seen | files))

    def enter(self, job_id: str) -> None:
        """A turn asks for itself, so a question from between turns is withdrawn."""
        self.jobs.add(job_id)
        if self.asking:
            self.asking.cancel()

    def leave(self, job_id: str) -> None:
        self.jobs.discard(job_id)
        self._running.pop(job_id, None)

    def begin_approved(self, job_id: str, paths: Sequence[Path]) -> None:
        began = time.time_ns() - _CLOCK_TICK
        self._running.setdefault(job_id, []).append(Approved(began, 0, paths))

    def end_approved(self, job_id: str) -> None:
        running = self._running.pop(job_id, [])
        self._approved += (each._replace(ended=time.time_ns()) for each in running)

    async def unseen(self) -> Stamps:
        if not (baseline := self.baseline):
            return {}
        files = await asyncio.to_thread(baseline.unseen, self._notes)
        return {
            file: stamp
            for file, stamp in files.items()
            if not any(each.explains(file, stamp) for each in self._approved)
        }

    async def question(self, files: Stamps) -> Action:
        return Action("keep", await asyncio.to_thread(show, self.folder, files), folder=self.folder)

    def _store(self, baseline: Baseline | None) -> None:
        if baseline != self.baseline:
            others = [each for each in self._baselines.value if each.folder != self.folder]
            self._baselines.set([*others, baseline] if baseline else others)
