"""Whether Codex may load a folder's own settings. That is told to it for one process only."""

import asyncio
import contextlib
import tomllib
from collections.abc import Iterator
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.host import Turn
from clawhold.hosts.policy import real_path
from clawhold.hosts.trust import Project, digest_of
from clawhold.lenient import Json, as_object

_KEYS_THAT_RUN = {"mcp_servers", "hooks", "notify", "plugins", "marketplaces"}


async def trust_config(turn: Turn, owners: Json, codex_home: Path) -> Json:
    """The config that settles it. The owner is asked if the folder has programs of its own."""
    project = Project(turn.workdir)
    folders = _up_to_project_root(project.workdir, owners)
    # In a linked worktree, Codex takes the main checkout's trust and hooks.
    folders += [project.main_root] if project.main_root and project.main_root not in folders else []
    found = [folder / ".codex" for folder in folders]
    found = [each for each in found if each.is_dir() and real_path(each) != real_path(codex_home)]
    if not found:
        return {}
    if turn.permissions == "read-only":
        is_trusted = False
    elif _is_trusted_at_the_desk(folders, owners):
        return {}
    elif request := await asyncio.to_thread(_request, project, found):
        is_trusted = (await turn.permit(request)).is_granted
    else:
        return {}
    level = {"trust_level": "trusted" if is_trusted else "untrusted"}
    return {"projects": dict.fromkeys(map(str, folders), level)}


def trusted_configs(workdir: Path, owners: Json, settled: Json) -> list[Json]:
    """Those of the folder that Codex loads, nearest last. `settled` is from `trust_config`."""
    folders, configs = _up_to_project_root(real_path(workdir), owners), []
    deciding = [*folders, *filter(None, [Project(workdir).main_root])]
    for folder in reversed(folders) if _is_trusted_at_the_desk(deciding, settled or owners) else ():
        with contextlib.suppress(OSError, ValueError):
            configs.append(tomllib.loads((folder / ".codex/config.toml").read_text("utf-8-sig")))
    return configs


def _request(project: Project, found: list[Path]) -> Action | None:
    programs = dict.fromkeys(text for each in found for text in _programs(project, each))
    return project.request(programs) if programs else None


def _up_to_project_root(workdir: Path, owners: Json) -> list[Path]:
    markers = owners.get("project_root_markers", [".git"])
    folders = [workdir, *workdir.parents]
    for count, folder in enumerate(folders, 1):
        if any((folder / marker).exists() for marker in markers):
            return folders[:count]
    return [workdir]


def _is_trusted_at_the_desk(folders: list[Path], owners: Json) -> bool:
    projects = as_object(owners.get("projects"))
    levels = (as_object(projects.get(str(folder))).get("trust_level") for folder in folders)
    return next(filter(None, levels), None) == "trusted"


def _programs(project: Project, settings: Path) -> Iterator[str]:
    """What a `.codex` folder would start, or let run unasked."""
    rules = sorted(settings.glob("rules/*"))
    for file in (settings / "config.toml", settings / "hooks.json", *rules):
        if not file.is_file():
            continue
        if project.leads_out(file):
            yield f"{project.describe_link(file)} {digest_of(file)}"
            continue
        text = file.read_text("utf-8-sig", errors="replace")
        if file.name != "config.toml" or _starts_programs(text):
            yield f"{project.name_of(file)}:\n{text.strip()}"


def _starts_programs(config: str) -> bool:
    try:
        return not _KEYS_THAT_RUN.isdisjoint(tomllib.loads(config))
    except ValueError:
        return True  # Codex knows a newer TOML than Python does.
