"""The commands `/diff`, `/undo` and `/redo`."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Reply,
    Tasks,
    Timing,
    Uploads,
    show_folder,
)
from clawhold.errors import ClawholdError
from clawhold.features.undo.history import History
from clawhold.features.undo.limits import SnapshotError
from clawhold.features.undo.offers import Diff, Offer, TurnLabel, carry_out, make_offer, show_diff
from clawhold.features.undo.snapshots import LastTurn, Snapshots, WatchedTurn
from clawhold.hosts.host import Turn
from clawhold.protocol.outgoing import code_span
from clawhold.store.store import Store

T = TypeVar("T")

_DAY = 24 * 3600
_UNTOLD_KEPT = 20


class _LatestTurn(NamedTuple):
    """The turn that runs, or else the last one."""

    job: Job
    watched: WatchedTurn


class Undo(Feature):
    """Shows what a turn did to the files in its folder, and takes that back."""

    def __init__(
        self,
        snapshots: Snapshots,
        store: Store,
        settings: ChatSettings,
        uploads: Uploads,
        tasks: Tasks,
        is_shared: Callable[[Path], bool],
    ) -> None:
        self._snapshots = snapshots
        self._store = store
        self._settings = settings
        self._uploads = uploads
        self._tasks = tasks
        self._is_shared = is_shared
        self._last_turn = store.fact("last_snapshot", LastTurn, LastTurn())
        self._offers_redo = store.fact("offers_redo", bool, False)
        self._untold = store.fact("untold_undos", list[tuple[bytes, str]], [])
        """Each folder and what its model is to be told. A turn elsewhere must not use that up."""
        self._latest: _LatestTurn | None = None

    def start(self) -> None:
        if (last := self._last_turn.value).number:
            if not last.failure:
                self._tasks.spawn(self._end_late(last.number))
            self._tasks.spawn(self._snapshots.prune())
        self._tasks.later(_DAY, self._prune_daily)

    def commands(self) -> Sequence[ChatCommand]:
        redo = [ChatCommand("/redo", Timing.QUEUED, self._redo)] if self._offers_redo.value else []
        return [
            ChatCommand("/diff", Timing.AT_ONCE, self._diff),
            ChatCommand("/undo", Timing.QUEUED, self._undo),
            *redo,
        ]

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        self._latest = None
        if self._settings.has_host_commands:
            if self._untold.value:
                self._tell_again(os.fsencode(turn.workdir.resolve()))
            watched = WatchedTurn(
                max(time.time_ns(), self._last_turn.value.number + 1),
                self._snapshots,
                self._tasks.spawn,
                is_shared=lambda: self._is_shared(turn.workdir),
                report=self._note_outcome,
            )
            self._latest = _LatestTurn(job, watched)
            await watched.begin(turn.workdir)
        return turn

    def around_question(self, job: Job) -> contextlib.AbstractAsyncContextManager[None]:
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
            self._tasks.spawn(self._snapshots.prune())
        self._tasks.later(_DAY, self._prune_daily)

    def _tell_again(self, folder: bytes) -> None:
        if lines := [line for where, line in self._untold.value if where == folder]:
            with (store := self._store).transaction():
                store.mark_told(lines)
                for line in lines:
                    store.tell_next_turn(line)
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

        diff, number = await self._use(reply, show), self._last_turn.value.number
        if not diff:
            why = "no_snapshot.expired" if number else "diff.no_turn"
            reply.say(self._failure(reply) or reply.phrases.say(why))
            return
        if is_running:
            heading = "diff.so_far" if diff.has_changes else "diff.nothing_yet"
        elif diff.turn.number != number:
            heading = "diff.earlier"
        else:
            heading = "diff.heading" if diff.has_changes else "diff.nothing"
        reply.say("\n\n".join([self._heading(reply, heading, diff.turn), *diff.parts]))
        if diff.attachment:
            reply.say([await self._uploads.fragment("turn.diff", diff.attachment)])

    async def _undo(self, reply: Reply) -> None:
        offer = await self._use(
            reply, lambda history: make_offer(history, reply.phrases, is_undo=True)
        )
        if (failure := self._failure(reply)) or not offer:
            reply.say(failure or reply.phrases.say("undo.nothing"))
        while offer:
            offer = await self._ask(reply, offer)

    async def _redo(self, reply: Reply) -> None:
        if offer := await self._use(reply, lambda h: make_offer(h, reply.phrases, is_undo=False)):
            await self._ask(reply, offer)
        else:
            reply.say(reply.phrases.say("redo.nothing"))
        self._offers_redo.set(await self._use(reply, lambda history: history.to_redo() is not None))

    async def _ask(self, reply: Reply, offer: Offer) -> Offer | None:
        """Returns the next offer, if this one leaves files that need a question of their own."""
        phrases, command = reply.phrases, "undo" if offer.is_undo else "redo"
        if not offer.plan:
            heading = self._heading(reply, f"{command}.impossible", offer.turn)
            reply.say("\n\n".join([heading, *offer.parts]))
            return None
        heading = "undo.doubtful" if offer.is_doubtful else f"{command}.question"
        question = [self._heading(reply, heading, offer.turn), *offer.parts]
        if offer.attachment:
            name = f"{command}.txt"
            reply.say([await self._uploads.fragment(name, offer.attachment)])
            question.append(phrases.say("undo.in_full", file=code_span(name)))
        if offer.is_undo:
            question.append(phrases.say("undo.beyond"))
        if not (answer := await reply.confirm("\n\n".join(question))):
            if answer is False:
                reply.say(phrases.say("undo.denied"))
            return None
        # These come first, since they are also needed if the bridge is killed halfway.
        self._offers_redo.set(True)
        self._store.tell_next_turn(offer.for_model)
        self._untold.set(
            [*self._untold.value[-_UNTOLD_KEPT:], (offer.turn.folder, offer.for_model)]
        )
        said, further = await self._use(reply, lambda history: carry_out(history, offer, phrases))
        reply.say(said)
        return further

    async def _use(self, reply: Reply, work: Callable[[History], T]) -> T:
        try:
            return await self._snapshots.use(work)
        except SnapshotError as error:
            raise ClawholdError(reply.phrases.say(f"no_snapshot.{error.reason}")) from error

    def _heading(self, reply: Reply, key: str, turn: TurnLabel) -> str:
        say, when = reply.phrases.say, reply.line.when(turn.began)
        heading = say(key, folder=show_folder(Path(os.fsdecode(turn.folder))), when=when)
        return f"{heading}\n{say('diff.late')}" if turn.is_late else heading

    def _failure(self, reply: Reply) -> str:
        """Why the last turn has no snapshot, if it has none."""
        say, last = reply.phrases.say, self._last_turn.value
        if not last.failure:
            return ""
        why = say(f"no_snapshot.{last.failure}", detail=code_span(last.detail, 400))
        return f"{say('no_snapshot.heading')} {why}"
