"""How far unasked commands reach in Claude Code's own sandbox, where the owner has it on."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from clawhold.hosts.claude.settings import Settings, config_folder
from clawhold.hosts.host import Turn
from clawhold.hosts.policy import real_path
from clawhold.hosts.reach import SYSTEM, hidden_variables, home_of
from clawhold.lenient import Json, as_object

_AUTO_ALLOW = "autoAllowBashIfSandboxed"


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
    if not (is_on and (is_allowed or any(layer.get(_AUTO_ALLOW) for layer in layers))):
        return {}
    root, private = real_path(turn.workdir), [f for f in turn.private_folders if f.exists()]
    closed = {path for path in map(real_path, turn.policy.closed_paths()) if root in path.parents}
    # Claude Code itself shuts git's hooks and config, and leaves the rest open for a commit.
    closed -= {root / ".git"}
    # Its shell gets functions such as `rg` from a snapshot.
    readable = [*readable, config_folder(env) / "shell-snapshots"]
    hidden = [name for name in hidden_variables(env) if name.isascii() and name.isidentifier()]
    return {
        **({_AUTO_ALLOW: True} if is_allowed else {}),
        "filesystem": {
            "denyRead": ["/", *map(str, private)],
            "allowRead": [*SYSTEM, *map(str, readable)],
            "denyWrite": sorted(map(str, {*closed, *private})),
        },
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in hidden]},
    }


def past_links(env: Mapping[str, str]) -> dict[str, str]:
    """The sandbox shows what an allowed link leads to, but not the link. These name the former."""
    folders = [Path(folder) for folder in os.get_exec_path(env) if Path(folder).is_absolute()]
    path = dict.fromkeys([*os.get_exec_path(env), *(str(real_path(each)) for each in folders)])
    config = home_of(env) / (env.get("GIT_CONFIG_GLOBAL") or ".gitconfig")
    linked = {"GIT_CONFIG_GLOBAL": str(real_path(config))} if config.is_symlink() else {}
    return {"PATH": os.pathsep.join(path), **linked}
