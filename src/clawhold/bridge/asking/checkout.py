"""What an everyday git command would run in a checkout. This runs git, so call it in a thread."""

import os
import subprocess
from pathlib import Path

from clawhold.hosts.policy import real_path
from clawhold.hosts.repository import GIT_FETCHES_NOTHING, Repository

_RUNS_NOTHING = GIT_FETCHES_NOTHING | {"GIT_OPTIONAL_LOCKS": "0"}
_PATIENCE = 10


def has_remote(folder: Path, name: str) -> bool:
    return f"remote.{name}.url" in (_settings(folder) or ())


def may_run_its_files(folder: Path) -> bool:
    """Through a hook, a folder on PATH, or the config of a new repository inside it.

    A hook itself is seen before it can run, but it commonly starts the tests or a linter.
    """
    repository = Repository.around(folder)
    if not repository or _outside_on_path(folder) != os.get_exec_path():
        return True
    settings = _settings(folder)
    untracked = _ask_git(folder, "ls-files", "--others", "--exclude-standard")
    return (
        settings is None
        or untracked is None
        or any(name == "core.hookspath" or name.startswith("hook.") for name in settings)
        or any(hook.suffix != ".sample" for hook in repository.git_folder.glob("hooks/*"))
        or any(name.endswith("/") for name in untracked)
    )


def _outside_on_path(folder: Path) -> list[str]:
    on_path = os.get_exec_path()
    return [each for each in on_path if not real_path(folder / each).is_relative_to(folder)]


def _settings(folder: Path) -> list[str] | None:
    return _ask_git(folder, "config", "--list", "--name-only")


def _ask_git(folder: Path, *arguments: str) -> list[str] | None:
    """The names that it lists, or None if it fails."""
    path = [each for each in _outside_on_path(folder) if Path(each).is_absolute()]
    try:
        listed = subprocess.check_output(
            ["git", "-C", folder, "-c", "core.fsmonitor=", *arguments, "-z"],
            env=os.environ | _RUNS_NOTHING | {"PATH": os.pathsep.join(path)},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_PATIENCE,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(listed).split("\0")
