"""From Claude Code's lines to events. Nothing here does I/O."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from clawhold.hosts import causes
from clawhold.hosts.claude.usage import Meter
from clawhold.hosts.dialogue import HOOK_STOPPED
from clawhold.hosts.host import (
    Answer,
    Cause,
    Event,
    HostError,
    Planning,
    Retrying,
    Role,
    Said,
    SessionLostError,
    SessionOpened,
    TakenUp,
    ToolEnded,
    ToolStarted,
    Working,
)
from clawhold.lenient import Json, as_count, as_list, as_object, as_objects, as_text

_NO_SUCH_SESSION = ("No conversation found with session ID", "requires a valid session ID")
_ATTEMPTS_WORTH_WAITING = {Cause.LOGGED_OUT: 1, Cause.USAGE_LIMIT: 4}
"""Left alone, Claude Code retries even a bad login for three minutes."""
_BY_HOOK = ("hook_stopped", "stop_hook_prevented")
_GO_ON = "Output token limit hit"
"""How Claude Code tells its model to continue an answer that was cut."""


class Output:
    """Follows one turn. Text is held until the next line shows whether it is the answer."""

    def __init__(
        self, prompt_uuid: str, role: Role, *, is_planning: bool = False, compacts: bool = False
    ) -> None:
        self.is_planning = is_planning
        self.gives_receipts = False
        """Whether this version says when it takes up a message, and which a result covers."""
        self._role = role
        self._compacts = compacts
        self._meter = Meter()
        self._unanswered = {prompt_uuid}
        """The uuids of our lines that no result has covered yet."""
        self._waiting: dict[str, str] = {}
        """The ids of the follow-ups with no receipt yet, by the uuid of their line."""
        self._held: dict[str, str] = {}
        """Text, by the uuid of its line: Claude Code may yet take a line back."""
        self._response = ""
        """The id of the model's response that the held text is from."""
        self._is_cut = False
        self._has_written = False
        """Whether the model has written any text since the last result."""
        self._error_kind = ""

    def expect(self, line_uuid: str, follow_up_id: str) -> None:
        self._unanswered.add(line_uuid)
        self._waiting[line_uuid] = follow_up_id

    def release(self, kind: Literal["commentary", "answer"]) -> Iterator[Said]:
        if text := self._take_held():
            yield Said(text, kind)

    def _take_held(self) -> str:
        held, self._held = self._held, {}
        return "".join(held.values()).strip()

    def translate(self, message: Json) -> Iterator[Event | HostError]:
        blocks = as_objects(as_object(message.get("message")).get("content"))
        yield from self._meter.read(message)
        for line in as_list(message.get("supersedes") or message.get("retracted_message_uuids")):
            self._held.pop(as_text(line), None)
        match message:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.gives_receipts = "msg_lifecycle_v1" in as_list(message.get("capabilities"))
                if self._role == "guest" and message.get("tools"):
                    yield HostError("It offered tools to a guest, so the turn was ended.")
                else:
                    yield SessionOpened(session, as_text(message.get("model")))
                    yield from self._mode(message)
            case {"type": "system", "subtype": "status"} if not message.get("parent_tool_use_id"):
                yield from self._mode(message)
            case {"type": "system", "subtype": "api_retry"}:
                yield from self._retry(message)
            case {"type": "command_lifecycle", "command_uuid": str(line), "state": str(state)}:
                yield from self._lifecycle(line, state)
            case {"parent_tool_use_id": str()}:  # A sub-agent speaks to the model, not the owner.
                yield from (Working(_activity(b)) for b in blocks if b.get("type") == "tool_use")
            case {"type": "assistant", "error": str(kind)}:
                self._error_kind = kind  # The result repeats this line's text, but not its kind.
            case {"type": "assistant", "message": dict(response)}:
                yield from self._from_model(
                    as_text(response.get("id")), as_text(message.get("uuid")), blocks
                )
            case {"type": "user"}:
                yield from self._to_model(blocks)
            case {"type": "result"}:
                yield from self._result(message)

    def _mode(self, message: Json) -> Iterator[Planning]:
        if (mode := message.get("permissionMode")) and self.is_planning != (mode == "plan"):
            self.is_planning = mode == "plan"
            yield Planning(self.is_planning)

    def _retry(self, message: Json) -> Iterator[Event | HostError]:
        error = f"{message.get('error')} (HTTP {message.get('error_status')})"
        attempt = as_count(message.get("attempt"))
        cause = causes.of_claude_request(message.get("error_status"), message.get("error"))
        if attempt > _ATTEMPTS_WORTH_WAITING.get(cause, attempt):
            yield from self.release("answer")
            yield HostError(error, cause, until=self._meter.limit_ends_at)
        else:
            yield Retrying()

    def _lifecycle(self, line: str, state: str) -> Iterator[Event]:
        if line not in self._waiting or state == "queued":
            return
        follow_up_id = self._waiting.pop(line)
        if state == "started":
            yield TakenUp(follow_up_id)
            return
        self._unanswered.discard(line)  # It was dropped unread, so no result will cover it.
        if not self._unanswered:
            yield Answer("")

    def _from_model(self, response: str, line: str, blocks: list[Json]) -> Iterator[Event]:
        if response != self._response and not self._is_cut:
            yield from self.release("answer")  # The model had finished, and a hook sent it back.
        self._response, self._is_cut = response, False
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    self._held[line] = self._held.get(line, "") + text
                    self._has_written = True
                case {"type": "tool_use", "id": str(call)}:
                    yield from self.release("commentary")
                    yield ToolStarted(call, _activity(block))

    def _to_model(self, blocks: list[Json]) -> Iterator[Event]:
        for block in blocks:
            match block:
                case {"type": "tool_result", "tool_use_id": str(call)}:
                    yield from self.release("commentary")
                    yield ToolEnded(call)
                case {"type": "text", "text": str(text)} if text.startswith(_GO_ON):
                    self._is_cut = True

    def _result(self, result: Json) -> Iterator[Event | HostError]:
        covered = self._covered_by(result)
        yield from (TakenUp(self._waiting.pop(line)) for line in covered if line in self._waiting)
        self._unanswered.difference_update(covered)
        failure = _failure(result, self._error_kind, self._meter.limit_ends_at)
        if not (failure or self._has_written):
            self._held = {"": as_text(result.get("result"))}  # Such as a hook's refusal.
        if result.get("terminal_reason") in _BY_HOOK:
            self._held["hook"] = f"\n\n{HOOK_STOPPED}"
        self._has_written, self._error_kind = False, ""
        if self._unanswered:
            # Claude Code goes on to our waiting lines by itself, also after a failure.
            yield from self.release("answer")
        elif failure:
            yield from self.release("answer")
            yield failure
        elif self._compacts and not self._meter.compacted:
            # It calls this a success, with the reason for an answer.
            reason = self._take_held() or "It did not compact the conversation."
            until = self._meter.limit_ends_at
            cause = causes.of_claude_compaction(reason, is_limit_reached=until is not None)
            yield HostError(reason, cause, until=until)
        else:
            if self._compacts and self._meter.compacted:
                yield self._meter.compacted
            yield Answer(self._take_held())

    def _covered_by(self, result: Json) -> list[str]:
        if named := as_list(result.get("user_message_uuids")):
            return [as_text(line) for line in named]
        # Claude Code has turns of its own, such as for a command that the desk left running.
        if result.get("origin") or (self.gives_receipts and not result.get("is_error")):
            return []
        return [line for line in self._unanswered if line not in self._waiting]


def folder_named_in(message: Json) -> Path | None:
    """Where the session works. A resumed one goes back into its worktree by itself."""
    match message:
        case {"parent_tool_use_id": str()}:
            return None
        case (
            {"type": "system", "subtype": "init", "cwd": str(folder)}
            | {"tool_use_result": {"worktreePath": str(), "originalCwd": str(folder)}}
            | {"tool_use_result": {"worktreePath": str(folder), "message": str()}}
        ):
            return Path(folder)
    return None


def _activity(call: Json) -> str:
    given = as_object(call.get("input"))
    subject = as_text(given.get("description") or given.get("file_path"))
    return f"{call.get('name')}: {subject}".removesuffix(": ")


def _failure(result: Json, kind: str, limit_ends_at: float | None) -> HostError | None:
    if not result.get("is_error"):  # Its `subtype` is "success" for some failures too.
        return None
    error = as_text(result.get("result")) or " ".join(map(str, as_list(result.get("errors"))))
    # An error with a kind is from the model's service, and may quote anything.
    if not kind and any(sign in error for sign in _NO_SUCH_SESSION):
        return SessionLostError(error)
    return HostError(error, causes.of_claude_result(result, kind), until=limit_ends_at)
