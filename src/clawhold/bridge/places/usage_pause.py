"""A usage limit is a pause: the owner's queue waits, and the request that was cut goes first."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from clawhold.bridge.queue.job import Job
from clawhold.bridge.tasks import Alarm, Tasks
from clawhold.store.facts import Pause
from clawhold.store.store import Store

_MARGIN = 2
"""Seconds past the stated end, for clocks that differ a little."""


class UsagePause:
    """Whether the owner's turns wait for a limit to end. This outlasts a restart."""

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self._fact = store.pause
        self._store = store
        self._alarm = Alarm(tasks, self.lift, lambda: time.time())
        self._set_alarm()

    @property
    def is_on(self) -> bool:
        return self._fact.value.is_on

    @property
    def until(self) -> float | None:
        """None if the host named no time. Then only the owner ends the pause."""
        return self._fact.value.until

    def has_cut(self, job: Job) -> bool:
        return self._fact.value.cut_job == job.id

    def begin(self, job: Job, until: float | None) -> None:
        # With a time that has passed, the bridge would try again and again.
        until = until if until and until > time.time() else None
        self._fact.set(Pause(is_on=True, until=until, cut_job=job.id))
        self._store.after_commit(self.on_change)
        self._set_alarm()

    def lift(self) -> None:
        """Try again now."""
        if self.is_on:
            self._fact.set(replace(self._fact.value, is_on=False))
            self._alarm.cancel()
            self._store.after_commit(self.on_change)

    def _set_alarm(self) -> None:
        if self.is_on and self.until:
            self._alarm.set(self.until + _MARGIN)
