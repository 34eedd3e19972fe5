"""Codex's sandbox and approval policy for each of clawhold's permissions.

Its `untrusted` policy is of no use: a command that was approved, and that the sandbox then stops
half-way, is run again outside it without a word.
"""

from pathlib import Path

from clawhold.hosts.host import Turn
from clawhold.hosts.policy import Permissions, real_path
from clawhold.lenient import Json

_EDITS_PROFILE = "clawhold-edits"
_QUESTIONS = ("sandbox_approval", "rules", "skill_approval", "request_permissions")
_SETTINGS: dict[Permissions, tuple[str, Json | str]] = {
    # Codex offers to repeat what the sandbox stopped. That is safe where the try wrote nothing.
    "ask": (":read-only", {"granular": dict.fromkeys((*_QUESTIONS, "mcp_elicitations"), True)}),
    "edits": (_EDITS_PROFILE, "on-request"),
    "read-only": (":read-only", "never"),
    "full": (":danger-full-access", "never"),
}
MOUNT_POINTS = (".git", ".codex", ".agents", ".aws", ".claude", ".mcp.json")
"""Closed even where they do not exist. The sandbox then makes them, and a stop leaves them."""

HOW_TO_LEAVE = (
    "When a command needs more than your sandbox allows, such as writing in a read-only sandbox or"
    ' the network, and approvals are on, run it with sandbox_permissions "require_escalated" and a'
    " short justification. The owner is then asked. Edit files with apply_patch."
)
"""Under the policy of `ask`, Codex does not tell its model this."""


def settings(permissions: Permissions) -> Json:
    """The parameters that a thread and a turn take alike."""
    profile, approvals = _SETTINGS[permissions]
    return {"permissions": profile, "approvalPolicy": approvals, "approvalsReviewer": "user"}


def edits_config(turn: Turn, scratch: Path) -> Json:
    """A sandbox that can write the workdir, less its settings, and `scratch` in place of /tmp."""
    root = real_path(turn.workdir)
    closed = {*(root / name for name in MOUNT_POINTS), *turn.policy.closed_paths()}
    inside = sorted(path for path in map(real_path, closed) if path.is_relative_to(root))
    access = {":root": "read", str(root): "write", str(scratch): "write"}
    access |= dict.fromkeys(map(str, inside), "read")
    return {
        f"permissions.{_EDITS_PROFILE}": {"filesystem": access},
        "default_permissions": _EDITS_PROFILE,
        "shell_environment_policy.set.TMPDIR": str(scratch),
    }
