"""Running git so that it neither writes to the owner's repository nor runs anything from it."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.features.undo.limits import MIB, SnapshotError
from clawhold.hosts.repository import GIT_FETCHES_NOTHING

LONGEST_OUTPUT = 32 * MIB
_FINDS_CONFIG = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "SUDO_UID")
NOBODYS_CONFIG = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
"""With these and no HOME, git reads only its repository's config."""
_NO_PROGRAMS = ("-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null")
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
_LIST_CHANGED = ("diff-tree", "--relative", "--no-renames", "--no-ext-diff", "--no-textconv")


def in_repository(
    folder: bytes, arguments: Sequence[str | bytes], meanwhile: Iterable[None] = ()
) -> bytes:
    """Put a question to the owner's repository. It must open no file's content, or filters run.

    Their config is read because it can name a file of further ignore rules.
    """
    variables = {name: os.environ[name] for name in _FINDS_CONFIG if name in os.environ}
    output = run(["-C", folder, *_NO_PROGRAMS, *arguments], variables, meanwhile=meanwhile)
    if len(output) >= LONGEST_OUTPUT:
        raise SnapshotError("too_large")
    return output


def files_between(folder: bytes, old: bytes, new: bytes) -> list[bytes]:
    """The files in a folder that differ between two commits, of which one may be empty."""
    command: list[str | bytes] = (
        [*_LIST_CHANGED, old, new] if old and new else ["ls-tree", old or new]
    )
    names = in_repository(folder, [command[0], "-r", "-z", "--name-only", *command[1:], "--"])
    return names.split(b"\0")[:-1]


def parents_of(folder: bytes, commit: bytes) -> list[bytes]:
    return in_repository(folder, ["rev-parse", commit + b"^@"]).split()


def ignored_in(folder: bytes, meanwhile: Iterable[None] = ()) -> set[bytes]:
    """What the owner's rules ignore. A folder stands for all that is in it."""
    try:
        listed = in_repository(folder, _LIST_IGNORED, meanwhile)
    except SetupError as error:
        if "not a git repository" in str(error) or "must be run in a work tree" in str(error):
            raise SnapshotError("no_repository") from error
        if "directory entry not superset of prefix" in str(error):
            raise SnapshotError("ignored") from error  # Git's words for an ignored parent folder.
        raise
    if listed == b"./\0":
        raise SnapshotError("ignored")
    paths = {path.rstrip(b"/") for path in listed.split(b"\0")}
    # Git also lists a folder that merely holds nothing but ignored files, and then those files.
    return paths - {path.rpartition(b"/")[0] for path in paths}


def in_store(store: Path, arguments: Sequence[str], stdin: bytes = b"", index: str = "") -> bytes:
    """Run git on our own store, with nobody's config and attributes."""
    variables = {"GIT_DIR": str(store), **NOBODYS_CONFIG}
    if index:
        variables["GIT_INDEX_FILE"] = index
    settings = ("core.quotePath", "core.protectNTFS", "core.protectHFS")
    switched_off = [word for name in settings for word in ("-c", f"{name}=false")]
    return run(["--bare", *switched_off, *arguments], variables, stdin)


def run(
    arguments: Sequence[str | bytes],
    variables: Mapping[str, str],
    stdin: bytes = b"",
    meanwhile: Iterable[None] = (),
) -> bytes:
    """The start of git's output. With files in place of pipes, git never waits for us.

    `meanwhile` is other work, which is done step by step for as long as git runs.
    """
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "LC_ALL": "C",
        **GIT_FETCHES_NOTHING,
        **variables,
    }
    with contextlib.ExitStack() as stack:
        given, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        given.write(stdin)
        given.seek(0)
        try:
            git = subprocess.Popen(
                ["git", *arguments], cwd="/", env=env, stdin=given, stdout=out, stderr=err
            )
        except FileNotFoundError as error:
            raise SnapshotError("no_git") from error
        stack.enter_context(git)
        for _ in meanwhile:
            if git.poll() is not None:
                break
        git.wait()
        out.seek(0)
        err.seek(0)
        if git.returncode:
            raise SetupError(f"git: {err.read(600).decode(errors='replace').strip()}")
        return out.read(LONGEST_OUTPUT)
