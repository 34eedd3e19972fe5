"""An MCP server that starts beside its host, for a host that lets its client carry the messages.

Left to launch the server itself, a host would first start up, and then wait for it.
"""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence

from clawhold.lenient import Json, read_object

Exchange = Callable[[Json], Awaitable[Json]]
"""From a JSON-RPC message to its response. A notification gets an empty result."""

_GONE = {"code": -32603, "message": "The tools are not available."}
_LONGEST_LINE = 2**24


@contextlib.asynccontextmanager
async def mounted(argv: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Exchange]:
    """It needs no keeper: it starts nothing, and ends when its stdin closes."""
    server, pipe = None, asyncio.subprocess.PIPE
    if argv:
        server = await asyncio.create_subprocess_exec(
            *argv, env=env, stdin=pipe, stdout=pipe, limit=_LONGEST_LINE
        )

    async def exchange(message: Json) -> Json:
        response = {"jsonrpc": "2.0", "id": message.get("id", 0)}
        if server and server.stdin and server.stdout:
            server.stdin.write(json.dumps(message).encode() + b"\n")
            if "id" not in message:
                return {**response, "result": {}}
            async for line in server.stdout:
                if (answer := read_object(line)).get("id") == message["id"]:
                    return answer
        return {**response, "error": _GONE}

    try:
        yield exchange
    finally:
        if server and server.stdin:
            server.stdin.close()
            with contextlib.suppress(ProcessLookupError):
                server.kill()
