"""Changes as git shows them."""

import stat
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clawhold.features.undo import git
from clawhold.features.undo.snapshot import Change, Entry

Counts = dict[bytes, tuple[int, int] | None]
"""Each file's lines added and removed, or None for a binary file."""
COUNT = ("--numstat", "-z")


class Patch(NamedTuple):
    """The patch, and how much it changes in each file."""

    text: bytes
    counts: Counts

    @property
    def is_cut(self) -> bool:
        return len(self.text) >= git.LONGEST_OUTPUT


def make_patch(store: Path, changes: Sequence[Change]) -> Patch:
    if not (compare := _comparison(store, changes)):
        return Patch(b"", {})
    counts = read_counts(git.in_store(store, [*compare, *COUNT]))
    return Patch(git.in_store(store, [*compare, "--patch"]), counts)


def count_lines(store: Path, changes: Sequence[Change]) -> Counts:
    compare = _comparison(store, changes)
    return read_counts(git.in_store(store, [*compare, *COUNT])) if compare else {}


def read_counts(output: bytes) -> Counts:
    """From git's answer to `COUNT`."""
    counts: Counts = {}
    for line in output.split(b"\0")[:-1]:
        added, removed, path = line.split(b"\t", 2)
        counts[path] = None if added == b"-" else (int(added), int(removed))
    return counts


def total(counts: Counts) -> tuple[int, int]:
    of_texts = [count for count in counts.values() if count]
    return sum(added for added, _ in of_texts), sum(removed for _, removed in of_texts)


def _comparison(store: Path, changes: Sequence[Change]) -> list[str]:
    if not (copied := [change for change in changes if change.has_copies]):
        return []
    old = _tree(store, {change.path: change.old for change in copied})
    new = _tree(store, {change.path: change.new for change in copied})
    return ["diff-tree", "-r", "--no-renames", old, new]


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
