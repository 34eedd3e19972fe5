"""The features' tools. They work only while one of the owner's turns runs."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Iterable
from pathlib import Path

from clawhold import localsocket
from clawhold.bridge.plugin import Feature, OwnerTurn
from clawhold.bridge.tasks import Tasks
from clawhold.errors import ClawholdError, StoreError, ToolError
from clawhold.hosts.host import Event, ToolEnded, ToolStarted
from clawhold.lenient import Json
from clawhold.tools.server import McpServer, relay_command
from clawhold.tools.tool import Tool

_TURN_IS_OVER = "The turn is over, and its tools with it."
_ANNOUNCED_WITHIN = 1


class Toolbox:
    """Runs each tool call for the turn that the tools are lent to."""

    def __init__(
        self, features: Iterable[Feature], socket: Path, tasks: Tasks, log: logging.Logger
    ) -> None:
        server = McpServer(lambda: [tool.describe() for tool in self._tools.values()], self._call)
        self.answer_mcp = server.answer
        self._socket = socket
        self._is_listening = False
        # It outlasts the turns, because an ACP agent keeps its relay between them.
        self.listener = localsocket.Listener(socket, server.serve)
        self._features = features
        self._tasks = tasks
        self._log = log
        self._turn: OwnerTurn | None = None
        self._calls: set[asyncio.Task[str]] = set()
        self._announced: set[str] = set()
        """The calls, of any tool, that the host has reported and not yet ended."""
        self._has_caught_up = asyncio.Event()

    @functools.cached_property
    def _tools(self) -> dict[str, Tool[OwnerTurn]]:
        return {tool.name: tool for feature in self._features for tool in feature.tools()}

    @property
    def is_empty(self) -> bool:
        return not self._tools

    def follow(self, folder: Path) -> None:
        if self._turn:
            self._turn.workdir = folder

    def command(self) -> list[str]:
        """The command line of the relay that reaches these tools."""
        if not self._is_listening:
            self.listener.open()
            self._is_listening = True
        return relay_command(self._socket)

    def lend(self, turn: OwnerTurn) -> None:
        self._turn = turn
        self._announced.clear()
        self._has_caught_up.set()

    def see(self, event: Event) -> None:
        """Follow the host's output, which a call through the relay can overtake."""
        if isinstance(event, ToolStarted):
            self._announced.add(event.id)
        elif isinstance(event, ToolEnded):
            self._announced.discard(event.id)
        if self._announced:
            self._has_caught_up.set()
        else:
            self._has_caught_up.clear()

    def take_back(self) -> None:
        """Cancel the calls that are under way, and let no more through."""
        self._turn = None
        for call in self._calls:
            call.cancel()

    async def _in_order(self, tool: Tool[OwnerTurn], turn: OwnerTurn, arguments: Json) -> str:
        """Wait for the host to report the call, so that what the model said before goes first."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ANNOUNCED_WITHIN):
                await self._has_caught_up.wait()
        return await tool.call(turn, arguments)

    async def _call(self, name: str, arguments: Json) -> str:
        if not self._turn:
            raise ToolError(_TURN_IS_OVER)
        if name not in self._tools:
            raise ToolError(f"There is no such tool. These exist: {', '.join(self._tools)}.")
        self._log.info("owner chat: tool %r", name)
        call = self._tasks.spawn_watched(self._in_order(self._tools[name], self._turn, arguments))
        self._calls.add(call)
        try:
            await asyncio.wait([call])
        finally:
            self._calls.discard(call)
            call.cancel()
        if call.cancelled():
            raise ToolError(_TURN_IS_OVER)
        if not (error := call.exception()):
            return call.result()
        if isinstance(error, StoreError):
            self._tasks.crash(error)
        elif not isinstance(error, ClawholdError | OSError):
            self._log.error("the tool %r raised %s", name, type(error).__name__)
        raise ToolError(str(error))
