"""The ways that a thread ends. Work that exists nowhere else goes only after a question."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from msgspec.structs import replace

from clawhold.bridge.plugin import ChatSettings, Reply, Room, Thread, Threads, show_folder
from clawhold.features.threads import worktrees
from clawhold.features.threads.git import GitError
from clawhold.features.threads.wording import listed
from clawhold.protocol.outgoing import code_span
from clawhold.protocol.quoting import quoted
from clawhold.store.inbox import Origin
from clawhold.store.store import Store
from clawhold.store.threads import Worktree

_MOST_NAMED = 40
_RESOLVE = (
    "Bring a finished fork's work into this folder. That failed because of a conflict, and nothing"
    " was changed. Its work is all that differs between `began_with` and its branch. Resolve the"
    " conflict, and keep the uncommitted work that is here."
)


class Finishing:
    """Each way holds the fork's folder from its first look to the end, so no turn comes between."""

    def __init__(
        self,
        threads: Threads,
        settings: ChatSettings,
        store: Store,
        room: Room,
        has_tasks_in: Callable[[Path], bool],
        settle_unseen_in: Callable[[Path], Awaitable[bool]],
    ) -> None:
        self._threads = threads
        self._settings = settings
        self._store = store
        self._room = room
        self._has_tasks_in = has_tasks_in
        self._settle_unseen_in = settle_unseen_in

    def is_free(self, reply: Reply, thread: Thread) -> bool:
        """If it is not, the owner is told."""
        threads, label = self._threads, self._threads.label(thread)
        folder = threads.place(thread).workdir
        jobs = [job for each in threads for job in each.queue.jobs]
        owns_folder = bool(thread.record and thread.record.worktree)
        if thread not in threads.others:
            reply.say(reply.phrases.say("thread.ended", label=label))
        elif thread.queue.jobs or (owns_folder and any(j.place.workdir == folder for j in jobs)):
            reply.say(reply.phrases.say("thread.busy", label=label))
        else:
            return True
        return False

    async def end(self, reply: Reply, thread: Thread) -> None:
        """For one that has no worktree, or no longer."""
        self._close(reply, thread, "")

    async def discard(self, reply: Reply, thread: Thread) -> None:
        async with self._held(thread) as worktree:
            work = await worktrees.work_in(worktree)
            if await self._may_lose(
                reply,
                thread,
                {"files": work.files, "commits": work.commits, "unsaved": work.unsaved},
            ):
                await worktrees.remove(worktree, with_branch=True)
                self._close(reply, thread, reply.phrases.say("fork.discarded"))

    async def keep(self, reply: Reply, thread: Thread) -> None:
        async with self._held(thread) as worktree:
            if branch := await self._save(reply, thread, worktree):
                await worktrees.remove(worktree, with_branch=False)
                self._close(reply, thread, reply.phrases.say("fork.kept", branch=code_span(branch)))

    async def merge(self, reply: Reply, thread: Thread) -> None:
        say = reply.phrases.say
        async with self._held(thread) as worktree:
            if not (branch := await self._save(reply, thread, worktree)):
                return
            origin = Path(worktree.origin)
            names = {"branch": code_span(branch), "folder": show_folder(origin)}
            waits = say("thread.waits_for_folder")
            async with self._room.taken(origin, is_turn=False, on_wait=lambda _: reply.say(waits)):
                try:
                    is_merged, conflict = await worktrees.merge(worktree, branch), ""
                except GitError as error:
                    is_merged, conflict = False, str(error)
            await worktrees.remove(worktree, with_branch=is_merged and branch == worktree.branch)
            key = "fork.conflict" if conflict else "fork.merged" if is_merged else "fork.applied"
            with self._store.transaction():
                self._close(reply, thread, say(key, **names))
                if conflict:
                    self._hand_over(reply, worktree, branch, conflict)

    @contextlib.asynccontextmanager
    async def _held(self, thread: Thread) -> AsyncIterator[Worktree]:
        assert thread.record
        worktree = thread.record.worktree
        assert worktree
        async with self._room.taken(Path(worktree.root), is_turn=False):
            yield worktree

    async def _save(self, reply: Reply, thread: Thread, worktree: Worktree) -> str:
        """Returns the branch that has the work, unless the owner wants the worktree to stay."""
        assert thread.record
        if not await self._settle_unseen_in(Path(worktree.root)):
            return ""
        unsaved = (await worktrees.work_in(worktree)).unsaved
        may_go_on = await self._may_lose(reply, thread, {"unsaved": unsaved})
        return await worktrees.save(worktree, thread.record.title) if may_go_on else ""

    async def _may_lose(self, reply: Reply, thread: Thread, work: dict[str, list[str]]) -> bool:
        say = reply.phrases.say
        lines = [
            say(f"fork.lost_{kind}", names=listed(names, _MOST_NAMED))
            for kind, names in work.items()
            if names
        ]
        if self._has_tasks_in(Path(self._threads.place(thread).workdir)):
            lines.append(say("fork.lost_tasks"))
        if lines:
            question = say("fork.may_remove", label=self._threads.label(thread))
            if not (answer := await reply.confirm("\n- ".join([question, *lines]))):
                if answer is False:
                    reply.say(say("fork.left"))
                return False
        return self.is_free(reply, thread)

    def _close(self, reply: Reply, thread: Thread, how: str) -> None:
        threads, settings = self._threads, self._settings
        text = f"{reply.phrases.say('thread.ended', label=threads.label(thread))} {how}".strip()
        worktree = thread.record and thread.record.worktree
        with self._store.transaction():
            if worktree and settings.workdir.is_relative_to(worktree.root):
                settings.enter(self._project_of(worktree))
                text += " " + reply.phrases.say("fork.back", folder=show_folder(settings.workdir))
            if worktree:
                settings.close(Path(worktree.root))
                self._pass_on_forks_of(worktree)
                self._store.tell_next_turn(f"Your owner finished a fork: {quoted({'told': text})}")
            # A message that came while git was at work is answered: its folder is gone.
            if not thread.queue.jobs:
                threads.end(thread)
            reply.say(text)

    def _pass_on_forks_of(self, gone: Worktree) -> None:
        """They are merged into the folder that it came from."""
        for thread in self._threads:
            child = thread.record and thread.record.worktree
            if child and Path(child.origin).is_relative_to(gone.root):
                self._threads.change(thread, worktree=replace(child, origin=gone.origin))

    def _hand_over(self, reply: Reply, worktree: Worktree, branch: str, conflict: str) -> None:
        facts = {"branch": branch, "began_with": worktree.base, "folder": worktree.origin}
        place = self._threads.place_for(str(self._project_of(worktree)))
        heading = reply.phrases.say("fork.resolving", branch=code_span(branch))
        text = f"{_RESOLVE}\n{quoted(facts | {'git_said': conflict})}"
        self._threads.request(Origin.DESK, text, place, heading=heading)

    def _project_of(self, worktree: Worktree) -> Path:
        """It may have been forked from a worktree of the host's own, inside the project."""
        origin, known = Path(worktree.origin), self._settings.folders
        return next((f for f in (origin, *origin.parents) if f in known), next(iter(known)))
