"""Reliable delivery: which `dseq` may be acknowledged on one connection."""


class Sequence:
    """Tracks the last frame that was stored, and notices a gap after it."""

    def __init__(self, epoch: object) -> None:
        self.epoch = epoch
        self.stored = 0
        self._unreadable = 0

    def saw_unreadable(self) -> None:
        """Count a frame that was not JSON, and so may have carried a number.

        Reconnecting over that gap would fetch the same frame again, for ever.
        """
        self._unreadable += 1

    def is_gap(self, dseq: int) -> bool:
        return dseq > self.stored + 1 + self._unreadable

    def advance(self, dseq: int) -> None:
        if dseq > self.stored:
            self.stored, self._unreadable = dseq, 0
