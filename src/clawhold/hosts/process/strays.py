"""Finding a turn's processes from outside: to suspend them, or to end them without a subreaper.

This finds the host's session, its descendants, and whatever carries the turn's marker. A process
that left all three is out of reach, unless `descendants.py` has noted it.
"""

import contextlib
import os
import time
from collections.abc import Callable, Container

import psutil

from clawhold.allowance import Allowance
from clawhold.hosts.process.keeper import MARKER, PATIENCE


def kill_strays(host: int, marker: str, parent: int | None = None) -> int:
    return kill_all(lambda: find_strays(host, marker, parent))


def kill_all(find: Callable[[], set[psutil.Process]]) -> int:
    """Kill until none is found. Returns how many would not die."""
    patience = Allowance(PATIENCE)
    strays: set[psutil.Process] = set()
    while strays := set(filter(is_alive, strays | find())):
        if not patience.left():
            break
        for stray in strays:
            with contextlib.suppress(psutil.Error):
                stray.kill()
        time.sleep(0.005)
    return len(strays)


def suspend_strays(host: int, marker: str, parent: int | None) -> Callable[[], None]:
    """Suspend until no more are found. Returns the function that lets them go on."""
    suspended: set[psutil.Process] = set()
    patience = Allowance(PATIENCE)
    while (found := find_strays(host, marker, parent) - suspended) and patience.left():
        suspended |= found
        for stray in found:
            with contextlib.suppress(psutil.Error):
                stray.suspend()

    def resume() -> None:
        for stray in suspended:
            with contextlib.suppress(psutil.Error):
                stray.resume()

    return resume


def find_strays(host: int, marker: str, parent: int | None) -> set[psutil.Process]:
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            is_related = process.ppid() == parent or (host and os.getsid(process.pid) == host)
            if is_related or process.environ().get(MARKER) == marker:
                found.add(process)
    return with_descendants(found)


def find_marked(start: str, sparing: Container[str]) -> set[psutil.Process]:
    """What carries a marker with this start. Never this process, which a turn may have started."""
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            marker = process.environ().get(MARKER, "")
            if marker.startswith(start) and marker not in sparing:
                found.add(process)
    own = psutil.Process()
    return with_descendants(found) - with_descendants({own}) - set(own.parents())


def with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    found = set(processes)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return found


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
