"""A stand-in for `codex exec`, with or without `--json` and `resume`."""

from clawhold.check.dialects.dialect import Breach, Dialect, json_lines, parse

_WITH_VALUE = (
    *("-c", "--config", "-m", "--model", "-s", "--sandbox", "-C", "--cd", "-p", "--profile"),
    *("-o", "--output-last-message", "-i", "--image", "-a", "--ask-for-approval", "--color"),
    *("--add-dir", "--output-schema", "--enable", "--disable", "--local-provider"),
)


class Codex(Dialect):
    """One run of `codex`."""

    async def open(self) -> str | None:
        options, words = parse(self.arguments, _WITH_VALUE)
        self._is_json = bool(options.keys() & {"--json", "--experimental-json"})
        self._answer_file = options.get("-o") or options.get("--output-last-message")
        if options.keys() & {"-V", "--version"}:
            self.line.print("codex-cli 0.177.3\n")
            return None
        if options.keys() & {"-h", "--help"}:
            self.line.print("\n".join(["codex exec [resume]", "--json", *_WITH_VALUE, ""]))
            return None
        match words:
            case ["login", "status"]:
                self.line.print("Logged in\n", to=2)
                return None
            case ["exec" | "e", "resume", *prompt] if "--last" in options:
                self._resume_the_last()
            case ["exec" | "e", "resume", session, *prompt]:
                self._resume(session)
            case ["exec" | "e", *prompt]:
                self._enter()
            case _:
                ran = " ".join(["codex", *words[:1]])
                raise Breach(f"ran `{ran}`, and the stand-in speaks only `codex exec`")
        prompt = [word for word in prompt if word != "-"]
        prompt.append(await self.line.read("if any" if prompt else "all"))
        if self._is_json:
            started = {"type": "thread.started", "thread_id": self.session}
            self.line.print(json_lines(started, {"type": "turn.started"}))
        else:
            self.line.print(f"session id: {self.session}\n", to=2)
        return "\n".join(prompt).strip()

    def draft(self, text: str) -> str:
        if not self._is_json:
            return super().draft(text)
        item = {"id": "item_0", "type": "agent_message", "text": text}
        return json_lines({"type": "item.completed", "item": item})

    def ending(self, text: str) -> str:
        usage = {"input_tokens": 1, "cached_input_tokens": 0, "output_tokens": 1}
        completed = json_lines({"type": "turn.completed", "usage": usage})
        return self.draft(text) + (completed if self._is_json else "")

    def finish(self, answer: str) -> None:
        if self._answer_file:
            self.line.order("save", self._answer_file, answer)
        super().finish(answer)
