"""Codex, one process per turn, over `codex app-server`: the interface that carries approvals."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path

from clawhold._version import __version__
from clawhold.errors import SetupError
from clawhold.hosts.codex_guests import GuestHome, offered_tools, owners_config
from clawhold.hosts.host import (
    TOOL_SERVER,
    Action,
    Answer,
    Choice,
    Event,
    HostError,
    Retrying,
    SessionLostError,
    SessionOpened,
    Setup,
    Turn,
    Working,
)
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost, cause_of
from clawhold.hosts.showing import as_fields
from clawhold.lenient import Json, as_object, as_objects, as_text

_POLICIES = {
    "ask": ("untrusted", "workspace-write"),
    "read-only": ("never", "read-only"),
    "full": ("never", "danger-full-access"),
}
_TIDIES_UP_WITHIN = 0.25
"""With any MCP server, Codex then idles for two seconds. A turn is saved when its end is told."""
_NO_SUCH_THREAD = re.compile("no rollout found|invalid (session|thread) id")
_LITTER = (".git", ".codex", ".agents", ".aws")
"""The sandbox makes these as mount points in each writable folder, and a stop leaves them there."""


class CodexHost(ProgramHost):
    name = "Codex"
    keeps_instructions = streams = mounts_tools = takes_model = True
    version_arguments = ("--version",)

    def __init__(self, program: str = "codex") -> None:
        super().__init__([program])

    async def prepare(self, setup: Setup) -> Sequence[str]:
        await super().prepare(setup)
        self._guests = GuestHome(setup.state / "codex-guests", self.env)
        if setup.guests:
            try:
                await self._lock_down()
            except (HostError, OSError, ValueError) as error:
                raise SetupError(
                    f"This Codex cannot be locked down for guests: {error}"
                    " Until that is mended, run without --friends and --groups."
                ) from error
        return ()

    async def _lock_down(self) -> None:
        """Codex has no switch for "no tools", so make sure that this version offers none."""
        is_listed, catalog = await self.ask_program("debug", "models")
        if not is_listed:
            raise HostError(f"`codex debug models` failed: {catalog}")
        self._guests.furnish(catalog)

        async def drill(config: Json) -> None:
            home = self._guests.home
            turn = Turn(text="", prompt="Hi", role="guest", workdir=home, permissions="read-only")
            async with contextlib.aclosing(self._run(turn, config)) as events:
                async for _ in events:
                    pass

        if tools := await offered_tools(drill):
            raise HostError(f"it still offers {', '.join(tools)}.")

    async def login_problem(self) -> str | None:
        if provider := self._own_provider():
            key = provider.get("env_key")
            return f"Set {key}, which its provider needs." if key and key not in self.env else None
        is_logged_in, _ = await self.ask_program("login", "status")
        return None if is_logged_in else "Run: codex login"

    def variables(self) -> Sequence[str]:
        key = as_text(self._own_provider().get("env_key"))
        return ["OPENAI_", "CODEX_", "AZURE_OPENAI_", *filter(None, [key])]

    def _own_provider(self) -> Json:
        """The configured provider, if it is one that does not use Codex's login."""
        config = owners_config(self.env)
        providers = as_object(config.get("model_providers"))
        provider = as_object(providers.get(as_text(config.get("model_provider"))))
        return {} if provider.get("requires_openai_auth") else provider

    def resume_command(self, session: str) -> Sequence[str]:
        return "codex", "resume", session

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        config: Json = {"features.default_mode_request_user_input": turn.role == "owner"}
        if turn.tools:
            config[f"mcp_servers.{TOOL_SERVER}"] = {
                "command": turn.tools[0],
                "args": turn.tools[1:],
                "default_tools_approval_mode": "approve",
                "tool_timeout_sec": 600,
            }
        return self._run(turn, config)

    async def _run(self, turn: Turn, config: Json) -> AsyncGenerator[Event, None]:
        argv = [*self.argv, "app-server", "-c", "features.unbounded_connection_retries=false"]
        env = self._guests.environment() if turn.role == "guest" else self.env
        writable = {turn.workdir, Path("/tmp"), Path(env.get("TMPDIR", "/tmp"))}
        litter = [folder / name for folder in writable for name in _LITTER]
        async with Process(
            argv, cwd=turn.workdir, env=env, role=turn.role, litter=litter
        ) as process:
            dialogue = _Dialogue(process, turn, config)
            try:
                async for message in process.messages():
                    yield (event := await dialogue.take(message))
                    if isinstance(event, Answer):
                        process.grace = 0
                        await process.release(_TIDIES_UP_WITHIN)
                        return
            except asyncio.CancelledError:
                await dialogue.interrupt()
                raise
            raise await process.failure()


