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
from typing import NamedTuple

from clawhold.hosts.policy import real_path
from clawhold.hosts.reach import SYSTEM, is_within
from clawhold.hosts.trust import Project

_FOLLOWING_FLAGS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "ugrep"), r"-\w*[RS]|--der"),
    **dict.fromkeys(("rg", "fd", "find", "bfs"), r"-[a-zA-Z]*L|--?fol"),
    **dict.fromkeys(("ls", "du"), r"-\w*L|--der"),
    "tree": r"-\w*l",
    "diff": "",
}
"""The programs that only read, and what makes each follow the links under a folder."""
_SEARCHES = ("grep", "egrep", "fgrep", "ugrep", "rg", "fd")
"""Their first operand is what is searched for."""
_PLAIN_FLAG = re.compile(r"-[RSLrnilvwxcouhHFqsa]*([ABC]\d+)?|--[\w-]+=.*|--follow")
"""Any other flag may take the next word, which then only looks like an operand."""
_TOKEN = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|&>|>&|[^\s;|&()`])+|[;|&()`\n]""", re.S)
_DISCARDED_OUTPUT = re.compile(r" (2>&1|[12&]?> ?/dev/null)(?![^\s;|&)])")
_UNKNOWN_PLACE = re.compile(r"^[/~]|\$[\w{]|[<>]|\*\*|(^|/)\.\.(/|$)")
_MOST_NAMED = 10


class _Operand(NamedTuple):
    """A path that a command reaches. With no names, it stands for the whole project."""

    names: Sequence[str] = ()
    is_searched: bool = True

    def reaches(self, link: Sequence[str]) -> bool:
        """The shell stays where an earlier command left it, so this may start in any folder."""
        return any(
            all(map(fnmatch, link[start:], self.names))
            for start in range(len(link))
            if self.is_searched or len(link) - start <= len(self.names)
        )


def links_followed(command: str, project: Project, readable: Sequence[Path]) -> list[str]:
    """`readable` is what may be read unasked anyway."""
    root, allowed = project.workdir, [*map(Path, SYSTEM), *readable]
    if not (operands := list(_operands(command, root))):
        return []
    links = [Path(entry) for entry in walk(root) if entry.is_symlink()]
    reached = [
        link for link in links if any(o.reaches(link.relative_to(root).parts) for o in operands)
    ]
    # A link to another folder of the project leads on to the links in there.
    if any(real_path(link).is_relative_to(root) and link.is_dir() for link in reached):
        reached = links
    leading_out = (link for link in reached if not is_within(real_path(link), allowed))
    return list(map(project.describe_link, itertools.islice(leading_out, _MOST_NAMED)))


def _operands(command: str, root: Path) -> Iterator[_Operand]:
    is_unclear = bool(re.search(r"\$\(|`|\b(cd|pushd)\b", command))
    if re.search(r"\$\(|`", command):  # These run a command even between quotes.
        command = _unquoted(command)
    tokens = _TOKEN.findall(_DISCARDED_OUTPUT.sub("", command.replace("\\\n", "")))
    for _, group in itertools.groupby(tokens, lambda token: token in ";|&()`\n"):
        words = [_unquoted(token) for token in group]
        patterns = (word for word in words if re.search("[*?[{]", word))
        yield from (_operand(word, root, is_searched=False) for word in patterns)
        for at, word in enumerate(words if words[0] != "git" else ()):
            program, rest = word.rpartition("/")[2], words[at + 1 :]
            following = _FOLLOWING_FLAGS.get(program)
            if following is None or not any(re.match(following, each) for each in rest):
                continue
            paths = [each for each in rest if not each.startswith("-")]
            flags = [each for each in rest if each.startswith("-")]
            has_path = len(paths) > (program in _SEARCHES) and all(
                map(_PLAIN_FLAG.fullmatch, flags)
            )
            if is_unclear or at or not has_path:
                yield _Operand()
            yield from (_operand(path, root, is_searched=True) for path in paths)


def _operand(word: str, root: Path, *, is_searched: bool) -> _Operand:
    word = word.removeprefix(f"{root}/")
    if _UNKNOWN_PLACE.search(word):
        return _Operand()
    pattern = re.sub(r"[{[].*", "*", word)
    return _Operand(Path(pattern).parts, is_searched or pattern != word)


def _unquoted(text: str) -> str:
    return re.sub(r"""["'\\]""", "", text)


def walk(root: Path, skipping: Container[str] = ()) -> Iterator[os.DirEntry[str]]:
    """All that is below `root`. A link, or a folder with one of those names, is not entered."""
    folders = [str(root)]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in skipping:
                    folders.append(entry.path)
                yield entry
