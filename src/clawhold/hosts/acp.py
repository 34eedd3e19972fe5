"""Any agent that speaks the Agent Client Protocol. Slow to start, so it is kept between turns."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from clawhold.errors import SetupError
from clawhold.hosts.host import (
    TOOL_SERVER,
    Action,
    Answer,
    Event,
    HostError,
    SessionLostError,
    SessionOpened,
    Setup,
    Turn,
    Working,
)
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost, cause_of
from clawhold.hosts.showing import as_diff, as_fields
from clawhold.lenient import Json, as_object, as_objects, as_text

_READING_KINDS = ("read", "search", "think")
_AUTH_REQUIRED = -32000


class AcpHost(ProgramHost):
    keeps_instructions = streams = mounts_tools = True
    moves_sessions = False

    def __init__(
        self, argv: Sequence[str], *, idle_for: float = 600, starts_within: float = 60
    ) -> None:
        super().__init__(argv)
        self.name = Path(argv[0]).name
        self._idle_for = idle_for
        self._starts_within = starts_within
        self._kept: dict[str, tuple[_Agent, asyncio.Task[None]]] = {}
        """Each conversation's idle agent, with the task that will drop it."""

    async def prepare(self, setup: Setup) -> Sequence[str]:
        if setup.guests:
            raise SetupError(
                "An ACP agent cannot be locked down for guests: the protocol has no way to take"
                " its tools away. Run without --friends and --groups, or use claude or codex."
            )
        await super().prepare(setup)
        if setup.permissions == "full":
            return ()
        return [f"--permissions only covers what {self.name} is itself configured to ask about."]

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        agent = self._take(turn.conversation)
        if agent and not agent.can_go_on_with(turn):
            await agent.retire()
            agent = None
        async with contextlib.AsyncExitStack() as unless_kept:
            if not agent:
                process = await Process(self.argv, cwd=turn.workdir, env=self.env).__aenter__()
                agent = _Agent(process, self._starts_within)
            unless_kept.push_async_callback(agent.kill)
            try:
                yield SessionOpened(await agent.open(turn))
                async with contextlib.aclosing(agent.prompt(turn)) as events:
                    async for event in events:
                        yield event
            except acp.RequestError as error:
                detail = f"{error} {error.data or ''}".strip()
                is_logged_out = error.code == _AUTH_REQUIRED
                raise HostError(detail, cause_of("401" if is_logged_out else detail)) from error
            except ConnectionError:
                raise await agent.failure() from None
            unless_kept.pop_all()
        agent.process.spare_leftovers()
        self._kept[turn.conversation] = agent, asyncio.create_task(self._drop_when_idle(agent))

    async def forget(self, conversation: str) -> None:
        if agent := self._take(conversation):
            await agent.retire()

    async def close(self) -> None:
        await asyncio.gather(*map(self.forget, list(self._kept)))

    def _take(self, conversation: str) -> "_Agent | None":
        if conversation not in self._kept:
            return None
        agent, dropping = self._kept.pop(conversation)
        dropping.cancel()
        return agent

    async def _drop_when_idle(self, agent: "_Agent") -> None:
        await asyncio.sleep(self._idle_for)
        await agent.retire()


