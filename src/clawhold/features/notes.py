"""Notes are written unasked and enter every later prompt, so the owner hears of each change."""

import asyncio

from clawhold.bridge.chats import Chats
from clawhold.bridge.feature import Feature
from clawhold.bridge.job import Job
from clawhold.bridge.services import Services
from clawhold.bridge.turn.own_files import note_stamps, notes_folder
from clawhold.hosts.host import Turn
from clawhold.protocol.outgoing import code_span


class ChangedNotes(Feature):
    """Compares the notes before and after each of the owner's turns."""

    def __init__(self, services: Services, chats: Chats) -> None:
        super().__init__(services, chats)
        self._before: dict[str, tuple[float, int]] | None = None

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        self._before = await self._stamps()
        return turn

    async def after_turn(self, job: Job) -> None:
        before, self._before = self._before, None
        if before is None:
            return
        changed = {name for name, _ in before.items() ^ (await self._stamps()).items()}
        if names := ", ".join(map(code_span, sorted(changed))):
            services = self.services
            services.outbox.post(job.chat_id, services.phrases.say("notes.changed", names=names))

    async def _stamps(self) -> dict[str, tuple[float, int]]:
        workdir = self.services.options.workdir
        if not notes_folder(workdir).is_dir():
            return {}
        return await asyncio.to_thread(note_stamps, workdir)
