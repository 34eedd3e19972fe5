"""`Turn.send`: what a host's own code sends to the turn's chat before its reply."""

import asyncio
from pathlib import Path

from clawhold.bridge.job import Job
from clawhold.bridge.services import Services
from clawhold.bridge.turn.voice import Voice
from clawhold.bridge.uploads import upload_file
from clawhold.lenient import well_formed


class Sender:
    """Sends in the order of the calls, and nothing once the turn is over."""

    def __init__(self, services: Services, job: Job, voice: Voice, folder: Path) -> None:
        """`folder` is the turn's own part of clawhold's state, from which it may send files."""
        self._services = services
        self._job = job
        self._voice = voice
        self._folder = folder
        self._in_order = asyncio.Lock()

    async def send(self, text: str, file: Path | None) -> bool:
        async with self._in_order:
            fragment = None
            if file and self._job.is_active:
                fragment = await upload_file(self._services, file, exempt=self._folder)
            if not self._job.is_active:
                return False
            if has_text := bool(text.strip()) and not self._voice.is_silence(text):
                self._voice.send(well_formed(text))
            if fragment:
                self._voice.send([fragment])
            return has_text or fragment is not None
