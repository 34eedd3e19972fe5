"""How long to wait after each way that a connection can end."""

from clawhold.lenient import as_count, read_object

HEARTBEAT_LOST = 4000
REPLACED = 4001
THROTTLED = 4002
SUPERSEDED = 4010
FRAME_TOO_BIG = 1009

BAD_TOKEN = "authentication failed"
"""The one `hello-fail` reason that calls for a refresh."""

_STEADY = 5
_LONGEST_WAIT = 600


class Backoff:
    """Chooses the wait before each attempt to connect again."""

    def __init__(self, first_wait: float = 0.5) -> None:
        self._first_wait = first_wait
        self._failures = 0
        self._replacements = 0

    def after(self, code: int | None, reason: str, *, uptime: float, jitter: float) -> float:
        """Return the seconds to wait. `jitter` is a random number from 0 to 1."""
        if code == REPLACED:
            # Uptime resets nothing here, or two holders would evict each other for ever.
            self._replacements += 1
            return min(_LONGEST_WAIT, 60 * 2.0 ** min(self._replacements - 1, 4))
        if code == THROTTLED:
            asked = as_count(read_object(reason).get("retry_after_ms")) / 1000
            return min(_LONGEST_WAIT, asked or 60)
        self._failures = 1 if uptime >= _STEADY else self._failures + 1
        wait = min(15, self._first_wait * 2.0 ** min(self._failures - 1, 16))
        return wait * (1 + 0.3 * jitter)
