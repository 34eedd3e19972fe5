"""Running git so that it neither writes to the owner's repository nor runs anything from it."""

import contextlib
import itertools
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.features.undo.limits import MIB, Deadline, SnapshotError

LONGEST_OUTPUT = 32 * MIB
_FINDS_CONFIG = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "SUDO_UID")
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
"""A partial clone fetches what it lacks, with any program that its config names. Its config also
overrides `-c protocol.allow`, and older gits do not know the second variable."""
_LIST_IGNORED = (
    *("-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"),
    *("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"),
)


def ignored_in(folder: bytes, deadline: Deadline, meanwhile: Iterable[None] = ()) -> set[bytes]:
    """What the owner's rules ignore. A folder stands for all that is in it.

    This is the only question put to their repository, and it opens no file's content, so no filter
    runs. Their config is read because it can name a file of further rules.
    """
    variables = {name: os.environ[name] for name in _FINDS_CONFIG if name in os.environ}
    try:
        listed = run(["-C", folder, *_LIST_IGNORED], variables, deadline, meanwhile=meanwhile)
    except SetupError as error:
        if "not a git repository" in str(error) or "must be run in a work tree" in str(error):
            raise SnapshotError("no_repository") from error
        if "directory entry not superset of prefix" in str(error):
            raise SnapshotError("ignored") from error  # Git's words for an ignored parent folder.
        raise
    if len(listed) >= LONGEST_OUTPUT:
        raise SnapshotError("too_large")
    if listed == b"./\0":
        raise SnapshotError("ignored")
    paths = {path.rstrip(b"/") for path in listed.split(b"\0")}
    # Git also lists a folder that merely holds nothing but ignored files, and then those files.
    return paths - {path.rpartition(b"/")[0] for path in paths}


def in_store(
    store: Path, arguments: Sequence[str], deadline: Deadline, stdin: bytes = b"", index: str = ""
) -> bytes:
    """Run git on our own store, with nobody's config and attributes."""
    variables = {"GIT_DIR": str(store), "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    if index:
        variables["GIT_INDEX_FILE"] = index
    settings = ("core.quotePath", "core.protectNTFS", "core.protectHFS")
    switched_off = [word for name in settings for word in ("-c", f"{name}=false")]
    return run(["--bare", *switched_off, *arguments], variables, deadline, stdin)


def run(
    arguments: Sequence[str | bytes],
    variables: Mapping[str, str],
    deadline: Deadline,
    stdin: bytes = b"",
    meanwhile: Iterable[None] = (),
) -> bytes:
    """The start of git's output. With files in place of pipes, git never waits for us.

    `meanwhile` is other work, which is done step by step for as long as git runs.
    """
    env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", **_NO_FETCH, **variables}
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
        stack.callback(git.kill)
        for _ in itertools.chain(meanwhile, map(time.sleep, itertools.repeat(0.001))):
            if git.poll() is not None:
                break
            deadline.check()
        out.seek(0)
        err.seek(0)
        if git.returncode:
            raise SetupError(f"git: {err.read(600).decode(errors='replace').strip()}")
        return out.read(LONGEST_OUTPUT)
