"""Finding the unseen files, showing them, and moving them away. All of it waits for the disk."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from clawhold.hosts.later_files import find_later_files
from clawhold.hosts.policy import Policy, is_nameable, real_path
from clawhold.hosts.repository import Repository
from clawhold.hosts.showing import as_diff, text_of

Stamps = dict[bytes, int]
"""When each file was last changed, in nanoseconds, by its path."""
_GIT_SETTINGS = ("config", "config.worktree", "commondir", "rebase-merge/git-rebase-todo")


class Approved(NamedTuple):
    """The time in which something ran that the owner had allowed."""

    began: int
    ended: int
    paths: Sequence[Path]
    """All that it may have written. Empty for a command, which may write anything."""

    def explains(self, file: bytes, changed_at: int) -> bool:
        is_named = not self.paths or Path(os.fsdecode(file)) in self.paths
        return is_named and self.began <= changed_at <= self.ended


class Baseline(Struct, frozen=True):
    """A project's files that can run later, as far as they need no question."""

    root: bytes
    closed: dict[bytes, int]
    """Those that the sandbox cannot write, each with its folder's inode: that can be swapped."""
    seen: Stamps

    @classmethod
    def take(cls, policy: Policy) -> "Baseline":
        root = real_path(policy.workdir)
        paths = [path for path in policy.closed_paths() if root in path.parents]
        closed = {bytes(path): _folders_inode(path) for path in paths}
        return cls(bytes(root), closed, cls(bytes(root), closed, {}).unseen(policy.notes_folder))

    @classmethod
    def as_it_was(cls, root: Path, notes: Path, moment_ns: int) -> "Baseline":
        """For a folder that a turn came into then. Its sandbox was told of no file there."""
        files = cls(bytes(root), {}, {}).unseen(notes)
        return cls(bytes(root), {}, {file: at for file, at in files.items() if at <= moment_ns})

    @property
    def folder(self) -> Path:
        return Path(os.fsdecode(self.root))

    def unseen(self, notes: Path | None) -> Stamps:
        found: Stamps = {}
        linked = map(real_path, Policy("edits", self.folder).linked_settings())
        unclosed = [
            path for path in linked if self.folder in path.parents and not is_nameable(path)
        ]
        for path in (*find_later_files(self.folder), *unclosed):
            if self.closed.get(bytes(path)) == _folders_inode(path):
                continue
            for file in _files_in(path, self.folder):
                is_note = file.parent == notes and file.name.endswith((".md", ".gitignore"))
                with contextlib.suppress(OSError):
                    # An empty file runs nothing, and both hosts' sandboxes make those.
                    if (status := file.lstat()).st_size and not is_note:
                        found[bytes(file)] = status.st_ctime_ns
        return dict(found.items() - self.seen.items())


def show(root: Path, files: Stamps) -> str:
    paths = (Path(os.fsdecode(file)) for file in sorted(files))
    return "\n".join(_as_new(str(path.relative_to(root)), path) for path in paths)


def move_away(root: Path, files: Stamps, to: Path) -> None:
    """They are moved, not deleted: one may be the owner's own, made at the desk meanwhile."""
    for file in (Path(os.fsdecode(name)) for name in files):
        if real_path(file.parent) != file.parent or not os.path.lexists(file):
            continue
        (kept := to / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, kept)
        with contextlib.suppress(OSError):
            for folder in file.relative_to(root).parents[:-1]:
                (root / folder).rmdir()


def _folders_inode(path: Path) -> int:
    try:
        return path.parent.stat().st_ino
    except OSError:
        return 0


def _files_in(path: Path, root: Path) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir():
        yield path
    elif path.name == ".git":  # Of a repository, only these can name a program.
        inner_heads = (*path.glob("modules/**/HEAD"), *path.glob("worktrees/*/HEAD"))
        for folder in (path, *(head.parent for head in inner_heads)):
            yield from (hook for hook in folder.glob("hooks/*") if hook.suffix != ".sample")
            yield from (folder / name for name in _GIT_SETTINGS)
    elif not _is_hosts_worktree(path, root):
        with contextlib.suppress(OSError):
            for inner in path.iterdir():
                yield from _files_in(inner, root)


def _is_hosts_worktree(path: Path, root: Path) -> bool:
    """Claude Code checks those out in a hidden folder. One that a turn enters is watched itself."""
    if path.parent.parts[-2:] != (".claude", "worktrees"):
        return False
    inner, outer = Repository.around(path), Repository.around(root)
    return bool(inner and outer and inner.root == path and inner.git_folder == outer.git_folder)


def _as_new(name: str, file: Path) -> str:
    title = name.replace("\n", r"\n")
    title = f"./{title}" if title.startswith(("+", "-", " ", "@", "\\")) else title
    with contextlib.suppress(OSError):
        if stat.S_ISLNK((status := file.lstat()).st_mode):
            return f"{title} → {file.readlink()}"
        if (text := text_of(file)) is None:
            return f"{title} ({status.st_size:,} bytes)"
        return as_diff(title, "", text)
    return title
