"""Collecting what a turn's prompt is made of: look-ups, downloads, files and stored state."""

import asyncio
from pathlib import Path

from clawhold.bridge.job import Job
from clawhold.bridge.services import Services
from clawhold.bridge.turn.attachments import Downloads
from clawhold.bridge.turn.instructions import standing_instructions
from clawhold.bridge.turn.own_files import OwnFiles, read_own_files
from clawhold.bridge.turn.prompt import (
    CUT_BY_LIMIT,
    Material,
    Prompt,
    compose,
    compose_follow_up,
    own_words,
)
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.host import File, FollowUp
from clawhold.protocol.directory import Room
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import quote_block


class Briefing:
    """What is fetched for one turn, and the prompts that are made from it."""

    def __init__(self, services: Services, job: Job, voice: Voice, folder: Path) -> None:
        """Attachments go into `folder`."""
        self.material = Material(services.me)
        self._services = services
        self._job = job
        self._voice = voice
        self._downloads = Downloads(services, folder, is_owners=job.role == "owner")
        self._room: Room | None = None
        self._own_files = OwnFiles()

    @property
    def text(self) -> str:
        return own_words(self._job, self.material)

    async def meet_guests(self) -> None:
        job, services, material = self._job, self._services, self.material
        if job.in_group:
            await services.lookups.groups.fresh()  # They may yet withdraw this turn.
            self._room = await services.lookups.room(job.chat_id)
            if job.expects_reply(services.me):
                material.context = services.store.inbox.context(job.chat_id, job.messages[-1])
        ids = list({message.sender_id for message in material.context + job.messages})
        people = await asyncio.gather(*map(services.lookups.person, ids))
        material.people = dict(zip(ids, people, strict=True))
        if self._room:
            # Whoever speaks is a member, even if the group's list lacks them.
            speakers = {user_id: person.name for user_id, person in material.people.items()}
            job.members = speakers | await services.lookups.members(self._room, but=speakers)
        job.title = (self._room.title if self._room else people[0].name) or job.chat_id

    async def fetch_attachments(self, job: Job) -> list[File]:
        for message in job.messages:
            if message.attachments:
                self.material.attachments[message.id] = await self._downloads.fetch(message)
                self._echo_voice(message)
        return [file for m in job.messages for file in self._downloads.files.get(m.id, [])]

    async def read_own_files(self) -> None:
        workdir, log = self._services.options.workdir, self._services.log
        self._own_files = await asyncio.to_thread(read_own_files, workdir, self._job.role, log)

    def prompt(self) -> Prompt:
        services, job, host = self._services, self._job, self._services.host
        sessions, workdir = services.store.sessions, services.options.workdir
        self.material.context = [m for m in self.material.context if m.id not in job.recalled]
        instructions = standing_instructions(
            job.role,
            services.store.profile.value,
            self._own_files,
            workdir=workdir,
            locale=services.settings.locale,
            room=self._room,
            from_features=services.features.instructions(job.role),
        )
        session = sessions.get(job.chat_id)
        return compose(
            job,
            self.material,
            instructions,
            session,
            holds_old_instructions=host.keeps_instructions and bool(session.id_for(host.name)),
            transcript=[] if host.remembers else sessions.transcript(job.chat_id),
            news=self._news(),
            now=services.link.hub_time(),
        )

    async def follow_up(self, job: Job) -> FollowUp:
        files = await self.fetch_attachments(job)
        prompt = compose_follow_up(job, self.material, self._services.link.hub_time())
        return FollowUp(job.id, prompt, files)

    def _news(self) -> list[str]:
        if self._job.role != "owner":
            return []
        was_cut = self._services.pause.has_cut(self._job)
        return [
            *self._services.features.context(),
            *self._services.store.news.value,
            *([CUT_BY_LIMIT] if was_cut else []),
        ]

    def _echo_voice(self, message: Message) -> None:
        """A mishearing should show before the agent has acted on it for long."""
        if words := self.material.spoken(message):
            self._voice.tell(f"{self._services.phrases.say('turn.heard')}\n{quote_block(words)}")
