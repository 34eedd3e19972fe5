"""What one turn changed, and how much of that can be shown to be its own work.

A turn is cut into stretches by its waits for the owner. A snapshot ends each stretch.
"""

import enum
import os
from collections.abc import Iterable, Sequence

from msgspec import Struct

from clawhold.features.undo.heads import Head, has_moved, moved_by_git
from clawhold.features.undo.moves import find_moves, is_repository
from clawhold.features.undo.snapshot import (
    Change,
    Snapshot,
    are_same,
    changes_between,
    is_within,
    parents,
    without,
)

SIGN_OF_LIFE_EVERY = 1
_OUTLIVES_BRIDGE = 2
"""Seconds within which the keeper ends a turn whose bridge was killed."""


class Why(enum.StrEnum):
    """Why a path is left alone. Each has a phrase in `undo`."""

    CHANGED_SINCE = "changed_since"
    WITHOUT_COPY = "without_copy"
    WAITING = "while_waiting"
    MOVED = "moved"
    GIT = "by_git"
    REPOSITORY = "in_repository"


class Record(Struct):
    """What one turn changed, and whether that has been taken back."""

    number: int
    folder: bytes
    began: float
    changes: list[Change] = []
    is_open: bool = True
    """Until the turn's last snapshot, the folder's latest one is the start of this stretch."""
    is_waiting: bool = False
    is_shared: bool = False
    """Background work may have been writing in the folder when this stretch began."""
    is_late: bool = False
    """The bridge went down during the turn, so the last snapshot was taken at its next start."""
    later: list[bytes] = []
    """The paths in a late snapshot that were changed after the turn."""
    kept: dict[bytes, Why] = {}
    """No undo touches these."""
    doubtful: set[bytes] = set()
    """These may be another's work, so they get a question of their own."""
    lost: set[bytes] = set()
    """These are gone, and had no copy."""
    made: set[bytes] = set()
    """The repositories and worktrees that the turn made. Their new files are not in `changes`."""
    heads: dict[bytes, Head] = {}
    has_moved_head: bool = False
    can_undo: bool = True
    can_redo: bool = False
    """Both hold while an undo or a redo is half done."""
    taken_back: set[bytes] = set()
    """All that a redo may touch, in lower case, since a disk may ignore case."""
    undone_at: float = 0
    has_failed: bool = False
    """Files that could not be written get one more try, and then no longer bar earlier turns."""

    @property
    def is_empty(self) -> bool:
        has_lost_repository = any(map(is_repository, self.lost))
        return not (self.changes or self.later or self.kept or self.made or has_lost_repository)

    def add_stretch(
        self, before: Snapshot, after: Snapshot, since_ns: int, alone_until: float | None
    ) -> None:
        """After `alone_until`, something other than the turn may have written."""
        changes = changes_between(before, after)
        self.heads = after.heads
        self.has_moved_head |= has_moved(before.heads, after.heads)
        by_git = moved_by_git(self.folder, before.heads, after.heads)
        if self.is_waiting:
            self.kept = {c.path: Why.WAITING for c in changes} | self.kept
            self._keep(self.changes, by_git, Why.GIT)
            return
        earlier = {change.path: change for change in self.changes}
        for change in changes:
            # If the turn first touches a file after the owner did, their version can come back.
            if change.path not in earlier and self.kept.get(change.path) is Why.WAITING:
                del self.kept[change.path]
        kept = earlier.keys() & self.kept
        moves = find_moves(self.folder, before, after, changes, since_ns=since_ns, kept=kept)
        self.lost |= moves.lost - kept - {path + b"/.git" for path in self.made}
        if alone_until is not None:
            self.doubtful.update(self._changed_after(changes, alone_until))
        for change in changes:
            first = earlier.get(change.path, change)
            earlier[change.path] = Change(change.path, first.old, change.new)
        self.changes = [c for _, c in sorted(earlier.items()) if not are_same(c.old, c.new)]
        new = {p for p in after.repositories - before.repositories if not before.did_not_see(p)}
        self.made = (self.made | new) & after.repositories
        theirs = {c.path for c in self.changes if not c.old and is_within(c.path, self.made)}
        self.changes = without(self.changes, theirs)
        self.kept = {path: why for path, why in self.kept.items() if path not in theirs}
        self._keep(self.changes, self.made, Why.REPOSITORY)
        self._keep(self.changes, moves.ends, Why.MOVED)
        self._keep(self.changes, by_git - moves.ends, Why.GIT)

    def end_late(self, last_sign_of_life: float) -> None:
        """Take out what was written or moved in while the bridge was down."""
        self.is_late = True
        ended = last_sign_of_life + SIGN_OF_LIFE_EVERY + _OUTLIVES_BRIDGE
        arrived = [c for c in self.changes if c.new and not (c.is_folder and c.old)]
        later = set(self._changed_after(arrived, ended))
        self.later = [c.path for c in self.changes if is_within(c.path, later)]
        self.changes = [c for c in self.changes if not is_within(c.path, later)]

    def _keep(self, changes: Sequence[Change], places: set[bytes], why: Why) -> None:
        if places:
            self.kept |= {c.path: why for c in changes if is_within(c.path, places)}

    def _changed_after(self, changes: Sequence[Change], moment: float) -> Iterable[bytes]:
        """A deletion shows only in its folder's time, and so does a move of that folder."""
        new_folders = {change.path for change in changes if change.is_folder and not change.old}
        for change in changes:
            places = [change.path, *parents(change.path), b""]
            nearest = next(filter(None, map(self._changed_at, places)), 0)
            if max([nearest, *map(self._changed_at, new_folders.intersection(places))]) > moment:
                yield change.path

    def _changed_at(self, path: bytes) -> float:
        try:
            return os.lstat(self.folder + b"/" + path).st_ctime
        except OSError:
            return 0
