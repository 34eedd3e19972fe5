"""Where a repository's HEAD and stash stand, and which files git has moved since an earlier look.

A commit moves HEAD but no file. The reflog tells it from a checkout, pull, reset or rebase.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from clawhold.errors import ClawholdError
from clawhold.features.undo import git

_COMMITS = (b"commit:", b"commit (amend):", b"commit (initial):")
_LOOK = (
    *("rev-parse", "--git-path", "logs/HEAD", "--git-path", "logs/refs/stash"),
    *("--revs-only", "HEAD", "--symbolic-full-name", "HEAD"),
)


class Head(Struct, frozen=True):
    """`commit` and `branch` are empty before the first commit."""

    commit: bytes
    branch: bytes
    reflog: bytes
    reflog_size: int
    stashes: frozenset[bytes]

    def differs_from(self, other: "Head") -> bool:
        return (self.commit, self.branch) != (other.commit, other.branch)


Heads = Mapping[bytes, Head]
"""By the repository's path in the working folder, which is empty for the folder's own."""


def read_heads(
    root: bytes, repositories: list[bytes], meanwhile: Iterable[None] = ()
) -> dict[bytes, Head]:
    heads = {path: _read_head(root + b"/" + path, meanwhile) for path in repositories}
    return {path: head for path, head in heads.items() if head}


def moved_by_git(root: bytes, before: Heads, after: Heads) -> set[bytes]:
    """A folder stands for all that is in it, and the empty path for the whole working folder."""
    moved: set[bytes] = set()
    for path in before.keys() & after.keys():
        try:
            files = _moved_files(root + b"/" + path, before[path], after[path])
            moved.update(os.path.join(path, file) for file in files)  # noqa: PTH118
        except ClawholdError:
            moved.add(path)
    return moved


def switched(before: Heads, after: Heads) -> set[bytes]:
    """The repositories that are on another branch, other than a new one that only got commits."""
    return {
        path
        for path in before.keys() & after.keys()
        if before[path].branch != after[path].branch and any(_jumps(before[path], after[path]))
    }


def has_moved(before: Heads, after: Heads) -> bool:
    return any(before[path].differs_from(after[path]) for path in before.keys() & after.keys())


def _read_head(folder: bytes, meanwhile: Iterable[None]) -> Head | None:
    try:
        reflog, stash_log, *place = git.in_repository(folder, _LOOK, meanwhile).splitlines()
    except ClawholdError:
        return None
    commit, branch = [*place, b"", b""][:2]
    reflog, stash_log = (os.path.join(folder, log) for log in (reflog, stash_log))  # noqa: PTH118
    file = Path(os.fsdecode(reflog))
    stashes = frozenset(new for _, new, _ in _log_entries(stash_log))
    return Head(commit, branch, reflog, file.stat().st_size if file.is_file() else 0, stashes)


def _log_entries(log: bytes, start: int = 0) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each move's old commit, new commit and message."""
    if (file := Path(os.fsdecode(log))).is_file():
        with file.open("rb") as lines:
            lines.seek(start)
            for line in lines:
                commits, _, message = line.partition(b"\t")
                if len(words := commits.split()) > 1:
                    yield words[0] if words[0].strip(b"0") else b"", words[1], message


def _jumps(before: Head, after: Head) -> Iterator[tuple[bytes, bytes]]:
    """HEAD's way between the commits that it made. What the reflog leaves out counts as a jump."""
    if not before.differs_from(after):
        return
    start = before.commit
    for old, new, message in _log_entries(after.reflog, before.reflog_size):
        if message.startswith(_COMMITS):
            if old != start:
                yield start, old
            start = new
    if start != after.commit:
        yield start, after.commit


def _moved_files(folder: bytes, before: Head, after: Head) -> Iterator[bytes]:
    for old, new in _jumps(before, after):
        yield from git.files_between(folder, old, new)
    for stash in before.stashes ^ after.stashes:
        base, index, *untracked = git.parents_of(folder, stash)
        for old, new in [(base, stash), (base, index), *((b"", each) for each in untracked)]:
            yield from git.files_between(folder, old, new)
