"""The commands `/diff`, `/undo` and `/redo`."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from clawhold.bridge.chats import Chats
from clawhold.bridge.feature import Feature, HostCommand, Timing
from clawhold.bridge.folders import show_folder
from clawhold.bridge.job import Job
from clawhold.bridge.questions.reply import Reply
from clawhold.bridge.services import Services
from clawhold.errors import ClawholdError
from clawhold.features.undo import wording
from clawhold.features.undo.history import Record
from clawhold.features.undo.limits import Deadline, SnapshotError
from clawhold.features.undo.patch import Patch, make_patch
from clawhold.features.undo.restore import Plan, Restorer
from clawhold.features.undo.snapshots import Snapshots
from clawhold.hosts.host import Turn
from clawhold.link.media import upload
from clawhold.protocol.masking import MASK, masked
from clawhold.protocol.outgoing import code_block, code_span

T = TypeVar("T")

_LONGEST_INLINE = 2000
_MOST_LINES_INLINE = 60
_UNTOLD_KEPT = 20


class Undo(Feature):
    """Shows what a turn did to the files in its folder, and takes that back."""

    def __init__(self, services: Services, chats: Chats) -> None:
        super().__init__(services, chats)
        self._snapshots = Snapshots(services)
        self._history = self._snapshots.history
        self._offers_redo = services.store.fact("offers_redo", bool, False)
        self._untold = services.store.fact("untold_undos", list[tuple[bytes, str]], [])
        """Each folder and its news, which a turn in another project may use up."""
        self._job: Job | None = None

    def start(self) -> None:
        self._snapshots.start()

    def commands(self) -> Sequence[HostCommand]:
        redo = [HostCommand("/redo", Timing.QUEUED, self._redo)] if self._offers_redo.value else []
        return [
            HostCommand("/diff", Timing.AT_ONCE, self._diff),
            HostCommand("/undo", Timing.QUEUED, self._undo),
            *redo,
        ]

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if self.services.has_host_commands:
            self._job = job
            if self._untold.value:
                self._bring_up_news(os.fsencode(turn.workdir.resolve()))
            await self._snapshots.begin(turn.workdir)
        return turn

    async def after_turn(self, job: Job) -> None:
        await self._snapshots.end()

    def _bring_up_news(self, folder: bytes) -> None:
        if lines := [line for where, line in self._untold.value if where == folder]:
            with (store := self.services.store).transaction():
                store.drop_news(lines)
                for line in lines:
                    store.add_news(line)
                self._untold.set([each for each in self._untold.value if each[0] != folder])

    async def _diff(self, reply: Reply) -> None:
        say = reply.phrases.say
        is_running = self._job is not None and self._job.is_active
        record, patch = await self._use(self._last_changes)
        if not record:
            is_known = self._snapshots.last_turn.value.number
            reply.say(self._failure() or say("no_snapshot.expired" if is_known else "diff.no_turn"))
            return
        if not record.changes:
            nothing = "diff.nothing_yet" if is_running else "diff.nothing"
            reply.say(self._heading(nothing, record))
            return
        is_last = record.number == self._snapshots.last_turn.value.number
        heading = "diff.so_far" if is_running else "diff.heading" if is_last else "diff.earlier"
        parts = [
            self._heading(heading, record),
            await self._use(
                lambda _: wording.describe_changes(record.changes, patch, reply.phrases)
            ),
        ]
        if record.can_redo:
            parts.append(say("diff.undone"))
        text = await asyncio.to_thread(_without_secrets, patch.text)
        is_short = len(text) <= _LONGEST_INLINE and text.count(b"\n") <= _MOST_LINES_INLINE
        if text and is_short:
            parts.append(code_block(wording.as_text(text).removesuffix("\n"), "diff"))
        if text != patch.text:
            parts.append(say("approval.masked", mask=MASK))
        if patch.is_cut:
            parts.append(say("diff.cut"))
        reply.say("\n\n".join(parts))
        if not is_short:
            reply.say([await upload(self.services.account, "turn.diff", text)])

    def _last_changes(self, deadline: Deadline) -> tuple[Record | None, Patch]:
        last = self._snapshots.last_turn.value
        record = None if last.failure else self._history.record(last.number)
        if record and record.is_open:
            self._history.compare(record, deadline)
        elif record and not record.changes and self._job and not self._job.is_awaited:
            # The owner may not even know of that turn, and means their own.
            earlier = self._history.to_undo()
            record = earlier if earlier and earlier.changes else record
        changes = record.changes if record else []
        return record, make_patch(self._history.objects.folder, changes, deadline)

    async def _undo(self, reply: Reply) -> None:
        record = await self._use(lambda _: self._history.to_undo())
        failure = self._failure()
        if not record:
            reply.say(failure or reply.phrases.say("undo.nothing"))
            return
        if failure:
            reply.say(failure)
        await self._offer(reply, record, is_undo=True)

    async def _redo(self, reply: Reply) -> None:
        if record := await self._use(lambda _: self._history.to_redo()):
            await self._offer(reply, record, is_undo=False)
        else:
            reply.say(reply.phrases.say("redo.nothing"))
        self._offers_redo.set(await self._use(lambda _: self._history.to_redo() is not None))

    async def _offer(self, reply: Reply, record: Record, *, is_undo: bool) -> None:
        phrases, command = reply.phrases, "undo" if is_undo else "redo"

        def make_plan(deadline: Deadline) -> tuple[Plan, list[str]]:
            changes = [c.reversed() for c in record.changes] if is_undo else record.changes
            plan = Restorer(record.folder, self._history.objects, deadline).plan(changes)
            plan.changed_since += record.later
            steps = wording.describe_steps(plan, phrases)
            return plan, [*steps, *wording.describe_left(plan, phrases)]

        plan, lists = await self._use(make_plan)
        if not plan.steps:
            await self._use(lambda _: self._close(record, is_undo=is_undo))
            reply.say("\n\n".join([self._heading(f"{command}.impossible", record), *lists]))
            return
        question = [self._heading(f"{command}.question", record), *lists]
        if is_undo:
            question.append(phrases.say("undo.beyond"))
        answer = await reply.confirm("\n\n".join(question))
        if answer:
            result = await self._carry_out(record, plan, is_undo=is_undo)
            left = wording.describe_left(result, phrases)
            outcome = "partly" if left else "done"
            said = phrases.say(f"{command}.{outcome}" if result.steps else "undo.denied")
            retry = [phrases.say("undo.retry")] if record.has_failed else []
            reply.say("\n\n".join([said, *left, *retry]))
        elif answer is False:
            reply.say(phrases.say("undo.denied"))

    async def _carry_out(self, record: Record, plan: Plan, *, is_undo: bool) -> Plan:
        def carry_out(deadline: Deadline) -> Plan:
            record.can_undo = record.can_redo = True
            if is_undo:
                record.undone_at = time.time()
            self._history.save(record)
            result = Restorer(record.folder, self._history.objects, deadline).carry_out(plan)
            record.has_failed = bool(result.failed) and not record.has_failed
            if record.has_failed:
                self._history.save(record)
            else:
                self._close(record, is_undo=is_undo)
            return result

        # Both come first, since they are also needed if the bridge is killed halfway.
        self._offers_redo.set(True)
        self.services.store.add_news(news := _news(record, plan, is_undo=is_undo))
        self._untold.set([*self._untold.value[-_UNTOLD_KEPT:], (record.folder, news)])
        return await self._use(carry_out)

    def _close(self, record: Record, *, is_undo: bool) -> None:
        """The same command now goes on to another turn."""
        if is_undo:
            record.can_undo = False
        else:
            record.can_redo = False
        self._history.save(record)

    async def _use(self, work: Callable[[Deadline], T]) -> T:
        try:
            return await self._snapshots.use(work)
        except SnapshotError as error:
            raise ClawholdError(self.services.phrases.say(f"no_snapshot.{error.reason}")) from error

    def _heading(self, key: str, record: Record) -> str:
        say, when = self.services.phrases.say, self.services.when(record.began)
        heading = say(key, folder=show_folder(Path(os.fsdecode(record.folder))), when=when)
        return f"{heading}\n{say('diff.late')}" if record.is_late else heading

    def _failure(self) -> str:
        """Why the last turn has no snapshot, if it has none."""
        say, last = self.services.phrases.say, self._snapshots.last_turn.value
        if not last.failure:
            return ""
        why = say(f"no_snapshot.{last.failure}", detail=code_span(last.detail, 400))
        return f"{say('no_snapshot.heading')} {why}"


def _without_secrets(patch: bytes) -> bytes:
    return masked(patch.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _news(record: Record, plan: Plan, *, is_undo: bool) -> str:
    paths = [wording.as_text(change.path) for change in plan.steps[: wording.MOST_LISTED]]
    deed = "/undo to take back" if is_undo else "/redo to bring back"
    return (
        f"Your owner used {deed} the file changes of an earlier turn in"
        f" {json.dumps(wording.as_text(record.folder))}. Read files again before you rely on them."
        f" Paths concerned: {len(plan.steps)}, among them {json.dumps(paths, ensure_ascii=False)}."
    )
