"""Claude Code's settings, read and never written: the owner's own, and those of a folder.

`claude -p` skips the dialog on trusting a folder, so what that would guard is found here.
"""

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawhold.hosts.claude.links import walk
from clawhold.hosts.policy import real_path
from clawhold.hosts.reach import home_of
from clawhold.hosts.showing import text_of
from clawhold.hosts.trust import Project, digest_of
from clawhold.lenient import Json, as_list, as_object, as_text, read_object

_NARROWING_RULES = ("deny", "ask")
_HARMLESS_PERMISSIONS = {*_NARROWING_RULES, "defaultMode", "disableBypassPermissionsMode"}
_HARMLESS_SETTINGS = {
    *("$schema", "model", "effortLevel", "language", "outputStyle", "alwaysThinkingEnabled"),
    *("attribution", "includeCoAuthoredBy", "includeGitInstructions", "respectGitignore"),
    *("spinnerTipsEnabled", "companyAnnouncements", "disabledMcpjsonServers"),
}
"""Many settings name a program, and each version adds some. So all but these count as such."""
_FRONT_MATTER = re.compile(r"\W*?---.*?\n---", re.DOTALL)
_RUNNING_FIELD = re.compile(r"""(hooks|mcpServers|allowed-tools|permissionMode)["']?\s*:""")
_PLUGIN_FILES = ("plugin.json", "hooks.json", ".mcp.json", ".lsp.json")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude")
_BUILD_FOLDERS = (".git", "node_modules", ".venv", "target")
_MOST_FOLDERS = 2000
_LONGEST_FINDING = 1500


@dataclass(frozen=True)
class Settings:
    """What decides how Claude Code is started in a folder."""

    project: Project
    own: Json
    of_folder: dict[Path, Json]
    """By file, from the weakest to the strongest."""
    would_run: list[str]
    """Whatever of the folder's can start a program or let one run unasked, for the owner."""
    links: list[str]
    """The files that Claude Code would read into the prompt, and that lead out of the project."""
    is_trusted_at_desk: bool

    @property
    def needs_trust(self) -> bool:
        """The desk's dialog does not speak of links, so it does not answer for them."""
        return bool(self.links or (self.would_run and not self.is_trusted_at_desk))

    def accepts_edits(self, *, trusts_folder: bool) -> bool:
        layers = [self.own, *self.of_folder.values()] if trusts_folder else [self.own]
        modes = [mode for layer in layers if (mode := _permissions(layer).get("defaultMode"))]
        return modes[-1:] == ["acceptEdits"]

    def variables(self, *, trusts_folder: bool) -> dict[str, str]:
        layers = [self.own, *self.of_folder.values()] if trusts_folder else [self.own]
        return {k: str(v) for layer in layers for k, v in as_object(layer.get("env")).items()}

    @property
    def ask_rules(self) -> list[str]:
        layers = [self.own, *self.of_folder.values()]
        return [as_text(rule) for each in layers for rule in as_list(_permissions(each).get("ask"))]

    @property
    def narrowing_rules(self) -> Json:
        """The folder's rules that only forbid, which hold even if it is not trusted."""
        return {
            kind: [
                _anchored(as_text(rule), folder)
                for file, settings in self.of_folder.items()
                for rule in as_list(_permissions(settings).get(kind))
                for folder in dict.fromkeys([file.parents[1], self.project.workdir])
            ]
            for kind in _NARROWING_RULES
        }


def own_settings(env: Mapping[str, str]) -> Json:
    return _read(config_folder(env) / "settings.json")


def read_settings(workdir: Path, env: Mapping[str, str]) -> Settings:
    """This reads files, so call it in a thread."""
    project = Project(workdir)
    upwards = [project.workdir, *project.workdir.parents]
    inside = upwards[: upwards.index(project.root) + 1] if project.root else upwards
    # In a linked worktree, Claude Code also takes the main checkout's trust and settings.
    folders = list(dict.fromkeys([*inside, *filter(None, [project.main_root])]))
    own_folders = {real_path(config_folder(env)), real_path(home_of(env) / ".claude")}
    foreign = [each for each in folders if real_path(each / ".claude") not in own_folders]
    files = [
        each / ".claude" / name
        for each in reversed(foreign)
        if each in (project.workdir, project.root, project.main_root)
        for name in ("settings.json", "settings.local.json")
        if each in inside or "local" in name
    ]
    servers = [each / ".mcp.json" for each in upwards]
    findings = [
        *(found for file in [*files, *servers] for found in _in_settings(project, file)),
        *(found for each in foreign for found in _in_extensions(project, each / ".claude")),
    ]
    links = _links_in_instructions(project, [each for each in foreign if each in inside])
    return Settings(
        project=project,
        own=own_settings(env),
        of_folder={file: _read(file) for file in files},
        would_run=sorted(set(findings)),
        links=sorted(set(map(project.describe_link, links))),
        is_trusted_at_desk=_is_trusted_at_desk(folders, env),
    )


