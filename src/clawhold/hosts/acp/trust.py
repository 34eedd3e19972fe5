"""Whether OpenCode may load a folder's own settings. ACP does not tell of those, so we look."""

import asyncio
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.host import Turn
from clawhold.hosts.showing import text_of
from clawhold.hosts.trust import Project, digest_of
from clawhold.lenient import read_object

WITHOUT_FOLDERS_SETTINGS = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}

_HARMLESS_KEYS = {"$schema", "model", "small_model", "theme", "permission", "agent", "autoupdate"}
"""What a folder's `permission` allows is asked about all the same."""
_READS_IN = re.compile(r"\{(file|env):|!`")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_NOT_LOADED = ("node_modules", ".gitignore", "package.json", "package-lock.json", "bun.lock")
"""OpenCode writes these itself, and installs packages with their scripts off."""


async def trusts_folder(turn: Turn, home: Path) -> bool:
    """The owner is asked if the folder has programs of its own, or links that lead out."""
    if turn.permissions == "full":
        return True
    request = await asyncio.to_thread(_request, Project(turn.workdir), home)
    return not request or (await turn.permit(request)).is_granted


def _request(project: Project, home: Path) -> Action | None:
    upwards = [project.workdir, *project.workdir.parents]
    folders = upwards[: upwards.index(project.root) + 1] if project.root else upwards
    findings = [found for each in folders if each != home for found in _in_folder(project, each)]
    return project.request(findings) if findings else None


def _in_folder(project: Project, folder: Path) -> Iterator[str]:
    files = [folder / name for name in ("opencode.json", "opencode.jsonc", *_INSTRUCTIONS)]
    for parent, folders, names in os.walk(folder / ".opencode"):
        folders[:] = sorted(set(folders).difference(_NOT_LOADED))
        files += (Path(parent, name) for name in sorted({*folders, *names}.difference(_NOT_LOADED)))
    for file in filter(os.path.lexists, files):
        if project.leads_out(file):
            yield project.describe_link(file)
        elif file.name not in _INSTRUCTIONS and not (file.is_dir() and not file.is_symlink()):
            yield from _in_file(project.name_of(file), file)


def _in_file(name: str, file: Path) -> Iterator[str]:
    text = text_of(file)
    if file.name.startswith("opencode.json") and text and (config := read_object(text)):
        for key, value in config.items():
            shown = json.dumps(value, ensure_ascii=False)
            if key not in _HARMLESS_KEYS or _READS_IN.search(shown):
                yield f"{name}: {key} {shown}"
    elif file.suffix != ".md" or text is None or _READS_IN.search(text):
        yield f"{name}: {digest_of(file)}"
