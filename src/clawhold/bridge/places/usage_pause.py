"""A usage limit or an expired login is a pause: the owner's queues wait, cut requests first."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from clawhold.bridge.queue.job import Job
from clawhold.bridge.tasks import Alarm, Tasks
from clawhold.hosts.host import Cause, HostError
from clawhold.store.facts import Pause
from clawhold.store.store import Store

PAUSING = (Cause.USAGE_LIMIT, Cause.NO_CREDIT, Cause.LOGGED_OUT)

_MARGIN = 2
"""Seconds past the stated end, for clocks that differ a little."""
_FIRST_WAIT = 15
_LONGEST_WAIT = 1800
"""Each try leaves the request in the host's session once more, so they must not be many."""


def after_refusal(last: Pause, error: HostError, now: float) -> Pause:
    """The pause that a refused try begins. Where no end is named, each wait is twice the last."""
    if error.cause is Cause.USAGE_LIMIT and error.until and error.until > now:
        return Pause(is_on=True, until=error.until, cause=error.cause)
    wait = min(2 * last.wait or _FIRST_WAIT, _LONGEST_WAIT)
    retry_at = None if error.cause is Cause.NO_CREDIT else now + wait
    told = last.told | {error.cause}
    return Pause(is_on=True, cause=error.cause, wait=wait, retry_at=retry_at, told=told)


class UsagePause:
    """Whether the owner's turns wait until the host can work again. This outlasts a restart."""

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self._fact = store.pause
        self._store = store
        self._alarm = Alarm(tasks, self._try_again, lambda: time.time())
        self._set_alarm()

    @property
    def is_on(self) -> bool:
        return self._fact.value.is_on

    @property
    def until(self) -> float | None:
        """None if the host named no time."""
        return self._fact.value.until

    @property
    def status_key(self) -> str:
        """The phrase for `/status`."""
        pause = self._fact.value
        if pause.cause == Cause.LOGGED_OUT:
            return "limit.status_logged_out"
        kind = "_until" if pause.until else "_retrying" if pause.retry_at else ""
        return f"limit.status{kind}"

    def holds(self, host: str) -> bool:
        """One host's limit is no reason for another's threads to wait."""
        pause = self._fact.value
        return pause.is_on and (host in pause.hosts or not pause.hosts)

    def has_cut(self, job: Job) -> bool:
        return self._fact.value.has_cut(job.id)

    def begin(self, job: Job, error: HostError, *, has_got_further: bool) -> bool:
        """Note a turn that was cut short. Returns whether the owner is yet to be told why."""
        last, cut = self._fact.value, self._still_cut()
        if last.is_on:  # Another turn has met it first.
            hosts = last.hosts and last.hosts | {job.place.host}
            self._change(replace(last, hosts=hosts, cut_jobs=cut | {job.id}))
            return False
        if not cut:  # The trouble of last time is over.
            last = Pause()
        elif has_got_further:
            last = replace(last, wait=0)
        pause = after_refusal(last, error, time.time())
        self._change(replace(pause, hosts=frozenset([job.place.host]), cut_jobs=cut | {job.id}))
        return bool(pause.until) or error.cause not in last.told

    def lift(self) -> None:
        """Try again now, for the owner, who is then told if it still does not work."""
        if (pause := self._fact.value).is_on or pause.told:
            self._change(Pause(cut_jobs=self._still_cut()))

    def lift_if_needless(self) -> None:
        """With no known end and no cut request left, the next turn may as well try."""
        if self.is_on and not (self.until or self._still_cut()):
            self.lift()

    def _try_again(self) -> None:
        self._change(replace(self._fact.value, is_on=False))

    def _still_cut(self) -> frozenset[str]:
        pause = self._fact.value
        return frozenset(filter(self._store.inbox.find, [pause.cut_job, *pause.cut_jobs]))

    def _change(self, pause: Pause) -> None:
        self._fact.set(pause)
        self._set_alarm()
        self._store.after_commit(self.on_change)

    def _set_alarm(self) -> None:
        pause = self._fact.value
        if pause.is_on and (moment := pause.until + _MARGIN if pause.until else pause.retry_at):
            self._alarm.set(moment)
        else:
            self._alarm.cancel()
