"""The probe's own interface, and what the stand-ins share with it."""

import asyncio
import json
import signal
import uuid
from collections.abc import Collection, Sequence

from clawhold.check import probe
from clawhold.check.turns import Crash, OnSignal
from clawhold.lenient import Json


class Breach(Exception):
    """The client ran its host in a way that cannot work. The message completes "It …"."""


class Line:
    """The socket to one run of the probe."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.waits_for_stdin = False

    @property
    def is_open(self) -> bool:
        return not self._writer.is_closing()

    def close(self) -> None:
        self._writer.close()

    async def hear(self) -> list[str]:
        if not (heard := await self._reader.readline()):
            raise ConnectionResetError
        return probe.decode(heard)

    def order(self, *words: object) -> None:
        if self.is_open:
            self._writer.write(probe.encode(*words))

    async def read(self, how_much: str) -> str:
        self.order("read", how_much)
        self.waits_for_stdin = True
        stdin = (await self.hear())[0]
        self.waits_for_stdin = False
        return stdin

    def print(self, text: str, *, to: int = 1) -> None:
        self.order("print", to, text)


class Dialect:
    """One run of the probe: the session as its argument, the prompt on stdin, plain text out."""

    is_process = True
    history = ""

    def __init__(self, line: Line, arguments: Sequence[str], sessions: list[str]) -> None:
        self.line = line
        self.arguments = arguments
        self.session = ""
        self._sessions = sessions
        """The sessions that the stand-ins have opened, with the last one used at the end."""

    async def open(self) -> str | None:
        """Return the prompt. A run that is no turn, such as `--version`, is answered here."""
        self.session = "".join(self.arguments[:1])
        return await self.line.read("all")

    def draft(self, text: str) -> str:
        """What stdout gets for text in the middle of a turn."""
        return f"{text}\n"

    def ending(self, text: str) -> str:
        """What stdout gets for the text that ends a turn."""
        return f"{text}\n"

    @property
    def is_open(self) -> bool:
        return self.line.is_open

    def get_busy(self, token: str, on_signal: OnSignal) -> None:
        self.line.print(self.draft(f"Draft {token}"))
        self.line.print(f"Log {token}\n", to=2)
        last_words = self.ending(f"Last words {token}")
        self.line.order("branch", token, on_signal, last_words)

    def finish(self, answer: str) -> None:
        self.line.print(self.ending(answer))
        self.line.order("exit", 0)

    def crash(self, how: Crash) -> None:
        if how == "by a signal":
            self.line.order("signal", signal.SIGKILL.value)
        else:
            self.line.order("exit", int(how == "with an error"))

    def _enter(self, session: str | None = None) -> None:
        self.session = session or str(uuid.uuid4())
        self._sessions.append(self.session)

    def _resume(self, session: str) -> None:
        if session not in self._sessions:
            raise Breach(f"resumed the session {session!r}, which the stand-in never opened")
        self._enter(session)

    def _resume_the_last(self) -> None:
        self._enter("".join(self._sessions[-1:]))


def parse(
    arguments: Sequence[str], with_value: Collection[str], with_values: Collection[str] = ()
) -> tuple[dict[str, str], list[str]]:
    """Split a command line into options and words. An unknown option is taken for a switch."""
    options: dict[str, str] = {}
    words: list[str] = []
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        name, equals, value = argument.partition("=")
        if argument == "--":
            return options, words + rest
        if argument == "-" or not argument.startswith("-"):
            words.append(argument)
            continue
        if not equals and rest and (name in with_value or name in with_values):
            value = rest.pop(0)
            while name in with_values and rest and not rest[0].startswith("-"):
                rest.pop(0)
        options[name] = value
    return options, words


def json_lines(*messages: Json) -> str:
    return "".join(f"{json.dumps(message)}\n" for message in messages)
