"""Reading what a host sent to its model."""

_HOST_NOTES = ("<system-reminder>", "[Image: source:")


def _items(body: dict) -> list:
    items = body.get("messages") or body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _blocks(item: dict) -> list:
    content = item.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def last_turn(body: dict) -> tuple[str, bool]:
    """Return the last user message's text, and whether a tool result has followed it."""
    tool_ran = False
    for item in reversed(_items(body)):
        if item.get("type", "").endswith("_call_output") or item.get("role") == "tool":
            tool_ran = True
        if item.get("role") != "user":
            continue
        texts = []
        for block in reversed(_blocks(item)):
            if block.get("type") == "tool_result":
                tool_ran = True
            elif "text" in block and not block["text"].startswith(_HOST_NOTES):
                if "messages" in body:  # earlier blocks may be older, unanswered prompts
                    return block["text"], tool_ran
                texts.insert(0, block["text"])
        if texts:
            return "\n".join(texts), tool_ran
    return "", tool_ran


def told(body: dict) -> str:
    """All the text in a request's history that the model did not write itself."""
    items = [item for item in _items(body) if item.get("role") != "assistant"]
    return "\n".join(block.get("text", "") for item in items for block in _blocks(item))


def must_escalate(body: dict) -> bool:
    """Whether Codex last said that the project is read-only, and that one may ask to leave."""
    rules = told(body).rpartition("<permissions instructions>")[2].partition("</permissions")[0]
    # The one writable root is then the scratch folder, which clawhold's own advice explains.
    is_explained = "The writable root is" in rules and "the project is read-only" in told(body)
    return ("`read-only`" in rules or is_explained) and "sandbox_approval" in rules


def tool_names(body: dict) -> list[str]:
    """Every tool a request offers; one inside a namespace is named "namespace.tool"."""

    def walk(tools, prefix=""):
        for tool in tools or []:
            if tool.get("type") == "namespace":
                yield from walk(tool.get("tools"), tool["name"] + ".")
            else:
                yield prefix + (tool.get("function", tool).get("name") or tool["type"])

    # Codex may list tools in an input item instead of the top-level "tools" field.
    return [name for holder in (body, *_items(body)) for name in walk(holder.get("tools"))]
