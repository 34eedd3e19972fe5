"""A function's process: it imports the function, and calls it for each turn that it is sent."""

import asyncio
import itertools
import multiprocessing.spawn
import os
import pickle
import threading
import traceback
from pathlib import Path
from typing import Any

from clawhold.hosts.asking import REFUSED, Action, Choice, Decision, Owner
from clawhold.hosts.host import Cause, HostError, Turn
from clawhold.hosts.own_process import wire
from clawhold.hosts.responding import Respond, reply_of


class Line:
    """Takes stdin and stdout for itself, so that `input` and `print` cannot disturb it."""

    def __init__(self) -> None:
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def tell(self, *message: object) -> None:
        self._out.write(wire.packed(*message))
        self._out.flush()

    def hear(self) -> Any:
        if not (head := self._in.read(wire.HEAD)):
            os._exit(0)  # The bridge is gone.
        return pickle.loads(self._in.read(int.from_bytes(head)))


class Remote(Owner):
    """One turn's chat and owner, which are in the bridge."""

    _numbers = itertools.count()

    def __init__(self, line: Line) -> None:
        self._line = line
        self._calls: dict[int, asyncio.Future[Any]] = {}
        self._is_over = False

    async def send(self, text: str, file: Path | None, quoted_id: str) -> bool:
        return await self._call("_send", str(text), file and file.absolute(), quoted_id) or False

    async def react(self, emoji: str, message_id: str) -> bool:
        return await self._call("_react", str(emoji), message_id) or False

    async def ask(self, question: Action | Choice) -> Decision:
        return await self._call("ask", question) or REFUSED

    async def approve(self, action: Action) -> bool:
        return (await self.ask(action)).is_granted

    async def choose(self, choice: Choice) -> list[str]:
        return list((await self.ask(choice)).chosen)

    def take_result(self, number: int, value: object, error: Exception | None) -> None:
        if (call := self._calls.get(number)) and not call.done():
            call.set_exception(error) if error else call.set_result(value)

    def close(self) -> None:
        """What the turn left running gets nothing more through."""
        self._is_over = True
        for number in self._calls:
            self.take_result(number, None, None)

    async def _call(self, method: str, *arguments: object) -> Any:
        if self._is_over:
            return None
        number = next(self._numbers)
        self._line.tell("call", number, method, arguments)
        call = self._calls[number] = asyncio.get_running_loop().create_future()
        try:
            return await call
        finally:
            del self._calls[number]
            if call.cancelled():
                self._line.tell("withdraw", number)


async def answer(respond: Respond, fields: dict[str, Any], remote: Remote) -> tuple[object, ...]:
    turn = Turn(**fields, owner=remote, _send=remote.send, _react=remote.react)
    try:
        return "answer", await reply_of(respond, turn)
    except HostError as error:
        return "failure", str(error), error.cause, error.until
    except Exception as error:
        traceback.print_exc()
        return "failure", f"{type(error).__name__}: {error}", Cause.CRASH, None
    finally:
        remote.close()


async def serve(line: Line, respond: Respond) -> None:
    loop, remote = asyncio.get_running_loop(), Remote(line)
    turns: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    def take(kind: str, *content: Any) -> None:
        turns.put_nowait(*content) if kind == "turn" else remote.take_result(*content)

    def listen() -> None:
        while True:
            loop.call_soon_threadsafe(take, *line.hear())

    threading.Thread(target=listen, daemon=True).start()
    line.tell("ready")
    while True:
        fields = await turns.get()
        remote = Remote(line)
        line.tell(*await answer(respond, fields, remote))


def main() -> None:
    line = Line()
    try:
        how_to_import, pickled = line.hear()
        os.environ[wire.IMPORTING] = "1"
        multiprocessing.spawn.prepare(how_to_import)
        respond = pickle.loads(pickled)
        del os.environ[wire.IMPORTING]
        asyncio.run(serve(line, respond))
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # Python would wait for the function's threads, and the bridge with it.
