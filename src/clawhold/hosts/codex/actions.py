"""Codex's commands and file changes, as the owner is shown them."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.showing import as_fields, short_path
from clawhold.lenient import Json, as_object, as_text

_SHELLS = {f"{folder}/{name}" for folder in ("/bin", "/usr/bin") for name in ("bash", "zsh", "sh")}
_WIDER_ACCESS = ("additionalPermissions", "networkApprovalContext", "grantRoot")
_RETRY_REASON = "command failed; retry without sandbox?"
"""Codex's own words, where the model gave none."""


def command_action(params: Json, workdir: Path) -> Action:
    """Codex runs what its sandbox confines unasked, so what it asks about may leave the sandbox."""
    if not (command := as_text(params.get("command"))):
        return Action("use", as_fields("", params), sandbox="outside")
    return Action(
        "run",
        "\n".join([unwrapped(command), *_wider_access(params)]),
        folder=workdir / as_text(params.get("cwd")),
        sandbox="outside",
        description=_reason(params),
    )


def change_action(params: Json, edits: Sequence[Json], workdir: Path) -> Action:
    if not edits:
        return Action("use", as_fields("", params))
    lines = [line for edit in edits for line in _diff(edit, workdir)]
    return Action(
        "change",
        "\n".join([*lines, *_wider_access(params)]),
        paths=[path for edit in edits for path in _paths(edit, workdir)],
        must_ask=bool(params.get("grantRoot")),
        description=_reason(params),
    )


def unwrapped(command: str) -> str:
    """The script alone, if the system's shell runs it. Any other program stays in sight."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    match words:
        # Within double quotes, `shlex` and a shell read these two escapes differently.
        case [shell, "-c" | "-lc", script] if shell in _SHELLS:
            return command if "\\$" in command or "\\`" in command else script
    return command


def _wider_access(params: Json) -> list[str]:
    return [f"# {key}: {json.dumps(params[key])}" for key in _WIDER_ACCESS if params.get(key)]


def _reason(params: Json) -> str:
    return as_text(params.get("reason")).removeprefix(_RETRY_REASON)


def _paths(edit: Json, workdir: Path) -> list[Path]:
    names = edit.get("path"), as_object(edit.get("kind")).get("move_path")
    return [workdir / as_text(name) for name in names if name]


def _diff(edit: Json, workdir: Path) -> Iterator[str]:
    """For a file that is added or deleted, Codex gives its bare content."""
    kind, paths = as_object(edit.get("kind")), _paths(edit, workdir)
    title = " → ".join(short_path(path, workdir) for path in paths)
    text = as_text(edit.get("diff")).removesuffix(f"\n\nMoved to: {kind.get('move_path')}")
    sign = {"add": "+", "delete": "-"}.get(as_text(kind.get("type")), "")
    yield f"{title} (deleted)" if sign == "-" else title
    if text:
        yield from (sign + line for line in text.removesuffix("\n").split("\n"))
