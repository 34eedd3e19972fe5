"""Answering Codex's requests: approvals and questions."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace

from clawhold.hosts.asking import Action, Choice
from clawhold.hosts.codex.actions import change_action, command_action
from clawhold.hosts.host import Turn
from clawhold.hosts.policy import EDITING
from clawhold.hosts.showing import as_fields
from clawhold.lenient import Json, as_object, as_objects, as_text


class Requests:
    """Answers by the turn's permissions, and asks the owner where those say so."""

    def __init__(
        self, turn: Turn, changes: Mapping[str, list[Json]], send: Callable[[Json], None]
    ) -> None:
        self._turn = turn
        self._changes = changes
        self._send = send

    async def respond(self, request: Json) -> Json:
        outcome = await self._outcome(request["method"], as_object(request.get("params")))
        return {"id": request["id"], **outcome}

    async def _outcome(self, method: str, params: Json) -> Json:
        match method:
            case "item/commandExecution/requestApproval":
                action = command_action(params, self._turn.workdir)
                could_stay = self._turn.permissions in EDITING
                return await self._decide(replace(action, could_stay_inside=could_stay), params)
            case "item/fileChange/requestApproval":
                edits = self._changes.get(as_text(params.get("itemId")), [])
                return await self._decide(change_action(params, edits, self._turn.workdir), params)
            case "item/permissions/requestApproval":
                wanted = params.get("permissions")
                action = Action("use", as_fields("permissions", wanted), sandbox="outside")
                is_approved = await self._permit(action, params)
                return {"result": {"permissions": wanted if is_approved else {}, "scope": "turn"}}
            case "mcpServer/elicitation/request":
                # Another MCP server's tool asks this way. A form to fill in is beyond a yes or no.
                is_form = bool(as_object(params.get("requestedSchema")).get("properties"))
                given = as_object(params.get("_meta")).get("tool_params", {})
                action = Action("use", as_fields(as_text(params.get("message")), given))
                is_approved = (
                    params.get("mode") == "form"
                    and not is_form
                    and await self._permit(action, params)
                )
                return {"result": {"action": "accept" if is_approved else "decline", "content": {}}}
            case "item/tool/requestUserInput":
                questions = as_objects(params.get("questions"))
                answers = {each["id"]: await self._choose(each, params) for each in questions}
                return {"result": {"answers": answers}}
        return {"error": {"code": -32601, "message": "This client does not support that request."}}

    async def _decide(self, action: Action, params: Json) -> Json:
        if is_granted := await self._permit(action, params):
            # An approved patch may write in its files' folders, but not create them.
            for path in action.paths:
                with contextlib.suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
        return {"result": {"decision": "accept" if is_granted else "decline"}}

    async def _permit(self, action: Action, params: Json) -> bool:
        decision = await self._turn.permit(action)
        if not decision.is_granted:
            self._explain(decision.reason, params)
        return decision.is_granted

    async def _choose(self, asked: Json, params: Json) -> Json:
        options = [(o["label"], o["description"]) for o in as_objects(asked.get("options"))]
        decision = await self._turn.owner.ask(Choice(as_text(asked.get("question")), options))
        if not decision.is_granted:
            self._explain(decision.reason, params)
        return {"answers": list(decision.chosen)}

    def _explain(self, reason: str, params: Json) -> None:
        """A refusal carries no text, so the reason is steered in. The model gets both together."""
        steer = {
            "threadId": params.get("threadId"),
            "expectedTurnId": params.get("turnId"),
            "input": [{"type": "text", "text": f"About the request that was declined: {reason}"}],
        }
        step = f"reason {params.get('itemId')}"
        self._send({"id": step, "method": "turn/steer", "params": steer})