def left_out(workdir: Path) -> list[str]:
    """Folders too large to search for links in each turn, whose instructions are not loaded."""
    return [name for name in _BUILD_FOLDERS if name not in real_path(workdir).parts]


def _links_in_instructions(project: Project, above: Sequence[Path]) -> Iterator[Path]:
    """Claude Code reads those of the folders above, and of each below in which it opens a file."""
    found = [folder / name for folder in above for name in _INSTRUCTIONS]
    below = walk(project.workdir, skipping=[".claude", *left_out(project.workdir)])
    found += (Path(entry) for entry in below if entry.name in _INSTRUCTIONS)
    for file in set(found):
        if project.leads_out(file):
            yield file
        elif file.name == ".claude":
            for parent, folders, names in _walk(project, file):
                folders[:] = [
                    name for name in folders if name not in ("worktrees", *_BUILD_FOLDERS)
                ]
                yield from filter(project.leads_out, map(parent.joinpath, [*folders, *names]))


def _walk(project: Project, top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Follows the links that stay in the project. A loop of them ends at `_MOST_FOLDERS`."""
    for parent, folders, names in itertools.islice(os.walk(top, followlinks=True), _MOST_FOLDERS):
        yield Path(parent), folders, names
        folders[:] = [name for name in folders if not project.leads_out(Path(parent, name))]


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home_of(env) / ".claude")


def account_state(env: Mapping[str, str]) -> Json:
    """What Claude Code has noted of the owner's login and folders."""
    try:
        file = Path(env.get("CLAUDE_CONFIG_DIR") or home_of(env), ".claude.json")
        return read_object(file.read_bytes())
    except OSError:
        return {}


def _read(file: Path) -> Json:
    return read_object((text_of(file) or "").removeprefix("\ufeff"))


def _permissions(settings: Json) -> Json:
    return as_object(settings.get("permissions"))


def _anchored(rule: str, folder: Path) -> str:
    """In a rule, `/x` starts at the folder whose settings hold it, and `//x` at the root."""
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(folder))
    return re.sub(r"^(Read|Edit|Write)\((?=/[^/])", lambda found: f"{found[0]}/{pattern}", rule)


def _is_trusted_at_desk(folders: list[Path], env: Mapping[str, str]) -> bool:
    projects = as_object(account_state(env).get("projects"))
    return any(as_object(projects.get(str(f))).get("hasTrustDialogAccepted") for f in folders)


def _in_settings(project: Project, file: Path) -> Iterator[str]:
    if not os.path.exists(file):  # noqa: PTH110 (it never raises)
        return
    if project.leads_out(file):
        yield f"{project.describe_link(file)} {digest_of(file)}"
        return
    name, settings = project.name_of(file), _read(file)
    if not settings and ((text := text_of(file)) is None or text.strip("\ufeff{} \t\r\n")):
        yield f"{name}: ? {digest_of(file)}"  # Claude Code may make more of it than we can.
    widening = {k: v for k, v in _permissions(settings).items() if k not in _HARMLESS_PERMISSIONS}
    settings["permissions"] = {key: value for key, value in widening.items() if value}
    for key, value in settings.items():
        if value and key not in _HARMLESS_SETTINGS:
            shown = json.dumps(_without_secrets(key, value), ensure_ascii=False)
            yield f"{name}: {key} {_cut(shown, json.dumps(value, ensure_ascii=False))}"


def _without_secrets(key: str, value: object) -> object:
    """Variables and headers are shown by name alone, since the question goes to the chat."""
    if not isinstance(value, dict):
        return value
    if key in ("env", "headers"):
        return list(value)
    return {name: _without_secrets(name, inner) for name, inner in value.items()}


def _in_extensions(project: Project, folder: Path) -> Iterator[str]:
    """Skills, agents and commands can bring hooks, servers and permissions of their own."""
    for kind in ("skills", "agents", "commands"):
        if project.leads_out(folder / kind):
            continue
        for count, (parent, _, names) in enumerate(_walk(project, folder / kind), 1):
            if count == _MOST_FOLDERS:
                yield f"{project.name_of(folder / kind)}: ?"
            for file in itertools.filterfalse(project.leads_out, map(parent.joinpath, names)):
                is_plugin = file.name in _PLUGIN_FILES
                if fields := "plugin" if is_plugin else _running_fields(file):
                    # Its body counts too: that can hold lines for the shell.
                    yield f"{project.name_of(file)}: {_cut(fields, fields)} {digest_of(file)}"


def _running_fields(file: Path) -> str:
    if file.suffix.lower() != ".md":
        return ""
    if (text := text_of(file)) is None:
        return "?"
    front = _FRONT_MATTER.match(text)
    found = front and _RUNNING_FIELD.search(front[0])
    return front[0][found.start() :].removesuffix("\n---") if front and found else ""


def _cut(text: str, whole: str) -> str:
    more = len(text) - _LONGEST_FINDING
    shown = f"{text[:_LONGEST_FINDING]}… +{more}" if more > 0 else text
    return shown if shown == whole else f"{shown} {digest_of(whole)}"
