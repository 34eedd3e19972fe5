"""The bridge's side: one process for each conversation, which a stop ends with all it started."""

import asyncio
import contextlib
import dataclasses
import os
import pickle
import sys
import uuid
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any

from clawhold.errors import ClawholdError, SetupError
from clawhold.hosts.host import Answer, Event, Host, HostError, SessionOpened, Setup, Turn
from clawhold.hosts.own_process import wire
from clawhold.hosts.process.process import Process, environment
from clawhold.hosts.responding import Respond, name_of, refuse_unfit

_PROGRAM = "from clawhold.hosts.own_process.child import main; main()"
_STAYS_IN_BRIDGE = ("owner", "follow_ups", "answer_mcp", "_")
"""How the names begin of a turn's fields that are no plain values."""
_OTHER_GUESTS = 3
"""How many keep their idle process when one more writes. Strangers must not fill the memory."""


class ProcessHost(Host):
    """Runs `respond` in a process for each conversation, so a stop ends its threads and children.

    That process imports `respond`, and lasts until a stop or `/new`. What it prints goes to stderr.
    """

    remembers = False

    def __init__(self, respond: Respond) -> None:
        self._respond = respond
        self._spare: _Child | None = None
        """Has begun its imports, so that the next conversation need not wait for them."""
        self._idle: dict[str, _Child] = {}
        """By conversation, the longest idle first."""

    async def prepare(self, setup: Setup) -> Sequence[str]:
        self._spare = await self._start()
        try:
            await self._spare.until_ready()
        except HostError as error:
            raise SetupError(
                f"A new process could not import {name_of(self._respond)}. Define it at the top of"
                ' a file, and start the agent only under `if __name__ == "__main__":`.'
                f"\n{error}"
            ) from None
        return ()

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        if not turn.session:
            yield (opened := SessionOpened(str(uuid.uuid4())))
            turn = dataclasses.replace(turn, session=opened.id)
        if turn.role == "guest":
            await self._make_room_for(turn.conversation)
        child = await self._child_for(turn.conversation)
        try:
            reply = await child.answer(turn)
        except BaseException:
            await self._replace(child)
            raise
        self._idle[turn.conversation] = child
        if isinstance(reply, HostError):
            raise reply
        yield Answer(reply)

    async def forget(self, conversation: str) -> None:
        if child := self._idle.pop(conversation, None):
            await self._replace(child)

    async def close(self) -> None:
        children = [*self._idle.values(), *filter(None, [self._spare])]
        self._idle, self._spare = {}, None
        await asyncio.gather(*(child.end() for child in children))

    async def _make_room_for(self, guest: str) -> None:
        others = [key for key, each in self._idle.items() if each.is_guests and key != guest]
        surplus = [self._idle.pop(key) for key in others[:-_OTHER_GUESTS]]
        await asyncio.gather(*(child.end() for child in surplus))

    async def _child_for(self, conversation: str) -> "_Child":
        if not (child := self._idle.pop(conversation, None)):
            child, self._spare = self._spare, None
        if child and child.is_running:
            return child
        if child:
            await child.end()
        return await self._start()

    async def _replace(self, child: "_Child") -> None:
        await child.end()
        self._spare = self._spare or await self._start()

    async def _start(self) -> "_Child":
        if wire.IMPORTING in os.environ:
            raise SetupError("The program starts its agent also when it is only imported.")
        refuse_unfit(self._respond)
        try:
            pickled = pickle.dumps(self._respond)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise SetupError(
                f"Another process cannot import {name_of(self._respond)} ({error})."
                " Define it with `def` or `async def` at the top of a file."
            ) from None
        await (child := _Child()).start(_how_to_import(pickled), pickled)
        return child


class _Child:
    """One process that has the function."""

    def __init__(self) -> None:
        self.is_guests = False
        self._is_ready = False
        argv = sys.executable, "-P", "-u", "-c", _PROGRAM
        self._process = Process(argv, cwd=Path.cwd(), env=environment(), on_stderr=_pass_on)

    @property
    def is_running(self) -> bool:
        return self._process.is_running

    async def start(self, *order: object) -> None:
        await self._process.__aenter__()
        self._tell(*order)

    async def end(self) -> None:
        await self._process.__aexit__()

    async def until_ready(self) -> None:
        if not self._is_ready:
            await self._hear()
            self._is_ready = True

    async def answer(self, turn: Turn) -> str | HostError:
        """Returns the function's failure, after which the process can go on, and raises its own."""
        self.is_guests = turn.role == "guest"
        await self.until_ready()
        self._tell(
            "turn", {k: v for k, v in vars(turn).items() if not k.startswith(_STAYS_IN_BRIDGE)}
        )
        calls: dict[int, asyncio.Task[None]] = {}
        try:
            while True:
                match await self._hear():
                    case "call", number, method, arguments:
                        call = self._serve(turn, number, method, arguments)
                        calls[number] = asyncio.create_task(call)
                    case "withdraw", number if number in calls:
                        calls.pop(number).cancel()
                    case "answer", text:
                        return str(text)
                    case "failure", detail, cause, until:
                        return HostError(detail, cause, until=until)
        finally:
            for task in calls.values():
                task.cancel()

    async def _serve(self, turn: Turn, number: int, method: str, arguments: Sequence[Any]) -> None:
        try:
            result = await getattr(turn.owner if method == "ask" else turn, method)(*arguments)
        except Exception as error:
            self._tell("result", number, None, _portable(error))
        else:
            self._tell("result", number, result, None)

    def _tell(self, *message: object) -> None:
        self._process.stdin.write(wire.packed(*message))

    async def _hear(self) -> Any:
        read = self._process.stdout.readexactly
        try:
            return pickle.loads(await read(int.from_bytes(await read(wire.HEAD))))
        except asyncio.IncompleteReadError:
            raise await self._process.failure() from None


def _how_to_import(pickled: bytes) -> dict[str, object]:
    """For `multiprocessing.spawn.prepare`, which runs the main file under another name."""
    how: dict[str, object] = {"sys_path": sys.path, "sys_argv": sys.argv}
    main = sys.modules["__main__"]
    if b"__main__" in pickled and main.__spec__:
        how["init_main_from_name"] = main.__spec__.name
    elif b"__main__" in pickled and (path := getattr(main, "__file__", None)):
        how["init_main_from_path"] = path
    return how


def _portable(error: Exception) -> Exception:
    """An error whose constructor needs more than its message cannot be unpickled."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return ClawholdError(str(error))
    return error


def _pass_on(output: bytes) -> None:
    with contextlib.suppress(OSError):
        os.write(2, output)
