"""Codex's figures on its context and usage limits. Nothing here does I/O."""

from collections.abc import Iterator

from clawhold.hosts.host import Compacted, Usage
from clawhold.hosts.usage_limits import end_of_limits, fullest, read_windows
from clawhold.lenient import Json, as_count, as_object


class Meter:
    """Reads the figures out of one turn's lines."""

    def __init__(self) -> None:
        self.limit_ends_at: float | None = None
        self._first_size: int | None = None
        self._size = 0

    @property
    def compacted(self) -> Compacted:
        return Compacted(self._first_size or 0, self._size)

    def read(self, message: Json, thread: str) -> Iterator[Usage]:
        match message.get("params"):
            case {"threadId": about, "tokenUsage": dict(usage)} if about == thread:
                self._size = as_count(as_object(usage.get("last")).get("totalTokens"))
                if self._first_size is None:
                    self._first_size = self._size
                most = as_count(usage.get("modelContextWindow"))
                yield Usage(tokens=self._size, most_tokens=most or None)
            case {"rateLimits": dict(limits)}:
                given = [as_object(limits.get(name)) for name in ("primary", "secondary")]
                figures = ((each.get("usedPercent"), each.get("resetsAt")) for each in given)
                if windows := read_windows(figures, whole=100):
                    self.limit_ends_at = end_of_limits(windows)
                    yield from fullest(windows)
