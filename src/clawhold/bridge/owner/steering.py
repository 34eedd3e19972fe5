"""The owner's messages that join a running turn, in place of waiting for it to end."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.queue.state import Phase
from clawhold.bridge.sending.outbox import Posted
from clawhold.bridge.turn.voice import Voice
from clawhold.commands.recognition import slash_text
from clawhold.hosts.host import FollowUp
from clawhold.protocol.messages import Me, Message
from clawhold.store.inbox import NEW


class Steering:
    """Offers follow-ups to the host. Each keeps its place in the queue until it is taken up."""

    def __init__(
        self, job: Job, queue: Queue, voice: Voice, settings: ChatSettings, me: Me
    ) -> None:
        self.follow_ups: asyncio.Queue[FollowUp] = asyncio.Queue()
        self._job = job
        self._queue = queue
        self._voice = voice
        self._settings = settings
        self._me = me
        self._unprepared: asyncio.Queue[Job] = asyncio.Queue()
        self._passed_on: dict[str, FollowUp] = {}
        self._question: Posted | None = None

    def expect_reply_to(self, question: Posted) -> None:
        self._question = question

    def offer_what_waits(self) -> None:
        # What comes after a `/new` is meant for another conversation.
        for job in itertools.takewhile(lambda job: job.command != NEW, self._queue.jobs):
            if self._may_join(job) and any(map(self._is_meant_for_turn, job.messages)):
                self._queue.advance(job, Phase.OFFERED)
                self._unprepared.put_nowait(job)
                if self._question and self._question.came_before(job.messages[-1]):
                    self._question = None

    async def pass_on(self, prepare: Callable[[Job], Awaitable[FollowUp | None]]) -> None:
        """One at a time, so that a follow-up with a download is not overtaken."""
        while True:
            job = await self._unprepared.get()
            follow_up = await prepare(job)
            if follow_up and job.phase is Phase.OFFERED:
                self._passed_on[job.id] = follow_up
                self.follow_ups.put_nowait(follow_up)

    def take_up(self, follow_up_id: str) -> Job | None:
        """From here on it is a part of the turn, and shares its outcome."""
        if joined := next((job for job in self._offered if job.id == follow_up_id), None):
            self._job.messages += joined.messages
            self._queue.leave(joined)
        return joined

    def recall(self, message_id: str) -> None:
        """Take back the offer that holds this message. What else it holds waits again."""
        for job in self._offered:
            if all(message.id != message_id for message in job.messages):
                continue
            self._queue.advance(job, Phase.WAITING)
            if follow_up := self._passed_on.pop(job.id, None):
                follow_up.recalled.set()
                for each in [self.follow_ups.get_nowait() for _ in range(self.follow_ups.qsize())]:
                    if each is not follow_up:
                        self.follow_ups.put_nowait(each)

    @property
    def _offered(self) -> list[Job]:
        return [job for job in self._queue.jobs if job.phase is Phase.OFFERED]

    def _may_join(self, job: Job) -> bool:
        if job.phase is not Phase.WAITING or job.command or job.holds_command or job.request:
            return False
        # Slash text may be a command, and a host runs one only at the start of a turn.
        is_slash_text = any(slash_text(message, self._me) for message in job.messages)
        return self._job.is_active and not (is_slash_text and self._settings.has_host_commands)

    def _is_meant_for_turn(self, message: Message) -> bool:
        if self._settings.follow_ups == "steer":
            return True
        if not message.quote:
            return self._question is not None and self._question.came_before(message)
        own = [m.id for job in (self._job, *self._offered) for m in job.messages]
        return message.quote.message_id in {*own, *self._voice.sent_ids}
