"""The nursery process, and the MCP server that it forks ahead of each relay."""

import asyncio
import gc
import os
import select
import shutil
import signal
import socket
import sys
from pathlib import Path
from typing import NoReturn

from mcp import Client
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from clawhold import localsocket
from clawhold._version import __version__
from clawhold.errors import ClawholdError, NotRunningError

_HOST_STARTS_WITHIN = 0.5


class Tools:
    """The docstrings here are what the model reads."""

    bridge = Path()

    async def send_file(self, path: str) -> str:
        """Send a file or image from inside the working folder to your owner's chat."""
        return await self._pass_on(tool="send_file", path=path)

    async def send_message(self, text: str) -> str:
        """Send your owner a message now, while you go on working. Not for your final reply."""
        return await self._pass_on(tool="send_message", text=text)

    async def react(self, emoji: str) -> str:
        """React with one emoji to the message that you are answering."""
        return await self._pass_on(tool="react", emoji=emoji)

    async def settings(
        self, model: str = "", project: str = "", progress: str = "", language: str = ""
    ) -> str:
        """Read your settings, or change those that you name, when your owner asks for it.

        model: a model's name. project: the name of a configured folder. progress: off, brief or
        full. language: a tag such as es. The value "default" undoes a change.
        """
        given = {"model": model, "project": project, "progress": progress, "language": language}
        return await self._pass_on(tool="settings", changes={k: v for k, v in given.items() if v})

    async def _pass_on(self, **call: object) -> str:
        try:
            return str((await localsocket.request(self.bridge, call))["text"])
        except NotRunningError:
            raise ToolError("The turn is over, and its tools with it.") from None
        except ClawholdError as error:
            raise ToolError(str(error)) from None


def _rehearse(server: MCPServer) -> None:
    """Go through a handshake, in which `mcp` and anyio do the rest of their setting up."""

    async def shake_hands() -> None:
        async with Client(server, mode="legacy") as client:
            await client.list_tools()

    asyncio.run(shake_hands())


def _become_server(server: MCPServer, tools: Tools, listener: socket.socket, idle: int) -> NoReturn:
    """Stand by for a relay, close `idle` to say that one has come, and serve it."""

    async def serve() -> None:
        # The relay is a process of the turn, so whatever ends the turn ends this server too.
        asyncio.get_running_loop().add_reader(relay, os._exit, 0)
        await server.run_stdio_async()

    try:
        _rehearse(server)  # Again, for a fork must copy each page that it touches.
        if not _wait_for(listener):
            os._exit(0)
        relay, _ = listener.accept()
        listener.close()
        os.close(idle)
        address, stdio, _, _ = socket.recv_fds(relay, 2**12, 2)
        tools.bridge = Path(os.fsdecode(address))
        for number, end in enumerate(stdio):
            os.dup2(end, number)
        asyncio.run(serve())
    finally:
        os._exit(0)


def _wait_for(source: socket.socket | int, seconds: float | None = None) -> bool:
    """Wait until `source` can be read or the time is up. False if the bridge has gone."""
    return sys.stdin not in select.select([sys.stdin, source], [], [], seconds)[0]


def _report_ready() -> None:
    nothing = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nothing, sys.stdout.fileno())
    os.close(nothing)


def main(listener: socket.socket) -> None:
    tools, server = Tools(), MCPServer("clawhold", version=__version__, log_level="CRITICAL")
    for tool in (tools.send_file, tools.send_message, tools.react, tools.settings):
        server.add_tool(tool, structured_output=False)
    _rehearse(server)
    gc.freeze()  # Or each fork's first collection would copy every page.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    _report_ready()
    while True:
        taken, idle = os.pipe()
        if os.fork() == 0:
            _become_server(server, tools, listener, idle)
        os.close(idle)
        # The next fork can wait until the host has started, unless another relay wants it.
        if not (_wait_for(taken) and _wait_for(listener, _HOST_STARTS_WITHIN)):
            break
        os.close(taken)
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
