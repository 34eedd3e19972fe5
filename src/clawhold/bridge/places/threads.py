"""The owner's lines of work, and the way into their queues."""

import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.sending.line import OwnerLine
from clawhold.hosts.policy import real_path
from clawhold.protocol.frames import new_message_id
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span
from clawhold.store.inbox import Item, LocalRequest, Origin, State
from clawhold.store.sessions import Place, Session
from clawhold.store.store import Store
from clawhold.store.threads import PREFIX, ThreadKind, ThreadRecord

_IDLE_FOR_GOOD = 86400
_TITLE_SHOWN = 60
_IS_A_COPY = "This is a copy of a conversation that goes on elsewhere."
_ITS_TURN_GOES_ON = (
    " Its last request may still be running there: it was not interrupted, and is not your job."
)


class Thread:
    """A folder, a host, a session and a queue. The main one has no record, and the number 0."""

    def __init__(self, queue: Queue, number: int = 0, record: ThreadRecord | None = None) -> None:
        self.queue = queue
        self.number = number
        self.id = f"{PREFIX}{number}" if number else ""
        self.record = record

    @property
    def kind(self) -> ThreadKind | None:
        return self.record.kind if self.record else None


class Threads:
    """The owner chat's threads. It always has a main one."""

    def __init__(
        self,
        line: OwnerLine,
        store: Store,
        settings: ChatSettings,
        new_queue: Callable[[str], Queue],
        clock: Callable[[], float],
    ) -> None:
        """`clock` is the hub's."""
        self.on_ended: Callable[[Thread], object] = lambda _: None
        self._line = line
        self._store = store
        self._settings = settings
        self._new_queue = new_queue
        self._clock = clock

    @functools.cached_property
    def _by_id(self) -> dict[str, Thread]:
        """Made at the first use, since the queues' worker needs this object."""
        stored = (self._thread(*each) for each in self._store.threads.all().items())
        return {"": self._thread(0, None)} | {thread.id: thread for thread in stored}

    def _thread(self, number: int, record: ThreadRecord | None) -> Thread:
        return Thread(self._new_queue(self.host_of(record)), number, record)

    def __iter__(self) -> Iterator[Thread]:
        return iter(list(self._by_id.values()))

    @property
    def main(self) -> Thread:
        return self._by_id[""]

    @property
    def others(self) -> list[Thread]:
        return list(self)[1:]

    @property
    def waiting(self) -> int:
        return sum(thread.queue.waiting for thread in self)

    def named(self, thread_id: str) -> Thread:
        """The main one stands in for a thread that has ended."""
        thread = self._by_id.get(thread_id, self.main)
        return self.main if thread.record and thread.record.is_adopted else thread

    def of(self, place: Place) -> Thread:
        return self.named(place.thread)

    def quoted_by(self, message: Message) -> Thread:
        """Some apps give only the text of a quote, which begins with its thread's label."""
        if not (quote := message.quote):
            return self.main
        if quote.message_id:
            return self.named(self._store.threads.thread_of(quote.message_id))
        label = quote.text.partition("\n")[0]
        return self.named(next((t.id for t in self.others[::-1] if self.label(t) == label), ""))

    def place(self, thread: Thread) -> Place:
        """What a job gets that is accepted into it now."""
        if record := thread.record:
            return Place(record.host, record.workdir, thread.id)
        return self._settings.place

    def host_of(self, record: ThreadRecord | None) -> str:
        hosts = self._settings.hosts
        return (hosts.named(record.host) if record else hosts.current).name

    def place_for(self, folder: str, thread: str = "") -> Place:
        """For work that was planned in a thread. If that has ended, it still gets its folder."""
        place = self.place(self.named(thread))
        return place._replace(workdir=folder or place.workdir)

    def session(self, place: Place) -> Session:
        """The one that a turn there would go on with."""
        return self._store.sessions.at(place.thread or self._line.chat_id, place)

    def folder(self, place: Place) -> Path:
        """Where a turn there would really work."""
        return self.session(place).folder(place)

    def working_in(self, folder: Path) -> list[Thread]:
        """Those whose next turn would work there, the main one first."""
        return [each for each in self if real_path(self.folder(self.place(each))) == folder]

    def label(self, thread: Thread) -> str:
        if not (record := thread.record):
            return self._line.phrase("thread.main")
        if record.kind is ThreadKind.RUN:
            return self._line.phrase("schedule.turn", name=code_span(record.title, _TITLE_SHOWN))
        return self._line.phrase(f"thread.{record.kind}", number=thread.number)

    def label_for(self, job: Job) -> str:
        """The main thread has none, except for what it still does in a project that was left."""
        if (thread := self.of(job.place)).record:
            return self.label(thread)
        if (folder := Path(job.place.workdir)) != self._settings.workdir:
            return self._line.phrase("thread.in_folder", folder=self._settings.folder_name(folder))
        return ""

    def open(self, record: ThreadRecord) -> Thread:
        """A new thread, with a fresh session."""
        thread = self._thread(self._store.threads.add(record), record)
        self._by_id[thread.id] = thread
        return thread

    def copy_conversation(self, source: Place, thread: Thread) -> bool:
        """False if the host cannot copy a session, so that the recent messages stand in for it."""
        sessions, session = self._store.sessions, self.session(source)
        is_copy = self._settings.hosts.named(source.host).copies_sessions
        lent = {"host": session.host, "id": session.id, "is_borrowed": True}
        sessions.update(
            thread.id,
            workdir=self.place(thread).workdir,
            moved_to=session.moved_to if thread.kind is ThreadKind.SIDE else "",
            notes=session.notes,
            allows_edits=session.allows_edits,
            distrusted_folders=session.distrusted_folders,
            **(lent if is_copy and session.id_for(source.host) else {"host": source.host}),
        )
        sessions.copy_transcript(source.thread or self._line.chat_id, thread.id)
        job = self.of(source).queue.current
        goes_on = _ITS_TURN_GOES_ON if job and not job.stops else ""
        self._store.tell_next_turn(_IS_A_COPY + goes_on, thread.id)
        return is_copy or not (session.id or sessions.transcript(thread.id))

    def change(self, thread: Thread, **changes: object) -> None:
        if thread.record and thread.id in self._by_id:
            thread.record = replace(thread.record, **changes)
            self._store.threads.save(thread.number, thread.record)

    def end(self, thread: Thread) -> None:
        """Forget a thread that has no job. A quote of its messages then goes to the main one."""
        assert thread.record
        assert not thread.queue.jobs
        if self._by_id.pop(thread.id, None):
            with self._store.transaction():
                self._store.threads.remove(thread.number)
                self._store.sessions.drop(thread.id)
            self.on_ended(thread)

    def end_forgotten(self) -> None:
        """A fork may hold work, so only the owner ends one."""
        for thread in self.others:
            record, oldest = thread.record, time.time() - _IDLE_FOR_GOOD
            if record and not record.worktree and record.used_at < oldest and thread.queue.is_idle:
                self.end(thread)

    def add(self, item: Item, place: Place, command: str | None = None) -> Job:
        """Record a job. Queue it only after the commit: else a replay could run it twice."""
        self._store.inbox.add(item, State.WAITING, command, place)
        if isinstance(item, Message):
            self._store.threads.add_messages(place.thread, [item.id])
        return Job([item], place, command)

    def send(self, item: Item, place: Place) -> None:
        """Record a turn's job, and queue it."""
        job = self.add(item, place)
        self._store.after_commit(lambda: self.of(place).queue.accept(job))

    def request(
        self, origin: Origin, text: str, place: Place, *, heading: str, source: str = ""
    ) -> None:
        """Queue local work. It is never a command, nor the answer to a question.

        It finds room in a full queue too: nobody would send it again.
        """
        now, chat_id = int(self._clock() * 1000), self._line.chat_id
        self.send(
            LocalRequest(new_message_id(), chat_id, origin, text, now, heading, source), place
        )

    def requests(self, origin: Origin) -> list[Job]:
        """The local jobs of one origin that wait or run."""
        return [job for thread in self for job in thread.queue.jobs if job.origin is origin]

    def drop_request(self, job: Job) -> None:
        """Take back a local job, unless it has begun, or the owner has added a message to it."""
        if job.has_not_begun and not job.messages:
            self._store.inbox.remove(job.items)
            self.of(job.place).queue.cancel(job)
