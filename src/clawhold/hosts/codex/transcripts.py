"""Pruning the transcripts that Codex keeps of guests' sessions, which it never does itself."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

_KEPT_FOR = 30 * 86400
_MOST_BYTES = 100 * 2**20


class GuestTranscripts:
    """The transcripts in the guests' Codex home. They are pruned only while no Codex uses it."""

    def __init__(self, codex_home: Path) -> None:
        self._home = codex_home
        self._turns = 0
        self._no_turns = asyncio.Event()
        self._no_turns.set()
        self._pruning = asyncio.Lock()

    async def prune(self) -> None:
        async with self._pruning:
            if await asyncio.to_thread(self._surplus):
                await self._no_turns.wait()
                await asyncio.to_thread(self._remove_surplus)

    @contextlib.asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        await self.prune()
        self._turns += 1
        self._no_turns.clear()
        try:
            yield
        finally:
            self._turns -= 1
            if not self._turns:
                self._no_turns.set()

    def _surplus(self) -> list[Path]:
        """Past the limit, half is given up, so that not every turn has to prune."""
        found = []
        for file in (self._home / "sessions").rglob("*.jsonl*"):
            with contextlib.suppress(OSError):
                found.append((file.stat().st_mtime, file.stat().st_size, file))
        is_over = sum(size for _, size, _ in found) > _MOST_BYTES
        room, surplus = _MOST_BYTES // 2 if is_over else _MOST_BYTES, []
        for changed_at, size, file in sorted(found, reverse=True):
            if size > room or changed_at < time.time() - _KEPT_FOR:
                surplus.append(file)
            else:
                room -= size
        return surplus

    def _remove_surplus(self) -> None:
        # The databases hold copies of the text. Codex rebuilds them from the transcripts left.
        for file in [*self._home.glob("*.sqlite*"), *self._surplus()]:
            with contextlib.suppress(OSError):
                file.unlink()
