"""What a host has said of its usage limits, each of which counts over a window of time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clawhold.hosts.host import Usage

_LATEST_TIME = 2**33
"""A larger number is not in seconds, and no date can be made of it."""


class Window(NamedTuple):
    """One limit: the share of it that is used, and when it starts over."""

    used: float
    resets_at: float | None


def read_windows(figures: Iterable[tuple[object, object]], *, whole: float) -> list[Window]:
    """From pairs of an amount used and a time. `whole` is the amount that exhausts a limit."""
    return [
        Window(used / whole, read_time(resets_at))
        for used, resets_at in figures
        if isinstance(used, int | float)
    ]


def read_time(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 < value < _LATEST_TIME else None


def fullest(windows: Iterable[Window]) -> Iterator[Usage]:
    if window := max(windows, key=lambda window: window.used, default=None):
        yield Usage(limit_used=window.used, limit_resets_at=window.resets_at)


def end_of_limits(windows: Iterable[Window]) -> float | None:
    """When the last of the exhausted limits starts over."""
    return max((w.resets_at for w in windows if w.used >= 1 and w.resets_at), default=None)
