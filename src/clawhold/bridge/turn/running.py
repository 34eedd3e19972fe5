"""One turn, from its first download to its one outcome.

A stop, a timeout and a shutdown all go through the queue to `_cancel`. Whichever of that and the
host's answer comes first wins, and nothing is awaited between that test and its effect.
"""

import abc
import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from pathlib import Path

from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.queue.state import Ending, Phase
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.tasks import Tasks, log_fault
from clawhold.bridge.turn.clocks import Clocks
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.prompt import Material, Prompt, Sections, compose
from clawhold.errors import StoreError
from clawhold.hosts.host import (
    Answer,
    Event,
    HostError,
    SessionLostError,
    SessionOpened,
    SurvivorsError,
    Turn,
)
from clawhold.lenient import well_formed
from clawhold.piecewise import Pauses, pause_if_large
from clawhold.protocol.messages import Message
from clawhold.store.inbox import State
from clawhold.store.sessions import Session

_TIMEOUTS = {Ending.TIMEOUT: "timeout", Ending.SILENCE: "silent"}


class RunningTurn(abc.ABC):
    """Takes one job from STARTING to its outcome, and owns the task in which its host runs."""

    def __init__(self, outcomes: Outcomes, queue: Queue, clocks: Clocks, uploads: Uploads) -> None:
        self.job, self.host, self.voice = outcomes.job, outcomes.host, outcomes.voice
        self._outcomes = outcomes
        self._queue = queue
        self._store = outcomes.store
        self._clocks = clocks
        self._uploads = uploads
        self._ending: Ending | None = None
        self._sending = asyncio.Lock()

    @abc.abstractmethod
    async def _work(self, tasks: Tasks) -> None:
        """Gather what the turn needs, and call `_follow_host`."""

    @abc.abstractmethod
    def _prompt(self, turn: Turn) -> Prompt: ...

    @property
    def _session(self) -> Session:
        return self._store.sessions.get(self.job.session_key)

    async def run(self, tasks: Tasks) -> None:
        """Return once the turn has its outcome and its host is gone."""
        clocks = self._clocks
        self._queue.begin_turn(self.job, self._cancel)
        work = self._task = tasks.spawn_watched(self._work(tasks))
        work.add_done_callback(lambda _: clocks.is_over.set())
        try:
            await clocks.is_over.wait()
            survivors = await self._count_survivors()
            # A host that is not done by now ignores its cancellation.
            error = SurvivorsError(1) if not work.done() else work.cancelled() or work.exception()
            if isinstance(error, StoreError):
                raise error
            self._conclude(error if isinstance(error, BaseException) else None, survivors)
        finally:
            work.cancel()
            self._fall_silent()
            clocks.cancel()
            self.voice.typing.end()

    def _begin(self) -> None:
        self.voice.typing.show()
        self._clocks.start()

    async def _follow_host(self, turn: Turn, folder: Path) -> None:
        """`folder` is the turn's own part of clawhold's state, from which it may send files."""
        job = self.job
        self._queue.advance(job, Phase.RUNNING)
        self._store.inbox.move(job.items, State.RUNNING)
        await self.voice.claim_work()
        self._outcomes.note("turn started")
        turn = replace(turn, _send=functools.partial(self._send, folder), _react=self._react)
        try:
            await self._run_host(turn)
        except SessionLostError:
            if not job.is_active or not self._session.id:
                raise
            self._outcomes.session_lost()
            await self._run_host(turn)

    async def _run_host(self, turn: Turn) -> None:
        host, prompt, pauses = self.host, self._prompt(turn), Pauses()
        await pause_if_large(len(prompt.text))
        turn = replace(
            turn,
            prompt=prompt.text,
            instructions=prompt.instructions,
            stop_note=prompt.stop_note,
            messages=prompt.messages,
            sender=prompt.sender,
            conversation=self.job.session_key,
            session=self._session.id_for(host.name),
            is_planning=self._session.is_planning,
        )
        if host.streams:
            self._clocks.listen()
        async with contextlib.aclosing(self._events(turn)) as events:
            async for event in events:
                if self.job.is_active:
                    self._see(event, turn, prompt)
                if self.job.is_active:
                    await pauses.take_if_due()

    def _events(self, turn: Turn) -> AsyncGenerator[Event, None]:
        return self.host.run(turn)

    def _compose(
        self, material: Material, instructions: str, new: Sections, to_tell: Sequence[str] = ()
    ) -> Prompt:
        job, host, session = self.job, self.host, self._session
        # A thread on a host that cannot copy a session begins from the recent messages.
        needs_transcript = not host.remembers or (job.place.thread and not session.id)
        return compose(
            *(job, material, instructions, session, new),
            holds_old_instructions=host.keeps_instructions and bool(session.id_for(host.name)),
            transcript=self._store.sessions.transcript(job.session_key) if needs_transcript else [],
            to_tell=to_tell,
            owner_name=self._store.profile.value.owner_name,
        )

    def _see(self, event: Event, turn: Turn, prompt: Prompt) -> None:
        if self.host.streams:
            self._clocks.listen(event)
        match event:
            case SessionOpened():
                # At once, not with the answer: a stopped first turn keeps its session too.
                self._store.sessions.update(
                    self.job.session_key,
                    host=self.host.name,
                    id=event.id,
                    workdir=self.job.place.workdir,
                    is_borrowed=False,
                    has_named_model=bool(turn.model),
                    # Only an answer shows that the instructions have arrived.
                    briefing=self._session.briefing if turn.session else "",
                )
            case Answer():
                self._settle()
                if not event.had_prompt:
                    briefing = self._session.briefing
                    prompt = replace(prompt, briefing=briefing, notes=frozenset(), told=())
                self._outcomes.answered(event.text, prompt)
                self.voice.typing.end()

    async def _send(self, folder: Path, text: str, file: Path | None, quoted_id: str) -> bool:
        """`Turn.send`: in the order of the calls, and nothing once the turn is over."""
        async with self._sending:
            fragment = None
            if file and self.job.is_active:
                content = await self._uploads.read(file, exempt=folder)
                fragment = await self._uploads.fragment(file.name, content)
            if not self.job.is_active:
                return False
            quoted = self._message(quoted_id)
            if has_text := bool(text.strip()) and not self.voice.is_silence(text):
                self.voice.send(well_formed(text), quoted)
            if fragment:
                self.voice.send([fragment], None if has_text else quoted)
            return has_text or fragment is not None

    async def _react(self, emoji: str, message_id: str) -> bool:
        if (message := self._message(message_id)) and self.job.is_active:
            self.voice.react(message, well_formed(emoji))
            return True
        return False

    def _message(self, message_id: str) -> Message | None:
        """One of the job's, unless its sender has taken it back."""
        heard = (each for each in self.job.messages if each.id not in self.job.recalled)
        return next((each for each in heard if each.id == message_id), None)

    def _cancel(self, why: Ending) -> None:
        """Called again if a weightier reason follows."""
        if not self._ending:
            self._task.cancel()
            self._fall_silent()
            self.voice.typing.end()
        self._ending = why
        if why >= Ending.WITHDRAWN:
            self.voice.take_back()
        if why is Ending.STOP:
            self._store.inbox.move(self.job.items, State.STOPPING)

    async def _count_survivors(self) -> int:
        """Of what the turn began beside its host."""
        return 0

    def _fall_silent(self) -> None:
        """Let nothing new of this turn reach the chat, and nothing more reach the turn."""
        self._clocks.wind_up()
        self.voice.drop_transient()

    def _settle(self) -> None:
        """Decide that the turn is over."""
        self._queue.leave(self.job)
        self._fall_silent()

    def _conclude(self, error: BaseException | None, others: int) -> None:
        """Give a turn that has no outcome yet its own."""
        if self.job.outcome:
            return
        survivors = (others + error.count or None) if isinstance(error, SurvivorsError) else others
        self._settle()
        match self._ending:
            case Ending.STOP:
                self._outcomes.stopped(self._queue.left, survivors)
            case Ending.WITHDRAWN:
                self._outcomes.passed_over("withdrawn")
            case Ending.SHUTDOWN:
                # One that no host has seen stays in the inbox, for the next start.
                if self.job.has_reached_host:
                    self._outcomes.interrupted()
            case Ending.TIMEOUT | Ending.SILENCE as why:
                self._outcomes.timed_out(_TIMEOUTS[why], self._clocks.seconds[why], survivors)
            case None if error and not isinstance(error, HostError):
                log_fault(self._outcomes.log, "a turn", error)
                self._outcomes.failed(HostError(f"{type(error).__name__}: {error}"))
            case None:
                assert error is None or isinstance(error, HostError)
                self._outcomes.failed(error or HostError("It ended without an answer."))
