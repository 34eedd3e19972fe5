"""Finding what a turn moved from a place that an undo cannot restore.

To take back such a move would be to delete the only real copy.
"""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from clawhold.features.undo.age import is_born_since, is_older
from clawhold.features.undo.snapshot import Change, Snapshot, is_within, parents


class Moves(NamedTuple):
    """In both, a folder stands for all that is in it."""

    ends: set[bytes]
    """Both ends of each such move, as far as they are in the working folder."""
    lost: set[bytes]
    """What had no copy, and is gone without a trace."""


def find_moves(
    root: bytes,
    before: Snapshot,
    after: Snapshot,
    changes: Sequence[Change],
    *,
    since_ns: int,
    kept: Collection[bytes],
) -> Moves:
    """`kept` are paths that an undo will not restore, although they have copies."""
    had, has = _without_copy(before), _without_copy(after)
    had |= {p: e.inode for p in kept if (e := before.entries.get(p)) and not e.is_folder}
    origins = {entry.inode: path for path, entry in before.entries.items() if path not in had}
    contents = {entry.blob for path, entry in before.entries.items() if path not in had}
    hold_uncopied = {parent for path in had for parent in parents(path)}
    ends: set[bytes] = set()
    arrived: set[int] = set()
    for path, inode in [*((p, e.inode) for p, e in after.entries.items()), *has.items()]:
        old, new = before.entries.get(path), after.entries.get(path)
        # The snapshots of earlier versions have no inodes.
        has_stayed = old.inode in (inode, 0) if old else had.get(path) == inode
        if has_stayed or not is_older(root + b"/" + path, since_ns):
            continue
        arrived.add(inode)
        if not new or not new.has_copy or before.did_not_see(path):
            continue  # No undo touches it anyway.
        if (origin := origins.get(inode)) is None:
            if new.is_folder or new.blob not in contents:
                ends.add(path)
        elif new.is_folder and origin in hold_uncopied:
            ends |= {origin, path}

    lost = {
        path
        for path, inode in had.items()
        if inode not in arrived and not is_within(path, ends) and _is_gone(root, path, since_ns)
    }
    if not all(map(is_repository, lost)):
        # A copy, or an editor that replaces the file, can have put that into any new file.
        ends |= {c.path for c in changes if not c.old and c.new and c.new.blob not in contents}
    return Moves(ends, lost)


def is_repository(path: bytes) -> bool:
    return path.rpartition(b"/")[2] == b".git"


def _is_gone(root: bytes, path: bytes, since_ns: int) -> bool:
    place = root + b"/" + path
    return not os.path.lexists(place) or (is_repository(path) and is_born_since(place, since_ns))


def _without_copy(snapshot: Snapshot) -> dict[bytes, int]:
    uncopied = {path: e.inode for path, e in snapshot.entries.items() if not e.has_copy}
    return uncopied | snapshot.skipped
