"""What finished turns left running, such as a server started with `nohup`.

These processes outlive their keeper and the bridge. So they are known by what the keeper held when
the turn ended, by their descendants, and by the turn's marker in their environment.
"""

import asyncio
import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from clawhold.lenient import well_formed
from clawhold.store.store import Store

if TYPE_CHECKING:
    import psutil


class _Stored(msgspec.Struct, frozen=True):
    """Enough to find the leftovers again."""

    markers: frozenset[str] = frozenset()
    began: dict[int, float] = {}
    """When each process began, by its id, which alone may come to mean another process."""


@dataclass(frozen=True)
class Leftover:
    """A process that a turn left, standing for all its descendants too."""

    id: str
    name: str
    began: float
    process: "psutil.Process"

    async def end(self) -> int:
        """Returns how many processes would not die."""
        from clawhold.hosts.process.strays import kill_all, with_descendants

        return await asyncio.to_thread(kill_all, lambda: with_descendants({self.process}))


class Leftovers:
    """One agent's leftovers. psutil is loaded only once a turn has left something."""

    def __init__(self, store: Store) -> None:
        self._stored = store.fact("leftovers", _Stored, _Stored())
        self._has_news = False

    def note(self, pids: Collection[int], marker: str) -> None:
        import psutil

        markers, began = self._stored.value.markers, dict(self._stored.value.began)
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                began[pid] = psutil.Process(pid).create_time()
        self._stored.set(_Stored(markers | {marker} if marker else markers, began))
        self._has_news = True

    def known(self) -> list[Leftover]:
        """Those that still run, oldest first. This searches for no others, so it is quick."""
        if not self._stored.value.began:
            return []
        import psutil

        processes, found = _still_alive(self._stored.value.began), []
        pids = {process.pid for process in processes}
        for process in processes:
            with contextlib.suppress(psutil.Error):
                if process.ppid() not in pids:
                    name = well_formed(" ".join(process.cmdline())[:200]) or process.name()
                    found.append(Leftover(f"p{process.pid}", name, process.create_time(), process))
        return sorted(found, key=lambda leftover: leftover.began)

    async def end_all_else(self, run: str) -> int:
        """End all else that a killed run has left. Returns how many processes would not die."""
        from clawhold.hosts.process.strays import find_marked, kill_all, with_descendants

        def find() -> set["psutil.Process"]:
            return find_marked(run, stored.markers) - with_descendants(_still_alive(stored.began))

        stored = self._stored.value
        return await asyncio.to_thread(kill_all, find)

    async def search_if_noted(self) -> None:
        if self._has_news:
            await self.search()

    async def search(self) -> None:
        self._has_news = False
        if (before := self._stored.value) != _Stored():
            found = await asyncio.to_thread(_search, before)
            if self._stored.value is before:  # Or else this would undo a newer note.
                self._stored.set(found)


def _search(stored: _Stored) -> _Stored:
    import psutil

    from clawhold.hosts.process.strays import find_strays, is_alive, with_descendants

    marked = {marker: find_strays(0, marker, None) for marker in stored.markers}
    began = {}
    for process in with_descendants(_still_alive(stored.began)).union(*marked.values()):
        with contextlib.suppress(psutil.Error):
            if is_alive(process):
                began[process.pid] = process.create_time()
    return _Stored(frozenset(marker for marker in marked if marked[marker]), began)


def _still_alive(began: dict[int, float]) -> set["psutil.Process"]:
    import psutil

    from clawhold.hosts.process.strays import is_alive

    found = set()
    for pid, moment in began.items():
        with contextlib.suppress(psutil.Error):
            # The system derives this time from its clock, so a second's drift is no other process.
            if abs((process := psutil.Process(pid)).create_time() - moment) <= 1:
                found.add(process)
    return set(filter(is_alive, found))
