"""How much is kept and for how long, and the ways in which a snapshot can fail."""

import threading
import time

from clawhold.errors import ClawholdError

MIB = 2**20
LARGEST_FILE = 10 * MIB
LARGEST_FOLDER = 512 * MIB
MOST_FILES = 100_000
LARGEST_STORE = 2048 * MIB
MOST_TURNS = 100
KEPT_FOR = 7 * 24 * 3600
PATIENCE = 30.0


class SnapshotError(ClawholdError):
    """A failure that has a phrase of its own, `no_snapshot.<reason>`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Deadline:
    """How work in a thread, which cannot be cancelled, learns that it should give up."""

    def __init__(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds
        self._is_cancelled = threading.Event()

    def cancel(self) -> None:
        self._is_cancelled.set()

    def check(self) -> None:
        if self._is_cancelled.is_set() or time.monotonic() > self._at:
            raise SnapshotError("too_slow")
