"""Codex's sandbox and approval policy for each of clawhold's permissions.

Its `untrusted` policy is of no use: a command that was approved, and that the sandbox then stops
half-way, is run again outside it without a word. And a profile lists what may be read, since what
it denies is denied to approved commands too.
"""

import contextlib
import re
import shlex
import tempfile
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from clawhold.hosts.host import Turn
from clawhold.hosts.policy import EDITING, Permissions, is_nameable, real_path
from clawhold.hosts.reach import hidden_variables, home_of, is_within, readable_paths
from clawhold.lenient import Json

_READING, _EDITING = "clawhold-reading", "clawhold-edits"
_QUESTIONS = ("sandbox_approval", "rules", "skill_approval", "request_permissions")
_SETTINGS: dict[Permissions, tuple[str, Json | str]] = {
    # Codex offers to repeat what the sandbox stopped. That is safe where the try wrote only
    # to the turn's scratch folder.
    "ask": (_READING, {"granular": dict.fromkeys((*_QUESTIONS, "mcp_elicitations"), True)}),
    "edits": (_EDITING, "on-request"),
    "auto": (_EDITING, "on-request"),
    "read-only": (_READING, "never"),
    "full": (":danger-full-access", "never"),
}
GUESTS: Json = {
    "permissions": {_READING: {"filesystem": {":minimal": "read", ":workspace_roots": "read"}}},
    "default_permissions": _READING,
}
MOUNT_POINTS = (".git", ".codex", ".agents", ".aws", ".claude", ".mcp.json")
"""Closed even where they do not exist. The sandbox then makes them, and a stop leaves them."""
_HIDING_NOTHING = {"inherit": "all", "ignore_default_excludes": True, "include_only": []}
"""These values of `shell_environment_policy` leave each variable in."""

HOW_TO_LEAVE = (
    "Your sandbox shows only the project, the system and the toolchains. Other files seem not to"
    " exist, and most environment variables are unset. It can write only in the listed writable"
    " roots: if `cwd` is not among them, the project is read-only, whatever the mode is called."
    " When a command needs more than it allows, such as those files, writing elsewhere or the"
    ' network, and approvals are on, run it with sandbox_permissions "require_escalated" and a'
    " short justification. The owner is then asked. Edit files with apply_patch."
)
"""Under the policy of `ask`, Codex does not say how to leave. And it calls any profile with a
scratch folder `workspace-write`."""


def settings(permissions: Permissions) -> Json:
    """The parameters that a thread and a turn take alike."""
    profile, approvals = _SETTINGS[permissions]
    return {"permissions": profile, "approvalPolicy": approvals, "approvalsReviewer": "user"}


def profiles(turn: Turn, env: Mapping[str, str], program: str, scratch: Path) -> Json:
    """The config that defines them. `scratch` stands in for /tmp. Call this in a thread."""
    root, readable = real_path(turn.workdir), readable_paths(turn, env, program)
    reading = dict.fromkeys([*readable, root], "read")
    for folder in map(real_path, turn.private_folders):
        if folder.exists() and is_within(folder, readable):
            reading[folder] = "deny"
    config: Json = {"default_permissions": _READING}
    if turn.permissions in ("ask", *EDITING):
        config["shell_environment_policy.set.TMPDIR"] = str(scratch)
    if turn.permissions == "ask":
        reading[scratch] = "write"
    config[f"permissions.{_READING}"] = _profile(reading, root)
    if turn.permissions in EDITING:
        closed = {*(root / name for name in MOUNT_POINTS), *turn.policy.closed_paths()}
        # A config file that is missing would need a mount point, so its folder is closed instead.
        for path in turn.private_folders:
            if not path.exists() and root in real_path(path.parent).parents:
                closed = closed - {path} | {path.parent}
        inside = sorted(path for path in map(real_path, closed) if path.is_relative_to(root))
        editing = dict.fromkeys(inside, "read") | reading | {root: "write", scratch: "write"}
        config[f"permissions.{_EDITING}"] = _profile(editing, root)
    return config


def _profile(access: Mapping[Path, str], root: Path) -> Json:
    """Codex refuses a whole profile for one path that looks like a pattern, unless it is denied."""
    named: Json = {":minimal": "read"}
    for path, mode in access.items():
        if is_nameable(path):
            named[str(path)] = mode
        elif path.is_relative_to(root) and is_nameable(inner := path.relative_to(root)):
            named.setdefault(":workspace_roots", {})[str(inner)] = mode
        elif mode == "deny":
            named[re.sub(r"[][*]|[\ud800-\udfff]+", "?", str(path)) + "/**"] = mode
    return {"filesystem": named}


def make_mount_points(workdir: Path) -> None:
    """Left to Codex, one sandbox removes them as another mounts them, and the turn fails.

    Each is a folder, whatever its name: `git add -A` would commit an empty file.
    """
    for path in (workdir / name for name in MOUNT_POINTS):
        with contextlib.suppress(OSError):
            path.mkdir()


def environment_config(
    env: Mapping[str, str], owners: Json, folder: Path, permissions: Permissions
) -> Json:
    """Hide the variables that may be secret from sandboxed commands, and from those alone.

    Codex hides them from every command. So a shell gets them back from a start-up file in `folder`,
    which it can read only once it has been allowed out of the sandbox.
    """
    hidden = hidden_variables(env)
    config: Json = {"shell_environment_policy.exclude": [*hidden, *owners.get("exclude", ())]}
    # What the owner hides from every command is not given back.
    if any(_HIDING_NOTHING.get(key) != owners[key] for key in owners.keys() - {"set", "exclude"}):
        return config
    for pattern in owners.get("exclude", ()):
        hidden = {k: v for k, v in hidden.items() if not fnmatchcase(k.upper(), pattern.upper())}
    lines = ["unset BASH_ENV ZDOTDIR"]
    if permissions == "ask":  # What unasked commands left in the scratch folder was never shown.
        lines.append(f"export TMPDIR={shlex.quote(env.get('TMPDIR') or tempfile.gettempdir())}")
    for name, value in (hidden | {k: env[k] for k in ("BASH_ENV", "ZDOTDIR") if k in env}).items():
        if name.isascii() and name.isidentifier() and name not in owners.get("set", ()):
            lines.append(f"export {name}={shlex.quote(value)} 2>/dev/null")
    owners_zshenv = shlex.quote(f"{env.get('ZDOTDIR') or home_of(env)}/.zshenv")
    lines.append(f'if [ -n "$ZSH_VERSION" ] && [ -r {owners_zshenv} ]; then . {owners_zshenv}; fi')
    (folder / ".zshenv").write_text("\n".join(lines), errors="surrogateescape")
    return config | {
        "shell_environment_policy.set.BASH_ENV": str(folder / ".zshenv"),
        "shell_environment_policy.set.ZDOTDIR": str(folder),
    }
