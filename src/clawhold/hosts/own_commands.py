"""The names of the owner's own commands and skills, read from where the hosts keep them.

A host would take a second to list them, and a message is told from a command as it arrives. So the
reading is bounded, and is done only for a message that has one of our commands' names.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_MOST_ENTRIES = 500
_HEAD = 2048
_DEEPEST_SKILL = 3
_NAME = re.compile(r"""^name:[ \t]*["']?([^\s"']+)["']?\s*$""", re.MULTILINE)


def up_to_repository(folder: Path) -> Iterator[Path]:
    """The folder and those above it, up to the top of its repository if it is in one."""
    for each in (folder, *folder.parents):
        yield each
        if os.path.lexists(each / ".git"):
            return


def command_names(folders: Iterable[Path]) -> set[str]:
    """A command is a file that has its name."""
    files = itertools.islice(itertools.chain.from_iterable(map(_entries, folders)), _MOST_ENTRIES)
    return {file.stem for file in files if file.suffix in (".md", ".toml")}


def skill_names(folders: Iterable[Path]) -> set[str]:
    """A skill is a folder with a `SKILL.md`, whose front matter may give it another name."""
    found = (name for folder in folders for name in _skills_in(folder, _DEEPEST_SKILL))
    return set(filter(None, itertools.islice(found, _MOST_ENTRIES)))


def _skills_in(folder: Path, depth: int) -> Iterator[str]:
    """Each entry that is no skill gives an empty name, so that it counts towards the limit."""
    for entry in _entries(folder):
        yield (name := _name_of_skill(entry))
        if not name and depth > 1:
            yield from _skills_in(entry, depth - 1)


def _name_of_skill(folder: Path) -> str:
    try:
        if not (file := folder / "SKILL.md").is_file():
            return ""
        with file.open(encoding="utf-8", errors="replace") as content:
            named = _NAME.search(content.read(_HEAD).partition("\n---")[0])
    except OSError:
        return ""
    return named[1] if named else folder.name


def _entries(folder: Path) -> list[Path]:
    """Not the hidden ones, among which Codex keeps the skills that it comes with."""
    try:
        with os.scandir(folder) as found:
            entries = itertools.islice(found, _MOST_ENTRIES)
            return [Path(entry) for entry in entries if not entry.name.startswith(".")]
    except OSError:
        return []
