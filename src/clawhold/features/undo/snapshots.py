"""The history as the event loop uses it: in a thread, and for a limited time."""

import asyncio
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from clawhold.bridge.services import Services
from clawhold.errors import ClawholdError
from clawhold.features.undo import limits
from clawhold.features.undo.history import SIGN_OF_LIFE_EVERY, History
from clawhold.features.undo.limits import MIB, Deadline, SnapshotError
from clawhold.lenient import well_formed

T = TypeVar("T")

_DAY = 24 * 3600
_PRUNE_AFTER_ADDING = 64 * MIB
_PRUNE_AFTER_TURNS = 20


class LastTurn(Struct, frozen=True):
    """This is kept in the agent's database, as the snapshots' folder may be what failed."""

    number: int = 0
    failure: str = ""
    """Why it has no snapshot: the name of a phrase in `no_snapshot`."""
    detail: str = ""


class Snapshots:
    """Takes the snapshots around turns, and lends the history to the commands."""

    def __init__(self, services: Services) -> None:
        self.history = History(services.folder / "snapshots", [services.folder, *services.private])
        self.last_turn = services.store.fact("last_snapshot", LastTurn, LastTurn())
        self._services = services
        self._in_order = asyncio.Lock()
        self._in_use = threading.Lock()
        """A thread that was given up on may still be at work."""
        self._signs_of_life: asyncio.Task[None] | None = None
        self._turns_since_pruning = 0

    def start(self) -> None:
        if self.last_turn.value.number:
            self._services.tasks.spawn(self._end(is_late=True))
            self._services.tasks.spawn(self._prune())
        self._services.tasks.later(_DAY, self._prune_daily)

    async def use(self, work: Callable[[Deadline], T]) -> T:
        def alone(deadline: Deadline) -> T:
            while not self._in_use.acquire(timeout=0.05):
                deadline.check()
            try:
                return work(deadline)
            finally:
                self._in_use.release()

        async with self._in_order:
            deadline = Deadline(limits.PATIENCE)
            try:
                # The thread gives up by itself, unless the disk keeps it waiting.
                return await asyncio.wait_for(
                    asyncio.to_thread(alone, deadline), limits.PATIENCE + 1
                )
            except TimeoutError as error:
                raise SnapshotError("too_slow") from error
            finally:
                deadline.cancel()

    async def begin(self, workdir: Path) -> None:
        number = max(time.time_ns(), self.last_turn.value.number + 1)
        await self._attempt(number, lambda deadline: self.history.begin(number, workdir, deadline))
        if not self.last_turn.value.failure:
            self._signs_of_life = self._services.tasks.spawn(self._give_signs_of_life(number))

    async def end(self) -> None:
        if not self._signs_of_life:
            return
        self._signs_of_life.cancel()
        self._signs_of_life = None
        await self._end(is_late=False)
        self._turns_since_pruning += 1
        has_grown = self.history.objects.added > _PRUNE_AFTER_ADDING
        if has_grown or self._turns_since_pruning >= _PRUNE_AFTER_TURNS:
            await self._prune()

    async def _end(self, *, is_late: bool) -> None:
        if not (last := self.last_turn.value).failure:
            await self._attempt(
                last.number,
                lambda deadline: self.history.end(last.number, deadline, is_late=is_late),
            )

    async def _attempt(self, number: int, snapshot: Callable[[Deadline], None]) -> None:
        outcome = LastTurn(number)
        try:
            await self.use(snapshot)
        except SnapshotError as error:
            outcome = LastTurn(number, error.reason)
        except (ClawholdError, OSError) as error:
            self._services.log.warning("no snapshot of the turn: %s", error)
            outcome = LastTurn(number, "failed", well_formed(str(error)))
        self.last_turn.set(outcome)

    async def _give_signs_of_life(self, number: int) -> None:
        while True:
            await asyncio.sleep(SIGN_OF_LIFE_EVERY)
            await asyncio.to_thread(self.history.note_alive, number)

    async def _prune(self) -> None:
        self._turns_since_pruning = 0
        try:
            await self.use(self.history.prune)
        except (ClawholdError, OSError) as error:
            self._services.log.warning("old snapshots were not removed: %s", error)

    def _prune_daily(self) -> None:
        self._services.tasks.spawn(self._prune())
        self._services.tasks.later(_DAY, self._prune_daily)
