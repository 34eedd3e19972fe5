"""Claude Code's settings, read and never written: the owner's own, and those of a folder.

`claude -p` skips the dialog on trusting a folder, so what that would guard is found here.
"""

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from clawhold.hosts.policy import real_path
from clawhold.hosts.showing import short_path, text_of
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
_MOST_FOLDERS = 2000
_LONGEST_FINDING = 1500


@dataclass(frozen=True)
class Settings:
    """What decides how Claude Code is started in a folder."""

    own: Json
    of_folder: dict[Path, Json]
    """By file, from the weakest to the strongest."""
    would_run: list[str]
    """Whatever of the folder's can start a program or let one run unasked, for the owner."""
    is_trusted_at_desk: bool

    def accepts_edits(self, *, trusts_folder: bool) -> bool:
        layers = [self.own, *self.of_folder.values()] if trusts_folder else [self.own]
        modes = [mode for layer in layers if (mode := _permissions(layer).get("defaultMode"))]
        return modes[-1:] == ["acceptEdits"]

    @property
    def narrowing_rules(self) -> Json:
        """The folder's rules that only forbid, which hold even if it is not trusted."""
        return {
            kind: [
                _anchored(as_text(rule), file.parents[1])
                for file, settings in self.of_folder.items()
                for rule in as_list(_permissions(settings).get(kind))
            ]
            for kind in _NARROWING_RULES
        }


def own_settings(env: Mapping[str, str]) -> Json:
    return _read(config_folder(env) / "settings.json")


def read_settings(workdir: Path, env: Mapping[str, str]) -> Settings:
    """This reads files, so call it in a thread."""
    workdir = real_path(workdir)
    upwards = [workdir, *workdir.parents]
    root = next((each for each in upwards if os.path.lexists(each / ".git")), None)
    project = upwards[: upwards.index(root) + 1] if root else upwards
    own_folders = {real_path(config_folder(env)), real_path(_home(env) / ".claude")}
    foreign = [each for each in project if real_path(each / ".claude") not in own_folders]
    files = [
        each / ".claude" / name
        for each in reversed(foreign)
        if each in (workdir, root)
        for name in ("settings.json", "settings.local.json")
    ]
    findings = [
        *(found for file in files for found in _in_settings(file)),
        *(found for each in upwards for found in _in_settings(each / ".mcp.json")),
        *(found for each in foreign for found in _in_extensions(each / ".claude")),
    ]
    return Settings(
        own=own_settings(env),
        of_folder={file: _read(file) for file in files},
        would_run=[f"{short_path(file, workdir)}: {_cut(what)}" for file, what in findings],
        is_trusted_at_desk=_is_trusted_at_desk(project, env),
    )


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or _home(env) / ".claude")


def _read(file: Path) -> Json:
    return read_object((text_of(file) or "").removeprefix("\ufeff"))


def _permissions(settings: Json) -> Json:
    return as_object(settings.get("permissions"))


def _anchored(rule: str, folder: Path) -> str:
    """In a rule, `/x` starts at the folder whose settings hold it, and `//x` at the root."""
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(folder))
    return re.sub(r"^(Read|Edit|Write)\((?=/[^/])", lambda found: f"{found[0]}/{pattern}", rule)


def _is_trusted_at_desk(folders: list[Path], env: Mapping[str, str]) -> bool:
    file = Path(env.get("CLAUDE_CONFIG_DIR") or _home(env), ".claude.json")
    try:
        projects = as_object(read_object(file.read_bytes()).get("projects"))
    except OSError:
        return False
    return any(as_object(projects.get(str(f))).get("hasTrustDialogAccepted") for f in folders)


def _in_settings(file: Path) -> Iterator[tuple[Path, str]]:
    settings = _read(file)
    if not settings and os.path.exists(file):  # noqa: PTH110 (it never raises)
        text = text_of(file)
        if text is None or text.strip("\ufeff{} \t\r\n"):
            yield file, "?"  # Claude Code may make more of it than we can.
    widening = {k: v for k, v in _permissions(settings).items() if k not in _HARMLESS_PERMISSIONS}
    settings["permissions"] = {key: value for key, value in widening.items() if value}
    for key, value in settings.items():
        if value and key not in _HARMLESS_SETTINGS:
            yield file, f"{key} {json.dumps(_without_secrets(key, value), ensure_ascii=False)}"


def _without_secrets(key: str, value: object) -> object:
    """Variables and headers are shown by name alone, since the question goes to the chat."""
    if not isinstance(value, dict):
        return value
    if key in ("env", "headers"):
        return list(value)
    return {name: _without_secrets(name, inner) for name, inner in value.items()}


def _in_extensions(folder: Path) -> Iterator[tuple[Path, str]]:
    """Skills, agents and commands can bring hooks, servers and permissions of their own."""
    for kind in ("skills", "agents", "commands"):
        walk = os.walk(folder / kind, followlinks=True)
        for parent, _, names in itertools.islice(walk, _MOST_FOLDERS):
            for file in (Path(parent, name) for name in sorted(names)):
                if file.name in _PLUGIN_FILES:
                    yield file, "plugin"
                elif file.suffix.lower() == ".md" and (fields := _running_fields(file)):
                    yield file, fields
        if next(walk, None):
            yield folder / kind, "?"


def _running_fields(file: Path) -> str:
    if (text := text_of(file)) is None:
        return "?"
    front = _FRONT_MATTER.match(text)
    found = front and _RUNNING_FIELD.search(front[0])
    return front[0][found.start() :].removesuffix("\n---") if front and found else ""


def _cut(text: str) -> str:
    more = len(text) - _LONGEST_FINDING
    return f"{text[:_LONGEST_FINDING]}… +{more}" if more > 0 else text
