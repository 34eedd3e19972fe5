"""`/btw` and `/fork`: a new thread with a copy of the conversation."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from clawhold.bridge.plugin import (
    CalledOffError,
    ChatCommand,
    Feature,
    Job,
    OwnerLine,
    Place,
    Reply,
    Tasks,
    Thread,
    Threads,
    Timing,
    UsagePause,
    show_folder,
)
from clawhold.features.threads import worktrees
from clawhold.features.threads.git import GitError
from clawhold.features.threads.wording import branch_for, listed
from clawhold.hosts.host import Turn
from clawhold.hosts.repository import Repository
from clawhold.protocol.messages import Text
from clawhold.protocol.outgoing import code_span, error_block
from clawhold.protocol.quoting import quoted
from clawhold.store.threads import ThreadKind, ThreadRecord, Worktree
from clawhold.store.unsent import Ordering

_TITLE_KEPT = 200
_ONLY_A_QUESTION = (
    "This is a side question. You can read, but change nothing. Answer it, and do no other work."
)


class Opening(Feature):
    """A thread and its first job are stored with the command: no restart loses or doubles them."""

    def __init__(
        self,
        line: OwnerLine,
        threads: Threads,
        pause: UsagePause,
        tasks: Tasks,
        folder: Path,
        most_waiting: int,
    ) -> None:
        """`folder` is where the worktrees are kept: outside every project, to leave those clean."""
        self._line = line
        self._threads = threads
        self._pause = pause
        self._tasks = tasks
        self._folder = folder
        self._most_waiting = most_waiting
        self._making: dict[Thread, asyncio.Task[None]] = {}

    def commands(self) -> Sequence[ChatCommand]:
        return [
            ChatCommand(
                "/btw",
                Timing.AT_ONCE,
                self._ask_aside,
                takes_text=True,
                takes_attachments=True,
                starts_work=True,
            ),
            ChatCommand(
                "/fork",
                Timing.AT_ONCE,
                self._fork,
                takes_text=True,
                takes_attachments=True,
                starts_work=True,
            ),
        ]

    async def prepare(self, job: Job) -> None:
        thread = self._threads.of(job.place)
        if thread.record and (worktree := thread.record.worktree) and not worktree.start:
            if thread not in self._making:
                self._making[thread] = self._tasks.spawn_watched(self._make(thread, worktree))
                self._making[thread].add_done_callback(lambda _: self._making.pop(thread))
            # A stop lets git finish. Half a checkout would be of no use.
            await asyncio.shield(self._making[thread])

    async def after_turn(self, job: Job) -> None:
        thread = self._threads.of(job.place)
        worktree = thread.record and thread.record.worktree
        if worktree and not (worktree.start or thread.queue.jobs):
            self._threads.end(thread)

    def has_work(self) -> bool:
        return bool(self._making)

    def context(self, turn: Turn) -> Sequence[str]:
        record = self._threads.named(turn.conversation).record
        if record and (worktree := record.worktree):
            places = {"your_folder": str(turn.workdir), "not_yours": worktree.origin}
            return [f"You work in a git worktree of your own. Change no other: {quoted(places)}"]
        return [_ONLY_A_QUESTION] if record and record.kind is ThreadKind.SIDE else []

    def _ask_aside(self, reply: Reply) -> None:
        if self._may_open(reply, "btw"):
            self._open(reply, ThreadKind.SIDE, self._source(reply).workdir)

    def _fork(self, reply: Reply) -> None:
        if not self._may_open(reply, "fork"):
            return
        origin, branch = Path(reply.place.workdir), branch_for(reply.text)
        if not (repository := Repository.around(origin)):
            reply.say(reply.phrases.say("fork.no_git", folder=show_folder(origin)))
            return
        root = self._folder.resolve() / f"{repository.main_root.name}-{Path(branch).name}"
        workdir = root / origin.relative_to(repository.root)
        self._open(reply, ThreadKind.FORK, str(workdir), Worktree(str(root), branch, str(origin)))

    def _may_open(self, reply: Reply, command: str) -> bool:
        if not reply.text:
            reply.say(reply.phrases.say(f"{command}.how"))
        elif self._threads.waiting >= self._most_waiting:
            reply.say(reply.phrases.say("queue.full", count=self._most_waiting))
        else:
            return True
        return False

    def _source(self, reply: Reply) -> Place:
        return self._threads.place(self._threads.of(reply.place))

    def _open(
        self, reply: Reply, kind: ThreadKind, workdir: str, worktree: Worktree | None = None
    ) -> None:
        assert reply.message
        threads, source, title = self._threads, self._source(reply), reply.text[:_TITLE_KEPT]
        thread = threads.open(
            ThreadRecord(kind, title, source.host, workdir, time.time(), worktree)
        )
        if not threads.copy_conversation(source, thread):
            self._say(thread, reply.phrases.say("thread.no_copy", host=source.host))
        threads.send(replace(reply.message, parts=(Text(reply.text),)), threads.place(thread))
        self._pause.lift()

    async def _make(self, thread: Thread, planned: Worktree) -> None:
        say = self._line.phrase
        try:
            worktree, carried = await worktrees.make(planned)
        except (GitError, OSError) as error:
            raise CalledOffError(f"{say('fork.failed')}\n{error_block(error)}") from error
        self._threads.change(thread, worktree=worktree)
        along = say("fork.carried", files=listed(carried, 8)) if carried else say("fork.clean")
        self._say(thread, f"{say('fork.made', branch=code_span(worktree.branch))} {along}")

    def _say(self, thread: Thread, text: str) -> None:
        labelled = f"{self._threads.label(thread)}\n\n{text}"
        self._line.say(labelled, Ordering.PASSES_STALLED, thread=thread.id)
