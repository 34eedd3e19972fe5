"""The record of each turn, and the latest snapshot of each folder. All of it waits for the disk."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack

from clawhold.features.undo import limits
from clawhold.features.undo.limits import Deadline, SnapshotError
from clawhold.features.undo.objects import Objects, write_whole
from clawhold.features.undo.scan import Scan
from clawhold.features.undo.snapshot import Change, Entry, Snapshot, changes_between

T = TypeVar("T")

SIGN_OF_LIFE_EVERY = 1
_OUTLIVES_BRIDGE = 2
"""Seconds within which the keeper ends a turn whose bridge was killed."""


class Record(Struct):
    """What one turn changed, and whether that has been taken back."""

    number: int
    folder: bytes
    began: float
    changes: list[Change] = []
    is_open: bool = True
    """Until the snapshot after the turn, the folder's latest snapshot is the one before it."""
    is_late: bool = False
    """The bridge went down during the turn, so the second snapshot was taken at its next start."""
    later: list[bytes] = []
    """The paths in a late snapshot that were changed after the turn."""
    can_undo: bool = True
    can_redo: bool = False
    """Both hold while an undo or a redo is half done."""
    undone_at: float = 0
    has_failed: bool = False
    """Files that could not be written get one more try, and then no longer bar earlier turns."""


class History:
    """The folder `snapshots` in an agent's state. Only one thread at a time may use it."""

    def __init__(self, folder: Path, private: Sequence[Path]) -> None:
        self.objects = Objects(folder)
        self._turns = folder / "turns"
        self._folders = folder / "folders"
        self._private = [folder, *private]

    def begin(self, number: int, workdir: Path, deadline: Deadline) -> None:
        folder = os.fsencode(workdir.resolve())
        last = _load(self._snapshot_file(folder), Snapshot) or Snapshot()
        snapshot = self._scan(folder, last, deadline, ends_turn=False)
        self._drop_last_if_empty()
        if snapshot != last or not last.entries:
            write_whole(self._snapshot_file(folder), msgpack.encode(snapshot))
        self._snapshot_file(folder).touch()
        self.save(Record(number, folder, time.time()))

    def end(self, number: int, deadline: Deadline, *, is_late: bool = False) -> None:
        if not (record := self.record(number)) or not record.is_open:
            return
        last_alive = self._record_file(number).stat().st_mtime + SIGN_OF_LIFE_EVERY
        after = self.compare(record, deadline)
        record.is_open, record.is_late = False, is_late
        if is_late:
            record.later = _changed_after(record, last_alive + _OUTLIVES_BRIDGE)
            later = set(record.later)
            record.changes = [change for change in record.changes if change.path not in later]
        self.save(record)
        if record.changes:
            write_whole(self._snapshot_file(record.folder), msgpack.encode(after))

    def compare(self, record: Record, deadline: Deadline) -> Snapshot:
        """Fill in an open record's changes so far, and return the folder as it is now."""
        if not (before := _load(self._snapshot_file(record.folder), Snapshot)):
            raise SnapshotError("expired")
        now = self._scan(record.folder, before, deadline, ends_turn=True)
        record.changes = changes_between(before, now)
        return now

    def note_alive(self, number: int) -> None:
        """After a kill, the record's age tells when its turn ended. Any thread may call this."""
        with contextlib.suppress(OSError):
            os.utime(self._record_file(number))

    def record(self, number: int) -> Record | None:
        return _load(self._record_file(number), Record)

    def records(self) -> Iterator[Record]:
        """The newest first."""
        return filter(None, map(self.record, self._numbers()))

    def to_undo(self) -> Record | None:
        return next((record for record in self._usable() if record.can_undo), None)

    def to_redo(self) -> Record | None:
        undone = (record for record in self._usable() if record.can_redo)
        return max(undone, key=lambda record: record.undone_at, default=None)

    def save(self, record: Record) -> None:
        write_whole(self._record_file(record.number), msgpack.encode(record))

    def prune(self, deadline: Deadline) -> None:
        """Keep the most recently used of the records and snapshots, as far as the limits allow."""
        files = [*self._turns.glob("[0-9]*"), *self._folders.glob("*.snapshot")]
        needed: set[str] = set()
        size = turns = 0
        for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
            deadline.check()
            status, is_turn = file.stat(), file.parent == self._turns
            blobs = {entry.blob for entry in self._entries_in(file) if entry and entry.blob}
            size += status.st_size + sum(map(self.objects.size, blobs - needed))
            turns += is_turn
            is_old = status.st_mtime < time.time() - limits.KEPT_FOR
            if is_old or size > limits.LARGEST_STORE or (is_turn and turns > limits.MOST_TURNS):
                file.unlink()
            else:
                needed |= blobs
        self.objects.keep_only(needed)

    def _usable(self) -> Iterator[Record]:
        """Those that changed something in a folder that is still there."""
        for record in self.records():
            if (record.changes or record.later) and Path(os.fsdecode(record.folder)).is_dir():
                yield record

    def _entries_in(self, file: Path) -> Iterable[Entry | None]:
        if file.parent == self._folders:
            return (_load(file, Snapshot) or Snapshot()).entries.values()
        changes = record.changes if (record := _load(file, Record)) else []
        return (entry for change in changes for entry in (change.old, change.new))

    def _drop_last_if_empty(self) -> None:
        """Its turn changed nothing, or got no second snapshot."""
        if (last := next(self.records(), None)) and not (last.changes or last.later):
            self._record_file(last.number).unlink()

    def _scan(
        self, folder: bytes, last: Snapshot, deadline: Deadline, *, ends_turn: bool
    ) -> Snapshot:
        private = [os.fsencode(path.resolve()) for path in self._private]
        return Scan(folder, last, private, deadline).take(self.objects, ends_turn=ends_turn)

    def _numbers(self) -> list[int]:
        return sorted((int(file.name) for file in self._turns.glob("[0-9]*")), reverse=True)

    def _record_file(self, number: int) -> Path:
        return self._turns / str(number)

    def _snapshot_file(self, folder: bytes) -> Path:
        return self._folders / f"{hashlib.sha256(folder).hexdigest()[:32]}.snapshot"


def _load(file: Path, kind: type[T]) -> T | None:
    """A power cut can leave a file empty. That must not keep later turns from their snapshots."""
    try:
        return msgpack.decode(file.read_bytes(), type=kind)
    except (FileNotFoundError, DecodeError):
        return None


def _changed_after(record: Record, moment: float) -> list[bytes]:
    paths = []
    for change in record.changes:
        with contextlib.suppress(OSError):
            changed_at = os.lstat(record.folder + b"/" + change.path).st_ctime
            if changed_at > moment and not change.is_folder:
                paths.append(change.path)
    return paths
