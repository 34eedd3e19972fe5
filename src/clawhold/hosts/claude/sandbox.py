"""How far unasked commands reach in Claude Code's sandbox, where `auto` or the owner has it on."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from clawhold.hosts.claude.settings import Settings
from clawhold.hosts.host import Turn
from clawhold.hosts.policy import is_nameable, real_path
from clawhold.hosts.reach import SYSTEM, hidden_variables, home_of, is_within
from clawhold.hosts.repository import Repository
from clawhold.lenient import Json, as_object

_AUTO_ALLOW = "autoAllowBashIfSandboxed"
_TURNED_ON = {"enabled": True, _AUTO_ALLOW: True, "failIfUnavailable": True}
"""Without the last, a sandbox that cannot start would let commands run unconfined."""
_PACKAGES_ON_LINUX = {"bwrap": "bubblewrap", "socat": "socat"}
STATE_REQUEST = {
    "type": "control_request",
    "request_id": "sandbox",
    "request": {"subtype": "get_sandbox_dialog"},
}
"""Managed settings overrule ours, so only Claude Code can say what is in force."""


def holds_every_command(state: Json) -> bool:
    """By the response to `STATE_REQUEST`. One that asks to leave is another matter."""
    match state:
        case {
            "supported": True,
            "enabled": True,
            "excluded_commands": [],
            "dependencies": {"errors": []},
        }:
            return not as_object(state.get("restrictions")).get("ignored_glob_patterns")
    return False


def missing_programs(env: Mapping[str, str]) -> list[str]:
    needed = _PACKAGES_ON_LINUX if sys.platform == "linux" else {}
    return [name for each, name in needed.items() if not shutil.which(each, path=env.get("PATH"))]


def sandbox_settings(
    turn: Turn, settings: Settings, env: Mapping[str, str], readable: Sequence[Path]
) -> Json:
    """This goes through the workdir, so call it in a thread."""
    if turn.permissions == "full":
        return {"enabled": False}
    layers = [
        as_object(each.get("sandbox")) for each in (settings.own, *settings.of_folder.values())
    ]
    wanted = as_object(settings.own.get("sandbox")).get(_AUTO_ALLOW)
    is_allowed = turn.permissions == "edits" and wanted is not False
    is_on = any(layer.get("enabled") for layer in layers)
    if turn.permissions == "auto":
        switches = _TURNED_ON
    elif is_on and (is_allowed or any(layer.get(_AUTO_ALLOW) for layer in layers)):
        switches = {_AUTO_ALLOW: True} if is_allowed else {}
    else:
        return {}
    root, private = real_path(turn.workdir), [f for f in turn.private_folders if f.exists()]
    closed = {path for path in map(real_path, turn.policy.closed_paths()) if root in path.parents}
    # Claude Code opens a linked worktree's git folder to its sandbox, wherever that is.
    if (repository := Repository.around(root)) and is_nameable(repository.git_folder):
        closed.add(real_path(repository.git_folder))
    folders, beside = _around_linked_programs(env, readable)
    hidden = [name for name in hidden_variables(env) if name.isascii() and name.isidentifier()]
    return {
        **switches,
        "filesystem": {
            "denyRead": ["/", *map(str, [*private, *beside])],
            "allowRead": [*SYSTEM, *map(str, [*readable, *folders])],
            "denyWrite": sorted(map(str, {*closed, *private})),
        },
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in hidden]},
    }


def _around_linked_programs(
    env: Mapping[str, str], readable: Sequence[Path]
) -> tuple[list[Path], list[Path]]:
    """The sandbox shows a link only with its folder. So: those folders, and what to hide there."""
    folders, beside = [], []
    on_path = {real_path(Path(folder)) for folder in os.get_exec_path(env)}
    for folder in {real_path(path.parent) for path in readable if path.is_symlink()} & on_path:
        others = [p for p in folder.iterdir() if not (p.is_symlink() or is_within(p, readable))]
        if all(map(is_nameable, others)) and not home_of(env).is_relative_to(folder):
            folders.append(folder)
            beside += others
    return folders, beside


@contextlib.contextmanager
def folder_with_rg(program: str, env: Mapping[str, str]) -> Iterator[list[Path]]:
    """A folder for PATH, if it lacks `rg`. Claude Code's binary is ripgrep under that name.

    Its own `rg` is a function in a snapshot of the owner's shell, whose aliases can hold passwords.
    """
    binary = native_binary(program)
    if shutil.which("rg", path=env.get("PATH")) or not binary:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix="clawhold-") as folder:
        Path(folder, "rg").symlink_to(binary)
        yield [real_path(Path(folder))]


def native_binary(program: str) -> Path | None:
    binary = real_path(Path(program))
    is_native = binary.name in ("claude.exe", "claude") or binary.parent.name == "versions"
    return binary if is_native and not _is_script(binary) else None


def _is_script(program: Path) -> bool:
    with contextlib.suppress(OSError), program.open("rb") as file:
        return file.read(2) == b"#!"
    return True


def past_links(env: Mapping[str, str], more_folders: Sequence[Path]) -> dict[str, str]:
    """The sandbox shows what an allowed link leads to, but not the link. These name the former."""
    folders = [Path(folder) for folder in os.get_exec_path(env) if Path(folder).is_absolute()]
    folders += more_folders
    path = dict.fromkeys([*os.get_exec_path(env), *(str(real_path(each)) for each in folders)])
    config = home_of(env) / (env.get("GIT_CONFIG_GLOBAL") or ".gitconfig")
    linked = {"GIT_CONFIG_GLOBAL": str(real_path(config))} if config.is_symlink() else {}
    return {"PATH": os.pathsep.join(path), **linked}
