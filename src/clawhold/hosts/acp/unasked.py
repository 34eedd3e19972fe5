"""Noticing that an ACP agent writes or runs something without asking, and what the owner allows."""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from clawhold.hosts.acp.actions import command_of, paths_of
from clawhold.hosts.host import TOOL_SERVER
from clawhold.hosts.policy import real_path
from clawhold.lenient import Json, as_object, as_objects, as_text

_OWN_TOOL = re.compile(rf"(Tool: )?(mcp[_.]+)?{TOOL_SERVER}[_./-]+\w+")


class Requests:
    """The permission requests of one prompt, against which its tool calls are checked."""

    def __init__(self, readable: Sequence[Path], *, has_addon: bool) -> None:
        """`readable` starts with the workdir."""
        self._readable = readable
        self._has_addon = has_addon
        self._by_call: dict[str, set[str | Path]] = {}
        """What each request is about, under its tool call's id."""

    def note(self, call: Json) -> None:
        self._by_call[call["toolCallId"]] = self._subjects(call)

    def forget(self, call: Json) -> None:
        """A request counts for one call, though an id may be used again."""
        self._by_call.pop(self._request_for(call) or "", None)

    def is_unasked(self, call: Json) -> bool:
        """Whether a call that needed a question has run, or is running, without one."""
        if self._request_for(call) is not None:
            return False
        status, runs = call.get("status"), _runs_a_command(call)
        if self._has_addon:
            # These agents call a tool "in progress" before they ask, and "failed" if a rule
            # forbids it. Their add-on decides which reads need a question.
            return status == "completed" and (runs or _writes(call))
        if runs:
            return status in ("in_progress", "completed", "failed")
        return status in ("in_progress", "completed") and (_writes(call) or self._reads_out(call))

    def _request_for(self, call: Json) -> str | None:
        """Some agents give a request an id of its own, so it is also known by its subject."""
        if call["toolCallId"] in self._by_call:
            return as_text(call["toolCallId"])
        subjects = self._subjects(call)
        same = (key for key, asked in self._by_call.items() if subjects and subjects <= asked)
        return next(same, None)

    def _subjects(self, call: Json) -> set[str | Path]:
        command = command_of(call)
        return {command} if command else set(paths_of(call, self._readable[0]))

    def _reads_out(self, call: Json) -> bool:
        if call.get("kind") not in ("read", "search"):
            return False
        paths = (path for path in paths_of(call, self._readable[0]) if "\0" not in str(path))
        roots = list(map(real_path, self._readable))
        return any(not any(map(real_path(path).is_relative_to, roots)) for path in paths)


def _runs_a_command(call: Json) -> bool:
    if call.get("kind") != "execute":
        return False
    is_own_tool = as_object(call.get("rawInput")).get("server") == TOOL_SERVER or bool(
        _OWN_TOOL.fullmatch(as_text(call.get("title")))
    )
    return bool(command_of(call)) or not is_own_tool


def _writes(call: Json) -> bool:
    has_diff = any(part.get("type") == "diff" for part in as_objects(call.get("content")))
    return has_diff or call.get("kind") in ("edit", "delete", "move")


class Consent:
    """Whether the owner lets the agent with this command line work unasked."""

    def __init__(self, argv: Sequence[str], file: Path | None = None) -> None:
        self._argv = list(argv)
        self._file = file
        self.is_given = self._argv in self._allowed()
        self.refused = ""
        """What the agent last did unasked, as long as the owner has not said yes."""

    def give(self) -> None:
        self.is_given, self.refused = True, ""
        if self._file:
            with contextlib.suppress(OSError):  # The owner is then asked again after a restart.
                self._file.write_text(json.dumps([*self._allowed(), self._argv]))

    def _allowed(self) -> list[list[str]]:
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            if self._file:
                return msgspec.json.decode(self._file.read_bytes(), type=list[list[str]])
        return []
