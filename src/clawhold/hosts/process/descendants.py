"""Keeping track of what a host starts, where no subreaper collects it: on macOS.

That system hides the environment of its own shells and tools, and with it the turn's marker. Once
such a process has lost its parent, nothing shows whose it is. So each is noted as it appears.
"""

import contextlib
import os
import time

import psutil

from clawhold.hosts.process.keeper import MARKER
from clawhold.hosts.process.strays import find_strays, is_alive, kill_all, with_descendants

_REMEMBERED_FOR = 1
"""Seconds for which the id of an ended process still counts. Later it may be another's."""


class Descendants:
    """The processes that come from the next host that this keeper starts, in `folder`."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.realpath(folder) + os.sep
        self._listed = set(psutil.pids())
        self._sessions: dict[psutil.Process, int] = {}
        """Each descendant, with the session in which it was first seen."""
        self._own_ids: dict[int, float] = {}
        """Their ids and their sessions', with the time when each was last in use."""
        self._other_ids: set[int] = set()
        self._unexplained: set[psutil.Process] = set()
        self._spared: set[psutil.Process] = set()
        for pid in self._listed:
            with contextlib.suppress(OSError):
                self._other_ids |= {pid, os.getsid(pid)}

    def look(self) -> None:
        """Sort the processes that are new since the last look. Only these cost any time."""
        now, listed = time.monotonic(), set(psutil.pids())
        self._sessions = {p: session for p, session in self._sessions.items() if p.pid in listed}
        self._sort(_describe(listed - self._listed), now)
        self._listed = listed
        self._own_ids = {i: at for i, at in self._own_ids.items() if now - at < _REMEMBERED_FOR}
        for process, session in self._sessions.items():
            self._own_ids[process.pid] = self._own_ids[session] = now

    def spare_orphans(self) -> None:
        """What has left the host's tree by now belongs to a finished turn, and is never ended."""
        self.look()
        orphans = self._sessions.keys() - set(psutil.Process().children(recursive=True))
        self._spared = set(filter(is_alive, self._spared | orphans | self._unexplained))
        self._other_ids |= {self._sessions.pop(orphan) for orphan in orphans}
        self._own_ids.clear()
        self._unexplained.clear()
        self.look()

    def kill(self, host: int, marker: str) -> int:
        """End them all. Returns how many may still be running."""

        def find() -> set[psutil.Process]:
            self.look()
            found = find_strays(host, marker, os.getpid()) | self._sessions.keys()
            return found - with_descendants(self._spared)

        return kill_all(find) + self._count_unexplained()

    def _count_unexplained(self) -> int:
        """How many may be the host's, but cannot be ended, since they may as well be another's.

        They appeared in the host's folder, from a shell that came and went between two looks.
        """
        count = 0
        for process in filter(is_alive, self._unexplained):
            with contextlib.suppress(psutil.Error, OSError):
                is_here = (process.cwd() + os.sep).startswith(self._folder)
                count += is_here and not _shows_marker(process)
        return count

    def _sort(self, new: dict[psutil.Process, tuple[int, int]], now: float) -> None:
        for process in new:  # An id that is given out again no longer means what it did.
            self._own_ids.pop(process.pid, None)
        self._own_ids[os.getpid()] = now
        while own := [p for p, origins in new.items() if self._own_ids.keys() & origins]:
            for process in own:
                self._sessions[process] = new.pop(process)[1]
                self._own_ids[process.pid] = now
        self._other_ids |= {process.pid for process in new}
        self._unexplained = {p for p in self._unexplained if p.pid in self._listed}
        self._unexplained |= {p for p in new if new[p][1] not in self._other_ids}


def _describe(pids: set[int]) -> dict[psutil.Process, tuple[int, int]]:
    """Each process that is still there, with its parent and its session."""
    described = {}
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            described[process] = process.ppid(), os.getsid(pid)
    return described


def _shows_marker(process: psutil.Process) -> bool:
    """Such a one is another turn's: this turn's have been ended by their marker."""
    try:
        return MARKER in process.environ()
    except psutil.AccessDenied:
        return False
