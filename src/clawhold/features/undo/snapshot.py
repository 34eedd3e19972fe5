"""A folder's state at one moment, and the changes between two such states.

Paths are bytes, relative to the folder, since a file's name need not be text.
"""

import os
import stat
from collections.abc import Callable, Iterator
from operator import attrgetter

from msgspec import Struct

from clawhold.features.undo import limits
from clawhold.features.undo.heads import Head


class Entry(Struct, array_like=True, frozen=True, gc=False):
    """A file, a link or a folder."""

    mode: int
    blob: str = ""
    """Empty for a folder, and for a file that is too large, unreadable or not an ordinary one."""
    stamp: int = 0
    """Differs once the file has been written to, replaced or given another mode."""
    is_settled: bool = False
    """False if it was so new that a further change might get the same stamp."""
    inode: int = 0
    """Stays the same when it is moved."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def has_copy(self) -> bool:
        return self.is_folder or bool(self.blob)


class Snapshot(Struct):
    """All that is in a folder and is not ignored."""

    entries: dict[bytes, Entry] = {}
    unseen: set[bytes] = set()
    """What was there, but was ignored or could not be entered."""
    skipped: dict[bytes, int] = {}
    """The inode of each ignored path, and of each `.git`."""
    heads: dict[bytes, Head] = {}

    @property
    def repositories(self) -> set[bytes]:
        """The nested ones, and the linked worktrees."""
        return {path.removesuffix(b"/.git") for path in self.skipped if path.endswith(b"/.git")}

    def did_not_see(self, path: bytes) -> bool:
        return path not in self.entries and not self.unseen.isdisjoint([path, *parents(path)])


class Change(Struct, array_like=True, frozen=True, gc=False):
    """What became of one path. None means that nothing was there."""

    path: bytes
    old: Entry | None
    new: Entry | None

    @property
    def has_copies(self) -> bool:
        return all(entry.has_copy for entry in (self.old, self.new) if entry)

    @property
    def is_certain(self) -> bool:
        """False if one snapshot did not see the path, so it may be as it was."""
        return _UNKNOWN not in (self.old, self.new)

    @property
    def is_folder(self) -> bool:
        return all(entry.is_folder for entry in (self.old, self.new) if entry)

    def reversed(self) -> "Change":
        return Change(self.path, self.new, self.old)


_UNKNOWN = Entry(stat.S_IFREG)


def parents(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path


def is_within(path: bytes, places: set[bytes]) -> bool:
    """The empty path is the whole folder."""
    return bool(places) and not places.isdisjoint([path, *parents(path), b""])


def are_same(one: Entry | None, other: Entry | None) -> bool:
    if not (one and other):
        return one is other
    is_alike = (one.mode, one.blob) == (other.mode, other.blob)
    return is_alike and (one.has_copy or one.stamp == other.stamp)


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.is_folder


def changes_between(before: Snapshot, after: Snapshot) -> list[Change]:
    """What one of them did not see has no copy there, and so is never taken for new or deleted."""
    changes = []
    hold_ignored = {parent for path in after.unseen for parent in parents(path)}
    for path in before.entries | after.entries:
        old, new = before.entries.get(path), after.entries.get(path)
        if old is new or are_same(old, new) or (not old and path in hold_ignored):
            continue
        old = _UNKNOWN if before.did_not_see(path) else old
        new = _UNKNOWN if after.did_not_see(path) else new
        changes.append(Change(path, old, new))
    return sorted(changes, key=lambda change: change.path)


def without(changes: list[Change], paths: set[bytes]) -> list[Change]:
    """A folder that came or went only with those paths is left out with them."""
    rest = [change for change in changes if change.path not in paths]
    needless = {parent for path in paths for parent in parents(path)}
    needless -= {parent for c in rest if c.path not in needless for parent in parents(c.path)}
    return [change for change in rest if not (change.is_folder and change.path in needless)]


stamped = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")


def stamp_of(status: os.stat_result) -> int:
    return hash(stamped(status))


def read_entry(
    name: bytes, status: os.stat_result, keep: Callable[[bytes], str], folder: int | None = None
) -> Entry:
    """`keep` makes a blob of the content. `name` may be relative to an open `folder`."""
    if stat.S_ISDIR(status.st_mode):
        return Entry(status.st_mode, inode=status.st_ino)
    content = _content(name, status, folder)
    blob = "" if content is None else keep(content)
    return Entry(status.st_mode, blob, stamp_of(status), inode=status.st_ino)


def _content(name: bytes, status: os.stat_result, folder: int | None) -> bytes | None:
    def opener(name: str | bytes, flags: int) -> int:
        # By now it may have become a link or a pipe.
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

    try:
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(name, dir_fd=folder)
        if stat.S_ISREG(status.st_mode) and status.st_size <= limits.LARGEST_FILE:
            with open(name, "rb", opener=opener) as file:
                content = file.read(status.st_size + 1) or b""
            return content if len(content) == status.st_size else None
    except OSError:
        pass
    return None
