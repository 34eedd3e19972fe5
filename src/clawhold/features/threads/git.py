"""Running git on the owner's word, with their config but without hooks, which an agent can edit."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from clawhold.errors import ClawholdError
from clawhold.hosts.process.process import environment

_NO_PROGRAMS = ("core.hooksPath=/dev/null", "core.fsmonitor=", "commit.gpgSign=false", "gc.auto=0")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true", "GIT_OPTIONAL_LOCKS": "0"}
_HOSTS_WORKTREES = ":(exclude,glob)**/.claude/worktrees/**"


class GitError(ClawholdError):
    """The message is git's own."""


async def git(folder: Path | str, *arguments: str, stdin: str = "", **variables: str) -> str:
    """Its output, without the last line's end."""
    env = {name: value for name, value in environment().items() if not name.startswith("GIT_")}
    process = await asyncio.create_subprocess_exec(
        *("git", "-C", folder, *(word for each in _NO_PROGRAMS for word in ("-c", each))),
        *arguments,
        env=env | _NO_PROMPTS | variables,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        output, errors = await process.communicate(os.fsencode(stdin))
    except asyncio.CancelledError:
        process.terminate()  # Not a kill: git must remove its locks.
        raise
    if process.returncode:
        raise GitError((errors + output)[:2000].decode(errors="replace").strip())
    return os.fsdecode(output).removesuffix("\n")


async def names(folder: Path | str, command: str, *arguments: str) -> list[str]:
    return (await git(folder, command, "-z", *arguments)).split("\0")[:-1]


async def tree_of_files(checkout: Path | str, without: Sequence[str] = ()) -> str:
    """Store all that git does not ignore as a tree. The checkout and its index stay as they are."""
    index = await git(checkout, "rev-parse", "--path-format=absolute", "--git-path", "index")
    with tempfile.TemporaryDirectory() as scratch:
        copy = {"GIT_INDEX_FILE": f"{scratch}/index"}
        # With its time, or git would miss a file that changed in the index's own second.
        await asyncio.to_thread(shutil.copy2, index, copy["GIT_INDEX_FILE"])
        paths = "\0".join([".", _HOSTS_WORKTREES, *(f":(exclude,literal){n}" for n in without)])
        from_stdin = "--pathspec-from-file=-", "--pathspec-file-nul"
        await git(checkout, "add", "--all", *from_stdin, stdin=paths, **copy)
        return await git(checkout, "write-tree", **copy)
