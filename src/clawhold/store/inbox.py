"""Messages that are not finished with, and the ids of all that ever came.

A message's way through the states:

    owner or friend ─────────────┐
    group ─→ HELD ─→ (batch) ─→ WAITING ─→ RUNNING ─→ STOPPING
              └─→ CONTEXT

A row is deleted in the transaction that stores its outcome. So a row found RUNNING or STOPPING at
start-up belongs to a turn that was cut short, and is never run again.
"""

import enum
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from clawhold.protocol.messages import Message
from clawhold.store.database import Database
from clawhold.store.sessions import Place


class State(enum.StrEnum):
    """How far a row has come. This is as much of a job's phase as a restart must know."""

    HELD = "held"
    CONTEXT = "context"
    WAITING = "waiting"
    RUNNING = "running"
    STOPPING = "stopping"


class Origin(enum.StrEnum):
    """Where a piece of work came from."""

    CHAT = "chat"
    DESK = "desk"
    TASK = "task"
    SCHEDULE = "schedule"


class LocalRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    """Work for the owner chat that began on this computer, and is no message in that chat."""

    id: str
    chat_id: str
    origin: Origin
    text: str
    sent_at: int
    """Milliseconds by the hub's clock, as in a message."""
    heading: str = ""
    """The line above its reply, which tells the owner what that is about."""
    source: str = ""
    """Which task or schedule it is for, in a form that only that feature reads."""


Item = Message | LocalRequest
NEW = "/new"


class Entry(NamedTuple):
    """One row of the inbox."""

    item: Item
    state: State
    job: str | None
    """The id of the first item of the job that this one runs with."""
    command: str | None
    """The word of a queued command, such as `/undo`."""
    place: Place | None
    """None for a guest's message, and for one from before places were stored."""


class Backlog(NamedTuple):
    """The guests' messages that wait for a turn."""

    messages: int
    size: int
    """In bytes."""
    size_in_chat: int


def _decode(
    row: bytes, origin: str, state: str, job: str | None, command: str | None, place: bytes | None
) -> Entry:
    item: Item = msgspec.json.decode(row, type=Message if origin == Origin.CHAT else LocalRequest)
    return Entry(
        item, State(state), job, command, msgspec.json.decode(place, type=Place) if place else None
    )


class Inbox:
    """The tables `inbox` and `handled`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def mark_handled(self, message_id: str, sent_at: int, *, is_guests: bool = False) -> bool:
        """Put an id into the handled set. False if it was there already."""
        sql = "INSERT OR IGNORE INTO handled (message_id, sent_at, is_guests) VALUES (?, ?, ?)"
        self._db.run(sql, message_id, sent_at, is_guests)
        return bool(self._db.run("SELECT changes()")[0][0])

    def is_handled(self, message_id: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM handled WHERE message_id = ?", message_id))

    def add(
        self, item: Item, state: State, command: str | None = None, place: Place | None = None
    ) -> None:
        origin = item.origin if isinstance(item, LocalRequest) else Origin.CHAT
        # With its job filled in now, the row keeps its size when it starts to run. SQLite then
        # changes one page, and does not write a large message all over again.
        self._db.run(
            "INSERT INTO inbox (message_id, job, chat_id, state, command, origin, place, message)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(item.id, item.id, item.chat_id, state, command, origin),
            place and msgspec.json.encode(place),
            msgspec.json.encode(item),
        )

    def move(self, items: Sequence[Item], state: State) -> None:
        """Change the state of items that stay together as one job."""
        with self._db.transaction():
            for item in items:
                sql = "UPDATE inbox SET state = ?, job = ? WHERE message_id = ?"
                self._db.run(sql, state, items[0].id, item.id)

    def move_to(self, items: Sequence[Item], place: Place) -> None:
        for item in items:
            sql = "UPDATE inbox SET place = ? WHERE message_id = ?"
            self._db.run(sql, msgspec.json.encode(place), item.id)

    def replace(self, message: Message) -> None:
        sql = "UPDATE inbox SET message = ? WHERE message_id = ?"
        self._db.run(sql, msgspec.json.encode(message), message.id)

    def remove(self, items: Iterable[Item]) -> None:
        for item in items:
            self._db.run("DELETE FROM inbox WHERE message_id = ?", item.id)

    def find(self, message_id: str) -> Entry | None:
        return next(iter(self._select("message_id = ?", message_id)), None)

    def unfinished(self) -> list[Entry]:
        return self._select("state != ?", State.CONTEXT)

    def context(self, chat_id: str, before: Message) -> list[Message]:
        """What was said in a group before a message, and no turn has seen yet."""
        where = "chat_id = ? AND state = ? AND seq < (SELECT seq FROM inbox WHERE message_id = ?)"
        entries = self._select(where, chat_id, State.CONTEXT, before.id)
        return [entry.item for entry in entries if isinstance(entry.item, Message)]

    def trim_context(self, chat_id: str, keep: int, keep_in_all: int) -> None:
        """Drop the oldest context: of one group, and of all groups together."""
        delete = (
            "DELETE FROM inbox WHERE seq IN"
            " (SELECT seq FROM inbox WHERE {} ORDER BY seq DESC LIMIT -1 OFFSET ?)"
        )
        self._db.run(delete.format("chat_id = ? AND state = ?"), chat_id, State.CONTEXT, keep)
        self._db.run(delete.format("state = ?"), State.CONTEXT, keep_in_all)

    def clear_context(self, chat_id: str) -> None:
        self._db.run("DELETE FROM inbox WHERE chat_id = ? AND state = ?", chat_id, State.CONTEXT)

    def guests_backlog(self, owner_chat: str, chat_id: str) -> Backlog:
        [row] = self._db.run(
            "SELECT count(*), total(length(message)), total(length(message) * (chat_id = ?))"
            " FROM inbox WHERE state IN (?, ?) AND chat_id != ?",
            *(chat_id, State.HELD, State.WAITING, owner_chat),
        )
        return Backlog(*map(int, row))

    def clear(self, chat_id: str) -> None:
        self._db.run("DELETE FROM inbox WHERE chat_id = ?", chat_id)

    def _select(self, where: str, *values: object) -> list[Entry]:
        columns = "message, origin, state, job, command, place"
        sql = f"SELECT {columns} FROM inbox WHERE {where} ORDER BY seq"
        return self._db.decoded("a received message", _decode, self._db.run(sql, *values))
