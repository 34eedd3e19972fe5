"""A stand-in for `claude -p`, with text, json or stream-json."""

import uuid

from clawhold.check.dialects.dialect import Breach, Dialect, json_lines, parse
from clawhold.lenient import Json, as_object, as_objects, as_text, read_object

_INSTRUCTIONS = ("--system-prompt", "--append-system-prompt")
_WITH_VALUE = (
    *_INSTRUCTIONS,
    *("--system-prompt-file", "--append-system-prompt-file", "--output-format", "--input-format"),
    *("--resume", "-r", "--session-id", "--model", "--fallback-model", "--effort", "--name", "-n"),
    *("--permission-mode", "--permission-prompt-tool", "--settings", "--setting-sources"),
    *("--max-turns", "--max-budget-usd", "--agent", "--agents", "--json-schema", "--plugin-dir"),
)
_WITH_VALUES = (
    *("--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools"),
    *("--tools", "--add-dir", "--mcp-config"),
)
_SWITCHES = (
    *("--print", "--verbose", "--continue", "--fork-session", "--include-partial-messages"),
    *("--strict-mcp-config", "--safe-mode", "--disable-slash-commands"),
)


class Claude(Dialect):
    """One run of `claude`."""

    async def open(self) -> str | None:
        options, words = parse(self.arguments, _WITH_VALUE, _WITH_VALUES)
        self._options, self._format = options, options.get("--output-format", "text")
        if not options.keys() & {"-p", "--print"}:
            self._answer_about_itself(words)
            return None
        if self._format == "stream-json" and "--verbose" not in options:
            raise Breach("asked for stream-json without --verbose, which Claude Code refuses")
        self._choose_the_session()
        if options.get("--input-format") == "stream-json":
            prompt = await self._read_messages()
        else:
            prompt = [*words[:1], await self.line.read("if any" if words else "all")]
        if self._format == "stream-json":
            self.line.print(self._event("system", subtype="init", model="stand-in", tools=[]))
        return "\n".join([*(options.get(name, "") for name in _INSTRUCTIONS), *prompt]).strip()

    def draft(self, text: str) -> str:
        if self._format != "stream-json":
            return "" if self._format == "json" else super().draft(text)
        content = [{"type": "text", "text": text}]
        message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": content}
        whole = self._event("assistant", message=message, parent_tool_use_id=None)
        if "--include-partial-messages" not in self._options:
            return whole
        delta = {"type": "text_delta", "text": text}
        event = {"type": "content_block_delta", "index": 0, "delta": delta}
        return self._event("stream_event", event=event, parent_tool_use_id=None) + whole

    def ending(self, text: str) -> str:
        if self._format == "text":
            return super().ending(text)
        costs: Json = {"num_turns": 1, "duration_ms": 1, "total_cost_usd": 0, "usage": {}}
        result = self._event("result", subtype="success", is_error=False, result=text, **costs)
        return self.draft(text) + result

    def _event(self, kind: str, **fields: object) -> str:
        return json_lines({"type": kind, **fields, "session_id": self.session})

    def _answer_about_itself(self, words: list[str]) -> None:
        if self._options.keys() & {"-v", "--version"}:
            self.line.print("2.1.358 (Claude Code)\n")
        elif self._options.keys() & {"-h", "--help"}:
            self.line.print("\n".join([*_WITH_VALUE, *_WITH_VALUES, *_SWITCHES, ""]))
        elif words == ["auth", "status"]:
            self.line.print(json_lines({"loggedIn": True}))
        else:
            raise Breach("ran `claude` without -p, the only form that the stand-in speaks")

    def _choose_the_session(self) -> None:
        options = self._options
        if resumed := options.get("--resume") or options.get("-r"):
            self._resume(resumed)
        elif options.keys() & {"-c", "--continue"}:
            self._resume_the_last()
        elif options.get("--session-id") in self._sessions:
            raise Breach("gave --session-id an id that is in use, where Claude Code needs --resume")
        else:
            self._enter(options.get("--session-id"))

    async def _read_messages(self) -> list[str]:
        """Read up to the first user message. The client may leave stdin open after it."""
        texts: list[str] = []
        while line := await self.line.read("line"):
            match read_object(line):
                case {"type": "control_request", "request_id": asked, "request": dict(request)}:
                    texts += map(as_text, map(request.get, ("systemPrompt", "appendSystemPrompt")))
                    response = {"subtype": "success", "request_id": asked, "response": {}}
                    self.line.print(json_lines({"type": "control_response", "response": response}))
                case {"type": "user", "message": message}:
                    content = as_object(message).get("content")
                    blocks = [as_text(block.get("text")) for block in as_objects(content)]
                    return [*texts, as_text(content), *blocks]
        raise Breach("closed the stand-in's stdin without a user message in stream-json")
