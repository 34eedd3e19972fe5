"""The record of each turn, and the latest snapshot of each folder. All of it waits for the disk."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, msgpack

from clawhold.features.undo import limits
from clawhold.features.undo.limits import SnapshotError
from clawhold.features.undo.objects import Objects, write_whole
from clawhold.features.undo.record import SIGN_OF_LIFE_EVERY, Record
from clawhold.features.undo.scan import Scan
from clawhold.features.undo.snapshot import Entry, Snapshot

T = TypeVar("T")


class History:
    """The folder `snapshots` in an agent's state. Only one process at a time may use it."""

    def __init__(self, folder: Path, private: Sequence[Path]) -> None:
        self.objects = Objects(folder)
        self._turns = folder / "turns"
        self._folders = folder / "folders"
        self._private = [folder, *private]

    def begin(self, number: int, workdir: Path, is_shared: bool = False, since_ns: int = 0) -> None:
        """`since_ns` is when the turn came into the folder, if it did not wait for this."""
        folder = real_name(workdir)
        last = _load(self._snapshot_file(folder), Snapshot) or Snapshot()
        snapshot = self._scan(folder, last, ends_turn=False)
        if since_ns:
            _forget_newer(snapshot, folder, since_ns)
        self._drop_last_if_useless(folder)
        self._save_snapshot(folder, snapshot)
        self.save(Record(number, folder, time.time(), is_shared=is_shared))

    def end_stretch(
        self,
        number: int,
        alone_until: float | None,
        *,
        then_waits: bool,
        is_last: bool,
        is_shared: bool,
    ) -> None:
        if not (record := self.record(number)):
            raise SnapshotError("expired")
        now = self.compare(record, alone_until)
        # Whichever write a kill prevents, a wait's changes must not pass for the turn's.
        if was_waiting := record.is_waiting:
            self._save_snapshot(record.folder, now)
        record.is_open, record.is_waiting, record.is_shared = not is_last, then_waits, is_shared
        self.save(record)
        if not was_waiting:
            self._save_snapshot(record.folder, now)

    def end_late(self, number: int) -> None:
        """End the record of a turn during which the bridge went down."""
        if (record := self.record(number)) and record.is_open:
            last_sign = self._record_file(number).stat().st_mtime
            self.compare(record, 0 if record.is_shared else last_sign + SIGN_OF_LIFE_EVERY)
            record.end_late(last_sign)
            record.is_open = False
            self.save(record)

    def compare(self, record: Record, alone_until: float | None = None) -> Snapshot:
        """Add the present stretch to an open record, and return the folder as it is now."""
        if not (before := _load(file := self._snapshot_file(record.folder), Snapshot)):
            raise SnapshotError("expired")
        now = self._scan(record.folder, before, ends_turn=True)
        # The clock that stamps files lags behind `time.time`, so a file's time is the yardstick.
        record.add_stretch(before, now, file.stat().st_mtime_ns, alone_until)
        return now

    def note_alive(self, number: int) -> None:
        """After a kill, the record's age tells when its turn ended. Any thread may call this."""
        with contextlib.suppress(OSError):
            os.utime(self._record_file(number))

    def record(self, number: int) -> Record | None:
        return _load(self._record_file(number), Record)

    def records(self, folder: bytes | None) -> Iterator[Record]:
        """Those of one folder or of all, the newest first."""
        records = filter(None, map(self.record, self._numbers()))
        return (record for record in records if folder in (record.folder, None))

    def to_undo(self, folder: bytes) -> Record | None:
        return next((record for record in self._usable(folder) if record.can_undo), None)

    def to_redo(self, folder: bytes | None) -> Record | None:
        undone = (record for record in self._usable(folder) if record.can_redo)
        return max(undone, key=lambda record: record.undone_at, default=None)

    def save(self, record: Record) -> None:
        write_whole(self._record_file(record.number), msgpack.encode(record))

    def prune(self) -> None:
        """Keep the most recently used of the records and snapshots, as far as the limits allow."""
        files = [*self._turns.glob("[0-9]*"), *self._folders.glob("*.snapshot")]
        needed: set[str] = set()
        size = turns = 0
        for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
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

    def _usable(self, folder: bytes | None) -> Iterator[Record]:
        """Those that changed something in a folder that is still there."""
        for record in self.records(folder):
            is_there = Path(os.fsdecode(record.folder)).is_dir()
            if is_there and not (record.is_open or record.is_empty):
                yield record

    def _entries_in(self, file: Path) -> Iterable[Entry | None]:
        if file.parent == self._folders:
            return (_load(file, Snapshot) or Snapshot()).entries.values()
        changes = record.changes if (record := _load(file, Record)) else []
        return (entry for change in changes for entry in (change.old, change.new))

    def _save_snapshot(self, folder: bytes, snapshot: Snapshot) -> None:
        self.objects.check_room(len(packed := msgpack.encode(snapshot)))
        file = self._snapshot_file(folder)
        if file.exists() and file.read_bytes() == packed:
            file.touch()
        else:
            write_whole(file, packed)

    def _drop_last_if_useless(self, folder: bytes) -> None:
        """Its turn changed nothing, or got no last snapshot."""
        if (last := next(self.records(folder), None)) and (last.is_open or last.is_empty):
            self._record_file(last.number).unlink()

    def _scan(self, folder: bytes, last: Snapshot, *, ends_turn: bool) -> Snapshot:
        private = [os.fsencode(path.resolve()) for path in self._private]
        return Scan(folder, last, private).take(self.objects, ends_turn=ends_turn)

    def _numbers(self) -> list[int]:
        return sorted((int(file.name) for file in self._turns.glob("[0-9]*")), reverse=True)

    def _record_file(self, number: int) -> Path:
        return self._turns / str(number)

    def _snapshot_file(self, folder: bytes) -> Path:
        return self._folders / f"{hashlib.sha256(folder).hexdigest()[:32]}.snapshot"


def real_name(folder: Path | str) -> bytes:
    """The name under which a folder's turns are kept."""
    return os.fsencode(os.path.realpath(folder))


def _forget_newer(snapshot: Snapshot, folder: bytes, moment_ns: int) -> None:
    """The copy of a file that was written since then may hold the turn's own work."""
    for path in [path for path, entry in snapshot.entries.items() if not entry.is_folder]:
        with contextlib.suppress(OSError):
            if os.lstat(folder + b"/" + path).st_ctime_ns > moment_ns:
                del snapshot.entries[path]
                snapshot.unseen.add(path)


def _load(file: Path, kind: type[T]) -> T | None:
    """A power cut can leave a file empty. That must not keep later turns from their snapshots."""
    try:
        return msgpack.decode(file.read_bytes(), type=kind)
    except (FileNotFoundError, DecodeError):
        return None
