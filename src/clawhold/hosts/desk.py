"""A session that is open at the desk: which process holds it, and ending that one."""

import contextlib
import time
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from clawhold.hosts.process.keeper import MARKER
from clawhold.hosts.process.strays import is_alive

_PATIENCE = 2


class Holder(NamedTuple):
    """A process in which a host's own records show the session to be open."""

    process: psutil.Process
    may_be_ended: bool


def holder(process: psutil.Process, *, holds_only_this: bool) -> Holder:
    """Neither a turn of clawhold's is ever ended from here, nor what clawhold was started from."""
    try:
        is_ours = MARKER in process.environ() or process in psutil.Process().parents()
    except psutil.AccessDenied:
        return Holder(process, may_be_ended=False)
    return Holder(process, holds_only_this and not is_ours)


def may_be_closed(holders: Sequence[Holder]) -> bool:
    return bool(holders) and all(each.may_be_ended for each in holders)


def close(holders: Sequence[Holder]) -> bool:
    """Whether they are all gone. This waits, so call it in a thread."""
    left = [each.process for each in holders]
    # At the first SIGTERM, Codex's server only waits for its turn to end.
    for signal in (psutil.Process.terminate, psutil.Process.terminate, psutil.Process.kill):
        for process in left:
            with contextlib.suppress(psutil.Error):
                signal(process)
        deadline = time.monotonic() + _PATIENCE
        while (left := list(filter(is_alive, left))) and time.monotonic() < deadline:
            time.sleep(0.02)
    return not left
