"""The owner's messages that join a running turn, in place of waiting for it to end."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from clawhold.bridge.job import Job, Phase
from clawhold.bridge.outbox import Posted
from clawhold.bridge.services import Services
from clawhold.bridge.turn.voice import Voice
from clawhold.commands.recognition import slash_text
from clawhold.hosts.host import FollowUp
from clawhold.protocol.messages import Message
from clawhold.store.inbox import State

_SEEN = "👀"


class Steering:
    """Offers follow-ups to the host. Each keeps its place in the queue until it is taken up."""

    def __init__(
        self,
        services: Services,
        job: Job,
        voice: Voice,
        prepare: Callable[[Job], Coroutine[Any, Any, FollowUp]],
        leave_queue: Callable[[Job], object],
    ) -> None:
        self.follow_ups: asyncio.Queue[FollowUp] = asyncio.Queue()
        self._services = services
        self._job = job
        self._voice = voice
        self._prepare = prepare
        self._leave_queue = leave_queue
        self._offered: dict[str, Job] = {}
        self._passed_on: dict[str, FollowUp] = {}
        self._unprepared: asyncio.Queue[Job] = asyncio.Queue()
        self._question: Posted | None = None
        self._task: asyncio.Task[None] | None = None

    def expect_reply_to(self, question: Posted) -> None:
        self._question = question

    def consider(self, waiting: Job) -> None:
        """Offer a waiting job to the turn, if it is meant for it."""
        if not (self._services.host.steers and self._job.role == "owner" and self._job.is_active):
            return
        if waiting.phase is not Phase.QUEUED or waiting.command or waiting.request:
            return
        me = self._services.me
        if self._services.has_host_commands and any(slash_text(m, me) for m in waiting.messages):
            return  # It may be a command, and a host runs one only at the start of a turn.
        if any(map(self._is_meant_for_turn, waiting.messages)):
            waiting.enter(Phase.OFFERED)
            self._offered[waiting.id] = waiting
            self._unprepared.put_nowait(waiting)
            self._task = self._task or self._services.tasks.spawn_watched(self._pass_on())
            if self._question and self._question.came_before(waiting.messages[-1]):
                self._question = None

    def taken_up(self, follow_up_id: str) -> None:
        """From here on it is a part of the turn, and shares its outcome."""
        joined = self._offered.pop(follow_up_id, None)
        if not joined or joined.phase is not Phase.OFFERED:
            return
        self._job.messages += joined.messages
        self._leave_queue(joined)
        self._services.store.inbox.move(self._job.items, State.RUNNING)
        self._services.tasks.spawn(self._services.store.flush())
        joined.enter(Phase.DONE)
        self._services.outbox.react(joined.chat_id, joined.messages[-1].id, _SEEN)

    def recall(self, job: Job) -> None:
        """Take an offer back. If a part of the job is left, that waits again."""
        if self._offered.pop(job.id, None) and job.phase is Phase.OFFERED:
            job.enter(Phase.QUEUED)
        if follow_up := self._passed_on.pop(job.id, None):
            follow_up.recalled.set()
            for each in [self.follow_ups.get_nowait() for _ in range(self.follow_ups.qsize())]:
                if each is not follow_up:
                    self.follow_ups.put_nowait(each)

    def close(self) -> None:
        """What the host has not taken up waits again."""
        if self._task:
            self._task.cancel()
        for offered in self._offered.values():
            if offered.phase is Phase.OFFERED:
                offered.enter(Phase.QUEUED)
        self._offered.clear()

    def _is_meant_for_turn(self, message: Message) -> bool:
        if self._services.settings.follow_ups == "steer":
            return True
        if not message.quote:
            return self._question is not None and self._question.came_before(message)
        own = [m.id for job in (self._job, *self._offered.values()) for m in job.messages]
        return message.quote.message_id in {*own, *self._voice.sent_ids}

    async def _pass_on(self) -> None:
        """One at a time, so that a follow-up with a download is not overtaken."""
        while True:
            offered = await self._unprepared.get()
            follow_up = await self._prepare(offered)
            if offered.phase is Phase.OFFERED:
                self._passed_on[offered.id] = follow_up
                self.follow_ups.put_nowait(follow_up)
