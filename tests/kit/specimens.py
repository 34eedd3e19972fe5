"""Each host, set up to obey the scripted model's directives, with a wholly clean environment."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from clawhold import ClaudeHost, CodexHost, CommandHost, Host
from tests.kit.scripted_model import Call, ScriptedModel, claude_env, codex_env, tool_names

PINNED = Path(__file__).parents[1] / "real_hosts" / "node_modules" / ".bin"
SCRIPTED_TOOL = [sys.executable, str(Path(__file__).with_name("scripted_tool.py"))]


@dataclass
class Specimen:
    kind: str
    host: Host
    home: Path
    model: ScriptedModel

    @property
    def request(self):
        """The model's latest request. OpenCode also asks for titles, with no tools offered."""
        bodies = [r["body"] for r in self.model.requests if "count_tokens" not in r["path"]]
        return [body for body in bodies if self.kind != "opencode" or body.get("tools")][-1]

    @property
    def seen(self):
        """All that the model was last given, history included."""
        if self.kind in ("command", "acp"):
            return (self.home / "latest").read_text()
        return json.dumps(self.request, ensure_ascii=False)

    def outside(self, command, why="scripted"):
        """The call with which a model asks to run a command outside the host's sandbox."""
        if self.kind == "claude":
            return Call(
                "Bash", {"command": command, "description": why, "dangerouslyDisableSandbox": True}
            )
        leave = {"sandbox_permissions": "require_escalated", "justification": why}
        return Call("exec_command", {"cmd": command, "yield_time_ms": 30000, **leave})

    def call(self, tool, **arguments):
        """The directive that calls a tool, by the name under which this host offers it."""
        name = next(name for name in tool_names(self.request) if name.endswith(tool))
        return f"DO:tool {name} {json.dumps(arguments)}"


def make_specimen(kind, home, model):
    if kind in ("claude", "codex", "opencode"):
        assert (PINNED / kind).exists(), "the pinned hosts are not installed: make test-hosts"
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    if kind == "claude":
        host, env = ClaudeHost(str(PINNED / kind)), claude_env(home, model.port)
    elif kind == "codex":
        host, env = CodexHost(str(PINNED / kind)), codex_env(home, model.port)
    elif kind == "command":
        host = CommandHost([*SCRIPTED_TOOL, "command", str(home), "{session}"])
    else:
        from clawhold.hosts.acp import AcpHost

        real = [str(PINNED / kind), "acp"]
        host = AcpHost([*SCRIPTED_TOOL, "acp", str(home)] if kind == "acp" else real)
        env |= _opencode_env(model.port)
    host.env = env
    return Specimen(kind, host, home, model)


def _opencode_env(port):
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"http://127.0.0.1:{port}/v1", "apiKey": "dummy"},
        "models": {"m": {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
    }
    provider["models"]["other"] = {}
    config = {
        "model": "scripted/m",
        "autoupdate": False,
        "share": "disabled",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
    }
    return {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        # Offline, it would hold a lock for minutes while it tries to reach npm.
        "npm_config_fetch_retries": "0",
    }


def on(*kinds):
    """Run a test on each of these kinds of host, as its `specimen`."""
    real = dict.fromkeys(("claude", "codex", "opencode"), pytest.mark.real_hosts)
    params = [pytest.param(kind, marks=real.get(kind, ())) for kind in kinds]
    return pytest.mark.parametrize("specimen", params, indirect=True)
