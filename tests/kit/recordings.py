"""Recording what a real host reads and writes in a test, to play it back where there is no Node."""

import json
import shlex
import sys
from pathlib import Path

from clawhold.hosts.process.process import Process

FOLDER = Path(__file__).parents[1] / "hosts" / "recordings"
_PLAYER = Path(__file__).with_name("player.py")
_BULK = {
    *("commands", "agents", "models", "skills", "slash_commands", "tools", "plugins", "account"),
    *("usage", "modelUsage", "model_usage_since_last_result", "subagent_stats", "tokenUsage"),
    *("rateLimits", "serverName", "installationId", "userAgent", "pid", "messaging_socket_path"),
}
"""Fields that no adapter reads, and that are long or tell of the recording machine."""


def _trimmed(value):
    if isinstance(value, dict):
        return {k: _trimmed(v) for k, v in value.items() if k not in _BULK and v is not None}
    return [_trimmed(item) for item in value] if isinstance(value, list) else value


class Recorder:
    """Notes every line to and from a host's process."""

    def __init__(self, monkeypatch):
        self._lines = lines = []
        send, messages = Process.send, Process.messages

        def noted_send(process, message):
            params = {k: v for k, v in message.get("params", {}).items() if k != "config"}
            lines.append({"reads": message | {"params": params} if params else message})
            send(process, message)

        async def noted_messages(process):
            async for message in messages(process):
                lines.append({"writes": _trimmed(message)})
                yield message

        monkeypatch.setattr(Process, "send", noted_send)
        monkeypatch.setattr(Process, "messages", noted_messages)

    def has_written(self, *words):
        """Whether one of the host's lines holds all of these."""
        written = (json.dumps(line["writes"]) for line in self._lines if "writes" in line)
        return any(all(word in line for word in words) for line in written)

    def save(self, name, folders):
        """`folders` are this machine's paths, by the name to put in their place."""
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in self._lines)
        for label, folder in folders.items():
            text = text.replace(str(folder), f"/{label}")
            text = text.replace(str(folder).replace("/", "-").replace("_", "-"), f"-{label}")
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{name}.jsonl").write_text(text)


def player(name, folder):
    """Write a program that plays a recording, and return its path."""
    argv = [sys.executable, "-S", str(_PLAYER), str(FOLDER / f"{name}.jsonl")]
    (program := folder / "player").write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    program.chmod(0o700)
    return str(program)
