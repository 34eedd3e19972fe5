"""One running ACP agent: greeting it, opening its session, and prompting it."""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from clawhold.hosts.acp.launch import Scratch
from clawhold.hosts.acp.offer import Offer
from clawhold.hosts.acp.prompt import RunningPrompt
from clawhold.hosts.acp.sessions import list_sessions
from clawhold.hosts.acp.transport import ProcessTransport
from clawhold.hosts.acp.unasked import Consent
from clawhold.hosts.acp.watch import Watch
from clawhold.hosts.host import (
    TOOL_SERVER,
    Answer,
    Compacted,
    Event,
    HostError,
    Said,
    SessionLostError,
    Turn,
)
from clawhold.hosts.listing import Listed
from clawhold.hosts.policy import Permissions
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import cause_of

AUTH_REQUIRED = -32000
_NOT_FOUND = -32002
_INVALID_PARAMS = -32602
_NO_SUCH_SESSION = re.compile(
    r"\b(no( such| previous)?|unknown|invalid) (session|conversation|thread)"
    r"|(session|conversation|thread)[^:\n]{0,80}(not.?found|does not exist)",
    re.IGNORECASE,
)


class LoadError(HostError):
    """A session could not be loaded, and nothing shows that it is gone."""


class AcpAgent:
    """One agent process with one session in it. Its two public callbacks are the ACP client."""

    def __init__(self, process: Process, scratch: Scratch, starts_within: float) -> None:
        self.process = process
        self._scratch = scratch
        self._abilities = schema.AgentCapabilities()
        self.offer = Offer()
        self.trusts_folder = True
        self.has_addon = False
        """Whether the add-on that makes it ask was in force as its session opened."""
        self._starts_within = starts_within
        self._transport = ProcessTransport(process)
        self._connection = acp.connect_to_agent(cast(acp.Client, self), self._transport)
        self._opened_for: tuple[str, Path, Permissions] | None = None
        self._sees_images = False
        self._is_retired = False
        self._is_planning = False
        self._untold: list[str] = []
        """Why requests were refused. ACP has no place for that but the next prompt."""
        self._prompt: RunningPrompt | None = None
        """Set only during a prompt: loading a session replays its history as updates."""

    def can_go_on_with(self, turn: Turn) -> bool:
        is_alive = self.process.is_running and not self._is_retired
        return is_alive and self._opened_for == (turn.session, turn.workdir, turn.permissions)

    async def open(self, turn: Turn) -> str:
        if not self._opened_for:
            self._opened_for = await self._open(turn), turn.workdir, turn.permissions
            self.has_addon = self._scratch.addon_loaded.exists()
        session, offer = self._opened_for[0], self.offer
        if turn.model and offer.model_option and turn.model != offer.model:
            async with self._in_time("session/set_config_option"):
                await self._connection.set_config_option(
                    config_id=offer.model_option, session_id=session, value=turn.model
                )
            offer.model = turn.model
        return session

    async def sessions(self, folders: Sequence[Path | None]) -> list[Listed]:
        offers = self._abilities.session_capabilities
        if not offers or offers.list is None:
            return []
        async with self._in_time("session/list"):
            return [s for folder in folders for s in await list_sessions(self._connection, folder)]

    @contextlib.asynccontextmanager
    async def _in_time(self, method: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._starts_within):
                yield
        except TimeoutError:
            raise HostError(
                f"It did not answer {method} within {self._starts_within:g} s. Run it in a"
                " terminal to see whether it waits for something, such as a login."
            ) from None

    async def greet(self) -> str:
        """This comes first. Returns the name that the agent gives itself, if any."""
        try:
            async with asyncio.timeout(self._starts_within):
                hello = await self._connection.initialize(protocol_version=acp.PROTOCOL_VERSION)
        except TimeoutError:
            raise HostError(
                f"It did not speak ACP within {self._starts_within:g} s. Its command line may lack"
                " an argument, as in: --host acp -- opencode acp"
            ) from None
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            older = "the agent" if hello.protocol_version < acp.PROTOCOL_VERSION else "clawhold"
            raise HostError(
                f"It speaks version {hello.protocol_version} of ACP, and clawhold speaks version"
                f" {acp.PROTOCOL_VERSION}. Update {older}."
            )
        self._abilities = hello.agent_capabilities or self._abilities
        return hello.agent_info.name if hello.agent_info else ""

    async def _open(self, turn: Turn) -> str:
        able = self._abilities
        self._sees_images = bool(able.prompt_capabilities and able.prompt_capabilities.image)
        servers: list[Any] = []
        if turn.tools:
            program, *args = turn.tools
            servers.append(
                schema.McpServerStdio(name=TOOL_SERVER, command=program, args=args, env=[])
            )
        cwd = str(turn.workdir)
        if not turn.session:
            async with self._in_time("session/new"):
                opened = await self._connection.new_session(cwd=cwd, mcp_servers=servers)
            self.offer.read_options(opened.config_options)
            return opened.session_id
        offers = able.session_capabilities or schema.SessionCapabilities()
        if not able.load_session and offers.resume is None:
            raise SessionLostError("This agent cannot load a session.")
        connection = self._connection
        reopen = connection.load_session if able.load_session else connection.resume_session
        try:
            async with self._in_time("session/load" if able.load_session else "session/resume"):
                reopened = await reopen(cwd=cwd, session_id=turn.session, mcp_servers=servers)
        except ConnectionError:
            raise LoadError(str(await self.failure())) from None
        except HostError as error:
            raise LoadError(str(error)) from error
        except acp.RequestError as error:
            if error.code == AUTH_REQUIRED:
                raise
            if _names_a_lost_session(error) or (
                offers.list is not None and await self._does_not_list(turn.session, cwd)
            ):
                raise SessionLostError(words_of(error)) from error
            raise LoadError(words_of(error), cause_of(words_of(error))) from error
        self.offer.read_options(getattr(reopened, "config_options", None))
        return turn.session

    async def _does_not_list(self, session: str, cwd: str) -> bool:
        """For an agent whose error does not say that the session is unknown, as with OpenCode."""
        cursor = None
        with contextlib.suppress(acp.RequestError, HostError, ConnectionError, ValueError):
            async with self._in_time("session/list"):
                while True:
                    page = await self._connection.list_sessions(cwd=cwd, cursor=cursor)
                    if any(listed.session_id == session for listed in page.sessions):
                        break
                    if not (cursor := page.next_cursor):
                        return True
        return False

    async def prompt(self, turn: Turn, consent: Consent) -> AsyncGenerator[Event, None]:
        """The owner's words in a refusal get a further prompt, as part of the same turn."""
        assert self._opened_for
        session = self._opened_for[0]
        text = turn.prompt if turn.session else turn.full_prompt
        images = [
            schema.ImageContentBlock(type="image", data=file.as_base64(), mime_type=file.image_type)
            for file in turn.files
            if file.image_type and self._sees_images
        ]
        command, tokens = await self.offer.command_for(turn), self.offer.tokens
        had_prompt = not command
        while True:
            if not command:  # A command goes alone: all that follows it would be its arguments.
                text, self._untold = "\n\n".join([*self._untold, text]).rstrip(), []
            words = schema.TextContentBlock(type="text", text=command or _defused(text))
            blocks: list[Any] = [*images, words]
            watch = Watch(turn, self.process, consent, has_addon=self.has_addon)
            running = self._prompt = RunningPrompt(turn, session, watch)
            request = self._connection.prompt(session_id=session, prompt=blocks)
            try:
                async with contextlib.aclosing(running.events(request, self._cancel)) as events:
                    async for event in events:
                        if not isinstance(event, Answer):
                            yield event
                        elif not running.has_feedback:
                            if turn.compacts:
                                now = self.offer.tokens
                                yield Compacted(tokens, now if now != tokens else 0)
                            yield Answer(event.text, had_prompt=had_prompt)
                        elif event.text:
                            yield Said(event.text, "answer")
            finally:
                self._prompt = None
            self._untold += [f"Refused: {title}. {why.reason}" for title, why in running.refusals]
            if not running.has_feedback:
                return
            text, command, images = "", "", []

    def _cancel(self, session: str) -> None:
        params = {"sessionId": session}
        self.process.send({"jsonrpc": "2.0", "method": "session/cancel", "params": params})

    async def session_update(self, session_id: str, update: Any, **_: object) -> None:
        if isinstance(update, schema.CurrentModeUpdate):
            self._is_planning = update.current_mode_id == "plan"
        if not self._opened_for or session_id == self._opened_for[0]:
            self.offer.hear(update)
        if self._prompt:
            self._prompt.hear(session_id, update)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        is_allowed = self._prompt and await self._prompt.permits(
            tool_call, is_planning=self._is_planning
        )
        # Never "always": the agent would remember that past /new, and for more than this action.
        wanted = "allow_once" if is_allowed else "reject_once"
        for option in options:
            if option.kind == wanted and is_allowed is not None:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def failure(self) -> HostError:
        """Why the agent hung up. One that has closed its stdout and lives on is no use either."""
        if self._transport.error:
            return self._transport.error
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                return await self.process.failure()
        return HostError("It closed its connection.")

    async def kill(self) -> None:
        try:
            await self.process.__aexit__()
        finally:
            self._scratch.remove()
            await self._connection.close()

    async def retire(self) -> None:
        """End the agent, and leave what its finished turns started."""
        self._is_retired = True
        try:
            await self.process.release(patience=0)
        finally:
            await self.kill()


def words_of(error: acp.RequestError) -> str:
    return f"{error} {error.data or ''}".strip()


def _names_a_lost_session(error: acp.RequestError) -> bool:
    has_its_code = error.code in (_NOT_FOUND, _INVALID_PARAMS)
    return has_its_code or _NO_SUCH_SESSION.search(words_of(error)) is not None


def _defused(text: str) -> str:
    """Keep a leading slash from being run as one of the agent's own commands."""
    return f"Message: {text}" if text.lstrip().startswith("/") else text
