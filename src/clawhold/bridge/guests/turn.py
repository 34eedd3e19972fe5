"""A guest's turn: in an empty folder, with no questions, tools or features."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path

from clawhold.bridge.guests import scratch, word_for_owner
from clawhold.bridge.guests.images import GuestImages
from clawhold.bridge.guests.outcomes import GuestOutcomes
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.tasks import Tasks
from clawhold.bridge.turn.attachments import Downloads
from clawhold.bridge.turn.clocks import Clocks
from clawhold.bridge.turn.instructions import for_guests, standing_instructions
from clawhold.bridge.turn.own_files import read_public_persona
from clawhold.bridge.turn.prompt import Material, Prompt, from_guests, own_words
from clawhold.bridge.turn.running import RunningTurn
from clawhold.hosts.host import Event, Said, Turn
from clawhold.protocol.directory import Room


class GuestTurn(RunningTurn):
    """`home` is the folder with the persona, and `state` the agent's own."""

    def __init__(
        self,
        outcomes: GuestOutcomes,
        queue: Queue,
        clocks: Clocks,
        uploads: Uploads,
        lookups: Lookups,
        *,
        home: Path,
        state: Path,
        model: str,
    ) -> None:
        super().__init__(outcomes, queue, clocks, uploads)
        self._guests = outcomes
        self._lookups = lookups
        self._home, self._state, self._model = home, state, model
        self._material = Material(lookups.me)
        self._room: Room | None = None

    async def _work(self, tasks: Tasks) -> None:
        job, caps, log = self.job, self._guests.caps, self._outcomes.log
        async with caps.slots:
            await caps.owner_first.wait()
            with scratch.new_folder(self._state) as name:
                await self._meet_guests()
                if not self._may_speak():
                    return
                self._begin()
                self._persona = await asyncio.to_thread(read_public_persona, self._home, log)
                images = GuestImages(self._uploads.server, caps.limits.guest_downloads)
                downloads = Downloads(Path(name, "images"), images.download, log, only_images=True)
                self._material.attachments = downloads.descriptions
                (workdir := Path(name, "empty")).mkdir()
                turn = Turn(
                    files=[file for each in job.messages for file in await downloads.fetch(each)],
                    text=own_words(job, self._material),
                    prompt="",
                    role="guest",
                    workdir=workdir,
                    permissions="read-only",
                    model=self._model or None,
                )
                await caps.owner_first.wait()
                await self._follow_host(turn, Path(name))

    async def _meet_guests(self) -> None:
        job, lookups, material, voice = self.job, self._lookups, self._material, self._guests.voice
        if job.in_group:
            await lookups.groups.fresh()  # They may yet withdraw this turn.
            self._room = await lookups.room(job.chat_id)
            if job.expects_reply(material.me):
                material.context = self._store.inbox.context(job.chat_id, job.messages[-1])
        ids = list({message.sender_id for message in material.context + job.messages})
        people = await asyncio.gather(*map(lookups.person, ids))
        material.people = dict(zip(ids, people, strict=True))
        if self._room:
            # Whoever speaks is a member, even if the group's list lacks them.
            speakers = {user_id: person.name for user_id, person in material.people.items()}
            voice.members = speakers | await lookups.members(self._room, but=speakers)
        voice.title = (self._room.title if self._room else people[0].name) or job.chat_id

    def _may_speak(self) -> bool:
        job, caps, material = self.job, self._guests.caps, self._material
        cap = caps.limits.agent_turns_in_a_row
        if job.in_group and self._lookups.group_settings(job.chat_id).muted:
            self._settle()
            self._outcomes.passed_over("muted")
        elif (streak := caps.count_agent_streak(job, material.people, material.me)) > cap:
            self._settle()
            key = "guest.agent_cap" if streak == cap + 1 else ""
            self._outcomes.passed_over("too many for agents in a row", key, count=cap)
        return job.is_active

    def _prompt(self, turn: Turn) -> Prompt:
        job, material = self.job, self._material
        material.context = [each for each in material.context if each.id not in job.recalled]
        basics = [*for_guests(self._room), word_for_owner.INSTRUCTIONS]
        instructions = standing_instructions(self._store.profile.value, self._persona, basics)
        return self._compose(
            material, instructions, from_guests(job, material, self._lookups.now())
        )

    async def _events(self, turn: Turn) -> AsyncGenerator[Event, None]:
        async with contextlib.aclosing(super()._events(turn)) as events:
            async for event in events:
                await self._guests.caps.owner_first.wait()
                yield event

    def _see(self, event: Event, turn: Turn, prompt: Prompt) -> None:
        if isinstance(event, Said):
            self.voice.hear(event, is_quiet=True)
        super()._see(event, turn, prompt)
