"""Which actions go unasked, which are refused, and which are for the owner. One for all hosts."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clawhold.hosts.asking import GRANTED, Action, Decision
from clawhold.hosts.later_files import find_later_files, may_run_later

Permissions = Literal["ask", "read-only", "full", "edits", "auto"]
EDITING = ("edits", "auto")
"""Both let edits and sandboxed commands go unasked. `auto` also turns the host's sandbox on."""

_READ_ONLY = Decision(False, "The owner runs you read-only, so this is not allowed.")

_MOST_CLOSED = 200
"""Each is a mount that every command of a sandbox pays for."""
_UNNAMEABLE = re.compile(r"[][*?\ud800-\udfff]")


@dataclass(frozen=True)
class Policy:
    """The permissions of one turn, and the folders that they speak of."""

    permissions: Permissions
    workdir: Path
    notes_folder: Path | None = None
    private_folders: Sequence[Path] = ()

    def rule(self, action: Action) -> Decision | None:
        """The decision, or None if it is the owner's to make."""
        if action.kind in ("plan", "keep"):
            return None
        if action.runs_later:
            return _READ_ONLY if self.permissions == "read-only" else None
        if self.permissions == "full":
            return GRANTED
        if action.sandbox == "read-only" and not action.must_ask:
            return GRANTED
        if self.permissions == "read-only":
            return None if action.kind in ("read", "send", "schedule") else _READ_ONLY
        if action.must_ask or action.sandbox == "outside":
            return None
        if self._touches_only_notes(action):
            return GRANTED
        return GRANTED if self.permissions in EDITING and self._stays_inside(action) else None

    def closed_paths(self) -> list[Path]:
        """What a sandbox must keep from being written under `edits`, of the files there are now.

        Left out, for the check on new files to watch, are those that a sandbox cannot name and
        those that a build must be able to replace. This reads folders, so call it in a thread.
        """
        root = real_path(self.workdir)
        later = find_later_files(root, with_output=False)
        nearest = itertools.islice(later, _MOST_CLOSED)
        paths = [*self.private_folders, *self.linked_settings(), *self._on_path(), *nearest]
        return [path for path in paths if is_nameable(path) and is_nameable(real_path(path))]

    def _touches_only_notes(self, action: Action) -> bool:
        if not (self.notes_folder and action.paths and action.kind in ("read", "change")):
            return False
        # The folder itself is not resolved: as a link, it could lead anywhere.
        return all(
            real.parent == self.notes_folder and real.suffix == ".md" and not _is_shared(real)
            for real in map(self._real, action.paths)
        )

    def _stays_inside(self, action: Action) -> bool:
        if action.kind == "run":
            return action.sandbox == "workdir"
        if action.kind not in ("read", "change") or not action.paths:
            return False
        return all(self._is_open(path, to_change=action.kind == "change") for path in action.paths)

    def _is_open(self, path: Path, *, to_change: bool) -> bool:
        if "\0" in str(path):
            return False
        real, root = self._real(path), self._real(self.workdir)
        if not real.is_relative_to(root) or self._is_within(real, self.private_folders):
            return False
        if not to_change:
            return True
        if _is_shared(real) or self._is_within(real, [*self.linked_settings(), *self._on_path()]):
            return False
        return not may_run_later(real.relative_to(root))

    def linked_settings(self) -> list[Path]:
        """The links among the settings. What they lead to is a setting too, whatever its name."""
        patterns = (".*", ".claude/*", ".codex/*", ".git/hooks", ".git/hooks/*")
        return [path for each in patterns for path in self.workdir.glob(each) if path.is_symlink()]

    def _on_path(self) -> list[Path]:
        """A `git` written into `.venv/bin` is the next one that clawhold or the owner runs."""
        root = real_path(self.workdir)
        folders = (real_path(Path(entry)) for entry in os.get_exec_path() if entry.startswith("/"))
        return [folder for folder in folders if root in folder.parents and folder.is_dir()]

    def _is_within(self, real: Path, folders: Sequence[Path]) -> bool:
        return any(real.is_relative_to(self._real(folder)) for folder in folders)

    def _real(self, path: Path) -> Path:
        return real_path(self.workdir / str(path).replace("\0", ""))


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links.


def is_nameable(path: Path) -> bool:
    """A sandbox's config is UTF-8, and takes a path with `*`, `?` or brackets for a pattern."""
    return not _UNNAMEABLE.search(str(path))


def _is_shared(real: Path) -> bool:
    """Whether a file has a second name, which may be anywhere."""
    return os.path.isfile(real) and real.stat().st_nlink > 1  # noqa: PTH113 (it never raises)
