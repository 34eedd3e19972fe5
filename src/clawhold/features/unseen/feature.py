"""Under `edits`, asking about the files that a sandbox could not forbid because they were new."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from clawhold.bridge.plugin import (
    Feature,
    Job,
    Options,
    Questions,
    Reply,
    Tasks,
    Threads,
    notes_folder,
    show_folder,
    show_in_brief,
)
from clawhold.features.unseen.files import Approved, Baseline, Stamps
from clawhold.hosts.asking import Action, Choice, Decision, Owner
from clawhold.hosts.host import Event, ToolEnded, Turn
from clawhold.hosts.policy import EDITING, real_path
from clawhold.store.store import Store

_CLOCK_TICK = 10_000_000
"""Nanoseconds by which a file's time can lag behind the clock."""
_NOT_DECIDED = Decision(False, "The turn ended before the owner had seen its new files.")


class UnseenFiles(Feature):
    """Asks before anything leaves the sandbox, and as the turn ends.

    The baseline stays stored until that is settled, so after a crash, or if the owner does not
    answer, the question comes again before the next turn starts.
    """

    def __init__(
        self,
        questions: Questions,
        store: Store,
        threads: Threads,
        tasks: Tasks,
        options: Options,
        kept_in: Path,
    ) -> None:
        self._questions = questions
        self._store = store
        self._threads = threads
        self._tasks = tasks
        self._options = options
        self._kept_in = kept_in
        self._baseline = store.optional_fact("unseen_files", Baseline)
        self._approved: list[Approved] = []
        self._running: list[Approved] = []
        self._one_at_a_time = asyncio.Lock()
        self._asking: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._ask_between_turns()

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if self._asking:
            self._asking.cancel()
        if self._baseline.value:
            await self._settle(job, turn.owner)
            self._baseline.set(None)
        if turn.permissions not in EDITING or not turn.tools:
            return turn
        self._approved.clear()
        self._baseline.set(await asyncio.to_thread(Baseline.take, turn.policy))
        guarded = _GuardedOwner(turn.owner, lambda action: self._let_out(job, turn.owner, action))
        return replace(turn, owner=guarded)

    def see(self, job: Job, event: Event) -> None:
        if isinstance(event, ToolEnded):
            self._approved += (each._replace(ended=time.time_ns()) for each in self._running)
            self._running.clear()

    async def after_turn(self, job: Job) -> None:
        self._running.clear()
        if await self._unseen():
            self._ask_between_turns()
        elif self._baseline.value:
            self._baseline.set(None)

    async def _let_out(self, job: Job, owner: Owner, action: Action) -> bool:
        """Called after the owner's yes, since the sandbox may go on writing while they think."""
        if action.kind in ("run", "use"):
            await self._settle(job, owner)
        if action.kind in ("run", "use") or action.paths:
            paths = [real_path(path) for path in action.paths]
            self._running.append(Approved(time.time_ns() - _CLOCK_TICK, 0, paths))
        return job.is_active

    async def _settle(self, job: Job, owner: Owner) -> None:
        async with self._one_at_a_time:
            while files := await self._unseen():
                decision = await owner.ask(await self._question(files))
                if not job.is_active:
                    raise asyncio.CancelledError
                await self._follow(files, keeps=decision.is_granted)

    def _ask_between_turns(self) -> None:
        async def ask() -> None:
            if not (files := await self._unseen()):
                return
            reply = Reply(
                self._questions,
                self._options.question_timeout,
                self._threads.place(self._threads.main),
            )
            question = await self._question(files)
            shown = await asyncio.to_thread(show_in_brief, question, reply.phrases)
            if (keeps := await reply.confirm(shown)) is not None:
                await asyncio.shield(self._follow(files, keeps=keeps))
                if keeps:
                    reply.say(reply.phrases.say("unseen.kept"))
                if not await self._unseen():
                    self._baseline.set(None)

        # A turn that waits asks for itself.
        if self._baseline.value and not self._threads.main.queue.current:
            self._asking = self._tasks.spawn(ask())

    async def _unseen(self) -> Stamps:
        if not (baseline := self._baseline.value):
            return {}
        notes = notes_folder(self._options.workdir)
        files = await asyncio.to_thread(baseline.unseen, notes)
        return {
            file: stamp
            for file, stamp in files.items()
            if not any(each.explains(file, stamp) for each in self._approved)
        }

    async def _question(self, files: Stamps) -> Action:
        baseline = self._baseline.value
        assert baseline
        return Action("keep", await asyncio.to_thread(baseline.show, files), folder=baseline.folder)

    async def _follow(self, files: Stamps, *, keeps: bool) -> None:
        baseline = self._baseline.value
        assert baseline
        if keeps:
            self._baseline.set(structs.replace(baseline, seen=baseline.seen | files))
            return
        folder = self._kept_in / secrets.token_hex(6)
        await asyncio.to_thread(baseline.move_away, files, folder)
        with self._store.transaction():
            self._questions.line.tell("unseen.reverted", folder=show_folder(folder))
            self._store.tell_next_turn(
                "Your owner had new hidden or settings files of yours removed."
            )


class _GuardedOwner(Owner):
    """The owner, with a last check after each of their yeses."""

    def __init__(self, owner: Owner, check: Callable[[Action], Awaitable[bool]]) -> None:
        self._owner = owner
        self._check = check

    async def approve(self, action: Action) -> bool:
        return (await self.ask(action)).is_granted

    async def choose(self, choice: Choice) -> list[str]:
        return await self._owner.choose(choice)

    async def ask(self, question: Action | Choice) -> Decision:
        decision = await self._owner.ask(question)
        if isinstance(question, Action) and decision.is_granted and not await self._check(question):
            return _NOT_DECIDED
        return decision
