"""One chat's unsent messages, and which of them may go now. No I/O.

No step looks at more messages than it lets go, so a long queue drains in linear time.
"""

import asyncio
import math
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from clawhold.store.unsent import Ordering, Outgoing

Acceptance = asyncio.Future[int | None]
"""The hub's stamp on a reply's last part, or None if the reply was given up."""


@dataclass(eq=False)
class Pending:
    """A message, and how far sending it has come."""

    message: Outgoing
    reply: list["Pending"]
    """All parts of its reply."""
    is_stored: bool = True
    acceptance: Acceptance | None = None
    traces: list[str] = field(default_factory=list)
    rate_limits: int = 0
    not_before: float = 0
    """When its rate limit ends."""
    resending: asyncio.TimerHandle | None = None
    uploading: asyncio.Task[None] | None = None


class SendQueue:
    """Keeps a chat's order while acks flow, and lets some messages pass when they stall."""

    def __init__(self, stall_after: float) -> None:
        self.all: dict[Pending, None] = {}
        self.transient: set[Pending] = set()
        self._stall_after = stall_after
        self.start_over()

    def start_over(self) -> None:
        """On a new connection, nothing counts as written."""
        self._unwritten: OrderedDict[Pending, None] = OrderedDict()
        self._passing: OrderedDict[Pending, None] = OrderedDict()
        """Those of the unwritten that may pass a stalled one."""
        self._at_once: OrderedDict[Pending, None] = OrderedDict()
        self._written_at: OrderedDict[Pending, float] = OrderedDict()
        self._written_replies: Counter[str] = Counter()
        self._refused: set[Pending] = set()
        for pending in self.all:
            self._line_up(pending)

    def add(self, pending: Pending) -> None:
        self.all[pending] = None
        if not pending.is_stored:
            self.transient.add(pending)
        self._line_up(pending)

    def remove(self, pending: Pending) -> None:
        del self.all[pending]
        self.transient.discard(pending)
        self._forget(pending)

    def mark_written(self, pending: Pending, now: float) -> None:
        if pending in self._refused or pending not in self._written_at:
            self._forget(pending)
            self._written_at[pending] = now
            self._written_replies[pending.message.reply_id] += 1

    def mark_refused(self, pending: Pending) -> None:
        """The hub is known not to have it, so what passed it now would arrive out of order."""
        self._refused.add(pending)

    def due(self, now: float) -> Iterator[Pending]:
        """Yield what may be written now. The caller marks each as written, or stops."""
        while self._at_once:
            yield next(iter(self._at_once))
        while self._unwritten and self._first_may_go_at() <= now:
            yield next(iter(self._unwritten))
        while self._passing and self._passing_may_go_at(now) <= now:
            yield next(iter(self._passing))

    def next_change(self, now: float) -> float:
        """When something may go, even if no ack comes until then."""
        first = self._first_may_go_at() if self._unwritten else math.inf
        return min(first, self._passing_may_go_at(now) if self._passing else math.inf)

    def _first_may_go_at(self) -> float:
        first = next(iter(self._unwritten))
        if self._refused or first.message.upload or self._follows_unacked_part(first):
            return math.inf
        latest = next(reversed(self._written_at.values()), -math.inf)
        return max(first.not_before, latest + self._stall_after)

    def _passing_may_go_at(self, now: float) -> float:
        first, passing = next(iter(self._unwritten)), next(iter(self._passing))
        if self._follows_unacked_part(passing):
            return math.inf
        if self._refused or first.message.upload or first.not_before > now:
            return passing.not_before
        earliest = next(iter(self._written_at.values()), math.inf)
        return max(passing.not_before, earliest + self._stall_after)

    def _follows_unacked_part(self, pending: Pending) -> bool:
        return pending.message.reply_id in self._written_replies

    def _line_up(self, pending: Pending) -> None:
        if pending.message.ordering is Ordering.AT_ONCE:
            self._at_once[pending] = None
            return
        self._unwritten[pending] = None
        if pending.message.ordering is Ordering.PASSES_STALLED:
            self._passing[pending] = None

    def _forget(self, pending: Pending) -> None:
        for line in (self._unwritten, self._at_once, self._passing):
            line.pop(pending, None)
        self._refused.discard(pending)
        if self._written_at.pop(pending, None) is not None:
            reply_id = pending.message.reply_id
            self._written_replies[reply_id] -= 1
            if not self._written_replies[reply_id]:
                del self._written_replies[reply_id]
