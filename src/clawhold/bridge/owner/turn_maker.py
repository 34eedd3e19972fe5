"""Putting the parts of an owner's turn together. Each part gets only what it uses."""

import contextlib
import functools
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clawhold.bridge.asking.approvals import Approvals
from clawhold.bridge.asking.grants import Grants
from clawhold.bridge.asking.questions import Questions
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.options import Limits, Options
from clawhold.bridge.owner.briefing import Briefing
from clawhold.bridge.owner.outcomes import OwnerOutcomes
from clawhold.bridge.owner.progress import Progress
from clawhold.bridge.owner.steering import Steering
from clawhold.bridge.owner.toolbox import Toolbox
from clawhold.bridge.owner.turn import Dialogue, RunningOwnerTurn
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.places.threads import Threads
from clawhold.bridge.places.usage_pause import UsagePause
from clawhold.bridge.plugin import Feature
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.queue.state import Ending
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.speech.hearing import Hearing
from clawhold.bridge.tasks import Tasks
from clawhold.bridge.turn.attachments import Downloads
from clawhold.bridge.turn.clocks import Clocks
from clawhold.bridge.turn.own_files import notes_folder
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.policy import Permissions, Policy
from clawhold.store.store import Store
from clawhold.store.threads import ThreadKind


@dataclass(kw_only=True)
class TurnMaker:
    """Only builds. No turn is given this object."""

    store: Store
    tasks: Tasks
    options: Options
    limits: Limits
    lookups: Lookups
    questions: Questions
    uploads: Uploads
    hearing: Hearing
    settings: ChatSettings
    threads: Threads
    pause: UsagePause
    features: Sequence[Feature]
    state: Path
    log: logging.Logger
    _toolboxes: dict[str, Toolbox] = field(default_factory=dict)

    def outcomes(self, job: Job) -> OwnerOutcomes:
        line = self.questions.line
        voice = Voice(job, line.outbox, self.lookups.me.owner_id)
        job.label = self.threads.label_for(job)
        if job.label and not self._is_side_question(job):
            voice.for_model = None
        return OwnerOutcomes(job, voice, self.store, line, self.settings, self.pause, self.log)

    def permissions(self, job: Job) -> Permissions:
        if self._is_side_question(job):
            return "read-only"
        return self.settings.permissions(self.threads.session(job.place), job.place)

    def turn(self, job: Job, queue: Queue) -> RunningOwnerTurn:
        options, line, me = self.options, self.questions.line, self.lookups.me
        voice = (outcomes := self.outcomes(job)).voice
        cancel = functools.partial(queue.cancel, job)
        clocks = Clocks(self.tasks, self.limits, options.turn_timeout, cancel)
        progress = Progress(voice, line, self.settings, self.tasks, self.limits)

        @contextlib.asynccontextmanager
        async def waiting_for_owner() -> AsyncIterator[None]:
            async with contextlib.AsyncExitStack() as stack:
                stack.enter_context(clocks.paused())
                stack.enter_context(progress.timer.paused())
                for feature in self.features:
                    await stack.enter_async_context(feature.around_question(job))
                yield

        workdir, notes = self.threads.folder(job.place), notes_folder(options.workdir)
        policy = Policy(self.permissions(job), workdir, notes, self.uploads.private)
        start_again = functools.partial(cancel, Ending.WIDENED)
        # Without `/permissions`, the owner could not take a lasting answer back.
        project = self.settings.project(job.place) if self.settings.has_host_commands else None
        grants = Grants(self.store, job.session_key, project, policy, outcomes.host, start_again)
        patience = options.question_timeout
        dialogue = Dialogue(
            Approvals(self.questions, grants, voice, self.uploads, patience, waiting_for_owner),
            Steering(job, queue, voice, self.settings, me),
            progress,
            self._toolbox(job),
        )
        downloads, home = self.downloads(), options.workdir
        briefing = Briefing(me, downloads, self.hearing, voice, line, home, self.lookups.now)
        return RunningOwnerTurn(
            outcomes, queue, clocks, self.uploads, briefing, dialogue, self.settings, self.features
        )

    def downloads(self) -> Downloads:
        folder = self.state / "attachments" / secrets.token_hex(6)
        return Downloads(folder, self.uploads.download, self.log)

    async def close(self, thread: str | None = None) -> None:
        """Close one thread's socket for the tools, or all."""
        for name in [each for each in self._toolboxes if thread in (None, each)]:
            await self._toolboxes.pop(name).listener.close()

    def _is_side_question(self, job: Job) -> bool:
        return self.threads.of(job.place).kind is ThreadKind.SIDE

    def _toolbox(self, job: Job) -> Toolbox:
        if (thread := job.place.thread) not in self._toolboxes:
            socket = self.state / f"{thread or 'tools'}.sock"
            features = () if self._is_side_question(job) else self.features
            self._toolboxes[thread] = Toolbox(features, socket, self.tasks, self.log)
        return self._toolboxes[thread]
