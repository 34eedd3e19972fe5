"""How much is kept and for how long, and the ways in which a snapshot can fail."""

from clawhold.errors import ClawholdError

MIB = 2**20
LARGEST_FILE = 10 * MIB
LARGEST_FOLDER = 512 * MIB
MOST_FILES = 100_000
LARGEST_STORE = 2048 * MIB
MOST_TURNS = 100
KEPT_FOR = 7 * 24 * 3600
DISK_RESERVE = 256 * MIB
"""What a snapshot leaves free, or a quarter of a disk that is too small for that."""
PATIENCE = 30.0


class SnapshotError(ClawholdError):
    """A failure that has a phrase of its own, `no_snapshot.<reason>`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
