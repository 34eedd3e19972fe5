"""The names in a project that its owner is likely to say, and Whisper would misspell."""

import contextlib
import itertools
import os
import subprocess
from pathlib import Path

from clawhold.hosts.repository import GIT_FETCHES_NOTHING

_BRANCHES = 5
_FILES_LOOKED_AT = 20_000
_BYTES = 500
"""Whisper takes 223 tokens of them, and cuts the rest off in the middle of a word."""
_LONGEST_NAME = 60
_GIT_ANSWERS_WITHIN = 5


def hotwords(folder: Path) -> list[str]:
    """The newest branches, and then as many files as fit, the last changed first. This blocks."""
    newest = ("--sort=-committerdate", f"--count={_BRANCHES}", "--format=%(refname:lstrip=2)")
    branches = _ask_git(folder, "for-each-ref", *newest, "refs/heads").splitlines()
    files = (file.name for file in sorted(_files_in(folder), key=_changed_at, reverse=True))
    names = [name for name in dict.fromkeys([*branches, *files]) if _can_be_said(name)]
    sizes = itertools.accumulate(len(f"{name}, ".encode()) for name in names)
    return [name for name, size in zip(names, sizes, strict=True) if size <= _BYTES]


def _files_in(folder: Path) -> list[Path]:
    """What git does not ignore. Outside a repository, the folder's own entries."""
    listed = _ask_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = (folder / name for name in listed.split("\0")[:-1]) if listed else folder.glob("*")
    return list(itertools.islice(files, _FILES_LOOKED_AT))


def _changed_at(file: Path) -> float:
    with contextlib.suppress(OSError):
        return file.lstat().st_mtime
    return 0


def _can_be_said(name: str) -> bool:
    return name.isprintable() and len(name) <= _LONGEST_NAME and not name.startswith(".")


def _ask_git(folder: Path, *arguments: str) -> str:
    """Empty if git has no answer. Nothing that the repository's config names is run."""
    argv = ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        env = os.environ | GIT_FETCHES_NOTHING
        git = subprocess.run(argv, env=env, capture_output=True, timeout=_GIT_ANSWERS_WITHIN)
        return os.fsdecode(git.stdout)
    return ""
