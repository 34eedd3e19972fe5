"""The owner's checkout, compared with a commit. All of it waits for the disk.

To read a file, git runs the filters that its config names. So the comparison is made in a scratch
repository with no such config, which borrows the owner's objects and has a copy of their index.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clawhold.errors import SetupError
from clawhold.features.undo import git, limits
from clawhold.features.undo.patch import COUNT, Patch, read_counts
from clawhold.features.undo.snapshot import Change, Entry

_DEFAULT_BRANCHES = (
    *("refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master"),
    *("refs/heads/main", "refs/heads/master"),
)
_ABOUT_FILES = re.compile(rb"core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)=")
"""The owner's settings that say what counts as a change. None of them names a program."""
_LAYOUT = (
    *("--show-toplevel", "--show-object-format", "--git-path", "objects", "--git-path", "index"),
    "--shared-index-path",
)
_DIFF = ("diff", "--relative", "--no-renames", "--ignore-submodules=dirty")
"""To see whether a submodule is dirty, git would run in it, with its config."""


class Comparison(NamedTuple):
    """How the files differ from a commit, new ones included."""

    changes: list[Change]
    patch: Patch
    repositories: list[bytes]
    """Nested ones that are not submodules. Their files are left out."""


def head(folder: bytes) -> bytes:
    """Empty before the first commit."""
    return git.in_repository(folder, ["rev-parse", "--revs-only", "HEAD"]).strip()


def branch_point(folder: bytes) -> tuple[bytes, bytes] | None:
    """The default branch's name, and the commit at which HEAD left it."""
    for ref in _DEFAULT_BRANCHES:
        try:
            commit = git.in_repository(folder, ["merge-base", ref, "HEAD"]).strip()
        except SetupError:
            continue
        return git.in_repository(folder, ["rev-parse", "--abbrev-ref", ref]).strip(), commit
    return None


def compare(folder: bytes, commit: bytes, pathspecs: Sequence[bytes]) -> Comparison:
    listing = ["ls-files", "-z", "--others", "--exclude-standard", "--"]
    untracked = git.in_repository(folder, [*listing, *pathspecs]).split(b"\0")[:-1]
    new = [path for path in untracked if not path.endswith(b"/")]
    if len(new) > limits.MOST_FILES:
        raise limits.SnapshotError("too_large")
    with tempfile.TemporaryDirectory() as place:
        scratch = _Scratch(Path(place), folder)
        scratch.announce(new)
        base = commit or scratch.run(["mktree"]).strip()

        def diff(*how: str) -> bytes:
            return scratch.run([*_DIFF, *how, base, "--", *pathspecs])

        counts = read_counts(diff(*COUNT))
        fields = diff("--raw", "-z").split(b"\0")[:-1]
        changes = [_change(*pair) for pair in zip(fields[::2], fields[1::2], strict=True)]
        patch = Patch(diff("--patch"), counts)
    return Comparison(changes, patch, [path[:-1] for path in untracked if path.endswith(b"/")])


class _Scratch:
    """A repository of ours, whose work tree is the owner's."""

    def __init__(self, place: Path, folder: bytes) -> None:
        layout = git.in_repository(folder, ["rev-parse", *_LAYOUT]).splitlines()
        root, hashes, objects, *indexes = map(os.fsdecode, layout)
        here = Path(os.fsdecode(folder))
        self._prefix = os.fsencode(here.relative_to(root))
        self._variables = {"GIT_DIR": str(place), **git.NOBODYS_CONFIG}
        init = ["init", "--quiet", "--bare", "--template=", f"--object-format={hashes}"]
        git.run(init, self._variables)
        self._variables["GIT_WORK_TREE"] = root
        (place / "objects/info/alternates").write_bytes(os.fsencode(here / objects))
        for index in (here / name for name in indexes):
            if index.is_file():
                shutil.copy2(index, place)  # Its time tells git which stamps it can trust.
        config = git.in_repository(folder, ["config", "--list", "-z"]).split(b"\0")
        settings = [each.replace(b"\n", b"=", 1) for each in config]
        settings = [each for each in settings if _ABOUT_FILES.match(each)]
        settings += [b"core.quotePath=false", b"core.bigFileThreshold=%d" % limits.LARGEST_FILE]
        self._options = [b"-C", folder, *(word for each in settings for word in (b"-c", each))]

    def run(self, arguments: Sequence[str | bytes], stdin: bytes = b"") -> bytes:
        return git.run([*self._options, *arguments], self._variables, stdin)

    def announce(self, paths: Sequence[bytes]) -> None:
        """Enter new files as empty ones. Git then reads them, and makes no copy."""
        empty = self.run(["hash-object", "-w", "--stdin"]).strip()
        from_root = (os.path.normpath(b"%b/%b" % (self._prefix, path)) for path in paths)
        lines = b"".join(b"100644 %b\t%b\0" % (empty, path) for path in from_root)
        self.run(["update-index", "-z", "--index-info"], lines)


def _change(description: bytes, path: bytes) -> Change:
    """From a line of `--raw`. Only the modes are used, and that git has both sides."""
    modes = (int(mode, 8) for mode in description.removeprefix(b":").split()[:2])
    old, new = (Entry(mode, "in git") if mode else None for mode in modes)
    return Change(path, old, new)
