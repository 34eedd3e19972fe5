"""The links out of the project that a command would follow, though Claude Code does not ask.

It checks the paths that a command names, but not those that a pattern or a search reaches.
All of this reads folders, so call it in a thread.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from clawhold.hosts.policy import real_path
from clawhold.hosts.reach import SYSTEM, is_within
from clawhold.hosts.trust import Project

_FOLLOWS_LINKS = re.compile(r"\s-([a-zA-Z]*[RLS]|-?follow|-der)|(?<!git )(?<![\w-])diff\b")
_PATTERN = re.compile(r"(?<![^\s/;|&<>()])[^\s/;|&<>()*?[{]*[*?[{][^\s/;|&<>()]*")
_MOST_NAMED = 10


def links_followed(command: str, project: Project, readable: Sequence[Path]) -> list[str]:
    """`readable` is what may be read unasked anyway."""
    command = re.sub(r"""["'\\]""", "", command)
    patterns = [re.sub(r"[{[].*", "*", word) for word in _PATTERN.findall(command)]
    if _FOLLOWS_LINKS.search(command):
        patterns = ["*"]
    allowed = [*map(Path, SYSTEM), *readable]
    links = (
        project.describe_link(Path(entry))
        for entry in (walk(project.workdir) if patterns else ())
        if entry.is_symlink() and any(fnmatch(entry.name, pattern) for pattern in patterns)
        if not is_within(real_path(Path(entry)), allowed)
    )
    return list(itertools.islice(links, _MOST_NAMED))


def walk(root: Path, skipping: Container[str] = ()) -> Iterator[os.DirEntry[str]]:
    """All that is below `root`. A link, or a folder with one of those names, is not entered."""
    folders = [str(root)]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in skipping:
                    folders.append(entry.path)
                yield entry
