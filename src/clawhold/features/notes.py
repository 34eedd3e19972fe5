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
from clawhold.features.side_turns import is_side_turn
from clawhold.hosts.host import Turn
from clawhold.protocol.outgoing import code_span

_Stamps = dict[str, tuple[float, int]]


class ChangedNotes(Feature):
    """Compares the notes before and after each of the owner's turns."""

    def __init__(self, line: OwnerLine, home: Path) -> None:
        self._line = line
        self._home = home
        self._before: dict[str, _Stamps] = {}
        """By job. All turns share the notes, so what one has told is updated for the others."""

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if not is_side_turn(job, turn):
            self._before[job.id] = await self._stamps()
        return turn

    async def after_turn(self, job: Job) -> None:
        if job.id not in self._before:
            return
        now = await self._stamps()
        changed = {name for name, _ in self._before.pop(job.id).items() ^ now.items()}
        for stamps in self._before.values():
            for name in changed:
                stamps.pop(name, None)
            stamps.update((name, now[name]) for name in changed & now.keys())
        if names := ", ".join(map(code_span, sorted(changed))):
            self._line.tell("notes.changed", names=names)

    async def _stamps(self) -> _Stamps:
        if not notes_folder(self._home).is_dir():
            return {}
        return await asyncio.to_thread(note_stamps, self._home)
