"""The server's side of MCP, as far as tools need it: in this process, or through the relay."""

import asyncio
import itertools
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import msgspec

from clawhold._version import __version__
from clawhold.errors import ToolError
from clawhold.hosts.host import TOOL_SERVER
from clawhold.lenient import Json, as_object, as_text
from clawhold.piecewise import read_line

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
_INVALID = {"code": -32600, "message": "Send one request a line. Batches are not supported."}
_NO_JSON = {"code": -32700, "message": "Parse error"}
_PROGRESS_EVERY = 15

_Running = dict[str, asyncio.Task[object] | None]
"""One client's open requests, by their ids."""


def relay_command(socket: Path) -> list[str]:
    """The command line of a stdio server that passes everything on to `socket`."""
    return [sys.executable, "-IS", str(Path(__file__).with_name("relay.py")), str(socket)]


class McpServer:
    """Answers a client's messages. A `ToolError` from `call` is shown to the model."""

    def __init__(
        self, describe: Callable[[], Sequence[Json]], call: Callable[[str, Json], Awaitable[str]]
    ) -> None:
        self._describe = describe
        self._call = call
        self._running: _Running = {}

    async def answer(self, message: Json) -> Json | None:
        """Return the response to a request, and None for a notification.

        If the client gives the request up, the task that awaits this is cancelled.
        """
        return await self._answer(message, self._running)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve one relay. Each request is a task, for a tool may wait for the owner."""
        running: _Running = {}

        def send(message: Json) -> None:
            writer.write(json.dumps(message).encode() + b"\n")

        async def answer(message: Json) -> Json | None:
            reporting = requests.create_task(_report_progress(message, send))
            try:
                return await self._answer(message, running)
            finally:
                reporting.cancel()

        async def respond(line: bytes, message: Json) -> None:
            if response := await answer(message) if message else _refusal(line):
                send(response)

        async with asyncio.TaskGroup() as requests:
            async for line in reader:
                message, _ = await read_line(line)
                await asyncio.sleep(0)  # A flood of requests is read without any wait.
                requests.create_task(respond(line, message))

    async def _answer(self, message: Json, running: _Running) -> Json | None:
        params = as_object(message.get("params"))
        is_cancellation = message.get("method") == "notifications/cancelled"
        if is_cancellation and (task := running.get(str(params.get("requestId")))):
            task.cancel()
        if "method" not in message and not message.keys() & {"result", "error"}:
            return _error(message.get("id"), _INVALID)
        if "id" not in message or "method" not in message:
            return None
        running[key := str(message["id"])] = asyncio.current_task()
        try:
            result = await self._result(message["method"], params)
        finally:
            running.pop(key, None)
        if result is None:
            return _error(message["id"], _NO_SUCH_METHOD)
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    async def _result(self, method: object, params: Json) -> Json | None:
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                return {
                    "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": TOOL_SERVER, "version": __version__},
                }
            case "ping":
                return {}
            case "tools/list":
                return {"tools": self._describe()}
            case "tools/call":
                name, arguments = as_text(params.get("name")), as_object(params.get("arguments"))
                try:
                    text, is_error = await self._call(name, arguments), False
                except ToolError as error:
                    text, is_error = str(error), True
                return {"content": [{"type": "text", "text": text}], "isError": is_error}
        return None


def _refusal(line: bytes) -> Json | None:
    """For a line that holds no request at all."""
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return _error(None, _NO_JSON) if line.strip() else None
    return _error(None, _INVALID)


def _error(request_id: object, error: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


async def _report_progress(request: Json, send: Callable[[Json], None]) -> None:
    """OpenCode gives a call up after a silent minute, and the owner may take longer to answer."""
    token = as_object(as_object(request.get("params")).get("_meta")).get("progressToken")
    if token is None:
        return
    for count in itertools.count(1):
        await asyncio.sleep(_PROGRESS_EVERY)
        params = {"progressToken": token, "progress": count}
        send({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
