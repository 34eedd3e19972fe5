"""A turn's changes as git shows them."""

import stat
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clawhold.features.undo import git
from clawhold.features.undo.snapshot import Change, Entry


class Patch(NamedTuple):
    """The patch, and how much it changes in each file."""

    text: bytes
    counts: dict[bytes, tuple[int, int] | None]
    """Lines added and removed, or None for a binary file."""

    @property
    def is_cut(self) -> bool:
        return len(self.text) >= git.LONGEST_OUTPUT


def make_patch(store: Path, changes: Sequence[Change]) -> Patch:
    copied = [change for change in changes if change.has_copies]
    if not copied:
        return Patch(b"", {})
    old = _tree(store, {change.path: change.old for change in copied})
    new = _tree(store, {change.path: change.new for change in copied})
    compare = ["diff-tree", "-r", "--no-renames", old, new]
    counts: dict[bytes, tuple[int, int] | None] = {}
    for line in git.in_store(store, [*compare, "--numstat", "-z"]).split(b"\0")[:-1]:
        added, removed, path = line.split(b"\t", 2)
        counts[path] = None if added == b"-" else (int(added), int(removed))
    return Patch(git.in_store(store, [*compare, "--patch"]), counts)


def _tree(store: Path, entries: Mapping[bytes, Entry | None]) -> str:
    lines = b"".join(
        b"%b %b\t%b\0" % (_git_mode(entry), entry.blob.encode(), path)
        for path, entry in entries.items()
        if entry and entry.blob
    )
    with tempfile.TemporaryDirectory() as scratch:
        index = f"{scratch}/index"
        git.in_store(store, ["update-index", "-z", "--index-info"], lines, index)
        return git.in_store(store, ["write-tree"], index=index).decode().strip()


def _git_mode(entry: Entry) -> bytes:
    if stat.S_ISLNK(entry.mode):
        return b"120000"
    return b"100755" if entry.mode & stat.S_IXUSR else b"100644"
