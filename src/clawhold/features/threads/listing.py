"""`/threads`: what each is doing, and making one the main thread or finishing it."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from clawhold.bridge.plugin import (
    ChatCommand,
    Feature,
    OwnerSessions,
    Questions,
    Reply,
    Thread,
    Threads,
    Timing,
    state_of,
)
from clawhold.features.threads import worktrees
from clawhold.features.threads.finishing import Finishing
from clawhold.features.threads.git import GitError
from clawhold.features.threads.wording import listed
from clawhold.protocol.outgoing import code_span
from clawhold.store.threads import ThreadKind

_MOST_LISTED = 20
_TITLE_SHOWN = 40


class Listing(Feature):
    """Needs no model, and no idle moment of the other threads."""

    def __init__(
        self, threads: Threads, sessions: OwnerSessions, questions: Questions, finishing: Finishing
    ) -> None:
        self._threads = threads
        self._sessions = sessions
        self._questions = questions
        self._finishing = finishing

    def commands(self) -> Sequence[ChatCommand]:
        return [ChatCommand("/threads", Timing.AT_ONCE, self._list)]

    async def _list(self, reply: Reply) -> None:
        say, threads = reply.phrases.say, self._threads
        if not (others := sorted(threads.others, key=_importance, reverse=True)):
            reply.say(say("thread.none"))
            return
        heading = f"{threads.label(threads.main)} · {state_of(threads.main, self._questions)}"
        if left_out := len(others[_MOST_LISTED:]):
            heading += "\n" + say("thread.left_out", count=left_out)
        lines = [await self._line(thread, reply) for thread in others[:_MOST_LISTED]]
        if (picked := await reply.pick(heading, lines)) is not None:
            await self._offer(reply, others[picked])

    async def _line(self, thread: Thread, reply: Reply) -> str:
        assert thread.record
        record, say = thread.record, reply.phrases.say
        parts = [self._threads.label(thread)]
        parts += [code_span(record.title, _TITLE_SHOWN)] * (record.kind is not ThreadKind.RUN)
        parts += [say("thread.adopted") if record.is_adopted else state_of(thread, self._questions)]
        if record.worktree and worktrees.exists(record.worktree):
            try:
                work = await worktrees.work_in(record.worktree)
                parts += [
                    code_span(work.branch or "HEAD"),
                    listed(work.files, 3) or say("fork.unchanged"),
                ]
            except GitError as error:
                parts.append(code_span(str(error)))
        return " · ".join(parts)

    async def _offer(self, reply: Reply, thread: Thread) -> None:
        assert thread.record
        finishing, say = self._finishing, reply.phrases.say
        ways: dict[str, Callable[[Reply, Thread], Awaitable[None]]] = {}
        if not thread.record.is_adopted:
            ways["thread.make_main"] = self._make_main
        if (worktree := thread.record.worktree) and worktrees.exists(worktree):
            ways |= {"fork.merge": finishing.merge, "fork.keep": finishing.keep}
            ways["fork.discard"] = finishing.discard
        else:
            ways["thread.end"] = finishing.end
        if finishing.is_free(reply, thread):
            picked = await reply.pick(self._threads.label(thread), [say(key) for key in ways])
            if picked is not None and finishing.is_free(reply, thread):
                await list(ways.values())[picked](reply, thread)

    async def _make_main(self, reply: Reply, thread: Thread) -> None:
        threads, place = self._threads, self._threads.place(thread)
        label, session = threads.label(thread), threads.session(place)
        if not threads.main.queue.is_idle:
            reply.say(reply.phrases.say("thread.busy", label=threads.label(threads.main)))
        elif session.is_borrowed or not session.id_for(threads.place(threads.main).host):
            reply.say(reply.phrases.say("thread.cannot_be_main", label=label))
        else:
            if thread.kind is ThreadKind.FORK:
                threads.change(thread, is_adopted=True)
            else:
                threads.end(thread)
            await self._sessions.switch(Path(place.workdir), session.id)
            reply.say(reply.phrases.say("thread.is_main", label=label))


def _importance(thread: Thread) -> tuple[bool, bool, int]:
    return bool(thread.queue.jobs), thread.kind is ThreadKind.FORK, thread.number
