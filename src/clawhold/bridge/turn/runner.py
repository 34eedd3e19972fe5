"""One turn, from its first download to its one outcome.

A stop, a timeout and a shutdown all go through `end`, which cancels the work. Whichever of `end`
and the host's answer comes first wins, and nothing is awaited between that test and its effect.
"""

import asyncio
import contextlib
import enum
import secrets
import tempfile
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from clawhold.bridge.guests.caps import count_agent_streak
from clawhold.bridge.job import Job
from clawhold.bridge.questions.questions import Questions
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import Countdown
from clawhold.bridge.toolbox import Toolbox
from clawhold.bridge.turn.attachments import Downloads
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.progress import Progress, Typing
from clawhold.bridge.turn.prompt import Material, compose
from clawhold.bridge.turn.session import HostSession
from clawhold.errors import StoreError
from clawhold.hosts.host import (
    Answer,
    Cause,
    HostError,
    Retrying,
    SessionLostError,
    SessionOpened,
    SurvivorsError,
    Turn,
)
from clawhold.store.inbox import State
from clawhold.store.sessions import Note


class Ending(enum.IntEnum):
    """Where two come together, the one further down decides the outcome."""

    SHUTDOWN = enum.auto()
    SILENCE = enum.auto()
    TIMEOUT = enum.auto()
    WITHDRAWN = enum.auto()
    """Its message was recalled, or its group dissolved."""
    STOP = enum.auto()


