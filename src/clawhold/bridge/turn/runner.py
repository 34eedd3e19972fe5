"""One turn, from its first download to its one outcome.

A stop, a timeout and a shutdown all go through `end`, which cancels the work. Whichever of `end`
and the host's answer comes first wins, and nothing is awaited between that test and its effect.
"""

import asyncio
import contextlib
import enum
import secrets
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from clawhold.bridge.feature import OwnerTurn
from clawhold.bridge.guests import scratch
from clawhold.bridge.job import Job, Phase
from clawhold.bridge.questions.questions import Questions
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import Countdown
from clawhold.bridge.turn.briefing import Briefing
from clawhold.bridge.turn.clocks import Clocks
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.own_files import hide_notes_from_git, notes_folder
from clawhold.bridge.turn.progress import Progress, Typing
from clawhold.bridge.turn.prompt import Prompt
from clawhold.bridge.turn.sending import Sender
from clawhold.bridge.turn.session import HostSession
from clawhold.bridge.turn.steering import Steering
from clawhold.bridge.turn.voice import Voice
from clawhold.errors import StoreError
from clawhold.hosts.asking import Action, Decision
from clawhold.hosts.host import (
    Answer,
    Compacted,
    Event,
    HostError,
    Planning,
    Said,
    SessionLostError,
    SessionOpened,
    SessionOpenError,
    SurvivorsError,
    TakenUp,
    Turn,
)
from clawhold.hosts.planning import permit_while_planning
from clawhold.hosts.policy import Policy
from clawhold.piecewise import Pauses
from clawhold.store.inbox import State


class Ending(enum.IntEnum):
    """Why a turn is cancelled. Where two come together, the one further down decides."""

    SHUTDOWN = enum.auto()
    SILENCE = enum.auto()
    TIMEOUT = enum.auto()
    WITHDRAWN = enum.auto()
    """Its message was recalled, or its group dissolved or given settings that rule it out."""
    STOP = enum.auto()


