"""Answering Claude Code's requests: permissions, questions and messages for our tools."""

import asyncio
from pathlib import Path

from clawhold.hosts.asking import Choice, Decision
from clawhold.hosts.claude.actions import FILE_TOOLS, describe
from clawhold.hosts.host import Turn
from clawhold.hosts.planning import permit_while_planning
from clawhold.lenient import Json, as_object, as_objects, as_text

HOOKS = {"PreToolUse": [{"matcher": "|".join(["Bash", *FILE_TOOLS]), "hookCallbackIds": ["cwd"]}]}
"""A request for permission does not say where its call will run. This hook, just before, does."""
_WEB_TOOLS = ("WebFetch", "WebSearch")
"""These change nothing, so plan mode makes no difference to them."""
_ACKNOWLEDGED = {"jsonrpc": "2.0", "id": 0, "result": {}}
"""Claude Code waits for a response even to an MCP notification."""


class Requests:
    """The requests of one turn."""

    def __init__(self, turn: Turn, working_mode: str) -> None:
        self._turn = turn
        self._working_mode = working_mode
        self._folders: dict[str, Path] = {}
        """Where each tool call runs, by its id."""
        self._in_order = asyncio.Lock()

    async def respond(self, message: Json, *, is_planning: bool) -> Json:
        request = as_object(message.get("request"))
        response: Json = {"subtype": "success", "response": {}}
        match request:
            case {"subtype": "hook_callback"}:
                if folder := as_text(as_object(request.get("input")).get("cwd")):
                    self._folders[as_text(request.get("tool_use_id"))] = Path(folder)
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

    async def _permit(self, request: Json, *, is_planning: bool) -> Json:
        turn = self._turn
        folder = self._folders.pop(as_text(request.get("tool_use_id")), turn.workdir)
        async with self._in_order:  # Threads may finish in any order, and questions should not.
            action = await asyncio.to_thread(describe, request, folder, turn.workdir)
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
