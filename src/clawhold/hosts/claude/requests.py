"""Answering Claude Code's requests: permissions, questions and messages for our tools."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clawhold.hosts.asking import Choice, Decision
from clawhold.hosts.claude.actions import FILE_TOOLS, describe
from clawhold.hosts.claude.links import links_followed
from clawhold.hosts.host import Turn
from clawhold.hosts.planning import permit_while_planning
from clawhold.hosts.policy import is_nameable, real_path
from clawhold.hosts.trust import Project
from clawhold.lenient import Json, as_object, as_objects, as_text

HOOKS = {
    # A request for permission does not say where its call will run. This hook, just before, does.
    "PreToolUse": [{"matcher": "|".join(["Bash", *FILE_TOOLS]), "hookCallbackIds": ["cwd"]}],
    # Claude Code would take up the hooks that a `git pull` brings, before anyone has seen them.
    "ConfigChange": [
        {"matcher": "project_settings|local_settings|skills", "hookCallbackIds": ["settings"]}
    ],
}
_ASK = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
_WEB_TOOLS = ("WebFetch", "WebSearch")
"""These change nothing, so plan mode makes no difference to them."""
_ACKNOWLEDGED = {"jsonrpc": "2.0", "id": 0, "result": {}}
"""Claude Code waits for a response even to an MCP notification."""


class Requests:
    """The requests of one turn."""

    def __init__(
        self, turn: Turn, working_mode: str, readable: Sequence[Path], ask_rules: Sequence[str]
    ) -> None:
        self.is_confined = False
        """Whether Claude Code has said that its sandbox holds each command."""
        self._ask_rules = ask_rules
        self._turn = turn
        self._working_mode = working_mode
        self._readable = readable
        self._links: dict[str, list[str]] = {}
        """The links out of the project that each tool call can follow, by its id."""
        self._folders: dict[str, Path] = {}
        """Where each tool call runs, by its id."""
        self._in_order = asyncio.Lock()

    async def respond(self, message: Json, *, is_planning: bool) -> Json:
        request = as_object(message.get("request"))
        response: Json = {"subtype": "success", "response": {}}
        match request:
            case {"subtype": "hook_callback", "callback_id": "settings"}:
                is_free = self._turn.permissions == "full"
                response["response"] = {} if is_free else {"decision": "block"}
            case {"subtype": "hook_callback"}:
                response["response"] = await self._before_call(request)
            case {"subtype": "can_use_tool", "tool_name": "AskUserQuestion"}:
                response["response"] = await self._choose(as_object(request.get("input")))
            case {"subtype": "can_use_tool"}:
                response["response"] = await self._permit(request, is_planning=is_planning)
            case {"subtype": "mcp_message"} if self._turn.answer_mcp:
                answer = await self._turn.answer_mcp(as_object(request.get("message")))
                response["response"] = {"mcp_response": answer or _ACKNOWLEDGED}
            case _:
                error = "This client does not support that request."
                response = {"subtype": "error", "error": error}
        return {
            "type": "control_response",
            "response": {**response, "request_id": message["request_id"]},
        }

    async def _before_call(self, request: Json) -> Json:
        call, about = as_text(request.get("tool_use_id")), as_object(request.get("input"))
        if folder := as_text(about.get("cwd")):
            self._folders[call] = Path(folder)
        command = as_text(as_object(about.get("tool_input")).get("command"))
        if not command or self._turn.permissions == "full":
            return {}
        project = Project(self._turn.workdir)
        async with self._in_order:
            links = await asyncio.to_thread(links_followed, command, project, self._readable)
        if not links:
            return {}
        self._links[call] = links
        return _ASK

    async def _permit(self, request: Json, *, is_planning: bool) -> Json:
        turn = self._turn
        folder = self._folders.pop(as_text(request.get("tool_use_id")), turn.workdir)
        async with self._in_order:  # Threads may finish in any order, and questions should not.
            action = await asyncio.to_thread(
                describe, request, folder, turn.workdir, self._ask_rules
            )
        # Even in its sandbox, Claude Code asks about what it cannot analyse, such as a loop.
        if (action.kind, action.sandbox) == ("run", "none") and self._holds_commands_in(folder):
            action = replace(action, sandbox="workdir")
        if links := self._links.pop(as_text(request.get("tool_use_id")), None):
            action = replace(action, links=links, must_ask=True)
        if is_planning and request.get("tool_name") not in _WEB_TOOLS:
            decision = await permit_while_planning(turn, action)
        else:
            decision = await turn.permit(action)
        if not decision.is_granted:
            return _denial(decision)
        verdict: Json = {"behavior": "allow", "updatedInput": as_object(request.get("input"))}
        if action.kind == "plan":
            go_on = {"type": "setMode", "mode": self._working_mode, "destination": "session"}
            verdict["updatedPermissions"] = [go_on]
        return verdict

    def _holds_commands_in(self, folder: Path) -> bool:
        root = real_path(self._turn.workdir)
        return self.is_confined and is_nameable(root) and real_path(folder).is_relative_to(root)

    async def _choose(self, given: Json) -> Json:
        answers: dict[str, str] = {}
        for asked in as_objects(given.get("questions")):
            question = as_text(asked.get("question"))
            options = [
                (as_text(option.get("label")), as_text(option.get("description")))
                for option in as_objects(asked.get("options"))
            ]
            choice = Choice(question, options, bool(asked.get("multiSelect")))
            decision = await self._turn.owner.ask(choice)
            if not decision.is_granted:
                return _denial(decision, f" Their answers before that: {answers}" * bool(answers))
            answers[question] = ", ".join(decision.chosen)
        return {"behavior": "allow", "updatedInput": {**given, "answers": answers}}


def _denial(decision: Decision, more: str = "") -> Json:
    return {"behavior": "deny", "message": decision.reason + more}
