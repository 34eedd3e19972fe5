"""What the owner is shown before a folder's own programs may run.

Their yes is tied to that very text. So it has a digest of each thing that it cannot show whole.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.policy import real_path
from clawhold.hosts.repository import Repository, project_of
from clawhold.hosts.showing import short_path, text_of

_WORD = re.compile(r"[\w.@/-]{1,300}")
_MOST_SCRIPTS = 50


class Project:
    """A workdir, with the checkouts whose settings a host loads there."""

    def __init__(self, workdir: Path) -> None:
        self.workdir = real_path(workdir)
        repository = Repository.around(workdir)
        self.root = repository.root if repository else None
        self.main_root = repository.main_root if repository else None
        self._identity = project_of(workdir)
        self._roots = list(dict.fromkeys(filter(None, [self.root, self.main_root, self.workdir])))

    def name_of(self, file: Path) -> str:
        """The same in each worktree of a repository, so that one yes holds for them all."""
        root = next((root for root in self._roots if file.is_relative_to(root)), None)
        return str(file.relative_to(root) if root else file).replace("\n", r"\n")

    def leads_out(self, file: Path) -> bool:
        """Whether a file of the project is a link, or lies behind one, to somewhere else."""
        is_own, real = any(map(file.is_relative_to, self._roots)), real_path(file)
        return is_own and not any(map(real.is_relative_to, self._roots))

    def describe_link(self, file: Path) -> str:
        """Never its content, which may be a secret."""
        return f"{self.name_of(file)}: a link to {short_path(file, self.workdir)}"

    def request(self, findings: Iterable[str]) -> Action:
        text = "\n".join(findings)
        lines = [text, *(f"{self.name_of(f)} {digest_of(f)}" for f in self._files_named_in(text))]
        return Action("trust", "\n".join(lines), folder=self._identity)

    def _files_named_in(self, text: str) -> Iterator[Path]:
        """A hook that runs a script has changed when that script has."""
        # Each finding begins with the name of its own file, which is no script.
        words = _WORD.findall(re.sub(r"^.*?:", "", text, flags=re.MULTILINE))
        names = {re.sub(r"^[A-Z_]*/", "", word) for word in words} | set(words)
        folders = filter(None, [self.root, self.workdir])
        files = {folder / name for folder in folders for name in names if name[:1] != "/"}
        inside = (f for f in sorted(files) if os.path.isfile(f) and not self.leads_out(f))  # noqa: PTH113
        # An empty file runs nothing, and a hook may make one as its marker.
        scripts = (file for file in inside if text_of(file) != "")
        return (file for _, file in zip(range(_MOST_SCRIPTS), scripts, strict=False))


def digest_of(content: Path | str) -> str:
    digest = hashlib.sha256(content.encode() if isinstance(content, str) else b"")
    if isinstance(content, Path) and os.path.isfile(content):  # noqa: PTH113
        with contextlib.suppress(OSError), content.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    return f"#{digest.hexdigest()[:16]}"
