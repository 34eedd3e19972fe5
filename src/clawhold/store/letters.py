"""Messages that the hub has not accepted yet, and the reactions that wait on them."""

import enum

import msgspec

from clawhold.lenient import Json
from clawhold.store.database import Database


class Manner(enum.StrEnum):
    """How a letter behaves towards earlier ones in its chat that are not acknowledged."""

    IN_ORDER = "in order"
    """Never passes one that is unsent."""
    BRISK = "brisk"
    """A queued command's reply: keeps its place while acks flow, and passes once they stall."""
    AT_ONCE = "at once"
    """The reply to a command that is answered on arrival."""


class Receipt(msgspec.Struct, frozen=True):
    """A message in a group that is owed a ✅."""

    message_id: str
    chat_id: str


class Letter(msgspec.Struct, frozen=True, omit_defaults=True):
    message_id: str
    chat_id: str
    reply_id: str
    """Shared by the parts of one reply."""
    fragment: Json
    manner: Manner = Manner.IN_ORDER
    receipt: Receipt | None = None


_decode = msgspec.json.Decoder(Letter).decode


class Letters:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, letter: Letter) -> None:
        sql = "INSERT INTO outbox (message_id, letter) VALUES (?, ?)"
        self._db.run(sql, letter.message_id, msgspec.json.encode(letter))

    def all(self) -> list[Letter]:
        return [_decode(row) for (row,) in self._db.run("SELECT letter FROM outbox ORDER BY seq")]

    def remove(self, letter: Letter, *, accepted: bool) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM outbox WHERE message_id = ?", letter.message_id)
            if accepted and (owed := letter.receipt):
                self._db.run("REPLACE INTO receipts VALUES (?, ?)", owed.message_id, owed.chat_id)

    def receipts(self) -> list[Receipt]:
        return [Receipt(*row) for row in self._db.run("SELECT message_id, chat_id FROM receipts")]

    def remove_receipt(self, receipt: Receipt) -> None:
        self._db.run("DELETE FROM receipts WHERE message_id = ?", receipt.message_id)
