"""Messages that are not finished with, and the ids of all that ever came.

A message's way through the states:

    owner or friend ─────────────┐
    group ─→ HELD ─→ (batch) ─→ WAITING ─→ RUNNING ─→ STOPPING
              └─→ CONTEXT

A row is deleted in the transaction that stores its outcome. So a row found RUNNING or STOPPING at
start-up belongs to a turn that was cut short, and is never run again.
"""

import enum
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from clawhold.commands.recognition import Command
from clawhold.protocol.messages import Message
from clawhold.store.database import Database

_decode = msgspec.json.Decoder(Message).decode


class State(enum.StrEnum):
    HELD = "held"
    CONTEXT = "context"
    WAITING = "waiting"
    RUNNING = "running"
    STOPPING = "stopping"


class Entry(NamedTuple):
    message: Message
    state: State
    job: str | None
    """The id of the first message of the batch that this one runs with."""
    command: Command | None


class Inbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def mark_handled(self, message_id: str, sent_at: int) -> bool:
        """Put an id into the handled set. False if it was there already."""
        sql = "INSERT OR IGNORE INTO handled (message_id, sent_at) VALUES (?, ?)"
        self._db.run(sql, message_id, sent_at)
        return bool(self._db.run("SELECT changes()")[0][0])

    def add(self, message: Message, state: State, command: Command | None = None) -> None:
        self._db.run(
            "INSERT INTO inbox (message_id, chat_id, state, command, message) VALUES (?,?,?,?,?)",
            *(message.id, message.chat_id, state, command and command.name),
            msgspec.json.encode(message),
        )

    def move(self, messages: list[Message], state: State) -> None:
        """Change the state of messages that stay together as one job."""
        with self._db.transaction():
            for message in messages:
                sql = "UPDATE inbox SET state = ?, job = ? WHERE message_id = ?"
                self._db.run(sql, state, messages[0].id, message.id)

    def replace(self, message: Message) -> None:
        sql = "UPDATE inbox SET message = ? WHERE message_id = ?"
        self._db.run(sql, msgspec.json.encode(message), message.id)

    def remove(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._db.run("DELETE FROM inbox WHERE message_id = ?", message.id)

    def find(self, message_id: str) -> Entry | None:
        return next(iter(self._select("message_id = ?", message_id)), None)

    def unfinished(self) -> list[Entry]:
        return self._select("state != ?", State.CONTEXT)

    def context(self, chat_id: str, before: Message) -> list[Message]:
        """What was said in a group before a message, and no turn has seen yet."""
        where = "chat_id = ? AND state = ? AND seq < (SELECT seq FROM inbox WHERE message_id = ?)"
        return [entry.message for entry in self._select(where, chat_id, State.CONTEXT, before.id)]

    def trim_context(self, chat_id: str, keep: int) -> None:
        self._db.run(
            "DELETE FROM inbox WHERE seq IN (SELECT seq FROM inbox WHERE chat_id = ? AND state = ?"
            " ORDER BY seq DESC LIMIT -1 OFFSET ?)",
            *(chat_id, State.CONTEXT, keep),
        )

    def clear(self, chat_id: str) -> None:
        self._db.run("DELETE FROM inbox WHERE chat_id = ?", chat_id)

    def _select(self, where: str, *values: object) -> list[Entry]:
        sql = f"SELECT message, state, job, command FROM inbox WHERE {where} ORDER BY seq"
        return [
            Entry(_decode(message), State(state), job, command and Command[command])
            for message, state, job, command in self._db.run(sql, *values)
        ]
