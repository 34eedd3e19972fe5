"""What each conversation carries from one turn to the next.

A chat has a session for each place: a host and a folder. The one in use is in the table
`sessions`, and the others wait in `earlier_sessions`. Approvals, plan mode and notes belong to
one session, so they are put away with it and come back with it.
"""

import enum
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from clawhold.store.database import Database

_LEFT_SESSIONS_KEPT = 50
_TRANSCRIPT_ENTRIES = 40
_ALL_GUESTS_ENTRIES = 4000
_ALL_GUESTS_CHARACTERS = 2_000_000
_SPARE_SHARE = 0.05


class Note(enum.StrEnum):
    """Something that the next turn must be told about an earlier request."""

    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


class Place(NamedTuple):
    """Where a job runs, and with that which session it goes on with. A guest's has no folder."""

    host: str = ""
    workdir: str = ""
    thread: str = ""
    """Empty for a chat's main one."""


class Session(msgspec.Struct, frozen=True, omit_defaults=True):
    """One conversation's state."""

    host: str = ""
    id: str = ""
    """The host's own name for the session. It means nothing to another host."""
    resume_command: str = ""
    workdir: str = ""
    """Where it last ran, if it is the owner's."""
    title: str = ""
    """The owner's first words in it."""
    used_at: float = 0
    is_left: bool = False
    """Whether another session has taken its place, so that only `/resume` brings it back."""
    has_named_model: bool = False
    """Whether it was ever told a model. Told none, a host goes on with the last one."""
    briefing: str = ""
    """A digest of the instructions that the session has been given."""
    notes: frozenset[Note] = frozenset()
    approved: frozenset[str] = frozenset()
    """Digests of the actions that the owner approved for good."""
    allows_edits: bool = False
    """Whether the owner answered `/approve edits`."""
    explained: frozenset[str] = frozenset()
    """The answers to a question that the owner has been told the meaning of."""
    widened_job: str = ""
    """The last job whose turn was ended by `/approve auto`, to go on in a sandbox."""
    distrusted_folders: frozenset[str] = frozenset()
    is_planning: bool = False
    is_borrowed: bool = False
    """Whether `id` is another thread's or the desk's, of which the next turn must make a copy."""
    moved_to: str = ""
    """A worktree that the host says it has gone on to."""
    to_tell: tuple[str, ...] = ()
    """Lines for the next turn of a thread beside the main one."""
    failures: int = 0
    """Turns in a row that failed for no known cause."""
    agent_streak: int = 0
    agent_streak_at: float = 0

    def id_for(self, host: str) -> str | None:
        return self.id if self.host == host and self.id else None

    def folder(self, place: Place) -> Path:
        """Where its next turn really works."""
        return Path(self.moved_to if os.path.isdir(self.moved_to) else place.workdir)  # noqa: PTH112

    def unapproved(self) -> "Session":
        none: frozenset[str] = frozenset()
        return replace(self, approved=none, allows_edits=False, distrusted_folders=none)

    def is_at(self, place: Place) -> bool:
        return (self.host, self.workdir) == (place.host, place.workdir)


class TranscriptEntry(NamedTuple):
    """One line of a transcript, and the message whose recall removes it."""

    line: str
    message_id: str | None = None


_decode = msgspec.json.Decoder(Session).decode