class TurnRunner:
    def __init__(self, services: Services, job: Job, leave_queue: Callable[[], int]) -> None:
        """`leave_queue` takes the job out of its queue, and returns how many messages wait."""
        self.job = job
        self.has_reached_host = False
        self.questions = Questions(services, self._clocks_stopped)
        self._services = services
        self._leave_queue = leave_queue
        self._is_owners = job.chat_id == services.me.owner_chat
        self._model = services.settings.model
        self._outcomes = Outcomes(services, job)
        self._session = HostSession(services, job.chat_id, self._outcomes.tell_owner)
        self._toolbox = Toolbox(services, job.messages[0].id)
        self._typing = Typing(services, job)
        self._progress = Progress(services)
        self._deadline = Countdown(services.tasks, lambda: self.end(Ending.TIMEOUT))
        self._silence = Countdown(services.tasks, lambda: self.end(Ending.SILENCE))
        self._is_over = asyncio.Event()
        self._winding_up = Countdown(services.tasks, self._is_over.set)
        self._ending: Ending | None = None
        self._is_settled = False
        self._work = asyncio.create_task(self._as_owner() if self._is_owners else self._as_guest())
        self._work.add_done_callback(lambda _: self._is_over.set())

    def end(self, why: Ending) -> None:
        if self._is_settled:
            return
        if not self._ending:
            self._work.cancel()
            self._silence_output()
            self._typing.end()
        self._ending = max(why, self._ending or why)

    async def finish(self) -> None:
        """Wait until the turn has its outcome and its host is gone."""
        try:
            await self._is_over.wait()
            if not self._is_settled:
                self._conclude()
            elif isinstance(error := self._error(), StoreError):
                raise error
            elif error and not self._outcomes.is_closed:  # Its answer was of no use.
                self._fail(error)
        finally:
            self._work.cancel()
            self._silence_output()
            self._winding_up.cancel()
            self._typing.end()

    async def _as_owner(self) -> None:
        services, material = self._services, Material()
        self._begin()
        self._progress.begin()
        folder = services.folder / "attachments" / secrets.token_hex(6)
        turn = Turn(
            text="",
            prompt="",
            workdir=services.settings.workdir,
            permissions=services.options.permissions,
            tools=await self._toolbox.open() if services.host.mounts_tools else (),
            owner=self.questions,
        )
        await self._run(turn, material, Downloads(services, folder, is_owners=True))

    async def _as_guest(self) -> None:
        services = self._services
        async with services.guest_slots:
            material = await self._meet_guests()
            if not self._may_speak(material):
                return
            self._begin()
            with tempfile.TemporaryDirectory(
                prefix="guest-", ignore_cleanup_errors=True
            ) as scratch:
                workdir = Path(scratch, "empty")
                workdir.mkdir()
                turn = Turn(
                    text="", prompt="", role="guest", workdir=workdir, permissions="read-only"
                )
                downloads = Downloads(services, Path(scratch, "images"), is_owners=False)
                await self._run(turn, material, downloads)

    async def _meet_guests(self) -> Material:
        job, services, material = self.job, self._services, Material()
        if job.in_group:
            material.room = await services.lookups.room(job.chat_id)
            if job.expects_reply(services.me):
                material.context = services.store.inbox.context(job.chat_id, job.messages[-1])
        ids = list({message.sender_id for message in material.context + job.messages})
        people = await asyncio.gather(*map(services.lookups.person, ids))
        material.people = dict(zip(ids, people, strict=True))
        job.title = (material.room.title if material.room else people[0].name) or job.chat_id
        return material

    def _may_speak(self, material: Material) -> bool:
        services, cap = self._services, self._services.limits.agent_turns_in_a_row
        if self.job.in_group and services.lookups.group_settings(self.job.chat_id).muted:
            self._settle()
            self._outcomes.passed_over("muted")
        elif (streak := count_agent_streak(services, self.job, material.people.values())) > cap:
            notice = services.phrases.say("guest.agent_cap", count=cap) if streak == cap + 1 else ""
            self._settle()
            self._outcomes.passed_over("too many for agents in a row", notice)
        return not self._is_settled

    def _begin(self) -> None:
        self._typing.show()
        self._deadline.start(self._services.options.turn_timeout)

    async def _run(self, turn: Turn, material: Material, downloads: Downloads) -> None:
        services, job = self._services, self.job
        for message in job.messages:
            if message.attachments:
                material.attachments[message.id] = await downloads.fetch(message)
        turn = replace(
            turn,
            text="\n".join(message.text for message in job.messages),
            conversation=job.chat_id,
            files=[file for m in job.messages for file in downloads.files.get(m.id, [])],
        )
        # From here on, a crash must not run it again.
        services.store.inbox.move(job.messages, State.RUNNING)
        self.has_reached_host = True
        services.log.info("%s: turn started", services.label(job.chat_id))
        if self._is_owners and self._session.cannot_follow_to(turn.workdir):
            self._session.give_up("turn.session_left")
        try:
            await self._follow_host(turn, material)
        except SessionLostError:
            if self._ending or not self._session.saved.id:
                raise
            self._session.give_up("turn.session_lost")
            await self._follow_host(turn, material)

    async def _follow_host(self, turn: Turn, material: Material) -> None:
        services, host = self._services, self._services.host
        session = self._session.saved
        prompt = compose(services, self.job, material, session)
        turn = replace(
            turn,
            prompt=prompt.text,
            instructions=prompt.instructions,
            session=session.id_for(host.name),
            model=self._model or self._session.model_to_restore(),
        )
        self._heard_from_host()
        async with contextlib.aclosing(host.run(turn)) as events:
            async for event in events:
                if self._ending or self._is_settled:
                    continue
                if not isinstance(event, Retrying):  # Retrying for ever is being stuck, too.
                    self._heard_from_host()
                if self._is_owners:
                    self._progress.see(event)
                if isinstance(event, SessionOpened):
                    self._session.keep(event, turn)
                elif isinstance(event, Answer):
                    self._settle()
                    self._outcomes.answered(event.text, prompt)
                    self._typing.end()
                    services.settings.model_worked(self._model)

    def _heard_from_host(self) -> None:
        if self._services.host.streams:
            self._silence.start(self._services.limits.silence)

    @contextlib.contextmanager
    def _clocks_stopped(self) -> Iterator[None]:
        clocks = (self._deadline, self._silence, self._progress.timer)
        for clock in clocks:
            clock.pause()
        try:
            yield
        finally:
            for clock in clocks:
                clock.resume()

    def _silence_output(self) -> None:
        """Let nothing more of this turn reach the chat."""
        self._deadline.cancel()
        self._silence.cancel()
        self._progress.timer.cancel()
        self.questions.close()
        self._toolbox.close()
        self._services.outbox.withdraw(self.job.chat_id)
        self._winding_up.start(self._services.limits.winding_up)

    def _settle(self) -> int:
        self._is_settled = True
        self._silence_output()
        return self._leave_queue()

    def _error(self) -> BaseException | None:
        if not self._work.done():
            return SurvivorsError(1)  # The host ignores its cancellation.
        return None if self._work.cancelled() else self._work.exception()

    def _conclude(self) -> None:
        """Give a turn that has no answer its outcome."""
        error = self._error()
        if isinstance(error, StoreError):
            raise error
        survivors = error.count if isinstance(error, SurvivorsError) else 0
        waiting = self._settle()
        match self._ending:
            case Ending.STOP:
                self._outcomes.stopped(waiting, survivors)
            case Ending.WITHDRAWN:
                self._outcomes.passed_over("withdrawn")
            case Ending.SHUTDOWN:
                if self.has_reached_host:  # Otherwise it stays in the inbox, for the next start.
                    self._outcomes.interrupted()
            case Ending.TIMEOUT | Ending.SILENCE:
                self._time_out(survivors)
            case None:
                self._fail(error or HostError("It ended without an answer."))

    def _time_out(self, survivors: int) -> None:
        services, phrases = self._services, self._services.phrases
        key, seconds = "timeout", services.options.turn_timeout
        if self._ending is Ending.SILENCE:
            key, seconds = "silent", services.limits.silence
        if survivors or (self.has_reached_host and not services.host.stoppable):
            key = "abandoned"
        time = phrases.duration(seconds)
        summary = phrases.say(f"failure.{key}", time=time, host=services.host.name)
        self._outcomes.failed(key, summary, note=Note.INTERRUPTED)

    def _fail(self, error: BaseException) -> None:
        services, phrases = self._services, self._services.phrases
        if not isinstance(error, HostError):
            # Only the frames are logged: the error's own words may quote the message.
            frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
            services.log.error("a turn raised %s\n%s", type(error).__name__, frames)
            error = HostError(f"{type(error).__name__}: {error}")
        summary = phrases.say(f"failure.{error.cause}", host=services.host.name)
        may_be_the_model = self._is_owners and error.cause in (Cause.CRASH, Cause.USAGE_LIMIT)
        if may_be_the_model and services.settings.model_failed(self._model):
            summary += " " + phrases.say("setting.reverted", model=self._model)
        self._outcomes.failed(error.cause, summary, str(error))
