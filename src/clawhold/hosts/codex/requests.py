"""Answering Codex's requests: approvals and questions."""

import json
from collections.abc import Mapping

from clawhold.hosts.asking import Action, Choice
from clawhold.hosts.host import Turn
from clawhold.hosts.showing import as_fields
from clawhold.lenient import Json, as_object, as_objects, as_text


class Requests:
    """Answers by the turn's permissions, and asks the owner where those say so."""

    def __init__(self, turn: Turn, changes: Mapping[str, list[Json]]) -> None:
        self._turn = turn
        self._changes = changes

    async def respond(self, request: Json) -> Json:
        outcome = await self._outcome(request["method"], as_object(request.get("params")))
        return {"id": request["id"], **outcome}

    async def _outcome(self, method: str, params: Json) -> Json:
        match method:
            case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval":
                is_approved = await self._approve(self._describe(params))
                return {"result": {"decision": "accept" if is_approved else "decline"}}
            case "item/permissions/requestApproval":
                wanted = params.get("permissions")
                is_approved = await self._approve(Action("use", as_fields("permissions", wanted)))
                return {"result": {"permissions": wanted if is_approved else {}, "scope": "turn"}}
            case "mcpServer/elicitation/request":
                # Another MCP server's tool asks this way. A form to fill in is beyond a yes or no.
                is_form = bool(as_object(params.get("requestedSchema")).get("properties"))
                given = as_object(params.get("_meta")).get("tool_params", {})
                action = Action("use", as_fields(as_text(params.get("message")), given))
                is_approved = (
                    params.get("mode") == "form" and not is_form and await self._approve(action)
                )
                return {"result": {"action": "accept" if is_approved else "decline", "content": {}}}
            case "item/tool/requestUserInput":
                questions = as_objects(params.get("questions"))
                return {"result": {"answers": {q["id"]: await self._choose(q) for q in questions}}}
        return {"error": {"code": -32601, "message": "This client does not support that request."}}

    async def _approve(self, action: Action) -> bool:
        if self._turn.permissions == "ask":
            return await self._turn.owner.approve(action)
        return self._turn.permissions == "full"

    async def _choose(self, asked: Json) -> Json:
        options = [(o["label"], o["description"]) for o in as_objects(asked.get("options"))]
        choice = Choice(as_text(asked.get("question")), options)
        return {"answers": await self._turn.owner.choose(choice) if options else []}

    def _describe(self, params: Json) -> Action:
        extras = ("additionalPermissions", "networkApprovalContext", "grantRoot")
        lines = [f"# {key}: {json.dumps(params[key])}" for key in extras if params.get(key)]
        if command := as_text(params.get("command")):
            if params.get("cwd") not in (None, str(self._turn.workdir)):
                lines.append(f"# in {params['cwd']}")
            return Action("run", "\n".join([command, *lines]))
        for edit in self._changes.get(as_text(params.get("itemId")), []):
            kind = " to ".join(filter(None, as_object(edit.get("kind")).values()))
            lines.append(f"{edit.get('path')} ({kind})\n{edit.get('diff')}")
        return Action("change", "\n".join(lines)) if lines else Action("use", as_fields("", params))