class Sessions:
    """The tables `sessions`, `earlier_sessions` and `transcript`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._spare = 0.0

    def get(self, chat_id: str) -> Session:
        rows = self._db.run("SELECT session FROM sessions WHERE chat_id = ?", chat_id)
        return next(iter(self._db.decoded("a session", _decode, rows)), Session())

    def all(self) -> dict[str, Session]:
        rows = self._db.run("SELECT CAST(chat_id AS TEXT), session FROM sessions")
        return dict(self._db.decoded("a session", lambda chat, row: (chat, _decode(row)), rows))

    def update(self, chat_id: str, **changes: object) -> None:
        before = self.get(chat_id)
        if (after := replace(before, **changes)) != before:
            self._db.run("REPLACE INTO sessions VALUES (?, ?)", chat_id, msgspec.json.encode(after))

    def add_note(self, chat_id: str, note: Note) -> None:
        self.update(chat_id, notes=self.get(chat_id).notes | {note})

    def earlier(self, chat_id: str) -> list[Session]:
        """Those that are not in use, the one that was last put away first."""
        sql = "SELECT session FROM earlier_sessions WHERE chat_id = ? ORDER BY seq"
        return self._db.decoded("a session", _decode, self._db.run(sql, chat_id))

    def at(self, chat_id: str, place: Place) -> Session:
        """The session that a turn in this place would go on with."""
        if (in_use := self.get(chat_id)).is_at(place):
            return in_use
        waiting = (s for s in self.earlier(chat_id) if s.is_at(place) and not s.is_left)
        return next(waiting, Session() if in_use.host else in_use)

    def move_to(self, chat_id: str, place: Place) -> None:
        """Put the session of this place into use. Never call this during the chat's turn."""
        if (wanted := self.at(chat_id, place)) != (in_use := self.get(chat_id)):
            self._save(chat_id, wanted, [in_use, *self.earlier(chat_id)])

    def resume(self, chat_id: str, place: Place, session: Session) -> None:
        """Leave the session of this place for another. An empty `Session` begins a new one."""
        with self._db.transaction():
            self.move_to(chat_id, place)
            in_use, earlier = self.get(chat_id), self.earlier(chat_id)
            self._save(chat_id, session, [replace(in_use, is_left=True), *earlier])

    def start_anew(self, chat_id: str, place: Place) -> None:
        with self._db.transaction():
            self.resume(chat_id, place, Session())
            self.end_approvals(chat_id)
            self._db.run("DELETE FROM transcript WHERE chat_id = ?", chat_id)

    def end_approvals(self, chat_id: str) -> None:
        """What was approved "until /new" ends in every session, and not just in the one in use."""
        earlier = [session.unapproved() for session in self.earlier(chat_id)]
        self._save(chat_id, self.get(chat_id).unapproved(), earlier)

    def rehouse(self, chat_id: str, folder: str, moved: Callable[[Session], Session]) -> None:
        """Move a folder's sessions. Where the new one has its own already, that stays ahead."""
        sessions = [self.get(chat_id), *self.earlier(chat_id)]
        taken = {(s.host, s.workdir) for s in sessions if s.id and not s.is_left}

        def rehoused(session: Session) -> Session:
            new = moved(session)
            return replace(new, is_left=new.is_left or (new.host, new.workdir) in taken)

        in_use, *earlier = (rehoused(s) if s.workdir == folder else s for s in sessions)
        self._save(chat_id, Session() if in_use.is_left else in_use, [in_use, *earlier])

    def _save(self, chat_id: str, in_use: Session, earlier: list[Session]) -> None:
        others = [s for s in earlier if s.id and (s.host, s.id) != (in_use.host, in_use.id)]
        left = [session for session in others if session.is_left][:_LEFT_SESSIONS_KEPT]
        with self._db.transaction():
            self._db.run("DELETE FROM sessions WHERE chat_id = ?", chat_id)
            self._db.run("DELETE FROM earlier_sessions WHERE chat_id = ?", chat_id)
            if in_use != Session():
                row = msgspec.json.encode(replace(in_use, is_left=False))
                self._db.run("INSERT INTO sessions VALUES (?, ?)", chat_id, row)
            for session in others:
                if not session.is_left or session in left:
                    sql = "INSERT INTO earlier_sessions (chat_id, session) VALUES (?, ?)"
                    self._db.run(sql, chat_id, msgspec.json.encode(session))

    def drop(self, chat_id: str) -> None:
        self._db.run("DELETE FROM earlier_sessions WHERE chat_id = ?", chat_id)
        self._db.run("DELETE FROM sessions WHERE chat_id = ?", chat_id)
        self._db.run("DELETE FROM transcript WHERE chat_id = ?", chat_id)

    def transcript(self, chat_id: str) -> list[str]:
        sql = "SELECT CAST(entry AS TEXT) FROM transcript WHERE chat_id = ? ORDER BY seq"
        return [entry for (entry,) in self._db.run(sql, chat_id)]

    def extend_transcript(self, chat_id: str, entries: Iterable[TranscriptEntry]) -> None:
        for entry in entries:
            sql = "INSERT INTO transcript (chat_id, entry, message_id) VALUES (?, ?, ?)"
            self._db.run(sql, chat_id, *entry)
        self._db.run(
            "DELETE FROM transcript WHERE seq IN (SELECT seq FROM transcript WHERE chat_id = ?"
            " ORDER BY seq DESC LIMIT -1 OFFSET ?)",
            *(chat_id, _TRANSCRIPT_ENTRIES),
        )

    def copy_transcript(self, source: str, target: str) -> None:
        self._db.run(
            "INSERT INTO transcript (chat_id, entry, message_id)"
            " SELECT ?, entry, message_id FROM transcript WHERE chat_id = ? ORDER BY seq",
            *(target, source),
        )

    def remove_from_transcript(self, chat_id: str, message_id: str) -> None:
        sql = "DELETE FROM transcript WHERE chat_id = ? AND message_id = ?"
        self._db.run(sql, chat_id, message_id)

    def trim_guests_transcripts(self, owner_chat: str, added: Iterable[TranscriptEntry]) -> None:
        """Drop the oldest entries that are more than all guests together may hold.

        That reads them all, so it makes some room to spare, and is next done when that is used up.
        """
        for entry in added:
            self._spare -= max(1 / _ALL_GUESTS_ENTRIES, len(entry.line) / _ALL_GUESTS_CHARACTERS)
        if self._spare >= 0:
            return
        self._spare, kept = _SPARE_SHARE, 1 - _SPARE_SHARE
        self._db.run(
            "DELETE FROM transcript WHERE seq IN (SELECT seq FROM ("
            " SELECT seq, count(*) OVER newer AS entries, sum(length(entry)) OVER newer AS size"
            " FROM transcript WHERE chat_id != ? AND chat_id NOT LIKE 'thread-%'"
            " WINDOW newer AS (ORDER BY seq DESC)"
            ") WHERE entries > ? OR size > ?)",
            *(owner_chat, kept * _ALL_GUESTS_ENTRIES, kept * _ALL_GUESTS_CHARACTERS),
        )
