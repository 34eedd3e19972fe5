"""Time limits that a suspended process does not use up. The keeper imports this, so it is small."""

import time

_STEPS = 10


class Allowance:
    """Seconds that pass only while this process runs.

    A process cannot tell that it was suspended, only that a wait took too long. So it waits in
    steps, and no step counts for more than a tenth of the whole.
    """

    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._step = seconds / _STEPS
        self._since = time.monotonic()

    def left(self) -> float:
        now = time.monotonic()
        self._left = max(0, self._left - min(now - self._since, self._step))
        self._since = now
        return self._left

    def next_wait(self) -> float:
        """How long to wait before asking again. It is 0 once the time is up."""
        return min(self.left(), self._step)
