"""The history as the event loop uses it: through a child process, one at a time."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from clawhold.errors import ClawholdError
from clawhold.features.undo.child import in_child
from clawhold.features.undo.history import History
from clawhold.features.undo.limits import MIB, SnapshotError
from clawhold.features.undo.record import SIGN_OF_LIFE_EVERY
from clawhold.lenient import well_formed

T = TypeVar("T")
Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

_PRUNE_AFTER_ADDING = 64 * MIB
_PRUNE_AFTER_TURNS = 20


class LastTurn(Struct, frozen=True):
    """A folder's. It is in the agent's database, as the snapshots' folder may be what failed."""

    number: int = 0
    failure: str = ""
    """Why it has no snapshot: the name of a phrase in `no_snapshot`."""
    detail: str = ""
    folder: bytes = b""
    has_ended: bool = False
    job: str = ""


class Snapshots:
    """Lends the history to turns and commands, and keeps it within its limits."""

    def __init__(self, history: History, log: logging.Logger) -> None:
        self._history = history
        self._log = log
        self._in_order = asyncio.Lock()
        self._added = self._turns = 0
        """Bytes and turns, since the last pruning."""

    async def use(self, work: Callable[[History], T]) -> T:
        async with self._in_order:
            result, added = await in_child(
                lambda: (work(self._history), self._history.objects.added)
            )
        self._added += added
        return result

    async def take(self, number: int, snapshot: Callable[[History], None]) -> LastTurn:
        """A failure is part of the result, since the turn goes on without its snapshot."""
        try:
            await self.use(snapshot)
        except SnapshotError as error:
            if error.reason == "disk_full":
                await self.prune()  # No record needs the copies that it made.
            return LastTurn(number, error.reason)
        except (ClawholdError, OSError) as error:
            self._log.warning("no snapshot of the turn: %s", error)
            return LastTurn(number, "failed", well_formed(str(error)))
        return LastTurn(number)

    async def note_alive(self, number: int) -> None:
        await asyncio.to_thread(self._history.note_alive, number)

    async def count_turn(self) -> None:
        self._turns += 1
        if self._added > _PRUNE_AFTER_ADDING or self._turns >= _PRUNE_AFTER_TURNS:
            await self.prune()

    async def prune(self) -> None:
        self._added = self._turns = 0
        try:
            await self.use(History.prune)
        except (ClawholdError, OSError) as error:
            self._log.warning("old snapshots were not removed: %s", error)


class WatchedTurn:
    """One turn's snapshots of one folder: before, around each wait for the owner, and after."""

    def __init__(
        self,
        number: int,
        snapshots: Snapshots,
        spawn: Spawn,
        *,
        is_shared: Callable[[], bool],
        report: Callable[[LastTurn], None],
    ) -> None:
        """`is_shared` says whether something else may be writing in the turn's folder now."""
        self.number = number
        self.is_ending = self.has_failed = self._is_late = False
        self._snapshots = snapshots
        self._spawn = spawn
        self._is_shared = is_shared
        self._report = report
        self._watching: asyncio.Task[None] | None = None
        """Set for as long as all of the turn's snapshots have been taken."""
        self._last_step: asyncio.Task[None] | None = None
        """Each step waits for the one before it."""
        self._beginning: asyncio.Task[None] | None = None
        self._wait_has_ended = asyncio.Event()
        self._last_seen_alone = 0.0
        self._alone_until: float | None = None

    def begin(self, workdir: Path, after: Sequence["WatchedTurn"], *, is_late: bool) -> None:
        """`after` are those that must end first. A late one's turn is at work there already."""
        self._is_late, since_ns = is_late, time.time_ns() if is_late else 0

        async def take_first_snapshot() -> None:
            for other in after:
                await other.end()
            is_shared = self.look_for_others()
            if await self._take(lambda h: h.begin(self.number, workdir, is_shared, since_ns)):
                self._watching = self._spawn(self._watch())

        self._beginning = self._add_step(take_first_snapshot)

    async def caught_up(self) -> None:
        """Wait for the first snapshot."""
        if self._beginning:
            await asyncio.wait([self._beginning])

    @contextlib.asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """A stop neither waits for these snapshots nor cuts them short."""
        has_paused, has_ended = asyncio.Event(), asyncio.Event()

        async def snapshot_both_ends() -> None:
            await self._end_stretch(then_waits=True)
            has_paused.set()
            if self._watching:
                await has_ended.wait()
                await self._end_stretch()

        self._wait_has_ended = has_ended
        this_wait = self._add_step(snapshot_both_ends)
        try:
            await has_paused.wait()
            yield
        finally:
            has_ended.set()
        await asyncio.shield(this_wait)

    async def end(self) -> None:
        """The next turn in the folder calls this too, so it does not wait for the owner."""

        async def take_last_snapshot() -> None:
            if self._watching:
                await self._end_stretch(is_last=True)
                self._stop_watching()
                await self._snapshots.count_turn()

        self.is_ending = True
        if self._beginning and not self._is_late:
            self._beginning.cancel()  # If that is not done, the turn was stopped before it began.
        self._wait_has_ended.set()
        await asyncio.shield(self._add_step(take_last_snapshot))

    def _add_step(self, step: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def in_order(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await asyncio.wait([earlier])
            await step()

        self._last_step = self._spawn(in_order(self._last_step))
        return self._last_step

    async def _end_stretch(self, *, then_waits: bool = False, is_last: bool = False) -> None:
        if not self._watching:
            return
        is_shared = self.look_for_others()
        alone_until, self._alone_until = self._alone_until, 0 if is_shared else None

        def snapshot(history: History) -> None:
            history.end_stretch(
                self.number,
                alone_until,
                then_waits=then_waits,
                is_last=is_last,
                is_shared=is_shared,
            )

        if not await self._take(snapshot, is_last=is_last):
            self._stop_watching()

    async def _take(self, snapshot: Callable[[History], None], *, is_last: bool = False) -> bool:
        outcome = await self._snapshots.take(self.number, snapshot)
        self._report(replace(outcome, has_ended=is_last))
        self.has_failed = bool(outcome.failure)
        return not self.has_failed

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(SIGN_OF_LIFE_EVERY)
            self.look_for_others()
            await self._snapshots.note_alive(self.number)

    def _stop_watching(self) -> None:
        if self._watching:
            self._watching.cancel()
        self._watching = None

    def look_for_others(self) -> bool:
        if not (is_shared := self._is_shared()):
            self._last_seen_alone = time.time()
        elif self._alone_until is None:
            self._alone_until = self._last_seen_alone
        return is_shared
