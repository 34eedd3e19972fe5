"""Which threads a `/stop` reaches, and the one reply that it gets."""

import asyncio
from collections.abc import Awaitable, Sequence

from clawhold.bridge.places.host_choice import HostChoice
from clawhold.bridge.places.threads import Thread, Threads
from clawhold.bridge.plugin import Feature
from clawhold.bridge.queue.job import Stop
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.tasks import Tasks
from clawhold.store.unsent import Ordering

_WORST_FIRST = (Stop.IMPOSSIBLE, Stop.SURVIVORS, Stop.DONE)


class Stopping:
    """Someone in a hurry need not aim. What only waits stays, as the platform asks."""

    def __init__(
        self,
        threads: Threads,
        hosts: HostChoice,
        line: OwnerLine,
        tasks: Tasks,
        features: Sequence[Feature],
    ) -> None:
        self._threads = threads
        self._hosts = hosts
        self._line = line
        self._tasks = tasks
        self._features = features

    def stop(self, aimed_at: Thread | None, *, has_attachment: bool) -> asyncio.Future[Stop]:
        """A stop that has something to end replies for itself, once that is gone."""
        dying = self._stop_features(aimed_at) if aimed_at else []
        if aimed_at and (dying or aimed_at.queue.current):
            targets = [aimed_at] if aimed_at.queue.current else []
        else:
            dying, targets = self._stop_features(None), self._at_work()
        # A turn that is stopped waits for the features' work too.
        if dying and not targets:
            return self._tasks.spawn(_once_gone(dying))
        spared = [each for each in self._threads if _is_under_way(each) and each not in targets]
        # Quoting the list of threads aims at the main one, and "Stopped." would seem to mean all.
        if len(targets) > 1 or (targets == [self._threads.main] and spared):
            return self._stop_by_name(targets, spared, has_attachment=has_attachment)
        thread = next(iter(targets), self._threads.main)
        return thread.queue.stop(
            can_stop_host=self._is_stoppable(thread), has_attachment=has_attachment
        )

    def _stop_by_name(
        self, targets: Sequence[Thread], spared: Sequence[Thread], *, has_attachment: bool
    ) -> asyncio.Future[Stop]:
        """One reply says what became of each thread."""
        jobs = [thread.queue.current for thread in targets]
        results = [
            thread.queue.stop(can_stop_host=self._is_stoppable(thread), is_one_of_several=True)
            for thread in targets
        ]
        only_joins = all(job and job.stops and job.stops[-1].only_joins for job in jobs)

        async def reply() -> Stop:
            endings, phrases = [await result for result in results], self._line.phrases
            text = self._account(targets, endings, spared)
            text = phrases.already_stopping() if only_joins else text
            self._line.say(
                phrases.without_attachment(text) if has_attachment else text, Ordering.AT_ONCE
            )
            return min(endings, key=_WORST_FIRST.index)

        return self._tasks.spawn(reply())

    def _is_stoppable(self, thread: Thread) -> bool:
        return self._hosts.named(self._threads.place(thread).host).stoppable

    def _at_work(self) -> list[Thread]:
        busy = [thread for thread in self._threads if thread.queue.current]
        return list(filter(_is_under_way, busy)) or busy

    def _stop_features(self, thread: Thread | None) -> list[Awaitable[int]]:
        return [each for feature in self._features for each in feature.on_stop(thread)]

    def _account(
        self, threads: Sequence[Thread], endings: Sequence[Stop], spared: Sequence[Thread]
    ) -> str:
        phrases, label, parts = self._line.phrases, self._threads.label, []
        for ending in (each for each in _WORST_FIRST if each in endings):
            labels = [label(t) for t, e in zip(threads, endings, strict=True) if e is ending]
            parts.append("\n- ".join([phrases.say(f"thread.{ending}"), *labels]))
        if going_on := [label(thread) for thread in spared if _is_under_way(thread)]:
            parts.append(phrases.say("thread.live_on", labels=", ".join(going_on)))
        if waiting := sum(thread.queue.left for thread in self._threads if thread not in spared):
            parts.append(phrases.waiting(waiting))
        return "\n\n".join(parts)


def _is_under_way(thread: Thread) -> bool:
    """The owner's own request counts while the hub or a limit holds it: they take it as begun."""
    job, runs = thread.queue.current, thread.queue.running_for is not None
    return runs or bool(job and job.is_awaited and not job.waits_for_others)


async def _once_gone(dying: Sequence[Awaitable[int]]) -> Stop:
    return Stop.SURVIVORS if any(await asyncio.gather(*dying)) else Stop.DONE