class _Dialogue:
    """One turn's JSON-RPC exchange. Each of our requests has its step's name for an id."""

    def __init__(self, process: Process, turn: Turn, config: Json) -> None:
        self._process = process
        self._turn = turn
        self._config = config
        self._thread = ""
        self._running = ""
        """The id of the turn, from its start to its end."""
        self._answer = ""
        self._changes: dict[str, list[Json]] = {}
        client = {"name": "clawhold", "version": __version__}
        process.send({"id": "hello", "method": "initialize", "params": {"clientInfo": client}})

    async def take(self, message: Json) -> Event:
        match message:
            case {"id": request_id, "method": str(method)}:
                asked = self._respond(method, as_object(message.get("params")))
                self._process.send({"id": request_id, **await self._process.while_alive(asked)})
            case {"id": step, "error": {"message": str(error)}}:
                if step == "thread" and self._turn.session and _NO_SUCH_THREAD.search(error):
                    raise SessionLostError(error)
                raise HostError(error, cause_of(error))
            case {"id": "hello"}:
                self._process.send({"method": "initialized"})
                self._open_thread()
            case {"id": "thread", "result": {"thread": {"id": str(thread)}} as opened}:
                self._thread = thread
                self._start_turn()
                return SessionOpened(thread, as_text(opened.get("model")))
            # A sub-agent's thread reports here too, and its end is not the end of the turn.
            case {"method": str(method), "params": {"threadId": thread} as params}:
                return self._notice(method, params, is_ours=thread == self._thread)
        return Working()

    async def interrupt(self) -> None:
        """Have the turn saved now, so that the keeper need not wait for Codex's slow exit."""
        if not self._running:
            return
        process, params = self._process, {"threadId": self._thread, "turnId": self._running}
        process.send({"id": "interrupt", "method": "turn/interrupt", "params": params})
        with contextlib.suppress(TimeoutError, HostError):
            async with asyncio.timeout(process.grace):
                process.grace = 0
                async for message in process.messages():
                    match message:
                        case {"method": "turn/completed", "params": {"threadId": self._thread}}:
                            return

    def _open_thread(self) -> None:
        turn = self._turn
        approvals, sandbox = _POLICIES[turn.permissions]
        params: Json = {
            "cwd": str(turn.workdir),
            "approvalPolicy": approvals,
            "approvalsReviewer": "user",
            "sandbox": sandbox,
            "model": turn.model,
            "developerInstructions": turn.instructions,
            "config": self._config,
        }
        method = "thread/start"
        if turn.session:
            method = "thread/resume"
            params |= {"threadId": turn.session, "excludeTurns": True}
        self._process.send({"id": "thread", "method": method, "params": params})

    def _start_turn(self) -> None:
        images = [file.path for file in self._turn.files if file.image_type]
        content = [{"type": "localImage", "path": str(path)} for path in images]
        content.append({"type": "text", "text": self._turn.prompt})
        params = {"threadId": self._thread, "input": content}
        self._process.send({"id": "turn", "method": "turn/start", "params": params})

    def _notice(self, method: str, params: Mapping[str, object], *, is_ours: bool) -> Event:
        match method, params:
            case "item/started", {"item": {"type": "commandExecution", "command": str(command)}}:
                return Working(command)
            case "item/started", {
                "item": {"type": "fileChange", "id": str(item), "changes": edits}
            }:
                self._changes[item] = as_objects(edits)
                return Working(", ".join(as_text(edit.get("path")) for edit in self._changes[item]))
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)}} if is_ours:
                self._answer = text
            case "turn/started", {"turn": {"id": str(running)}} if is_ours:
                self._running = running
            case "error", {"willRetry": True}:
                return Retrying()
            case "turn/completed", {"turn": {"status": "completed"}} if is_ours:
                self._running = ""
                return Answer(self._answer)
            case "turn/completed", {"turn": dict(ended)} if is_ours:
                error = as_object(ended.get("error"))
                detail = as_text(error.get("message")) or f"The turn was {ended.get('status')}."
                raise HostError(
                    detail, cause_of(f"{json.dumps(error.get('codexErrorInfo'))} {detail}")
                )
        return Working()

    async def _respond(self, method: str, params: Json) -> Json:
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
