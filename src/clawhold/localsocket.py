"""A Unix socket that only this user can open, and one JSON request and its answer over it."""

import asyncio
import contextlib
import json
import socket
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from clawhold.errors import ClawholdError, NotRunningError
from clawhold.lenient import Json, read_object, well_formed
from clawhold.piecewise import read_line

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_LONGEST_ADDRESS = 100
_LONGEST_LINE = 16 * 2**20
_TOO_LARGE = "That is too much text. Put it into a file, and give that or its path."


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address is limited to about 100 bytes, so a deep one is reached by a link."""
    if len(bytes(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as near:
        Path(near, "to").symlink_to(path.parent)
        yield f"{near}/to/{path.name}"


class Listener:
    """Serves each connection in a task of its own. Its folder must be private."""

    def __init__(self, path: Path, serve: Serve) -> None:
        self.path = path
        self._serve = serve
        self._listener: socket.socket | None = None
        self._calls: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        self.path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.setblocking(False)
        with _address(self.path) as address:
            self._listener.bind(address)
        self.path.chmod(0o600)
        self._listener.listen()
        asyncio.get_running_loop().add_reader(self._listener, self._accept, self._listener)

    async def close(self) -> None:
        """Stop listening, and end the calls that are under way."""
        if self._listener:
            asyncio.get_running_loop().remove_reader(self._listener)
            self._listener.close()
            self._listener = None
            self.path.unlink(missing_ok=True)
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection, _ = listener.accept()
            call = asyncio.create_task(self._attend(connection))
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)

    async def _attend(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=_LONGEST_LINE)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            await self._serve(reader, writer)
            await writer.drain()


def answering(answer: Callable[[Json], Awaitable[Json]]) -> Serve:
    """Serve one `request`. A `ClawholdError` in `answer` is raised at the other end."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            question, is_cut = await read_line(await reader.readline())
            response = {"error": _TOO_LARGE} if is_cut else await answer(question)
        except (ClawholdError, OSError, ValueError) as error:
            response = {"error": str(error)}
        writer.write(json.dumps(response).encode() + b"\n")

    return serve


async def request(path: Path, question: Json) -> Json:
    asked = well_formed(json.dumps(question, ensure_ascii=False)).encode() + b"\n"
    if len(asked) > _LONGEST_LINE:
        raise ClawholdError(_TOO_LARGE)
    try:
        with _address(path) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=_LONGEST_LINE)
        with contextlib.closing(writer):
            writer.write(asked)
            line = await reader.readline()
    except OSError:
        line = b""
    if not line:
        raise NotRunningError("The bridge is not running. Start it with: clawhold run")
    if "error" in (answer := read_object(line)):
        raise ClawholdError(answer["error"])
    return answer
