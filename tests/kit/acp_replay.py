"""An ACP host on `replaying_acp_agent.py`, and the steps of its scripts."""

import json
import sys
from pathlib import Path

from clawhold.hosts.acp import AcpHost
from clawhold.hosts.host import SessionOpened, Turn, Working

PROGRAM = Path(__file__).with_name("replaying_acp_agent.py")


def update(kind, /, session="s", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    return {"method": "session/update", "params": params}


def chunk(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def call(call_id, **fields):
    return update("tool_call", toolCallId=call_id, title="write", **fields)


def returned(call_id, status="completed"):
    return update("tool_call_update", toolCallId=call_id, status=status)


def end(reason="end_turn"):
    return {"result": {"stopReason": reason}}


def hello(version=1, **capabilities):
    return [{"result": {"protocolVersion": version, "agentCapabilities": capabilities}}]


def refusal(message, code=-32603):
    return [{"error": {"code": code, "message": message}}]


def listing(*sessions):
    return [{"result": {"sessions": [{"sessionId": each, "cwd": "/"} for each in sessions]}}]


ASK = {
    "id": "q",
    "method": "session/request_permission",
    "params": {
        "sessionId": "s",
        "toolCall": {"toolCallId": "1"},
        "options": [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}],
    },
}


class Replay:
    """A host whose agent follows a script, and the events of its turns but for signs of life."""

    def __init__(self, folder, **limits):
        self.file = folder / "script.json"
        self.host = AcpHost([sys.executable, "-IS", str(PROGRAM), str(self.file)], **limits)
        self.events = []
        self.script = {
            "initialize": hello(loadSession=True),
            "session/new": [{"result": {"sessionId": "s"}}],
        }

    @property
    def received(self):
        return list(map(json.loads, self.file.with_suffix(".received").read_text().splitlines()))

    @property
    def calls(self):
        return [each["method"] for each in self.received if each.keys() >= {"id", "method"}]

    def write_script(self, *steps):
        """The steps are those of a prompt."""
        self.file.write_text(json.dumps({**self.script, "session/prompt": steps}))

    async def turn(self, *steps, **fields):
        self.write_script(*steps)
        async for event in self.host.run(Turn(text="go", prompt="go", **fields)):
            if not isinstance(event, Working | SessionOpened):
                self.events.append(event)
        return self.events
