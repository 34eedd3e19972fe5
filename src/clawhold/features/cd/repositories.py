"""The repositories under the home folder: which may be opened, and which a text names.

All of this waits for the disk, so call it in a thread.
"""

import contextlib
import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from clawhold.hosts.policy import is_nameable, real_path
from clawhold.hosts.repository import Repository

Objection = Literal["missing", "home", "private", "outside", "no_repository", "odd_name"]

_DEEPEST = 5
_MOST_FOLDERS = 20_000
_LONGEST_SEARCH = 3
_NOT_SEARCHED = ("node_modules", "site-packages", "Library")


class Found(NamedTuple):
    """The folders that a text may mean, the likeliest first."""

    folders: Sequence[Path] = ()
    objection: Objection | None = None
    """Why the path that it names cannot be opened."""
    is_complete: bool = True


class Repositories:
    """`known` are the folders that are open already, each with its project's name if it has one."""

    def __init__(self, home: Path, private: Sequence[Path], known: Mapping[Path, str]) -> None:
        self._home = real_path(home)
        self._private = [real_path(each) for each in private]
        self._known = known

    def objection_to(self, folder: Path) -> Objection | None:
        if not os.path.isdir(folder):  # noqa: PTH112
            return "missing"
        if folder in self._known:
            return None
        if self._home.is_relative_to(folder):
            return "home"
        if any(folder.is_relative_to(p) or p.is_relative_to(folder) for p in self._private):
            return "private"
        if not folder.is_relative_to(self._home):
            return "outside"
        # With dotfiles kept in git, `~/.ssh` is in a repository too.
        repository = Repository.around(folder)
        if not repository or self._home.is_relative_to(repository.root) or ".git" in folder.parts:
            return "no_repository"
        return None if is_nameable(folder) else "odd_name"

    def those_to_open(self, folders: Sequence[Path]) -> list[Path]:
        real = dict.fromkeys(real_path(each) for each in folders if each.is_absolute())
        return [folder for folder in real if not self.objection_to(folder)]

    def find(self, text: str, here: Path) -> Found:
        if "\0" in text:
            return Found(objection="missing")
        if text.partition("/")[0] in ("", "~", ".", ".."):
            folder = real_path(self._home / f".{text[1:]}" if text[:1] == "~" else here / text)
            objection = self.objection_to(folder)
            return Found(() if objection else [folder], objection)
        words = text.rstrip("/").casefold()
        if named := self.those_to_open([f for f in self._known if words in self._names(f)]):
            return Found(named)
        repositories, is_complete = self._search()
        fitting = [each for each in (*self._known, *repositories) if self._fits(words, each)]
        exact = [here / text, self._home / text, *(f for f in fitting if words in self._names(f))]
        return Found(self.those_to_open(exact) or self.those_to_open(fitting), None, is_complete)

    def _names(self, folder: Path) -> tuple[str, str]:
        return folder.name.casefold(), self._known.get(folder, "").casefold()

    def _fits(self, words: str, folder: Path) -> bool:
        if "/" in words:
            return words in str(folder).removeprefix(str(self._home)).casefold()
        return any(words in name for name in self._names(folder))

    def _search(self) -> tuple[list[Path], bool]:
        """The nearest first, so that a search which is cut short has seen the likely ones."""
        found: list[Path] = []
        waiting, room = deque([(str(self._home), 0)]), _MOST_FOLDERS
        deadline = time.monotonic() + _LONGEST_SEARCH
        while waiting and time.monotonic() < deadline:
            folder, depth = waiting.popleft()
            if depth and os.path.lexists(f"{folder}/.git"):
                found.append(Path(folder))
            elif depth < _DEEPEST and room:
                inside = _folders_in(folder, room, deadline)
                waiting += ((each, depth + 1) for each in inside)
                room -= len(inside)
        return found, room > 0 and time.monotonic() < deadline


def _folders_in(folder: str, most: int, deadline: float) -> list[str]:
    found: list[str] = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if len(found) == most or time.monotonic() > deadline:
                break
            is_searched = entry.name[0] != "." and entry.name not in _NOT_SEARCHED
            if is_searched and entry.is_dir(follow_symlinks=False):
                found.append(entry.path)
    return sorted(found)
