"""What is written to Codex in a turn, and when."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator, Sequence

from clawhold._version import __version__
from clawhold.hosts.asking import Action
from clawhold.hosts.codex import sandbox
from clawhold.hosts.codex.output import Output
from clawhold.hosts.codex.requests import Requests
from clawhold.hosts.dialogue import Dialogue
from clawhold.hosts.host import Event, File, FollowUp, HostError, Turn
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json, as_object, as_objects

_BLOCKING = ("commandExecution", "fileChange", "mcpToolCall")
_GO_AHEAD = "The owner approved the plan. Carry it out."


class CodexDialogue(Dialogue):
    """One turn's JSON-RPC exchange. Each of our requests has its step's name for an id."""

    def __init__(self, process: Process, turn: Turn, config: Json) -> None:
        super().__init__(process, turn)
        self._config = config
        self._output = Output(
            resumes=bool(turn.session), is_planning=turn.is_planning, compacts=turn.compacts
        )
        self._requests = Requests(turn, self._output.changes, process.send)
        client = {"name": "clawhold", "version": __version__}
        capabilities = {"experimentalApi": True}  # For plan mode and permission profiles.
        self._ask("hello", "initialize", {"clientInfo": client, "capabilities": capabilities})

    async def interrupt(self) -> None:
        """Have the turn saved now, so that the keeper need not wait for Codex's slow exit."""
        process, output = self._process, self._output
        if not output.running:
            return
        params = {"threadId": output.thread, "turnId": output.running}
        self._ask("interrupt", "turn/interrupt", params)
        with contextlib.suppress(TimeoutError, HostError):
            async with asyncio.timeout(process.grace):
                process.grace = 0
                async for message in process.messages():
                    match message:
                        case {"method": "turn/completed", "params": {"threadId": output.thread}}:
                            return

    def _translate(self, message: Json) -> Iterator[Event | HostError]:
        return self._output.translate(message)

    def _unsent_text(self) -> Iterator[Event]:
        return self._output.release_all()

    def _hold_follow_ups_during_a_tool(self, message: Json) -> None:
        """Codex would only keep them until the call returns, and it cannot give one back."""
        match message:
            case {"method": "item/started", "params": {"item": {"type": kind}}} if (
                kind in _BLOCKING
            ):
                self._may_steer.clear()
            case {
                "method": "item/started"
                | "item/completed"
                | "item/commandExecution/terminalInteraction"
            }:
                self._may_steer.set()

    def _react(self, message: Json) -> None:
        self._hold_follow_ups_during_a_tool(message)
        match message:
            case {"id": str() | int() as request_id, "method": str()}:
                self._answer(request_id, functools.partial(self._requests.respond, message))
            case {"method": "serverRequest/resolved", "params": {"requestId": request_id}}:
                self._withdraw(request_id)
            case {"id": "hello"}:
                self._process.send({"method": "initialized"})
                self._open_thread()
            case {"id": "thread"} if self._turn.compacts:
                self._ask("turn", "thread/compact/start", {"threadId": self._output.thread})
            case {"id": "thread"} if self._turn.slash_text:
                self._ask("skills", "skills/list", {"cwds": [str(self._turn.workdir)]})
            case {"id": "thread" | "skills"}:
                skill = _owners_skill(self._turn.slash_name, as_object(message.get("result")))
                content = [*_content(self._turn.prompt, self._turn.files), *skill]
                self._process.send(self._turn_start("turn", content))
            case {"method": "turn/completed", "params": {"threadId": self._output.thread}}:
                self._answer("plan", self._settle_plan)
            case {"method": "turn/started"} if self._output.running and not self._turn.compacts:
                self._begin_steering()

    async def _settle_plan(self) -> Json:
        """Put the plan to the owner. Either answer starts another of Codex's turns."""
        plan, self._output.plan = self._output.plan, ""
        decision = await self._turn.permit(Action("plan", plan))
        self._output.is_planning = not decision.is_granted
        if decision.is_granted:
            return self._turn_start("go ahead", _content(_GO_AHEAD, ()))
        return self._turn_start("turn", _content(decision.reason, ()))

    def _turn_start(self, step: str, content: list[Json]) -> Json:
        output = self._output
        model = {"model": output.model, "reasoning_effort": self._turn.effort or output.effort}
        mode = "plan" if output.is_planning else "default"
        params = {
            "threadId": output.thread,
            "input": content,
            "cwd": str(self._turn.workdir),
            "collaborationMode": {"mode": mode, "settings": model},
            # Plan mode is only a prompt, which keeps nothing from being written.
            **sandbox.settings("read-only" if output.is_planning else self._turn.permissions),
        }
        return {"id": step, "method": "turn/start", "params": params}

    def _steer(self, follow_up: FollowUp) -> None:
        """A steer that comes too late is refused. It then has no receipt, and that is all."""
        params = {
            "threadId": self._output.thread,
            "expectedTurnId": self._output.running,
            "clientUserMessageId": follow_up.id,
            "input": _content(follow_up.prompt, follow_up.files),
        }
        self._ask(f"steer {follow_up.id}", "turn/steer", params)
        self._output.expect(follow_up.id)

    def _open_thread(self) -> None:
        turn = self._turn
        advice = sandbox.HOW_TO_LEAVE if turn.role == "owner" else ""
        # Given a `cwd`, a new thread marks that folder as trusted in the owner's config.
        params: Json = {
            **sandbox.settings(turn.permissions),
            "model": turn.model,
            "developerInstructions": f"{turn.instructions}\n\n{advice}".strip(),
            "config": self._config,
        }
        method = "thread/start"
        if turn.session:
            method = "thread/fork" if turn.copies_session else "thread/resume"
            params |= {"threadId": turn.session, "excludeTurns": True, "cwd": str(turn.workdir)}
        self._ask("thread", method, params)

    def _ask(self, step: str, method: str, params: Json) -> None:
        self._process.send({"id": step, "method": method, "params": params})


def _owners_skill(name: str, listing: Json) -> list[Json]:
    """The input that runs the skill of this name, if there is one that is not Codex's own."""
    return [
        {"type": "skill", "name": name, "path": skill.get("path")}
        for folder in as_objects(listing.get("data"))
        for skill in as_objects(folder.get("skills"))
        if skill.get("name") == name and skill.get("enabled") and skill.get("scope") != "system"
    ][:1]


def _content(prompt: str, files: Sequence[File]) -> list[Json]:
    images = [{"type": "localImage", "path": str(file.path)} for file in files if file.image_type]
    return [*images, {"type": "text", "text": prompt}]