class TurnRunner:
    """Takes one job from STARTING to DONE, and owns the task in which its host runs."""

    def __init__(self, services: Services, job: Job, leave_queue: Callable[[Job], int]) -> None:
        """`leave_queue` moves a job to ENDING, and returns how many messages still wait."""
        self.job = job
        self._services = services
        self._leave_queue = leave_queue
        self._host = services.host
        """A guest's turn keeps its host, even if the owner changes to another meanwhile."""
        self._model = services.settings.model
        self._voice = Voice(services, job)
        self._outcomes = Outcomes(services, job, self._voice)
        self._session = HostSession(services, job.chat_id, self._outcomes.tell_owner)
        self._typing = Typing(services, job)
        self._progress = Progress(services, self._voice)
        self._clocks = Clocks(
            services, lambda: self.end(Ending.TIMEOUT), lambda: self.end(Ending.SILENCE)
        )
        settings, notes = services.settings, notes_folder(services.options.workdir)
        self._policy = Policy(settings.permissions, settings.workdir, notes, services.private)
        self.questions = Questions(services, self._policy, self._voice, self._waiting_for_owner)
        self.steering = Steering(
            services, job, self._voice, lambda later: self._briefing.follow_up(later), leave_queue
        )
        self._is_over = asyncio.Event()
        self._winding_up = Countdown(services.tasks, self._is_over.set)
        self._ending: Ending | None = None
        self._dying: list[Awaitable[int]] = []
        """What the turn began through a feature, and a stop is ending."""
        job.enter(Phase.STARTING)
        work = self._as_owner() if job.role == "owner" else self._as_guest()
        self._work = services.tasks.spawn_watched(work)
        self._work.add_done_callback(lambda _: self._is_over.set())

    def end(self, why: Ending) -> None:
        if self.job.is_active:
            self.job.enter(Phase.CANCELLING)
            self._work.cancel()
            self._fall_silent()
            self._typing.end()
        if self.job.phase is Phase.CANCELLING:
            if why is Ending.STOP and self._ending is not Ending.STOP:
                self._dying = self._services.features.stop_work_of(self.job)
            self._ending = max(why, self._ending or why)
            if self._ending >= Ending.WITHDRAWN:
                self._services.outbox.take_back(self.job.chat_id, self.job.id)

    async def finish(self) -> None:
        """Wait until the turn has its outcome and its host is gone."""
        try:
            with self._services.awake.held():
                await self._is_over.wait()
            survivors = sum([await dying for dying in self._dying])
            if isinstance(error := self._error(), StoreError):
                raise error
            if Phase.ENDING not in self.job.entered:
                self._conclude(error, survivors)
            elif error and self.job.phase is Phase.ENDING:  # Its answer was of no use.
                self._outcomes.failed(error, self._model)
        finally:
            self._work.cancel()
            self._fall_silent()
            self._winding_up.cancel()
            self._typing.end()

    async def _as_owner(self) -> None:
        services = self._services
        folder = services.folder / "attachments" / secrets.token_hex(6)
        self._briefing = Briefing(services, self.job, self._voice, folder)
        self._begin()
        if self.job.is_awaited:
            self._progress.begin()
        turn = Turn(
            text="",
            prompt="",
            workdir=self._policy.workdir,
            permissions=self._policy.permissions,
            notes_folder=self._policy.notes_folder,
            private_folders=self._policy.private_folders,
            attachments_folder=folder,
            owner=self.questions,
            follow_ups=self.steering.follow_ups,
        )
        if services.host.mounts_tools:
            toolbox = services.toolbox
            turn = replace(turn, tools=toolbox.command, answer_mcp=toolbox.answer_mcp)
        try:
            await self._run(turn, folder)
        finally:
            hide_notes_from_git(services.options.workdir)

    async def _permit(self, turn: Turn, action: Action) -> Decision:
        """For clawhold's own tools, which the host's plan mode knows nothing of."""
        if self._session.saved.is_planning:
            return await permit_while_planning(turn, action)
        return await turn.permit(action)

    async def _as_guest(self) -> None:
        services = self._services
        async with services.guests.slots:
            with scratch.new_folder(services.folder) as name:
                self._briefing = Briefing(services, self.job, self._voice, Path(name, "images"))
                await self._briefing.meet_guests()
                if not self._may_speak():
                    return
                self._begin()
                (workdir := Path(name, "empty")).mkdir()
                turn = Turn(
                    text="", prompt="", role="guest", workdir=workdir, permissions="read-only"
                )
                await self._run(turn, Path(name))

    def _may_speak(self) -> bool:
        services, cap = self._services, self._services.limits.agent_turns_in_a_row
        speakers = self._briefing.material.people
        if self.job.in_group and services.lookups.group_settings(self.job.chat_id).muted:
            self._settle()
            self._outcomes.passed_over("muted")
        elif (streak := services.guests.count_agent_streak(self.job, speakers, services.me)) > cap:
            notice = services.phrases.say("guest.agent_cap", count=cap) if streak == cap + 1 else ""
            self._settle()
            self._outcomes.passed_over("too many for agents in a row", notice)
        return self.job.is_active

    def _begin(self) -> None:
        self._typing.show()
        self._clocks.start()

    async def _run(self, turn: Turn, folder: Path) -> None:
        services, job = self._services, self.job
        await self._briefing.read_own_files()
        files = await self._briefing.fetch_attachments(job)
        turn = replace(turn, text=self._briefing.text, conversation=job.chat_id, files=files)
        turn = replace(turn, _send=Sender(services, job, self._voice, folder).send)
        if job.role == "owner":
            turn = await services.features.before_turn(job, turn)
            if services.host.mounts_tools:
                permit = partial(self._permit, turn)
                services.toolbox.lend(OwnerTurn(job, turn.workdir, self._voice, permit))
        job.enter(Phase.RUNNING)
        # From here on, a crash must not run it again.
        services.store.inbox.move(job.items, State.RUNNING)
        await services.store.flush()
        services.log.info("%s: turn started", services.label(job.chat_id))
        try:
            await self._follow_host(turn)
        except SessionLostError:
            if not job.is_active or not self._session.saved.id:
                raise
            self._session.give_up("turn.session_lost")
            await self._follow_host(turn)

    async def _follow_host(self, turn: Turn) -> None:
        host, prompt = self._host, self._briefing.prompt()
        turn = replace(
            turn,
            prompt=prompt.text,
            instructions=prompt.instructions,
            stop_note=prompt.stop_note,
            session=self._session.saved.id_for(host.name),
            copies_session=self.job.copies_session,
            is_planning=self._session.saved.is_planning,
            model=self._model or self._session.model_to_restore(),
        )
        if turn.compacts and not turn.session:
            self._settle()
            self._outcomes.passed_over("no session", self._services.phrases.say("compact.nothing"))
            return
        self._clocks.expect_host()
        pauses = Pauses()
        async with contextlib.aclosing(host.run(turn)) as events:
            async for event in events:
                if self.job.is_active:
                    self._see(event, turn, prompt)
                if self.job.is_active:
                    await pauses.take_if_due()

    def _see(self, event: Event, turn: Turn, prompt: Prompt) -> None:
        self._clocks.see(event)
        if turn.role == "owner":
            self._progress.see(event)
            self._services.features.see(event)
            if self._services.host.streams:
                self._services.toolbox.see(event)
        match event:
            case SessionOpened():
                self._session.keep(event, turn)
            case Said():
                if (posted := self._voice.hear(event)) and event.kind == "question":
                    self.steering.expect_reply_to(posted)
            case Planning():
                self._services.store.sessions.update(self.job.chat_id, is_planning=event.is_on)
            case TakenUp():
                self.steering.taken_up(event.id)
            case Compacted():
                self._settle()
                self._outcomes.compacted(event)
                self._typing.end()
            case Answer():
                self._settle()
                if not event.had_prompt:
                    briefing = self._session.saved.briefing
                    prompt = replace(prompt, briefing=briefing, notes=frozenset(), news=())
                self._outcomes.answered(event.text, prompt)
                self._typing.end()
                if turn.role == "owner":
                    self._services.settings.model_worked(self._model)

    @contextlib.contextmanager
    def _waiting_for_owner(self) -> Iterator[None]:
        with self._clocks.paused(), self._progress.timer.paused():
            yield

    def _fall_silent(self) -> None:
        """Let nothing new of this turn reach the chat, and nothing more reach the turn."""
        services = self._services
        self._clocks.cancel()
        self._progress.timer.cancel()
        self.questions.close()
        self.steering.close()
        if self.job.role == "owner":
            services.toolbox.take_back()
        services.outbox.drop_fleeting(self.job.chat_id)
        self._winding_up.start(services.limits.winding_up)

    def _settle(self) -> int:
        """Decide that the turn is over. Returns how many messages wait."""
        if self.job.is_active:
            self.questions.withdraw()
        waiting = self._leave_queue(self.job)
        self._fall_silent()
        return waiting

    def _error(self) -> BaseException | None:
        if not self._work.done():
            return SurvivorsError(1)  # The host ignores its cancellation.
        return None if self._work.cancelled() else self._work.exception()

    def _conclude(self, error: BaseException | None, survivors: int) -> None:
        """Give a turn that has no answer its outcome."""
        survivors += error.count if isinstance(error, SurvivorsError) else 0
        waiting = self._settle()
        match self._ending:
            case Ending.STOP:
                self._outcomes.stopped(waiting, survivors)
            case Ending.WITHDRAWN:
                self._outcomes.passed_over("withdrawn")
            case Ending.SHUTDOWN:
                # One that no host has seen stays in the inbox, for the next start.
                if self.job.has_reached_host:
                    self._outcomes.interrupted()
            case Ending.TIMEOUT | Ending.SILENCE:
                self._outcomes.timed_out(survivors, was_silent=self._ending is Ending.SILENCE)
            case None if isinstance(error, SessionOpenError) and self.job.role == "owner":
                self._outcomes.found_session_open()
            case None:
                self._outcomes.failed(
                    error or HostError("It ended without an answer."), self._model
                )
