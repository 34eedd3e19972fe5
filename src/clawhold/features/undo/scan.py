"""Taking a snapshot. Only the files whose stamps have changed since the last one are read."""

import contextlib
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from stat import S_ISDIR
from typing import NamedTuple

from msgspec.structs import replace

from clawhold.errors import SetupError
from clawhold.features.undo import git, limits
from clawhold.features.undo.heads import read_heads
from clawhold.features.undo.limits import SnapshotError
from clawhold.features.undo.objects import Objects
from clawhold.features.undo.snapshot import Entry, Snapshot, read_entry, stamped
from clawhold.hosts.repository import Repository

_COARSEST_CLOCK = 2
"""Seconds. Some file systems give all changes within this time the same timestamp."""


class _Listing(NamedTuple):
    """One folder. Nearly every file is unchanged, so those cost as little as can be."""

    unchanged: dict[bytes, Entry]
    """By path."""
    unchanged_size: int
    others: dict[bytes, os.stat_result]
    """By name."""

    @property
    def names(self) -> list[bytes]:
        return [*self.others, *(path.rpartition(b"/")[2] for path in self.unchanged)]


class Scan:
    """One walk through a folder, which follows no link and enters no `.git` or linked worktree."""

    def __init__(self, root: bytes, last: Snapshot, private: Collection[bytes]) -> None:
        self._root = os.path.join(root, b"")  # noqa: PTH118
        self._last = last.entries
        self._last_unseen = last.unseen
        self._private = {
            path.removeprefix(self._root) for path in private if path.startswith(self._root)
        }
        self._snapshot = Snapshot()
        self._ignored: set[bytes] = set()
        self._unread: list[tuple[bytes, os.stat_result]] = []
        self._listed_ahead: dict[bytes, _Listing] = {}
        self._repositories: list[bytes] = []
        self._size = 0

    def take(self, objects: Objects, *, ends_turn: bool) -> Snapshot:
        """At a turn's end, what was seen at its start is followed even if it is ignored by now."""
        settled_before = time.time() - _COARSEST_CLOCK
        ahead = self._list_ahead()
        heads = read_heads(self._root[:-1], [b""], ahead)
        try:
            self._ignored = git.ignored_in(self._root, ahead)
        except (SnapshotError, SetupError):
            if not ends_turn:
                raise
            # A turn that has wrecked the repository is the one most in need of an undo.
            self._ignored = set(self._last_unseen)
        self._ignored |= self._private
        folders = [b""]
        while folders:
            folders += self._visit(folders.pop(), self._last if ends_turn else ())
            count = len(self._snapshot.entries) + len(self._unread)
            if self._size > limits.LARGEST_FOLDER or count > limits.MOST_FILES:
                raise SnapshotError("too_large")
        self._snapshot.heads = heads | read_heads(self._root[:-1], self._repositories)
        objects.create()
        for path, status in self._unread:
            entry = read_entry(self._root + path, status, objects.add)
            is_settled = entry.has_copy and status.st_ctime < settled_before
            self._snapshot.entries[path] = replace(entry, is_settled=is_settled)
        return self._snapshot

    def _visit(self, folder: bytes, followed: Collection[bytes]) -> list[bytes]:
        """Note what is directly in a folder, and return the folders among that."""
        entries, ignored = self._snapshot.entries, self._ignored
        prefix = folder + b"/" if folder else b""
        folders = []
        unchanged, size, others = self._list(folder)
        if folder and b".git" in others and folder not in followed and self._is_worktree(folder):
            # It has turns of its own, which may be running now.
            del entries[folder]
            self._snapshot.unseen.add(folder)
            self._snapshot.skipped[prefix + b".git"] = others[b".git"].st_ino
            return []
        for path in unchanged.keys() & ignored:
            if path not in followed:
                self._snapshot.skipped[path] = unchanged.pop(path).inode
                self._snapshot.unseen.add(path)
        entries |= unchanged
        for name, status in others.items():
            path = prefix + name
            if name == b".git":
                self._snapshot.skipped[path] = status.st_ino
                if folder:
                    self._repositories.append(folder)
            elif path in ignored and path not in followed:
                self._snapshot.skipped[path] = status.st_ino
                self._snapshot.unseen.add(path)
            elif S_ISDIR(status.st_mode):
                entries[path] = Entry(status.st_mode, inode=status.st_ino)
                folders.append(path)
            else:
                size += status.st_size if status.st_size <= limits.LARGEST_FILE else 0
                self._unread.append((path, status))
        self._size += size
        return folders

    def _is_worktree(self, folder: bytes) -> bool:
        repository = Repository.around(Path(os.fsdecode(self._root + folder)))
        return repository is not None and repository.main_root != repository.root

    def _list_ahead(self) -> Iterator[None]:
        """While git is at work, begin with the folders that were not ignored last time."""
        for path, entry in self._last.items():
            if S_ISDIR(entry.mode):
                with contextlib.suppress(OSError, SnapshotError):
                    self._listed_ahead[path] = self._read_folder(path)
                yield

    def _list(self, folder: bytes) -> _Listing:
        try:
            listing = self._listed_ahead.pop(folder, None) or self._read_folder(folder)
            self._add_rules(folder, listing)
        except (OSError, SetupError):
            if not folder:
                raise
            self._snapshot.unseen.add(folder)
            return _Listing({}, 0, {})
        return listing

    def _add_rules(self, folder: bytes, listing: _Listing) -> None:
        """A submodule or a nested repository has ignore rules of its own."""
        inner: Collection[bytes] = ()
        if folder in self._ignored:
            inner = listing.names
        elif folder and b".git" in listing.others:
            try:
                inner = git.ignored_in(self._root + folder)
            except SnapshotError:
                inner = listing.names
        self._ignored.update(folder + b"/" + path for path in inner)

    def _read_folder(self, folder: bytes) -> _Listing:
        unchanged, size, others = {}, 0, {}
        prefix, last, lstat = folder + b"/" if folder else b"", self._last, os.lstat
        opened = os.open(self._root + folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if len(names := os.listdir(self._root + folder)) > limits.MOST_FILES:  # noqa: PTH208
                raise SnapshotError("too_large")
            for name in names:
                try:
                    status = lstat(name, dir_fd=opened)
                except FileNotFoundError:
                    continue
                known = last.get(path := prefix + name)
                if (
                    known
                    and known.is_settled
                    and known.inode
                    and known.stamp == hash(stamped(status))
                ):
                    unchanged[path] = known
                    size += status.st_size
                else:
                    others[name] = status
        finally:
            os.close(opened)
        return _Listing(unchanged, size, others)
