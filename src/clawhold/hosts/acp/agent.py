"""One running ACP agent: greeting it, opening its session, and prompting it."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path

from clawhold.hosts.acp.connection import Connection, NoAnswerError
from clawhold.hosts.acp.launch import Scratch
from clawhold.hosts.acp.offer import Offer
from clawhold.hosts.acp.prompt import RunningPrompt
from clawhold.hosts.acp.sessions import SavedSessions
from clawhold.hosts.acp.unasked import Consent
from clawhold.hosts.acp.watch import Watch
from clawhold.hosts.host import TOOL_SERVER, Answer, Compacted, Event, HostError, Said, Turn
from clawhold.hosts.policy import Permissions
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json, as_count, as_object, as_text

_VERSION = 1


class AcpAgent:
    """One agent process with one session in it."""

    def __init__(self, process: Process, scratch: Scratch, starts_within: float) -> None:
        self.process = process
        self._scratch = scratch
        self.offer = Offer()
        self.trusts_folder = True
        self.has_addon = False
        """Whether the add-on that makes it ask was in force as its session opened."""
        self._connection = Connection(process, starts_within, self._hear, self._ask)
        self.sessions = SavedSessions(self._connection, {})
        self._opened_for: tuple[str, Path, Permissions] | None = None
        self._sees_images = False
        self._is_retired = False
        self._is_planning = False
        self._untold: list[str] = []
        """Why requests were refused. ACP has no place for that but the next prompt."""
        self._prompt: RunningPrompt | None = None
        """Set only during a prompt: loading a session replays its history as updates."""

    def can_go_on_with(self, turn: Turn) -> bool:
        is_alive = self.process.is_running and not (self._is_retired or self._connection.failure)
        return is_alive and self._opened_for == (turn.session, turn.workdir, turn.permissions)

    async def open(self, turn: Turn) -> str:
        if not self._opened_for:
            self._opened_for = await self._open(turn), turn.workdir, turn.permissions
            self.has_addon = self._scratch.addon_loaded.exists()
        session, offer = self._opened_for[0], self.offer
        if turn.model and offer.model_option and turn.model != offer.model:
            choice = {"sessionId": session, "configId": offer.model_option, "value": turn.model}
            await self._connection.call("session/set_config_option", choice)
            offer.model = turn.model
        return session

    async def greet(self) -> str:
        """This comes first. Returns the name that the agent gives itself, if any."""
        params = {"protocolVersion": _VERSION, "clientCapabilities": {}}
        try:
            hello = await self._connection.call("initialize", params)
        except NoAnswerError:
            raise HostError(
                f"It did not speak ACP within {self._connection.answers_within:g} s. Its command"
                " line may lack an argument, as in: --host acp -- opencode acp"
            ) from None
        if (version := as_count(hello.get("protocolVersion"))) != _VERSION:
            raise HostError(
                f"It speaks version {version} of ACP, and clawhold speaks version {_VERSION}."
                f" Update {'the agent' if version < _VERSION else 'clawhold'}."
            )
        abilities = as_object(hello.get("agentCapabilities"))
        self.sessions = SavedSessions(self._connection, abilities)
        self._sees_images = as_object(abilities.get("promptCapabilities")).get("image") is True
        return as_text(as_object(hello.get("agentInfo")).get("name"))

    async def _open(self, turn: Turn) -> str:
        servers: list[Json] = []
        if turn.tools:
            program, *args = turn.tools
            servers.append({"name": TOOL_SERVER, "command": program, "args": args, "env": []})
        if turn.session:
            opened = await self.sessions.load(turn.session, turn.workdir, servers)
        else:
            params = {"cwd": str(turn.workdir), "mcpServers": servers}
            opened = await self._connection.call("session/new", params)
        if not (session := turn.session or as_text(opened.get("sessionId"))):
            raise HostError("It opened a session without an id, which is not valid ACP.")
        self.offer.read_options(opened)
        return session

    async def prompt(self, turn: Turn, consent: Consent) -> AsyncGenerator[Event, None]:
        """The owner's words in a refusal get a further prompt, as part of the same turn."""
        assert self._opened_for
        session = self._opened_for[0]
        text = turn.prompt if turn.session else turn.full_prompt
        images = [
            {"type": "image", "data": file.as_base64(), "mimeType": file.image_type}
            for file in turn.files
            if file.image_type and self._sees_images
        ]
        command, tokens = await self.offer.command_for(turn), self.offer.tokens
        had_prompt = not command
        while True:
            if not command:  # A command goes alone: all that follows it would be its arguments.
                text, self._untold = "\n\n".join([*self._untold, text]).rstrip(), []
            blocks = [*images, {"type": "text", "text": command or _as_plain_text(text)}]
            watch = Watch(turn, self.process, consent, has_addon=self.has_addon)
            running = self._prompt = RunningPrompt(turn, session, watch)
            try:
                async with contextlib.aclosing(running.events(self._connection, blocks)) as events:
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

    def _hear(self, params: Json) -> None:
        session, update = as_text(params.get("sessionId")), as_object(params.get("update"))
        if update.get("sessionUpdate") == "current_mode_update":
            self._is_planning = update.get("currentModeId") == "plan"
        if not self._opened_for or session == self._opened_for[0]:
            self.offer.hear(update)
            self.sessions.hear(update)
        if self._prompt:
            self._prompt.hear(session, update)

    def _ask(self, request: Json) -> asyncio.Future[Json]:
        if self._prompt and not self._prompt.is_over:
            return self._prompt.ask(request, is_planning=self._is_planning)
        nobody_to_ask: asyncio.Future[Json] = asyncio.Future()
        nobody_to_ask.cancel()
        return nobody_to_ask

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


def _as_plain_text(text: str) -> str:
    """Keep a leading slash from being run as one of the agent's own commands."""
    return f"Message: {text}" if text.lstrip().startswith("/") else text
