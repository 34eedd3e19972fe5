"""What the model answers: steps, their blocks, and the directives that choose them."""

import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field

from tests.kit.processes import eventually
from tests.kit.scripted_model.requests import last_turn, must_escalate, told, tool_names

# A directive's argument is consumed with it, so "DO:sh echo DO:hang" is one directive.
_DIRECTIVE = re.compile(
    r'DO:(?:(say)[ \t]+([^\s<"\\]+)|(sh|tool)[ \t]+([^\r\n]+)|(http|script)[ \t]+(\d+)|(hang)\b)'
)
_ESCALATION = {"sandbox_permissions": "require_escalated", "justification": "scripted command"}


@dataclass
class Text:
    """A block of text. Only Codex has phases: commentary, partial_answer and final_answer."""

    text: str
    phase: str | None = None


@dataclass
class Call:
    """A tool call. A tool that takes free text has a string for its arguments."""

    name: str
    arguments: dict | str = field(default_factory=dict)


@dataclass
class Bash:
    """A call of whichever shell tool the host offers."""

    command: str

    def for_tools(self, names, escalates=False):
        arguments = {"cmd": self.command, "yield_time_ms": 30000}
        if escalates:
            arguments |= _ESCALATION
        for name in names:
            match name.rpartition(".")[2]:
                case "Bash" | "bash":
                    return Call(name, {"command": self.command, "description": "scripted command"})
                case "exec_command":
                    return Call(name, arguments)
                case "exec":  # Codex's "code mode" calls the shell from JavaScript.
                    return Call(name, f"text(await tools.exec_command({json.dumps(arguments)}))")
        return Text("no-shell-tool")


@dataclass
class Delegate:
    """A call that starts a sub-agent. Its prompt may be the directive of another script."""

    prompt: str

    def for_tools(self, names, escalates=False):
        task = {"description": "scripted task", "prompt": self.prompt}
        for name in names:
            match name.rpartition(".")[2]:
                case "Agent" | "Task":
                    return Call(name, task | {"subagent_type": "general-purpose"})
                case "task":
                    return Call(name, task | {"subagent_type": "general"})
                case "spawn_agent":
                    return Call(name, {"message": self.prompt})
        return Text("no-agent-tool")


class Hold:
    """A place in a step where the stream stalls until the test releases it."""

    def __init__(self):
        self.is_reached = False
        self.released = threading.Event()

    async def reached(self):
        await eventually(lambda: self.is_reached, timeout=60)

    def release(self):
        self.released.set()


class Step:
    """One response. A plain string is a `Text`. With `cut`, it ends at the limit of tokens.

    With `botched`, it ends for a tool call that is not in it.
    """

    def __init__(self, *blocks, cut=False, botched=False):
        self.botched = botched
        self.blocks = [Text(block) if isinstance(block, str) else block for block in blocks]
        self.cut = cut

    @property
    def calls_tools(self):
        return any(isinstance(block, Call) for block in self.blocks)

    def for_tools(self, names, escalates=False):
        blocks = [
            b.for_tools(names, escalates) if isinstance(b, Bash | Delegate) else b
            for b in self.blocks
        ]
        return Step(*blocks, cut=self.cut, botched=self.botched)


@dataclass
class Refusal:
    """An HTTP error in place of a response."""

    status: int
    error: dict = field(default_factory=dict)
    """Fields of the error, such as its `message`, in place of the usual ones."""
    headers: dict = field(default_factory=dict)
    in_stream: bool = False
    """The Responses API tells of some errors in a stream that began well."""


class Scripts:
    """The steps that are still to come, by the number of their script."""

    def __init__(self):
        self._steps = {}

    def add(self, steps):
        number = str(len(self._steps) + 1)
        self._steps[number] = deque(steps)
        return f"DO:script {number}"

    def next_step(self, body):
        """A `Step`, a `Refusal`, or a `Hold` that is never released."""
        step = self._choose(body)
        return (
            step.for_tools(tool_names(body), must_escalate(body))
            if isinstance(step, Step)
            else step
        )

    def _choose(self, body):
        text, has_tool_run = last_turn(body)
        found = _DIRECTIVE.findall(text)
        match [group for group in found[-1] if group] if found else []:
            case ["say", word]:
                return Step(word)
            case ["hang"]:
                return Hold()
            case ["http", status]:
                return Refusal(int(status))
            case ["sh" | "tool", _] if has_tool_run:
                return Step("done")
            case ["sh", command]:
                return Step(Bash(command.strip()))
            case ["tool", call]:
                name, _, arguments = call.strip().partition(" ")
                try:
                    return Step(Call(name, json.loads(arguments or "{}")))
                except ValueError:
                    return Step("bad-directive")
        # A request with no tools is a host's own, such as for a title, and must not use up a step.
        numbers = re.findall(r"DO:script (\d+)", told(body)) if tool_names(body) else []
        steps = self._steps.get(numbers[-1]) if numbers else None
        return steps.popleft() if steps else Step("ok")
