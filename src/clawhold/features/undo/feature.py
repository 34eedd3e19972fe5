"""The commands `/diff`, `/undo` and `/redo`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Reply,
    Timing,
    Uploads,
    show_folder,
)
from clawhold.errors import ClawholdError
from clawhold.features.side_turns import is_side_turn
from clawhold.features.undo.child import in_child
from clawhold.features.undo.history import History, real_name
from clawhold.features.undo.limits import SnapshotError
from clawhold.features.undo.offers import Diff, Offer, TurnLabel, carry_out, make_offer, show_diff
from clawhold.features.undo.review import review
from clawhold.features.undo.snapshots import Snapshots
from clawhold.features.undo.turns import Turns
from clawhold.hosts.host import Answer, Event, FolderChanged, Turn
from clawhold.hosts.policy import real_path
from clawhold.protocol.outgoing import code_span
from clawhold.store.store import Store

T = TypeVar("T")

_UNTOLD_KEPT = 20


class Undo(Feature):
    """Shows what a turn did to the files in its folder, and takes that back."""

    def __init__(
        self,
        snapshots: Snapshots,
        turns: Turns,
        store: Store,
        settings: ChatSettings,
        uploads: Uploads,
    ) -> None:
        self._snapshots = snapshots
        self._turns = turns
        self._settings = settings
        self._uploads = uploads
        self._offers_redo = store.fact("offers_redo", bool, False)
        self._untold = store.fact("untold_undos", list[tuple[bytes, str]], [])
        """Each folder and what its model is to be told. A turn elsewhere must not use that up."""
        self._unasked: set[bytes] = set()
        """The folders whose last turn came due by itself."""

    def start(self) -> None:
        self._turns.start(self._settings.workdir)

    def commands(self) -> Sequence[ChatCommand]:
        redo = [ChatCommand("/redo", Timing.QUEUED, self._redo)] if self._offers_redo.value else []
        return [
            ChatCommand("/diff", Timing.AT_ONCE, self._diff, takes_text=True),
            ChatCommand("/undo", Timing.QUEUED, self._undo),
            *redo,
        ]

    def context(self, turn: Turn) -> Sequence[str]:
        return [line for where, line in self._untold.value if where == real_name(turn.workdir)]

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if self._settings.has_host_commands and not is_side_turn(job, turn):
            (self._unasked.discard if job.is_awaited else self._unasked.add)(
                real_name(turn.workdir)
            )
            await self._turns.begin(job, turn.workdir)
        return turn

    def see(self, job: Job, event: Event) -> None:
        match event:
            case FolderChanged():
                self._turns.follow(job, event.folder)
            case Answer(had_prompt=True):
                self._mark_told(job)

    def around_question(self, job: Job) -> contextlib.AbstractAsyncContextManager[None]:
        return self._turns.waiting(job)

    async def after_turn(self, job: Job) -> None:
        await self._turns.end(job)

    def _mark_told(self, job: Job) -> None:
        """A side question and a scheduled run have sessions that the owner does not go on with."""
        stay = self._turns.stays.get(job.id)
        if self._untold.value and (not job.place.thread or (stay and job.is_awaited)):
            folder = next(iter(stay.watched)) if stay else real_name(job.place.workdir)
            self._untold.set([each for each in self._untold.value if each[0] != folder])

    async def _diff(self, reply: Reply) -> None:
        await (self._review(reply) if reply.text else self._show_turn(reply))

    async def _review(self, reply: Reply) -> None:
        folder, private = real_path(Path(reply.place.workdir)), self._uploads.private
        with _in_words(reply):
            text, attachment = await in_child(
                lambda: review(folder, reply.text, private, reply.phrases)
            )
        reply.say(text)
        if attachment:
            reply.say([await self._uploads.fragment("changes.diff", attachment)])

    async def _show_turn(self, reply: Reply) -> None:
        await self._turns.catch_up(folder := real_name(reply.place.workdir))
        is_running = self._turns.is_running_in(folder)
        # The owner may not even know of a task's turn, and means their own.
        may_look_back = folder in self._unasked

        def show(history: History) -> Diff | None:
            if (last := self._turns.last_in(folder)).failure:
                return None
            return show_diff(
                history, folder, last.number, reply.phrases, may_look_back=may_look_back
            )

        diff, number = await self._use(reply, show), self._turns.last_in(folder).number
        if not diff:
            why = "no_snapshot.expired" if number else "diff.no_turn"
            reply.say(self._failure(reply, folder) or reply.phrases.say(why))
            return
        if is_running:
            heading = "diff.so_far" if diff.has_changes else "diff.nothing_yet"
        elif number and diff.turn.number != number:
            heading = "diff.earlier"
        else:
            heading = "diff.heading" if diff.has_changes else "diff.nothing"
        reply.say("\n\n".join([self._heading(reply, heading, diff.turn), *diff.parts]))
        if diff.attachment:
            reply.say([await self._uploads.fragment("turn.diff", diff.attachment)])

    async def _undo(self, reply: Reply) -> None:
        if not await self._is_free(reply, folder := real_name(reply.place.workdir)):
            return
        offer = await self._use(reply, lambda h: make_offer(h, folder, reply.phrases, is_undo=True))
        if (failure := self._failure(reply, folder)) or not offer:
            reply.say(failure or reply.phrases.say("undo.nothing"))
        while offer:
            offer = await self._ask(reply, offer)

    async def _redo(self, reply: Reply) -> None:
        if not await self._is_free(reply, folder := real_name(reply.place.workdir)):
            return
        offer = await self._use(
            reply, lambda h: make_offer(h, folder, reply.phrases, is_undo=False)
        )
        if offer:
            await self._ask(reply, offer)
        else:
            reply.say(reply.phrases.say("redo.nothing"))
        self._offers_redo.set(await self._use(reply, lambda h: h.to_redo(None) is not None))

    async def _is_free(self, reply: Reply, folder: bytes) -> bool:
        """Queue order keeps only the thread's own turns away. If not, the owner is told."""
        await self._turns.catch_up(folder)
        if is_busy := self._turns.is_running_in(folder):
            reply.say(reply.phrases.say("undo.busy", folder=_shown(folder)))
        return not is_busy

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
        if not await self._is_free(reply, offer.turn.folder):
            return None
        # These come first, since they are also needed if the bridge is killed halfway.
        self._offers_redo.set(True)
        self._untold.set(
            [*self._untold.value[-_UNTOLD_KEPT:], (offer.turn.folder, offer.for_model)]
        )
        said, further = await self._use(reply, lambda history: carry_out(history, offer, phrases))
        reply.say(said)
        return further

    async def _use(self, reply: Reply, work: Callable[[History], T]) -> T:
        with _in_words(reply):
            return await self._snapshots.use(work)

    def _heading(self, reply: Reply, key: str, turn: TurnLabel) -> str:
        say, when = reply.phrases.say, reply.line.when(turn.began)
        heading = say(key, folder=_shown(turn.folder), when=when)
        return f"{heading}\n{say('diff.late')}" if turn.is_late else heading

    def _failure(self, reply: Reply, folder: bytes) -> str:
        """Why the last turn has no snapshot, if it has none."""
        say, last = reply.phrases.say, self._turns.last_in(folder)
        if not last.failure:
            return ""
        why = say(f"no_snapshot.{last.failure}", detail=code_span(last.detail, 400))
        return f"{say('no_snapshot.heading')} {why}"


@contextlib.contextmanager
def _in_words(reply: Reply) -> Iterator[None]:
    try:
        yield
    except SnapshotError as error:
        raise ClawholdError(reply.phrases.say(f"no_snapshot.{error.reason}")) from error


def _shown(folder: bytes) -> str:
    return show_folder(Path(os.fsdecode(folder)))
