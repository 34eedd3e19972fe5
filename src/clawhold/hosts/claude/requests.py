"""Answering Claude Code's requests: permissions, questions and messages for our tools."""

from clawhold.hosts.asking import Action, Choice
from clawhold.hosts.host import Turn
from clawhold.hosts.showing import as_diff, as_fields
from clawhold.lenient import Json, as_object, as_objects, as_text

READING_TOOLS = ("Read", "Glob", "Grep")
_ACKNOWLEDGED = {"jsonrpc": "2.0", "id": 0, "result": {}}
"""Claude Code waits for a response even to an MCP notification."""


async def respond(message: Json, turn: Turn) -> Json:
    request = as_object(message.get("request"))
    response: Json = {"subtype": "error", "error": "This client does not support that request."}
    if request.get("subtype") == "can_use_tool":
        given = as_object(request.get("input"))
        allowed = await _permit(as_text(request.get("tool_name")), given, turn)
        verdict: Json = {"behavior": "allow", "updatedInput": allowed}
        if allowed is None:
            verdict = {"behavior": "deny", "message": "The owner did not allow this."}
        response = {"subtype": "success", "response": verdict}
    elif request.get("subtype") == "mcp_message" and turn.answer_mcp:
        answer = await turn.answer_mcp(as_object(request.get("message"))) or _ACKNOWLEDGED
        response = {"subtype": "success", "response": {"mcp_response": answer}}
    return {
        "type": "control_response",
        "response": {**response, "request_id": message["request_id"]},
    }


async def _permit(tool: str, given: Json, turn: Turn) -> Json | None:
    """Return the input that the tool may run with, or None to deny it."""
    if tool == "AskUserQuestion":
        answers = {}
        for asked in as_objects(given.get("questions")):
            question = as_text(asked.get("question"))
            options = [(o["label"], o.get("description", "")) for o in asked["options"]]
            chosen = await turn.owner.choose(
                Choice(question, options, bool(asked.get("multiSelect")))
            )
            if not chosen:
                return None
            answers[question] = ", ".join(chosen)
        return {**given, "answers": answers}
    if turn.permissions == "ask":
        return given if await turn.owner.approve(describe(tool, given)) else None
    return given if turn.permissions == "full" or tool in READING_TOOLS else None


def describe(tool: str, given: Json) -> Action:
    match tool, given:
        case "Bash", {"command": str(command)}:
            unconfined = "\n# outside the sandbox" if given.get("dangerouslyDisableSandbox") else ""
            return Action("run", command + unconfined)
        case "Write", {"file_path": str(path), "content": str(content)}:
            return Action("change", as_diff(f"{path} (the whole file)", "", content))
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            where = f"{path} (every occurrence)" if given.get("replace_all") else path
            return Action("change", as_diff(where, old, new))
    return Action("use", as_fields(tool, given))
