"""Under `edits`, asking about the files that a sandbox could not forbid because they were new."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from clawhold.bridge.plugin import (
    Feature,
    Job,
    Options,
    Place,
    Questions,
    Reply,
    Tasks,
    Threads,
    notes_folder,
    show_folder,
    show_in_brief,
)
from clawhold.features.side_turns import is_side_turn
from clawhold.features.unseen.files import Baseline, Stamps, move_away
from clawhold.features.unseen.watch import Watch
from clawhold.hosts.asking import Action, Choice, Decision, Owner
from clawhold.hosts.host import Event, FolderChanged, ToolEnded, Turn
from clawhold.hosts.policy import EDITING, real_path
from clawhold.store.store import Store

_NOT_DECIDED = Decision(False, "The turn ended before the owner had seen its new files.")
_REMOVED = "Your owner had new hidden or settings files of yours removed."


class UnseenFiles(Feature):
    """Asks before anything leaves the sandbox, and as the turn ends.

    A folder's baseline stays stored until that is settled, so after a crash, or if the owner does
    not answer, the question comes again before the next turn there.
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
        self._notes = notes_folder(options.workdir)
        self._baselines = store.fact("unseen_files_by_folder", list[Baseline], [])
        self._watches: dict[Path, Watch] = {}
        self._guarded: dict[str, list[asyncio.Task[None]]] = {}
        """The jobs under `edits`, each with the baselines that it did not wait for."""
        self._side_turns: set[str] = set()

    def start(self) -> None:
        for baseline in self._baselines.value:
            self._ask_between_turns(self._watch(baseline.folder))

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if is_side_turn(job, turn):
            self._side_turns.add(job.id)
            return turn
        (watch := self._watch(real_path(turn.workdir))).enter(job.id)
        await self._settle(watch, job, turn.owner)
        if turn.permissions not in EDITING or not turn.tools:
            if self._guarded.keys().isdisjoint(watch.jobs):
                watch.start_from(None)
            return turn
        watch.start_from(await asyncio.to_thread(Baseline.take, turn.policy))
        self._guarded[job.id] = []
        guarded = _GuardedOwner(turn.owner, lambda action: self._let_out(job, turn.owner, action))
        return replace(turn, owner=guarded)

    def see(self, job: Job, event: Event) -> None:
        match event:
            case ToolEnded():
                for watch in self._watches_of(job):
                    watch.end_approved(job.id)
            case FolderChanged() if job.id in self._guarded:
                (watch := self._watch(real_path(event.folder))).enter(job.id)
                self._guarded[job.id].append(self._tasks.spawn(self._join(watch, time.time_ns())))

    async def after_turn(self, job: Job) -> None:
        self._side_turns.discard(job.id)
        await self._catch_up(job)
        self._guarded.pop(job.id, None)
        for watch in self._watches_of(job):
            watch.leave(job.id)
            if await watch.unseen():
                self._ask_between_turns(watch)
            else:
                self._close(watch)

    async def settle_in(self, folder: Path) -> bool:
        """Ask before an idle folder's files go anywhere else. False if the owner leaves it open."""
        watches = [each for each in self._watches.values() if each.folder.is_relative_to(folder)]
        for watch in watches:
            await self._ask(watch)
        return not any([await watch.unseen() for watch in watches])

    def _watch(self, folder: Path) -> Watch:
        return self._watches.setdefault(folder, Watch(folder, self._baselines, self._notes))

    def _watches_of(self, job: Job) -> list[Watch]:
        return [watch for watch in self._watches.values() if job.id in watch.jobs]

    def _close(self, watch: Watch) -> None:
        """Nothing is unseen, but another turn may have come since that was looked at."""
        if not watch.jobs and self._watches.get(watch.folder) is watch:
            self._watches.pop(watch.folder).start_from(None)

    async def _join(self, watch: Watch, moment_ns: int) -> None:
        baseline = await asyncio.to_thread(Baseline.as_it_was, watch.folder, self._notes, moment_ns)
        if not watch.baseline:
            watch.start_from(baseline)

    async def _catch_up(self, job: Job) -> None:
        for joining in self._guarded.get(job.id, ()):
            await asyncio.shield(joining)

    async def _let_out(self, job: Job, owner: Owner, action: Action) -> bool:
        """Called after the owner's yes, since the sandbox may go on writing while they think."""
        await self._catch_up(job)
        runs = action.kind in ("run", "use")
        for watch in self._watches_of(job) if runs else ():
            await self._settle(watch, job, owner)
        for watch in self._watches_of(job) if runs or action.paths else ():
            watch.begin_approved(job.id, [real_path(path) for path in action.paths])
        return job.is_active

    async def _settle(self, watch: Watch, job: Job, owner: Owner) -> None:
        async with watch.one_at_a_time:
            while files := await watch.unseen():
                decision = await owner.ask(await watch.question(files))
                if not job.is_active:
                    raise asyncio.CancelledError
                await self._follow(watch, files, job.place, keeps=decision.is_granted)

    def _ask_between_turns(self, watch: Watch) -> None:
        # A turn that waits asks for itself.
        jobs = filter(None, (thread.queue.current for thread in self._threads))
        places = (job.place for job in jobs if job.id not in self._side_turns)
        if not watch.jobs and watch.folder not in map(real_path, map(self._threads.folder, places)):
            watch.asking = self._tasks.spawn(self._ask(watch))

    async def _ask(self, watch: Watch) -> None:
        if files := await watch.unseen():
            (thread, *_) = *self._threads.working_in(watch.folder), self._threads.main
            place = self._threads.place(thread)
            reply = Reply(self._questions, self._options.question_timeout, place)
            question = await watch.question(files)
            shown = await asyncio.to_thread(show_in_brief, question, reply.phrases)
            label = f"{self._threads.label(thread)}\n\n" if thread.record else ""
            if (keeps := await reply.confirm(label + shown)) is None:
                return
            await asyncio.shield(self._follow(watch, files, place, keeps=keeps))
            if keeps:
                reply.say(reply.phrases.say("unseen.kept"))
        if not await watch.unseen():
            self._close(watch)

    async def _follow(self, watch: Watch, files: Stamps, place: Place, *, keeps: bool) -> None:
        if keeps:
            watch.keep(files)
            return
        folder = self._kept_in / secrets.token_hex(6)
        await asyncio.to_thread(move_away, watch.folder, files, folder)
        line, thread = self._questions.line, self._threads.of(place).id
        with self._store.transaction():
            line.say(line.phrase("unseen.reverted", folder=show_folder(folder)), thread=thread)
            self._store.tell_next_turn(_REMOVED, thread)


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
