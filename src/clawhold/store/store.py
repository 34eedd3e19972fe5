"""The store as a whole, and the few operations that cut across its tables."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from msgspec.json import Decoder

from clawhold.protocol.directory import GroupSettings
from clawhold.protocol.identity import Identity
from clawhold.store.database import Database
from clawhold.store.facts import Fact, LastRun, Pause, Profile, Settings
from clawhold.store.grants import LastingGrants
from clawhold.store.inbox import Inbox, State
from clawhold.store.schedules import Schedules
from clawhold.store.sessions import Sessions
from clawhold.store.threads import PREFIX, ThreadRecords
from clawhold.store.unsent import Unsent

RETENTION = 30 * 86400
_HOUR = 3600
_TABLES_OF_AN_IDENTITY = (
    *("inbox", "sessions", "earlier_sessions", "transcript"),
    *("outbox", "receipts", "schedules", "threads", "thread_messages"),
)
_FACTS_OF_THE_MACHINE = ("install_id", "folders", "leftovers", "run")
_MOST_TO_TELL = 50

T = TypeVar("T")


class Store:
    """All that one agent keeps, by table."""

    def __init__(self, path: Path) -> None:
        db = self._db = Database(path)
        self.transaction = db.transaction
        self.after_commit = db.after_commit
        self.flush = db.flush
        self.close = db.close
        self.inbox = Inbox(db)
        self.sessions = Sessions(db)
        self.schedules = Schedules(db)
        self.threads = ThreadRecords(db)
        self.unsent = Unsent(db)
        self.grants = LastingGrants(db)
        self.identity: Fact[Identity | None] = Fact(db, "identity", Decoder(Identity).decode, None)
        self.profile = Fact(db, "profile", Decoder(Profile).decode, Profile())
        self.settings = Fact(db, "settings", Decoder(Settings).decode, Settings())
        no_groups: dict[str, GroupSettings] = {}
        self.groups = Fact(db, "groups", Decoder(dict[str, GroupSettings]).decode, no_groups)
        no_folders: frozenset[str] = frozenset()
        self.trusted = Fact(db, "trusted", Decoder(frozenset[str]).decode, no_folders)
        """A digest of each folder and its hooks and servers, as the owner saw and allowed them."""
        self.folders = Fact(db, "folders", Decoder(frozenset[str]).decode, no_folders)
        """The workdir and the projects, as the bridge was last started with them."""
        self.opened: Fact[tuple[str, ...]] = self.fact("opened", tuple[str, ...], ())
        """The folders that the owner confirmed in `/cd`, the last entered first."""
        self.pause = self.fact("pause", Pause, Pause())
        self._for_next_turn: Fact[tuple[str, ...]] = self.fact("for_next_turn", tuple[str, ...], ())
        """What the main thread's next turn is to be told. It stays until one has answered."""
        self.last_run = Fact(db, "last_run", Decoder(LastRun).decode, LastRun())
        self.greeted = Fact(db, "greeted", Decoder(bool).decode, False)
        # Should its row be damaged, the cutoff is the latest that it can have been.
        paired = self.identity.value
        latest = max(paired.paired_at, int(time.time() - RETENTION) * 1000) if paired else 0
        self.cutoff = Fact(db, "cutoff", Decoder(int).decode, latest)
        """A message that the hub stamped before this is never run."""
        self.guests_cutoff = Fact(db, "guests_cutoff", Decoder(int).decode, 0)
        """The same for guests' messages, of which only so many ids are kept."""
        self._install_id = Fact(db, "install_id", Decoder(str).decode, "")

    def fact(self, name: str, kind: type[T], default: T) -> Fact[T]:
        """A value of a feature's own, which needs no migration. Ask for each name only once."""
        return Fact(self._db, name, Decoder(kind).decode, default)

    def optional_fact(self, name: str, kind: type[T]) -> Fact[T | None]:
        return Fact(self._db, name, Decoder(kind | None).decode, None)

    def for_next_turn(self, thread: str = "") -> Sequence[str]:
        return self.sessions.get(thread).to_tell if thread else self._for_next_turn.value

    def tell_next_turn(self, line: str, thread: str = "") -> None:
        self._set_for_next_turn([*self.for_next_turn(thread), line][-_MOST_TO_TELL:], thread)

    def mark_told(self, told: Sequence[str], thread: str = "") -> None:
        if told:
            left = [line for line in self.for_next_turn(thread) if line not in told]
            self._set_for_next_turn(left, thread)

    def _set_for_next_turn(self, lines: Sequence[str], thread: str) -> None:
        if thread:
            self.sessions.update(thread, to_tell=tuple(lines))
        else:
            self._for_next_turn.set(tuple(lines))

    def install_id(self) -> str:
        """The REST device id. It is saved before its first use, for the tokens are bound to it."""
        if not self._install_id.value:
            with self._db.flushed():
                self._install_id.set(f"clawhold-{secrets.token_hex(12)}")
        return self._install_id.value

    def save_identity(self, identity: Identity) -> None:
        with self._db.flushed():
            self.identity.set(identity)

    def save_pairing(self, identity: Identity, profile: Profile) -> None:
        """Start over from a pairing: nothing that was sent before it may run.

        Open the store anew afterwards, since facts of another identity are deleted under it.
        """
        before = self.identity.value
        with self._db.flushed():
            if before and (before.user_id, before.owner_id) != (
                identity.user_id,
                identity.owner_id,
            ):
                for table in _TABLES_OF_AN_IDENTITY:
                    self._db.run(f"DELETE FROM {table}")
                kept = ", ".join("?" * len(_FACTS_OF_THE_MACHINE))
                self._db.run(
                    f"DELETE FROM facts WHERE name NOT IN ({kept})", *_FACTS_OF_THE_MACHINE
                )
            # Whoever holds the account now has not said yes to anything.
            self.trusted.set(frozenset())
            self.grants.end_all()
            self.opened.set(())
            for key in [identity.owner_chat, *(f"{PREFIX}{n}" for n in self.threads.all())]:
                self.sessions.end_approvals(key)
            self._db.run("DELETE FROM inbox WHERE state IN (?, ?)", State.HELD, State.WAITING)
            self.identity.set(identity)
            self.profile.set(profile)
            self.cutoff.set(identity.paired_at)

    def guest_turns(self, sender_id: str, now: float) -> int:
        """How many turns a sender has set off in the past hour."""
        sql = "SELECT count(*) FROM guest_turns WHERE sender_id = ? AND created_at > ?"
        return int(self._db.run(sql, sender_id, now - _HOUR)[0][0])

    def count_guest_turn(self, sender_id: str, now: float) -> None:
        self._db.run("INSERT INTO guest_turns VALUES (?, ?)", sender_id, now)

    def trim_guests_ids(self, keep: int) -> None:
        """Forget the oldest ids. The guests' cutoff moves past them, so none can run again."""
        sql = "SELECT sent_at FROM handled WHERE is_guests ORDER BY sent_at DESC LIMIT 1 OFFSET ?"
        with self.transaction():
            for (newest,) in self._db.run(sql, keep):
                self.guests_cutoff.set(max(newest + 1, self.guests_cutoff.value))
                self._db.run("DELETE FROM handled WHERE is_guests AND sent_at <= ?", newest)

    def prune(self, now: float) -> None:
        """Forget old text and ids. The cutoff moves past them, so a replay cannot run them."""
        oldest = int(now - RETENTION)
        old = "FROM handled WHERE created_at < ?1 AND sent_at BETWEEN 1 AND ?1 * 1000"
        with self.transaction():
            [(newest,)] = self._db.run(f"SELECT max(sent_at) {old}", oldest)
            if newest and newest >= self.cutoff.value:
                self.cutoff.set(newest + 1)
            self._db.run(f"DELETE {old}", oldest)
            self._db.run("DELETE FROM transcript WHERE created_at < ?", oldest)
            sql = "DELETE FROM inbox WHERE state = ? AND created_at < ?"
            self._db.run(sql, State.CONTEXT, oldest)
            self._db.run("DELETE FROM guest_turns WHERE created_at < ?", now - _HOUR)
