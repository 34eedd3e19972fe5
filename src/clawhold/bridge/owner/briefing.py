"""Collecting what the prompt of an owner's turn is made of: downloads, files and stored state."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from clawhold.bridge.queue.job import Job
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.speech.hearing import Hearing, is_only_speech
from clawhold.bridge.turn.attachments import Downloads
from clawhold.bridge.turn.instructions import for_owner, standing_instructions
from clawhold.bridge.turn.own_files import OwnFiles, read_own_files
from clawhold.bridge.turn.prompt import Material, Sections, from_owner, joined
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.host import File, FollowUp
from clawhold.protocol.messages import Me
from clawhold.store.facts import Profile


class Briefing:
    """What is fetched for one turn and its follow-ups."""

    def __init__(
        self,
        me: Me,
        downloads: Downloads,
        hearing: Hearing,
        voice: Voice,
        line: OwnerLine,
        home: Path,
        clock: Callable[[], float],
    ) -> None:
        """`home` is the folder with the persona and the notes, and `clock` the hub's."""
        self.material = Material(me, attachments=downloads.descriptions)
        self.folder = downloads.folder
        self.home = home
        self._downloads = downloads
        self._hearing = hearing
        self._voice = voice
        self._line = line
        self._clock = clock
        self._own_files = OwnFiles()

    async def read_own_files(self, log: logging.Logger) -> None:
        self._own_files = await asyncio.to_thread(read_own_files, self.home, log)

    async def fetch_attachments(self, job: Job) -> list[File]:
        files: list[File] = []
        for message in job.messages:
            files += await self._downloads.fetch(message)
            described = self._downloads.descriptions.get(message.id, [])
            await self._hearing.listen(
                message, described, Path(job.place.workdir), self._voice.tell
            )
        return files

    def is_unheard(self, job: Job) -> bool:
        """Whether it is nothing but speech that gave no words. The owner has been told why."""
        return not job.request and all(
            is_only_speech(message) and not self.material.spoken(message)
            for message in job.messages
        )

    def instructions(self, profile: Profile, from_features: Sequence[str]) -> str:
        basics = for_owner(self.home, self._line.locale())
        return standing_instructions(profile, self._own_files, [*basics, *from_features])

    def new_messages(self, job: Job) -> Sections:
        return from_owner(job, self.material, self._clock())

    async def follow_up(self, job: Job) -> FollowUp:
        files = await self.fetch_attachments(job)
        return FollowUp(job.id, joined(self.new_messages(job)), files)
