"""From Codex's lines to events. Nothing here does I/O."""

import re
from collections.abc import Iterator

from clawhold.hosts import causes
from clawhold.hosts.codex.actions import unwrapped
from clawhold.hosts.codex.usage import Meter
from clawhold.hosts.dialogue import HOOK_STOPPED
from clawhold.hosts.host import (
    Answer,
    Event,
    HostError,
    Planning,
    Retrying,
    Said,
    SessionLostError,
    SessionOpened,
    SessionOpenError,
    TakenUp,
    ToolEnded,
    ToolStarted,
    Working,
)
from clawhold.lenient import Json, as_object, as_objects, as_text

_NO_SUCH_THREAD = re.compile("no rollout found|invalid (session|thread) id|is archived")
_LONGEST_ACTIVITY = 2000
"""Only its beginning is shown, and reading a long command would hold up the loop."""
_NOT_TOOLS = ("userMessage", "agentMessage", "plan", "reasoning", "hookPrompt", "contextCompaction")
"""Codex keeps gaining kinds of tool, so every other kind of item counts as one."""


class Output:
    """Follows one turn. Text that may be the answer is held until a later line shows if it is."""

    def __init__(self, *, resumes: bool, is_planning: bool, compacts: bool = False) -> None:
        self.thread = ""
        self.model = ""
        self.effort: str | None = None
        self.is_planning = is_planning
        self.plan = ""
        """The plan that the model has proposed. Codex's turn then ends, and ours does not."""
        self.running = ""
        """The id of the turn, from its start to its end."""
        self.changes: dict[str, list[Json]] = {}
        """The edits of each file change, by its item's id. Its approval names only that id."""
        self._resumes = resumes
        self._compacts = compacts
        self._meter = Meter()
        self._waiting: set[str] = set()
        """The ids of the follow-ups with no receipt yet."""
        self._held: list[Said] = []
        self._under_way: dict[str, str] = {}
        """By id, the commands and sub-agents that have not ended. They end when Codex does."""

    def expect(self, follow_up_id: str) -> None:
        self._waiting.add(follow_up_id)

    def release(self) -> Iterator[Said]:
        """The held text, now that the turn goes on to a tool call."""
        held, self._held = self._held, []
        yield from held

    def release_as_answer(self) -> Iterator[Said]:
        """The held text, now that no tool call has followed it."""
        return (Said(said.text, "answer") for said in self.release())

    def release_all(self) -> Iterator[Said]:
        """All that is still held when the turn fails."""
        yield from self.release_as_answer()
        if self.plan:
            yield Said(self.plan, "answer")

    def translate(self, message: Json) -> Iterator[Event | HostError]:
        yield from self._meter.read(message, self.thread)
        match message:
            case {"id": "thread", "error": {"message": str(error)}} if "active writer" in error:
                yield SessionOpenError(error)
            case {
                "id": "hello" | "thread" | "turn" | "go ahead" as step,
                "error": {"message": str(error)} as fields,
            }:
                if step == "thread" and self._resumes and _NO_SUCH_THREAD.search(error):
                    yield SessionLostError(error)
                else:
                    yield HostError(error, causes.of_codex_error(dict(fields)))
            case {"id": "thread", "result": {"thread": {"id": str(thread)}} as opened}:
                self.thread, self.model = thread, as_text(opened.get("model"))
                self.effort = opened.get("reasoningEffort")
                yield SessionOpened(thread, self.model)
                if as_object(opened.get("collaborationMode")).get("mode") == "plan":
                    self.is_planning = True
                    yield Planning(is_on=True)
            case {"id": "go ahead", "result": _}:
                yield Planning(is_on=False)
            case {"id": _, "method": _, "params": {"threadId": self.thread}}:
                yield from self.release()
            case {"method": str(method), "params": {"threadId": thread} as params}:
                item = as_object(params.get("item"))
                if item.get("type") == "fileChange":
                    self.changes[as_text(item.get("id"))] = as_objects(item.get("changes"))
                self._follow_work(method, as_text(thread), item)
                if method == "error" and params.get("willRetry"):
                    yield Retrying()
                elif thread == self.thread:
                    yield from self._notice(method, dict(params), item)
                elif method == "item/started" and item.get("type") not in _NOT_TOOLS:
                    # A sub-agent's text is for the model, and its end is not the turn's.
                    yield Working(_activity(item))

    def _follow_work(self, method: str, thread: str, item: Json) -> None:
        match method, item:
            case "item/started", {"type": "commandExecution", "id": str(call)}:
                self._under_way[call] = _activity(item)
            case "item/completed", {"id": str(call)}:
                self._under_way.pop(call, None)
            case "turn/started", _ if thread != self.thread:
                self._under_way[thread] = "sub-agent"
            case "turn/completed", _:
                self._under_way.pop(thread, None)

    def _see_hook(self, run: Json) -> None:
        """One that blocks a tool call is the model's to deal with."""
        status, is_on_prompt = run.get("status"), run.get("eventName") == "userPromptSubmit"
        if status == "stopped" or (status == "blocked" and is_on_prompt):
            reasons = (as_text(entry.get("text")) for entry in as_objects(run.get("entries")))
            self._held.append(Said(" ".join([HOOK_STOPPED, *reasons]), "answer"))

    def _notice(self, method: str, params: Json, item: Json) -> Iterator[Event | HostError]:
        turn = as_object(params.get("turn"))
        match method, item:
            case "hook/completed", _:
                self._see_hook(as_object(params.get("run")))
            case "turn/started", _:
                self.running = as_text(turn.get("id"))
            case "turn/completed", _:
                self.running = ""
                yield from self._ending(turn)
            case "item/completed", {"type": "plan", "text": str(text)}:
                self.plan = text.strip()
            case "item/completed", {"type": "agentMessage", "text": str(text)}:
                yield from self._text(text.strip(), item)
            case "item/completed", {"type": "userMessage" | "hookPrompt"}:
                yield from self.release_as_answer()
                if (follow_up_id := as_text(item.get("clientId"))) in self._waiting:
                    self._waiting.remove(follow_up_id)
                    yield TakenUp(follow_up_id)
            case "item/started", {"type": kind, "id": str(call)} if kind not in _NOT_TOOLS:
                yield from self.release()
                yield ToolStarted(call, _activity(item))
            case "item/completed", {"type": kind, "id": str(call)} if kind not in _NOT_TOOLS:
                yield ToolEnded(call)

    def _text(self, text: str, item: Json) -> Iterator[Said]:
        if not text:
            return
        match item:
            case {"delivery": "async"}:
                yield from self.release()
                yield Said(text, "question" if item.get("questions") else "message")
            case {"phase": "commentary"}:
                yield from self.release()
                yield Said(text)
            case {"phase": "partial_answer"}:
                yield from self.release()
                yield Said(text, "answer")
            case {"phase": "final_answer"}:
                self._held.append(Said(text, "answer"))
            case _:  # Not every model gives phases.
                self._held.append(Said(text))

    def _ending(self, turn: Json) -> Iterator[Event | HostError]:
        if turn.get("status") == "completed" and self.plan:
            yield from self.release_as_answer()
            return
        if turn.get("status") == "completed":
            if self._compacts:
                yield self._meter.compacted
            text = "\n\n".join(said.text for said in self.release())
            yield Answer(text, unfinished=tuple(self._under_way.values()))
            return
        yield from self.release_all()
        error = as_object(turn.get("error"))
        detail = as_text(error.get("message")) or f"The turn was {turn.get('status')}."
        yield HostError(detail, causes.of_codex_error(error), until=self._meter.limit_ends_at)


def _activity(item: Json) -> str:
    paths = ", ".join(as_text(edit.get("path")) for edit in as_objects(item.get("changes")))
    command = unwrapped(as_text(item.get("command"))[:_LONGEST_ACTIVITY])
    return paths or command or as_text(item.get("tool") or item.get("query"))
