"""Notes are written unasked and enter every later prompt, so the owner hears of each change."""

import asyncio
from pathlib import Path

from clawhold.bridge.plugin import (
    Feature,
    Job,
    OwnerLine,
    note_stamps,
    notes_folder,
)
from clawhold.hosts.host import Turn
from clawhold.protocol.outgoing import code_span


class ChangedNotes(Feature):
    """Compares the notes before and after each of the owner's turns."""

    def __init__(self, line: OwnerLine, home: Path) -> None:
        self._line = line
        self._home = home
        self._before: dict[str, dict[str, tuple[float, int]]] = {}

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        self._before[job.id] = await self._stamps()
        return turn

    async def after_turn(self, job: Job) -> None:
        if (before := self._before.pop(job.id, None)) is None:
            return
        changed = {name for name, _ in before.items() ^ (await self._stamps()).items()}
        if names := ", ".join(map(code_span, sorted(changed))):
            self._line.tell("notes.changed", names=names)

    async def _stamps(self) -> dict[str, tuple[float, int]]:
        if not notes_folder(self._home).is_dir():
            return {}
        return await asyncio.to_thread(note_stamps, self._home)
