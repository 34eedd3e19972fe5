"""One of the owner's turns, which can ask, use tools and be corrected while it runs."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from clawhold.bridge.asking.approvals import Approvals
from clawhold.bridge.owner.briefing import Briefing
from clawhold.bridge.owner.outcomes import OwnerOutcomes
from clawhold.bridge.owner.progress import Progress
from clawhold.bridge.owner.steering import Steering
from clawhold.bridge.owner.toolbox import Toolbox
from clawhold.bridge.places.sessions import desk_command
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.plugin import Feature, OwnerTurn
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.queue.state import Ending
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.tasks import Tasks, log_fault
from clawhold.bridge.turn.clocks import Clocks
from clawhold.bridge.turn.own_files import hide_notes_from_git
from clawhold.bridge.turn.prompt import CUT_BY_LIMIT, CUT_FOR_SANDBOX, Prompt, own_words
from clawhold.bridge.turn.running import RunningTurn
from clawhold.hosts.asking import Action, Decision
from clawhold.hosts.host import (
    Answer,
    Compacted,
    Event,
    File,
    FolderChanged,
    FollowUp,
    Planning,
    Retrying,
    Said,
    SessionOpened,
    SurvivorsError,
    TakenUp,
    ToolStarted,
    Turn,
)
from clawhold.hosts.planning import permit_while_planning
from clawhold.hosts.repository import Repository
from clawhold.store.inbox import State

_TITLE_KEPT = 200


@dataclass(frozen=True)
class Dialogue:
    """The ways in which a turn and the owner reach each other."""

    approvals: Approvals
    steering: Steering
    progress: Progress
    toolbox: Toolbox


class RunningOwnerTurn(RunningTurn):
    """Adds the dialogue and the features to what every turn does."""

    def __init__(
        self,
        outcomes: OwnerOutcomes,
        queue: Queue,
        clocks: Clocks,
        uploads: Uploads,
        briefing: Briefing,
        dialogue: Dialogue,
        settings: ChatSettings,
        features: Sequence[Feature],
    ) -> None:
        super().__init__(outcomes, queue, clocks, uploads)
        self.dialogue = dialogue
        self._owners = outcomes
        self._briefing = briefing
        self._settings = settings
        self._features = features
        self._steering_task: asyncio.Task[None] | None = None
        self._dying: list[Awaitable[int]] = []
        """What the turn began through a feature, and a stop is ending."""

    def offer_follow_ups(self) -> None:
        if self.host.steers:
            self.dialogue.steering.offer_what_waits()

    async def _work(self, tasks: Tasks) -> None:
        job, briefing, dialogue, self._tasks = self.job, self._briefing, self.dialogue, tasks
        self._begin()
        if job.is_awaited:
            dialogue.progress.begin()
        if self.host.steers:
            self._steering_task = tasks.spawn(self._pass_on_follow_ups())
            self.offer_follow_ups()
        try:
            await briefing.read_own_files(self._outcomes.log)
            files = await briefing.fetch_attachments(job)
            if briefing.is_unheard(job):
                self._settle()
                self._outcomes.passed_over("no words were heard")
                return
            turn = await self._shaped_by_features(files)
            if turn.compacts and not self._session.id_for(self.host.name):
                self._settle()
                self._outcomes.passed_over("no session", "compact.nothing")
            else:
                await self._follow_host(turn, briefing.folder)
        finally:
            hide_notes_from_git(briefing.home)

    async def _shaped_by_features(self, files: list[File]) -> Turn:
        job, briefing, toolbox = self.job, self._briefing, self.dialogue.toolbox
        policy = self.dialogue.approvals.grants.policy
        usual_model = self._settings.usual_model if self._session.has_named_model else ""
        turn = Turn(
            text=own_words(job, briefing.material),
            prompt="",
            workdir=policy.workdir,
            permissions=policy.permissions,
            notes_folder=policy.notes_folder,
            private_folders=policy.private_folders,
            files=files,
            attachments_folder=briefing.folder,
            # Told no model, a host goes on with the last one that a session was told.
            model=self._owners.model or usual_model or None,
            conversation=job.session_key,
            copies_session=job.copies_session or self._session.is_borrowed,
            owner=self.dialogue.approvals,
            follow_ups=self.dialogue.steering.follow_ups,
        )
        if has_tools := self.host.mounts_tools and not toolbox.is_empty:
            turn = replace(turn, tools=toolbox.command(), answer_mcp=toolbox.answer_mcp)
        for feature in self._features:
            turn = await feature.before_turn(job, turn)
        if turn.model != self._owners.model:  # Then its failure says nothing of the owner's choice.
            self._owners.model = ""
        if has_tools:
            toolbox.lend(OwnerTurn(job, turn.workdir, self.voice, partial(self._permit, turn)))
        return turn

    async def _pass_on_follow_ups(self) -> None:
        """After a fault here, the follow-ups are not lost: each runs as a turn of its own."""
        try:
            await self.dialogue.steering.pass_on(self._prepare_follow_up)
        except Exception as error:
            log_fault(self._outcomes.log, "a follow-up", error)

    async def _prepare_follow_up(self, job: Job) -> FollowUp | None:
        follow_up = await self._briefing.follow_up(job)
        if not self._briefing.is_unheard(job):
            return follow_up
        self._store.inbox.remove(job.items)
        self._queue.leave(job)
        return None

    async def _permit(self, turn: Turn, action: Action) -> Decision:
        """For clawhold's own tools, which the host's plan mode knows nothing of."""
        if self._session.is_planning:
            return await permit_while_planning(turn, action)
        return await turn.permit(action)

    def _prompt(self, turn: Turn) -> Prompt:
        store, briefing, features = self._store, self._briefing, self._features
        turn = replace(turn, tools=()) if self.host.hides_tools else turn
        from_features = [feature.instructions(turn) for feature in features]
        to_tell = [line for feature in features for line in feature.context(turn)]
        to_tell += store.for_next_turn(self.job.place.thread)
        to_tell += [CUT_BY_LIMIT] if store.pause.value.has_cut(self.job.id) else []
        to_tell += [CUT_FOR_SANDBOX] if self._session.widened_job == self.job.id else []
        instructions = briefing.instructions(store.profile.value, from_features)
        new_messages = briefing.new_messages(self.job)
        return self._compose(briefing.material, instructions, new_messages, to_tell)

    def _events(self, turn: Turn) -> AsyncGenerator[Event, None]:
        taken = (feature.run_turn(self.job, turn) for feature in self._features)
        return next(filter(None, taken), None) or super()._events(turn)

    def _see(self, event: Event, turn: Turn, prompt: Prompt) -> None:
        job, dialogue, settings = self.job, self.dialogue, self._settings
        if isinstance(event, FolderChanged) and not self._follow(event.folder):
            return
        if not (isinstance(event, Retrying) and self._is_a_bare_retry):
            dialogue.progress.see(event)
        for feature in self._features:
            feature.see(job, event)
        if self.host.streams:
            dialogue.toolbox.see(event)
        match event:
            case SessionOpened():
                self._describe_session(event, turn)
            case Said():
                posted = self.voice.hear(event, is_quiet=settings.progress == "off")
                if posted and event.kind == "question":
                    dialogue.steering.expect_reply_to(posted)
            case ToolStarted():
                self._owners.has_used_tools = True
                if self._session.widened_job:  # A later try must not be told to repeat this.
                    self._store.sessions.update(job.session_key, widened_job="")
            case Planning():
                self._store.sessions.update(job.session_key, is_planning=event.is_on)
            case TakenUp() if joined := dialogue.steering.take_up(event.id):
                self._store.inbox.move(job.items, State.RUNNING)
                self._tasks.spawn(self._store.flush())
                self.voice.acknowledge(joined.messages[-1])
            case Compacted():
                self._settle()
                self._owners.compacted(event)
                self.voice.typing.end()
                return
            case Answer():
                settings.model_worked(self._owners.model)
                self._owners.closing_lines = [each.closing_line(job) for each in self._features]
                self._owners.own_up_to(event.unfinished)
        super()._see(event, turn, prompt)

    def _follow(self, folder: Path) -> bool:
        """Only into a worktree of the same repository, which the owner has let the agent into."""
        home = Path(self.job.place.workdir)
        old, new = Repository.around(home), Repository.around(folder)
        if is_same := bool(old and new and old.git_folder == new.git_folder):
            moved_to = "" if folder == home else str(folder)
            self._store.sessions.update(self.job.session_key, moved_to=moved_to)
            self.dialogue.toolbox.follow(folder)
        return is_same

    @property
    def _is_a_bare_retry(self) -> bool:
        """The owner knows that the host has trouble, and nothing shows yet that it is over."""
        return self._store.pause.value.has_cut(self.job.id) and not self._owners.has_used_tools

    def _describe_session(self, opened: SessionOpened, turn: Turn) -> None:
        """For `/resume`, and for going on at the desk."""
        self._store.sessions.update(
            self.job.session_key,
            resume_command=desk_command(self.host, opened.id, turn.workdir),
            used_at=time.time(),
            title=self._session.title if turn.session else turn.text.strip()[:_TITLE_KEPT],
        )
        if opened.model and not turn.model and self.host is self._settings.hosts.current:
            self._settings.host_picked(opened.model)

    def _cancel(self, why: Ending) -> None:
        super()._cancel(why)
        if why is Ending.STOP:
            self._dying = [each for f in self._features for each in f.stop_work_of(self.job)]

    def _conclude(self, error: BaseException | None, survivors: int) -> None:
        if self._ending is not Ending.WIDENED or self.job.outcome:
            super()._conclude(error, survivors)
            return
        self._settle()
        if isinstance(error, SurvivorsError):
            self._owners.failed(error)
        else:
            self._owners.widened()

    async def _count_survivors(self) -> int:
        return sum([await dying for dying in self._dying])

    def _settle(self) -> None:
        self.dialogue.approvals.withdraw()
        super()._settle()

    def _fall_silent(self) -> None:
        self.dialogue.progress.timer.cancel()
        self.dialogue.approvals.close()
        self.dialogue.toolbox.take_back()
        if self._steering_task:
            self._steering_task.cancel()
        super()._fall_silent()
