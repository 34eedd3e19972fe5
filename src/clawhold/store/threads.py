"""The owner chat's threads beside its main one, and which messages belong to them."""

import enum
from collections.abc import Iterable

import msgspec

from clawhold.store.database import Database

PREFIX = "thread-"
"""Of a thread's id, under which its session and transcript are stored too."""


class ThreadKind(enum.StrEnum):
    """What made a thread."""

    SIDE = "side"
    FORK = "fork"
    RUN = "run"


class Worktree(msgspec.Struct, frozen=True, omit_defaults=True):
    """A fork's own checkout."""

    root: str
    branch: str
    origin: str
    """The folder that it was forked from, and is merged into."""
    start: str = ""
    """The commit that it began on. Empty until the checkout is made."""
    base: str = ""
    """The tree that it began with: that commit, and the uncommitted work that came along."""


class ThreadRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that outlasts a restart."""

    kind: ThreadKind
    title: str
    host: str
    workdir: str
    used_at: float
    worktree: Worktree | None = None
    is_adopted: bool = False
    """Whether a fork's conversation has become the main thread's. Its worktree remains."""
    schedule: int = 0
    model: str = ""
    check: str = ""


def _decode(number: int, record: bytes) -> tuple[int, ThreadRecord]:
    return number, msgspec.json.decode(record, type=ThreadRecord)


class ThreadRecords:
    """The tables `threads` and `thread_messages`. No number is ever used twice."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> dict[int, ThreadRecord]:
        rows = self._db.run("SELECT number, record FROM threads ORDER BY number")
        return dict(self._db.decoded("a thread", _decode, rows))

    def add(self, record: ThreadRecord) -> int:
        self._db.run("INSERT INTO threads (record) VALUES (?)", msgspec.json.encode(record))
        return int(self._db.run("SELECT last_insert_rowid()")[0][0])

    def save(self, number: int, record: ThreadRecord) -> None:
        sql = "UPDATE threads SET record = ? WHERE number = ?"
        self._db.run(sql, msgspec.json.encode(record), number)

    def remove(self, number: int) -> None:
        self._db.run("DELETE FROM threads WHERE number = ?", number)
        self._db.run("DELETE FROM thread_messages WHERE thread = ?", f"{PREFIX}{number}")

    def add_messages(self, thread: str, message_ids: Iterable[str]) -> None:
        for message_id in message_ids if thread else ():
            self._db.run("REPLACE INTO thread_messages VALUES (?, ?)", message_id, thread)

    def thread_of(self, message_id: str) -> str:
        """Empty for the main one."""
        rows = self._db.run("SELECT thread FROM thread_messages WHERE message_id = ?", message_id)
        return str(rows[0][0]) if rows else ""

    def has_messages(self, thread: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM thread_messages WHERE thread = ? LIMIT 1", thread))
