"""The SQLite file: opening it, migrating it, and transactions.

Calls are synchronous. A commit in WAL mode is one write to the page cache, cheaper than a hop to
a thread, and it means that nothing can come between a decision and its record. Only `flush` waits
for the disk, and it does that in a thread.
"""

import asyncio
import contextlib
import fcntl
import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from clawhold.errors import StoreError
from clawhold.store.schema import MIGRATIONS

T = TypeVar("T")

log = logging.getLogger("clawhold")

_LOCK_PATIENCE = 3
_LONGEST_LOG = 4 * 2**20


class Database:
    """One connection. Every failure is a `StoreError` that names the fix."""

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
        self._path = path
        self._committed: list[Callable[[], object]] = []
        self._damaged: set[str] = set()
        self._flushed_changes = -1
        self._checkpoint = threading.Thread()
        try:
            # SQLite gives its journals the mode of the main file. An existing file is not
            # opened here: closing it would drop this process's locks on it.
            with contextlib.suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
            self._connection = sqlite3.connect(path, timeout=_LOCK_PATIENCE, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise self._explained(error) from error
        self._connection.text_factory = lambda text: text.decode(errors="replace")
        try:
            self.run("PRAGMA journal_mode = WAL")
            self.run("PRAGMA synchronous = NORMAL")
            self.run("PRAGMA secure_delete = ON")
            self.run("PRAGMA cache_size = -512")
            # A checkpoint waits for the disk, so a thread does it. A commit's own is a last resort.
            self.run("PRAGMA wal_autocheckpoint = 16000")
            self.run(f"PRAGMA journal_size_limit = {_LONGEST_LOG}")
            self._migrate(migrations)
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        if self._checkpoint.is_alive():
            self._checkpoint.join()
        self._connection.close()

    def run(self, sql: str, *values: object) -> list[Any]:
        """Run one statement and return its rows."""
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def decoded(self, what: str, decode: Callable[..., T], rows: Sequence[Any]) -> list[T]:
        """Call `decode` with each row's columns. A damaged row is left out, and logged once."""
        values = []
        for row in rows:
            try:
                values.append(decode(*row))
            except (ValueError, TypeError, KeyError, RecursionError):
                if what not in self._damaged:
                    self._damaged.add(what)
                    log.warning("%s in %s is damaged; going on without it", what, self._path)
        return values

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. One inside another joins it. Never await inside one."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()
            actions, self._committed = self._committed, []
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Do something that cannot be rolled back, once the open transaction is safe."""
        if self._connection.in_transaction:
            self._committed.append(action)
        else:
            action()

    @contextlib.contextmanager
    def flushed(self) -> Iterator[None]:
        """A transaction that also survives a power cut, for what cannot be fetched again."""
        self.run("PRAGMA synchronous = FULL")
        try:
            with self.transaction():
                yield
        finally:
            self.run("PRAGMA synchronous = NORMAL")

    async def flush(self) -> None:
        """Have all that is committed survive a power cut. This costs nothing if nothing is new."""
        if (changes := self._connection.total_changes) > self._flushed_changes:
            try:
                size = await asyncio.to_thread(_flush_file, f"{self._path}-wal")
            except OSError as error:
                raise self._explained(error) from error
            self._flushed_changes = max(changes, self._flushed_changes)
            if size > _LONGEST_LOG and not self._checkpoint.is_alive():
                self._checkpoint = threading.Thread(target=_checkpoint, args=(self._path,))
                self._checkpoint.start()

    def _version(self) -> int:
        return int(self.run("PRAGMA user_version")[0][0])

    def _migrate(self, migrations: Sequence[Sequence[str]]) -> None:
        if self._version() > len(migrations):
            raise StoreError(f"{self._path} was written by a newer clawhold. Upgrade clawhold.")
        if self._version() < len(migrations):
            with self.transaction():
                for migration in migrations[self._version() :]:
                    for statement in migration:
                        self.run(statement)
                self.run(f"PRAGMA user_version = {len(migrations)}")

    def _explained(self, error: Exception) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            fix = "Close the program that has it open, then start clawhold again."
        elif name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            fix = "Restore it from a backup, or move it away and pair again."
        else:
            fix = "Check that the disk is not full and the file is writable, then start again."
        return StoreError(f"Cannot use the database {self._path}: {error}. {fix}")


def _checkpoint(path: Path) -> None:
    """Move the log into the database. If that fails, the log still has it all."""
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _flush_file(path: str) -> int:
    """Returns its size. SQLite keeps no lock on the log that a close would drop."""
    log_file = os.open(path, os.O_RDWR)
    try:
        os.fsync(log_file)
        if command := getattr(fcntl, "F_FULLFSYNC", 0):  # Without it, a Mac's disk may still wait.
            fcntl.fcntl(log_file, command)
        return os.fstat(log_file).st_size
    finally:
        os.close(log_file)
