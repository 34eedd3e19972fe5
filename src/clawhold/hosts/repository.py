"""The git repository around a folder, found from its files and without running git."""

import os
from dataclasses import dataclass
from pathlib import Path

from clawhold.hosts.policy import real_path
from clawhold.hosts.showing import text_of

GIT_FETCHES_NOTHING = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
"""A partial clone fetches what it lacks, with any program that its config names. Its config also
overrides `-c protocol.allow`, and older gits do not know the second variable."""


@dataclass(frozen=True)
class Repository:
    """One checkout."""

    root: Path
    git_folder: Path
    """Where its objects and config are. In a linked worktree or a submodule, that is elsewhere."""
    main_root: Path
    """The checkout that a linked worktree belongs to, or else `root`."""

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        folder = real_path(folder)
        root = next((f for f in (folder, *folder.parents) if os.path.lexists(f / ".git")), None)
        if not root:
            return None
        own = _pointed_to(root / ".git", "gitdir:")
        if not (own and text_of(own / "HEAD")):
            return cls(root, root / ".git", root)
        # Anyone can write a `.git` file, but only a repository's own worktree is named back by it.
        common = _pointed_to(own / "commondir")
        if not common or _pointed_to(own / "gitdir") != root / ".git":
            return cls(root, own, root)
        return cls(root, common, common.parent if common.name == ".git" else root)

    def in_main_checkout(self, folder: Path) -> Path:
        return self.main_root / real_path(folder).relative_to(self.root)


def project_of(folder: Path) -> Path:
    """What the owner's lasting answers are tied to: the same in each worktree of a repository."""
    repository = Repository.around(folder)
    return repository.in_main_checkout(folder) if repository else real_path(folder)


def _pointed_to(file: Path, label: str = "") -> Path | None:
    target = (text_of(file) or "").removeprefix(label).strip()
    return real_path(file.parent / target) if target and "\0" not in target else None
