"""What a thread's queue has done for each job: a command is answered, or a turn is run."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

from clawhold.bridge.awake import Awake
from clawhold.bridge.folders import show_folder
from clawhold.bridge.owner.commands import CommandTable
from clawhold.bridge.owner.obstacles import Obstacles
from clawhold.bridge.owner.turn import RunningOwnerTurn
from clawhold.bridge.owner.turn_maker import TurnMaker
from clawhold.bridge.places.room import Room, Shortage
from clawhold.bridge.plugin import CalledOffError
from clawhold.bridge.queue.job import Job, Outcome
from clawhold.bridge.queue.queue import Queue, Worker
from clawhold.bridge.queue.state import Phase
from clawhold.bridge.turn import gathering
from clawhold.errors import ClawholdError, StoreError
from clawhold.protocol.outgoing import code_span
from clawhold.store.inbox import State
from clawhold.store.sessions import Place
from clawhold.store.unsent import Ordering

_OTHERS_END_WITHIN = 0.5


class OwnerWorker(Worker):
    """Works for all of the owner's queues."""

    def __init__(self, maker: TurnMaker, commands: CommandTable, room: Room, awake: Awake) -> None:
        self.turns: dict[Queue, RunningOwnerTurn] = {}
        self.maker = maker
        self._commands = commands
        self._room = room
        self._awake = awake
        self._threads = maker.threads
        self._store, self._settings, self._pause = maker.store, maker.settings, maker.pause
        self._obstacles = Obstacles(maker.questions, maker.settings, maker.store.sessions)
        self._found_session_open: set[str] = set()

    async def work(self, job: Job, queue: Queue) -> None:
        if self._settings.hosts.current.gathers_attachments and gathering.awaits_more(job):
            await asyncio.sleep(self.maker.limits.gathering)
        if job.command:
            async with self._room_for(job, writes=self._commands.writes_files(job.command)):
                await self._obey(job, queue)
        elif await self._prepare(job, queue) and await self._clear_obstacles(job, queue):
            async with self._room_for(job, writes=self.maker.permissions(job) != "read-only"):
                await self._run_turn(job, queue)
        if not job.place.thread:
            # The job may have changed the project or host, and `clawhold status` reads the store.
            self._store.sessions.move_to(job.chat_id, self._settings.place)

    def conclude_stop(self, job: Job, queue: Queue) -> None:
        """One that a usage limit cut short may have begun work that still runs."""
        dying = [each for feature in self.maker.features for each in feature.stop_work_of(job)]

        async def see_out() -> None:
            self.maker.outcomes(job).stopped(queue.left, sum([await each for each in dying]))

        if dying:
            self._store.inbox.move(job.items, State.STOPPING)
            self.maker.tasks.spawn(see_out())
        else:
            self.maker.outcomes(job).stopped(queue.left)

    def discard(self, job: Job) -> None:
        self._store.inbox.remove(job.items)

    def see_less_work(self, queue: Queue) -> None:
        if not (self.turns or any(each.queue.current for each in self._threads)):
            self._pause.lift_if_needless()

    @contextlib.asynccontextmanager
    async def _room_for(self, job: Job, *, writes: bool) -> AsyncIterator[None]:
        def on_wait(shortage: Shortage) -> None:
            job.waits_for_others = True
            # A turn that has answered holds its room a moment longer, which is not worth a word.
            others = (thread.queue.current for thread in self._threads)
            if job.is_awaited and any(other and other.is_active for other in others):
                line, most = self.maker.questions.line, self.maker.options.parallel_turns
                text = line.phrase(f"thread.waits_for_{shortage}", count=most)
                headed = self.maker.outcomes(job).voice.headed(text)
                line.say(headed, Ordering.PASSES_STALLED, thread=job.place.thread)

        folder = self._threads.folder(job.place) if writes else None
        async with self._room.taken(folder, is_turn=not job.command, on_wait=on_wait):
            job.waits_for_others = False
            yield

    async def _prepare(self, job: Job, queue: Queue) -> bool:
        """False if a feature has called the job off."""
        try:
            for feature in self.maker.features:
                await feature.prepare(job)
            if job.place.thread and not self._settings.may_work_in(Path(job.place.workdir)):
                folder = show_folder(Path(job.place.workdir))
                raise CalledOffError(
                    self.maker.questions.line.phrase("thread.no_folder", folder=folder)
                )
        except CalledOffError as reason:
            queue.leave(job)
            with self._store.transaction():
                (outcomes := self.maker.outcomes(job)).passed_over("called off")
                if text := str(reason):
                    outcomes.tell_owner(text)
                    job.outcome = Outcome.FAILED
            await self._after_turn(job, queue)
            return False
        return True

    async def _obey(self, job: Job, queue: Queue) -> None:
        before = self._settings.place
        queue.advance(job, Phase.STARTING)
        await self._commands.run_queued(job, queue)
        now, jobs = self._settings.place, queue.jobs
        # What the owner wrote after the command is meant for where that has led. A conversation
        # cannot move between hosts, so a new host takes all that waits.
        behind = jobs[jobs.index(job) + 1 :] if job in jobs else []
        for each in jobs if now != before and not job.place.thread else ():
            follows = each in behind and each.is_awaited and each.place == before
            self._move(each, now if follows else each.place._replace(host=now.host))
        queue.leave(job)

    async def _clear_obstacles(self, job: Job, queue: Queue) -> bool:
        """False if the job gives way to a command behind it, and must not run."""
        settings = self._settings
        while not settings.may_work_in(lost := Path(job.place.workdir)):
            if any(self._commands.changes_folder(each.command) for each in queue.jobs):
                queue.leave(job)
                words = code_span(job.request.text if job.request else job.messages[0].text)
                self.maker.outcomes(job).passed_over(
                    "its folder is gone", "obstacle.not_run", words=words
                )
                return False
            if folder := await self._obstacles.ask_for_folder(job):
                if settings.workdir == lost:
                    settings.enter(folder)
                for each in (each for each in queue.jobs if each.place.workdir == str(lost)):
                    self._move(each, each.place._replace(workdir=str(folder)))
        if job.id in self._found_session_open:
            job.copies_session = await self._obstacles.offer_a_copy(job)
            self._found_session_open.remove(job.id)
        return True

    async def _run_turn(self, job: Job, queue: Queue) -> None:
        job.place = job.place._replace(host=self._settings.hosts.named(job.place.host).name)
        self._store.sessions.move_to(job.session_key, job.place)
        turn = self.turns[queue] = self.maker.turn(job, queue)
        try:
            with self._awake.held():
                await turn.run(self.maker.tasks)
            if job.outcome is Outcome.SESSION_OPEN:
                self._found_session_open.add(job.id)
            if job.outcome in (Outcome.PAUSED, Outcome.SESSION_OPEN):
                queue.accept(Job(job.items, job.place), goes_first=True)
        finally:
            del self.turns[queue]
        # What follows would take the processor from the other hosts that the same stop is ending.
        if job.stops and (stops := [s.result for t in self.turns.values() for s in t.job.stops]):
            await asyncio.wait(stops, timeout=_OTHERS_END_WITHIN)
        if job.place.thread and not queue.is_closed:  # An idle thread keeps no process.
            if turn.host.is_coding_agent:
                await self._settings.hosts.forget(
                    job.session_key, self.maker.limits.winding_up, job.place.host
                )
            await self.maker.close(job.place.thread)
        await self._after_turn(job, queue)

    async def _after_turn(self, job: Job, queue: Queue) -> None:
        self._threads.change(self._threads.of(job.place), used_at=time.time())
        for feature in self.maker.features if not queue.is_closed else ():
            try:
                await feature.after_turn(job)
            except StoreError:
                raise
            except (ClawholdError, OSError) as error:
                self.maker.log.warning("%s failed after a turn: %s", type(feature).__name__, error)

    def _move(self, job: Job, place: Place) -> None:
        job.place = place
        self._store.inbox.move_to(job.items, place)
