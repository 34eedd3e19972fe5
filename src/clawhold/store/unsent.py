"""Messages that the hub has not accepted yet, and the reactions that wait on them."""

import enum

import msgspec

from clawhold.lenient import Json
from clawhold.protocol.frames import Mode
from clawhold.store.database import Database


class Ordering(enum.StrEnum):
    """Whether a message waits for earlier ones in its chat that are not acknowledged."""

    IN_ORDER = "in order"
    """Never passes one that is unsent."""
    PASSES_STALLED = "passes stalled"
    """A queued command's reply: keeps its place while acks flow, and passes once they stall."""
    AT_ONCE = "at once"
    """The reply to a command that is answered on arrival."""


class ResetCommand(msgspec.Struct, frozen=True):
    """A `/new` in a group. It gets a ✅ once the owner has been sent its confirmation."""

    message_id: str
    chat_id: str


class Outgoing(msgspec.Struct, frozen=True, omit_defaults=True):
    """One message on its way to the hub."""

    message_id: str
    chat_id: str
    reply_id: str
    """Shared by the parts of one reply."""
    fragment: Json
    ordering: Ordering = Ordering.IN_ORDER
    confirms: ResetCommand | None = None
    mode: Mode = "normal"
    job_id: str = ""
    """The job whose running turn sent it. Stopping that turn takes it back."""
    upload: str = ""
    """A file that must first become the fragment. The reply's later parts stand in if it cannot."""
    more_fragments: tuple[Json, ...] = ()
    """A text with mentions is several fragments."""
    quote: Json | None = None


_decode = msgspec.json.Decoder(Outgoing).decode


class Unsent:
    """The tables `outbox` and `receipts`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, message: Outgoing) -> None:
        sql = "INSERT INTO outbox (message_id, letter) VALUES (?, ?)"
        self._db.run(sql, message.message_id, msgspec.json.encode(message))

    def replace(self, message: Outgoing) -> None:
        sql = "UPDATE outbox SET letter = ? WHERE message_id = ?"
        self._db.run(sql, msgspec.json.encode(message), message.message_id)

    def all(self) -> list[Outgoing]:
        rows = self._db.run("SELECT letter FROM outbox ORDER BY seq")
        return self._db.decoded("an unsent message", _decode, rows)

    def remove(self, message: Outgoing, *, accepted: bool) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM outbox WHERE message_id = ?", message.message_id)
            if accepted and (reset := message.confirms):
                self._db.run("REPLACE INTO receipts VALUES (?, ?)", reset.message_id, reset.chat_id)

    def confirmed_resets(self) -> list[ResetCommand]:
        rows = self._db.run("SELECT message_id, chat_id FROM receipts")
        return [ResetCommand(*row) for row in rows]

    def remove_reset(self, reset: ResetCommand) -> None:
        self._db.run("DELETE FROM receipts WHERE message_id = ?", reset.message_id)
