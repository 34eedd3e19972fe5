"""The commands `/diff`, `/undo` and `/redo`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Reply,
    Thread,
    Threads,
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
from clawhold.features.undo.snapshots import LastTurn, Snapshots
from clawhold.features.undo.turns import Turns
from clawhold.hosts.host import Answer, Event, FolderChanged, Turn
from clawhold.hosts.policy import real_path
from clawhold.protocol.outgoing import code_span
from clawhold.store.store import Store

T = TypeVar("T")
_Matters = Callable[[History, LastTurn], bool]

_UNTOLD_KEPT = 20


class Undo(Feature):
    """Shows what a turn did to the files in its folder, and takes that back."""

    def __init__(
        self,
        snapshots: Snapshots,
        turns: Turns,
        store: Store,
        threads: Threads,
        settings: ChatSettings,
        uploads: Uploads,
    ) -> None:
        self._snapshots = snapshots
        self._turns = turns
        self._store = store
        self._threads = threads
        self._settings = settings
        self._uploads = uploads
        self._offers_redo = store.fact("offers_redo", bool, False)
        self._untold = store.fact("untold_undos", list[tuple[bytes, str]], [])
        """What the main thread is to be told, by folder. Another project must not use that up."""
        self._unasked: set[bytes] = set()
        """The folders whose last turn came due by itself."""

    def start(self) -> None:
        self._turns.start(self._settings.workdir)

    def commands(self) -> Sequence[ChatCommand]:
        redo = ChatCommand("/redo", Timing.QUEUED, self._redo, writes_files=True)
        return [
            ChatCommand("/diff", Timing.AT_ONCE, self._diff, takes_text=True),
            ChatCommand("/undo", Timing.QUEUED, self._undo, writes_files=True),
            *([redo] if self._offers_redo.value else []),
        ]

    def context(self, turn: Turn) -> Sequence[str]:
        is_main = self._threads.named(turn.conversation) is self._threads.main
        here = real_name(turn.workdir)
        return [line for where, line in self._untold.value if is_main and where == here]

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if not self._settings.has_host_commands or is_side_turn(job, turn):
            return turn
        (self._unasked.discard if job.is_awaited else self._unasked.add)(real_name(turn.workdir))
        watched = self._turns.begin(job, turn.workdir)
        if not self._settings.hosts.named(job.place.host).starts_ahead:
            await watched.caught_up()
        return replace(turn, _prepared=watched.caught_up)

    def see(self, job: Job, event: Event) -> None:
        match event:
            case FolderChanged():
                self._turns.follow(job, event.folder)
            case Answer(had_prompt=True) if self._untold.value and not job.place.thread:
                stay = self._turns.stays.get(job.id)
                began_in = next(iter(stay.watched)) if stay else real_name(job.place.workdir)
                self._untold.set([each for each in self._untold.value if each[0] != began_in])

    def around_question(self, job: Job) -> contextlib.AbstractAsyncContextManager[None]:
        return self._turns.waiting(job)

    async def after_turn(self, job: Job) -> None:
        await self._turns.end(job)

    async def _diff(self, reply: Reply) -> None:
        if reply.text:
            await self._review(reply)
            return
        await self._turns.catch_up(here := real_name(reply.place.workdir))
        for folder in await self._folders(reply, here, _has_changes):
            await self._show_turn(reply, folder)

    async def _review(self, reply: Reply) -> None:
        folder, private = real_path(Path(reply.place.workdir)), self._uploads.private
        with _in_words(reply):
            text, attachment = await in_child(
                lambda: review(folder, reply.text, private, reply.phrases)
            )
        reply.say(text)
        if attachment:
            reply.say([await self._uploads.fragment("changes.diff", attachment)])

    async def _show_turn(self, reply: Reply, folder: bytes) -> None:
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
        await self._offer_each(reply, _is_next_to_undo, is_undo=True)

    async def _redo(self, reply: Reply) -> None:
        await self._offer_each(reply, _is_next_to_redo, is_undo=False)
        self._offers_redo.set(await self._use(reply, lambda h: h.to_redo(None) is not None))

    async def _folders(self, reply: Reply, here: bytes, matters: _Matters) -> list[bytes]:
        """The command's own, unless the last turn there went into a worktree or out of one."""
        if len(parts := self._turns.parts_of_last_in(here)) < 2:
            return [here]
        for part in parts:
            await self._turns.catch_up(part.folder)
        folders = await self._use(reply, lambda h: [p.folder for p in parts if matters(h, p)])
        return folders or [here]

    async def _offer_each(self, reply: Reply, matters: _Matters, *, is_undo: bool) -> None:
        await self._turns.catch_up(here := real_name(reply.place.workdir))
        for folder in await self._folders(reply, here, matters):
            if not await self._offer(reply, folder, is_undo=is_undo):
                return

    async def _offer(self, reply: Reply, folder: bytes, *, is_undo: bool) -> bool:
        """False if the owner is not to be asked more."""
        if not await self._is_free(reply, folder):
            return False
        phrases = reply.phrases
        offer = await self._use(reply, lambda h: make_offer(h, folder, phrases, is_undo=is_undo))
        if (failure := is_undo and self._failure(reply, folder)) or not offer:
            reply.say(failure or phrases.say("undo.nothing" if is_undo else "redo.nothing"))
        if offer and not offer.plan:
            heading = self._heading(reply, f"{offer.command}.impossible", offer.turn)
            reply.say("\n\n".join([heading, *offer.parts]))
            return True
        while offer:
            if not (await self._ask(reply, offer) and await self._is_free(reply, folder)):
                return False
            offer = await self._carry_out(reply, offer)
        return True

    async def _is_free(self, reply: Reply, folder: bytes) -> bool:
        """Another thread's turn may have moved there. If so, the owner is told."""
        await self._turns.catch_up(folder)
        if is_busy := self._turns.is_running_in(folder):
            reply.say(reply.phrases.say("undo.busy", folder=_shown(folder)))
        return not is_busy

    async def _ask(self, reply: Reply, offer: Offer) -> bool:
        phrases, command = reply.phrases, offer.command
        heading = "undo.doubtful" if offer.is_doubtful else f"{command}.question"
        question = [self._heading(reply, heading, offer.turn), *offer.parts]
        last = self._turns.last_in(offer.turn.folder)
        if offer.is_undo and offer.turn.number < last.number and not last.failure:
            question.insert(1, phrases.say("undo.earlier"))
        if offer.attachment:
            name = f"{command}.txt"
            reply.say([await self._uploads.fragment(name, offer.attachment)])
            question.append(phrases.say("undo.in_full", file=code_span(name)))
        if offer.is_undo:
            question.append(phrases.say("undo.beyond"))
        if (answer := await reply.confirm("\n\n".join(question))) is False:
            reply.say(phrases.say("undo.denied"))
        return bool(answer)

    async def _carry_out(self, reply: Reply, offer: Offer) -> Offer | None:
        """Returns the next offer, if this one leaves files that need a question of their own."""
        there = self._threads.working_in(Path(os.fsdecode(offer.turn.folder)))
        # These come first, since they are also needed if the bridge is killed halfway.
        with self._store.transaction():
            self._offers_redo.set(True)
            for thread in {self._threads.of(reply.place), *there}:
                self._tell(thread, offer.for_model)
        said, further = await self._use(reply, lambda h: carry_out(h, offer, reply.phrases))
        reply.say(said)
        return further

    def _tell(self, thread: Thread, line: str) -> None:
        if thread.record:
            self._store.tell_next_turn(line, thread.id)
        else:
            folder = real_name(self._threads.folder(self._threads.place(thread)))
            self._untold.set([*self._untold.value[-_UNTOLD_KEPT:], (folder, line)])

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


def _has_changes(history: History, part: LastTurn) -> bool:
    """One with no snapshot may have some, and the owner is told of that."""
    if part.failure or not (record := history.record(part.number)):
        return True
    if record.is_open:
        history.compare(record)
    return bool(record.changes)


def _is_next_to_undo(history: History, part: LastTurn) -> bool:
    record = history.to_undo(part.folder)
    return bool(record and record.number == part.number and record.changes)


def _is_next_to_redo(history: History, part: LastTurn) -> bool:
    record = history.to_redo(part.folder)
    return bool(record and record.number == part.number)


@contextlib.contextmanager
def _in_words(reply: Reply) -> Iterator[None]:
    try:
        yield
    except SnapshotError as error:
        raise ClawholdError(reply.phrases.say(f"no_snapshot.{error.reason}")) from error


def _shown(folder: bytes) -> str:
    return show_folder(Path(os.fsdecode(folder)))
