"""The line of `/status` that names git's branch."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from clawhold.bridge.plugin import Feature, OwnerLine, Threads
from clawhold.protocol.outgoing import code_span

_LONGEST = 4096
_HEAD = re.compile(r"ref: refs/heads/(?!\.invalid$)(?P<branch>.+)|(?P<commit>[0-9a-f]{7})[0-9a-f]+")
"""A repository that keeps its refs in a reftable has only a placeholder in HEAD."""


class Branch(Feature):
    """Reads one or two files of a line each, since `/status` cannot wait for git."""

    def __init__(self, line: OwnerLine, threads: Threads) -> None:
        self._line = line
        self._threads = threads

    def status_lines(self) -> Sequence[str]:
        threads = self._threads
        found = _HEAD.fullmatch(_head(threads.folder(threads.place(threads.main))))
        if not (found and (kind := found.lastgroup)):
            return ()
        return [self._line.phrase(f"status.{kind}", name=code_span(found[kind], 100))]


def _head(folder: Path) -> str:
    for each in (folder, *folder.parents):
        if os.path.lexists(git := each / ".git"):
            elsewhere = _line_in(git).removeprefix("gitdir: ")
            return _line_in((each / elsewhere if elsewhere else git) / "HEAD")
    return ""


def _line_in(file: Path) -> str:
    try:
        # A pipe in its place must not hold up the bridge.
        with open(
            file, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as opened:
            return (opened.read(_LONGEST) or b"").decode(errors="replace").strip()
    except (OSError, ValueError):
        return ""