class _Agent:
    """One agent process with one session in it. Its two public callbacks are the ACP client."""

    def __init__(self, process: Process, starts_within: float) -> None:
        self.process = process
        self._starts_within = starts_within
        self._connection = acp.connect_to_agent(
            cast(acp.Client, self), process.stdin, process.stdout
        )
        self._opened_for: tuple[str, Path] | None = None
        self._sees_images = False
        self._is_retired = False
        self._turn: Turn | None = None
        """Set only during a prompt: loading a session replays its history as updates."""
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._text: list[str] = []
        self._calls: dict[str, Json] = {}

    def can_go_on_with(self, turn: Turn) -> bool:
        is_alive = self.process.is_running and not self._is_retired
        return is_alive and self._opened_for == (turn.session, turn.workdir)

    async def open(self, turn: Turn) -> str:
        if not self._opened_for:
            self._opened_for = await self.process.while_alive(self._open(turn)), turn.workdir
        return self._opened_for[0]

    async def _greet(self) -> schema.AgentCapabilities:
        try:
            async with asyncio.timeout(self._starts_within):
                hello = await self._connection.initialize(protocol_version=acp.PROTOCOL_VERSION)
        except TimeoutError:
            raise HostError(
                f"It did not speak ACP within {self._starts_within:g} s. Its command line may lack"
                " an argument, as in: --host acp -- opencode acp"
            ) from None
        return hello.agent_capabilities or schema.AgentCapabilities()

    async def _open(self, turn: Turn) -> str:
        able = await self._greet()
        self._sees_images = bool(able.prompt_capabilities and able.prompt_capabilities.image)
        servers: list[Any] = []
        if turn.tools:
            program, *args = turn.tools
            servers.append(
                schema.McpServerStdio(name=TOOL_SERVER, command=program, args=args, env=[])
            )
        cwd = str(turn.workdir)
        if not turn.session:
            return (await self._connection.new_session(cwd=cwd, mcp_servers=servers)).session_id
        if not able.load_session:
            raise SessionLostError("This agent cannot load a session.")
        try:
            await self._connection.load_session(
                cwd=cwd, session_id=turn.session, mcp_servers=servers
            )
        except acp.RequestError as error:
            if error.code == _AUTH_REQUIRED:
                raise
            raise SessionLostError(str(error)) from error  # An unknown id has no code of its own.
        return turn.session

    async def prompt(self, turn: Turn) -> AsyncGenerator[Event, None]:
        assert self._opened_for
        text = turn.prompt if turn.session else turn.full_prompt
        blocks: list[Any] = [schema.TextContentBlock(type="text", text=_defused(text))]
        blocks[:0] = [
            schema.ImageContentBlock(type="image", data=file.as_base64(), mime_type=file.image_type)
            for file in turn.files
            if file.image_type and self._sees_images
        ]
        self._turn, self._text, self._calls = turn, [], {}
        request = self._connection.prompt(session_id=self._opened_for[0], prompt=blocks)
        ending = asyncio.create_task(self.process.while_alive(request))
        ending.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            while event := await self._events.get():
                yield event
            if (reason := ending.result().stop_reason) in ("cancelled", "refusal"):
                raise HostError(f"It ended the turn with: {reason}")
            yield Answer("".join(self._text))
        finally:
            self._turn = None
            ending.cancel()

    async def session_update(self, session_id: str, update: Any, **_: object) -> None:
        if not self._turn:
            return
        activity = ""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._text.append(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                activity = as_text(self._note(update).get("title"))
                if isinstance(update, schema.ToolCallStart):
                    self._text.clear()  # What came before a tool call was not the answer yet.
        self._events.put_nowait(Working(activity))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        # Never "always": the agent would remember that past /new, and for more than this action.
        wanted = "allow_once" if await self._permits(self._note(tool_call)) else "reject_once"
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def _permits(self, call: Json) -> bool:
        if not self._turn:
            return False
        if self._turn.permissions == "ask":
            return await self._turn.owner.approve(_describe(call))
        return self._turn.permissions == "full" or call.get("kind") in _READING_KINDS

    def _note(self, update: Any) -> Json:
        """Merge an update into what is known of its tool call: each only says what changed."""
        call = self._calls.setdefault(update.tool_call_id, {})
        call |= {key: value for key, value in update.model_dump().items() if value}
        return call

    async def failure(self) -> HostError:
        """Why the agent hung up. One that has closed its stdout and lives on is no use either."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                return await self.process.failure()
        return HostError("It closed its connection.")

    async def kill(self) -> None:
        try:
            await self.process.__aexit__()
        finally:
            await self._connection.close()

    async def retire(self) -> None:
        """End the agent, and leave what its finished turns started."""
        self._is_retired = True
        try:
            await self.process.release(patience=0)
        finally:
            await self.kill()


def _defused(text: str) -> str:
    """Keep a leading slash from being run as one of the agent's own commands."""
    return f"Message: {text}" if text.lstrip().startswith("/") else text


def _describe(call: Json) -> Action:
    given = as_object(call.get("raw_input"))
    if call.get("kind") == "execute" and (command := as_text(given.get("command"))):
        folder = given.get("workdir") or given.get("cwd")
        return Action("run", f"{command}\n# in {folder}" if folder else command)
    diffs = [
        as_diff(part["path"], part["old_text"] or "", part["new_text"])
        for part in as_objects(call.get("content"))
        if part.get("type") == "diff"
    ]
    if diffs:
        return Action("change", "\n".join(diffs))
    return Action("use", as_fields(as_text(call.get("title")), given))
