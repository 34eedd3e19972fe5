"""The commands `/diff`, `/undo` and `/redo`."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from clawhold.bridge.chats import Chats
from clawhold.bridge.feature import Feature, HostCommand, Timing
from clawhold.bridge.folders import show_folder
from clawhold.bridge.job import Job
from clawhold.bridge.questions.reply import Reply
from clawhold.bridge.services import Services
from clawhold.errors import ClawholdError
from clawhold.features.undo.history import History
from clawhold.features.undo.limits import SnapshotError
from clawhold.features.undo.offers import Diff, Offer, TurnLabel, carry_out, make_offer, show_diff
from clawhold.features.undo.snapshots import LastTurn, Snapshots, WatchedTurn
from clawhold.hosts.host import Turn
from clawhold.link.media import upload
from clawhold.protocol.outgoing import code_span

T = TypeVar("T")

_DAY = 24 * 3600
_UNTOLD_KEPT = 20


class _LatestTurn(NamedTuple):
    """The turn that runs, or else the last one."""

    job: Job
    watched: WatchedTurn


class Undo(Feature):
    """Shows what a turn did to the files in its folder, and takes that back."""

    def __init__(self, services: Services, chats: Chats) -> None:
        super().__init__(services, chats)
        history = History(services.folder / "snapshots", [services.folder, *services.private])
        self._snapshots = Snapshots(history, services.log)
        self._last_turn = services.store.fact("last_snapshot", LastTurn, LastTurn())
        self._offers_redo = services.store.fact("offers_redo", bool, False)
        self._untold = services.store.fact("untold_undos", list[tuple[bytes, str]], [])
        """Each folder and its news, which a turn in another project may use up."""
        self._latest: _LatestTurn | None = None

    def start(self) -> None:
        if (last := self._last_turn.value).number:
            if not last.failure:
                self.services.tasks.spawn(self._end_late(last.number))
            self.services.tasks.spawn(self._snapshots.prune())
        self.services.tasks.later(_DAY, self._prune_daily)

    def commands(self) -> Sequence[HostCommand]:
        redo = [HostCommand("/redo", Timing.QUEUED, self._redo)] if self._offers_redo.value else []
        return [
            HostCommand("/diff", Timing.AT_ONCE, self._diff),
            HostCommand("/undo", Timing.QUEUED, self._undo),
            *redo,
        ]

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        services, self._latest = self.services, None
        if services.has_host_commands:
            if self._untold.value:
                self._bring_up_news(os.fsencode(turn.workdir.resolve()))
            watched = WatchedTurn(
                max(time.time_ns(), self._last_turn.value.number + 1),
                self._snapshots,
                services.tasks.spawn,
                is_shared=lambda: services.features.works_in(turn.workdir),
                report=self._note_outcome,
            )
            self._latest = _LatestTurn(job, watched)
            await watched.begin(turn.workdir)
        return turn

    def around_question(self) -> contextlib.AbstractAsyncContextManager[None]:
        return self._latest.watched.waiting() if self._latest else contextlib.nullcontext()

    async def after_turn(self, job: Job) -> None:
        if self._latest:
            await self._latest.watched.end()

    async def _end_late(self, number: int) -> None:
        self._note_outcome(await self._snapshots.take(number, lambda h: h.end_late(number)))

    def _note_outcome(self, outcome: LastTurn) -> None:
        if outcome != self._last_turn.value:
            self._last_turn.set(outcome)

    def _prune_daily(self) -> None:
        if self._last_turn.value.number:
            self.services.tasks.spawn(self._snapshots.prune())
        self.services.tasks.later(_DAY, self._prune_daily)

    def _bring_up_news(self, folder: bytes) -> None:
        if lines := [line for where, line in self._untold.value if where == folder]:
            with (store := self.services.store).transaction():
                store.drop_news(lines)
                for line in lines:
                    store.add_news(line)
                self._untold.set([each for each in self._untold.value if each[0] != folder])

    async def _diff(self, reply: Reply) -> None:
        job = self._latest.job if self._latest else None
        is_running = job is not None and job.is_active
        # The owner may not even know of a task's turn, and means their own.
        may_look_back = job is not None and not job.is_awaited

        def show(history: History) -> Diff | None:
            if (last := self._last_turn.value).failure:
                return None
            return show_diff(history, last.number, reply.phrases, may_look_back=may_look_back)

        diff, number = await self._use(show), self._last_turn.value.number
        if not diff:
            why = "no_snapshot.expired" if number else "diff.no_turn"
            reply.say(self._failure() or reply.phrases.say(why))
            return
        if is_running:
            heading = "diff.so_far" if diff.has_changes else "diff.nothing_yet"
        elif diff.turn.number != number:
            heading = "diff.earlier"
        else:
            heading = "diff.heading" if diff.has_changes else "diff.nothing"
        reply.say("\n\n".join([self._heading(heading, diff.turn), *diff.parts]))
        if diff.attachment:
            reply.say([await upload(self.services.account, "turn.diff", diff.attachment)])

    async def _undo(self, reply: Reply) -> None:
        offer = await self._use(lambda history: make_offer(history, reply.phrases, is_undo=True))
        if (failure := self._failure()) or not offer:
            reply.say(failure or reply.phrases.say("undo.nothing"))
        while offer:
            offer = await self._ask(reply, offer)

    async def _redo(self, reply: Reply) -> None:
        if offer := await self._use(lambda h: make_offer(h, reply.phrases, is_undo=False)):
            await self._ask(reply, offer)
        else:
            reply.say(reply.phrases.say("redo.nothing"))
        self._offers_redo.set(await self._use(lambda history: history.to_redo() is not None))

    async def _ask(self, reply: Reply, offer: Offer) -> Offer | None:
        """Returns the next offer, if this one leaves files that need a question of their own."""
        phrases, command = reply.phrases, "undo" if offer.is_undo else "redo"
        if not offer.plan:
            heading = self._heading(f"{command}.impossible", offer.turn)
            reply.say("\n\n".join([heading, *offer.parts]))
            return None
        heading = "undo.doubtful" if offer.is_doubtful else f"{command}.question"
        question = [self._heading(heading, offer.turn), *offer.parts]
        if offer.attachment:
            name = f"{command}.txt"
            reply.say([await upload(self.services.account, name, offer.attachment)])
            question.append(phrases.say("undo.in_full", file=code_span(name)))
        if offer.is_undo:
            question.append(phrases.say("undo.beyond"))
        if not (answer := await reply.confirm("\n\n".join(question))):
            if answer is False:
                reply.say(phrases.say("undo.denied"))
            return None
        # These come first, since they are also needed if the bridge is killed halfway.
        self._offers_redo.set(True)
        self.services.store.add_news(offer.news)
        self._untold.set([*self._untold.value[-_UNTOLD_KEPT:], (offer.turn.folder, offer.news)])
        said, further = await self._use(lambda history: carry_out(history, offer, phrases))
        reply.say(said)
        return further

    async def _use(self, work: Callable[[History], T]) -> T:
        try:
            return await self._snapshots.use(work)
        except SnapshotError as error:
            raise ClawholdError(self.services.phrases.say(f"no_snapshot.{error.reason}")) from error

    def _heading(self, key: str, turn: TurnLabel) -> str:
        say, when = self.services.phrases.say, self.services.when(turn.began)
        heading = say(key, folder=show_folder(Path(os.fsdecode(turn.folder))), when=when)
        return f"{heading}\n{say('diff.late')}" if turn.is_late else heading

    def _failure(self) -> str:
        """Why the last turn has no snapshot, if it has none."""
        say, last = self.services.phrases.say, self._last_turn.value
        if not last.failure:
            return ""
        why = say(f"no_snapshot.{last.failure}", detail=code_span(last.detail, 400))
        return f"{say('no_snapshot.heading')} {why}"
