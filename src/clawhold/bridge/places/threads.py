"""The owner's lines of work, and the way into their queues."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.protocol.frames import new_message_id
from clawhold.store.inbox import LocalRequest, Origin, State
from clawhold.store.sessions import Place, Session
from clawhold.store.store import Store


@dataclass(eq=False)
class Thread:
    """A queue, and the place that a job gets which is accepted into it now."""

    queue: Queue
    place_now: Callable[[], Place]

    @property
    def place(self) -> Place:
        return self.place_now()

    @property
    def folder(self) -> Path:
        return Path(self.place.workdir)


class Threads:
    """The owner chat's threads. It always has a main one."""

    def __init__(
        self,
        chat_id: str,
        store: Store,
        settings: ChatSettings,
        new_queue: Callable[[], Queue],
        clock: Callable[[], float],
    ) -> None:
        """`clock` is the hub's."""
        self.main = Thread(new_queue(), lambda: settings.place)
        self._chat_id = chat_id
        self._store = store
        self._clock = clock

    def __iter__(self) -> Iterator[Thread]:
        yield self.main

    def of(self, place: Place) -> Thread:
        return self.main

    def place_for(self, folder: str, thread: str = "") -> Place:
        """For work that was planned in a folder. It runs there, on the host that is in use now."""
        return self.main.place._replace(workdir=folder or self.main.place.workdir)

    def session(self, thread: Thread) -> Session:
        """The one that a message sent now would go on with."""
        return self._store.sessions.at(thread.place.thread or self._chat_id, thread.place)

    def request(
        self, origin: Origin, text: str, place: Place, *, heading: str, source: str = ""
    ) -> None:
        """Record local work and queue it. It is never a command, nor the answer to a question.

        It finds room in a full queue too: nobody would send it again.
        """
        now = int(self._clock() * 1000)
        request = LocalRequest(new_message_id(), self._chat_id, origin, text, now, heading, source)
        self._store.inbox.add(request, State.WAITING, place=place)
        self._store.after_commit(lambda: self.of(place).queue.accept(Job([request], place)))

    def requests(self, origin: Origin) -> list[Job]:
        """The local jobs of one origin that wait or run."""
        return [job for thread in self for job in thread.queue.jobs if job.origin is origin]

    def drop_request(self, job: Job) -> None:
        """Take back a local job, unless it has begun, or the owner has added a message to it."""
        if job.has_not_begun and not job.messages:
            self._store.inbox.remove(job.items)
            self.of(job.place).queue.cancel(job)
