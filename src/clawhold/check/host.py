"""The check's side of the probe: the turns that the client starts, and how each of them ends."""

import asyncio
import contextlib
import json
import os
import secrets
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from clawhold.check import probe
from clawhold.errors import SetupError
from clawhold.hub.world import Chat
from clawhold.lenient import Json, as_text, read_object

_LONGEST_PROMPT = 8 * 2**20


def _token() -> str:
    """A word that passes unchanged through any quoting, and that `wording.gist` drops."""
    return f"x7{secrets.token_hex(5)}"


@dataclass(eq=False)
class Question:
    """An ordinary message, which its token gives away in whatever prompt the client builds."""

    chat: Chat
    is_held: bool = False
    """Its turn runs until the scenario finishes it. Any other is answered at once."""
    token: str = field(default_factory=_token)
    turn: "Turn | None" = None
    """The first turn whose prompt held it."""

    @property
    def text(self) -> str:
        return f"Question {self.token}"


class Turn:
    """One run of the probe."""

    def __init__(self, session: str, prompt: str, line: asyncio.StreamWriter) -> None:
        self.session = session
        self.prompt = prompt
        self.question: Question | None = None
        """None if the prompt held no new question: the turn is for some other text, or a retry."""
        self.token = _token()
        """It is in everything that this turn prints."""
        self.answer = f"Answer {self.token}"
        self.children: dict[str, asyncio.StreamWriter] = {}
        self._line = line

    @property
    def is_alive(self) -> bool:
        return not self._line.is_closing()

    def child_is_alive(self, kind: str) -> bool:
        return not self.children[kind].is_closing()

    def continues(self, earlier: "Turn") -> bool:
        """Whether a model would remember `earlier`: by its session, or else from a transcript."""
        if self.session:
            return self.session == earlier.session
        return self.recounts(earlier)

    def recounts(self, earlier: "Turn") -> bool:
        return bool(earlier.question and earlier.question.token in self.prompt)

    def get_busy(self) -> None:
        """Do as a coding agent does in the middle of its work: start programs, print a draft."""
        self._order({"branch": self.token, "last_words": f"Last words {self.token}"})
        self._order({"print": f"Draft {self.token}"})

    def finish(self) -> None:
        self._order({"print": self.answer})
        self._order({"exit": 0})

    def crash(self) -> None:
        self._order({"exit": 1})

    def _order(self, order: Json) -> None:
        if self.is_alive:
            self._line.write(json.dumps(order).encode() + b"\n")


class ProbeHost:
    """Writes the program that the client is to run, and hears from each run of it."""

    def __init__(self, tool: Path, on_change: Callable[[], None]) -> None:
        self.tool = tool
        self.turns: list[Turn] = []
        self._awaited: list[Question] = []
        self._lines: list[asyncio.StreamWriter] = []
        self._on_change = on_change

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._hear, "127.0.0.1", 0, limit=_LONGEST_PROMPT)
        port = self._server.sockets[0].getsockname()[1]
        # The port is written into the program, since a client may give its host no environment.
        command = shlex.join([sys.executable, "-I", "-S", probe.__file__, str(port)])
        self.tool.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.tool.chmod(0o700)
        if not os.access(self.tool, os.X_OK):
            self._server.close()
            raise SetupError(
                f"Programs cannot be run from {self.tool.parent}. Set TMPDIR to a folder that"
                " allows it."
            )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for line in self._lines:
            line.close()

    def expect(self, question: Question) -> None:
        self._awaited.append(question)

    def finish_all(self) -> None:
        """Hold nothing any longer, be it running or still to come."""
        for question in self._awaited:
            question.is_held = False
        for turn in self.turns:
            turn.finish()

    async def _hear(self, reader: asyncio.StreamReader, line: asyncio.StreamWriter) -> None:
        self._lines.append(line)
        # Python 3.11 logs a traceback for a handler that ends by being cancelled.
        with contextlib.suppress(ConnectionError, ValueError, asyncio.CancelledError):
            hello = read_object(await reader.readline())
            if "prompt" in hello:
                self._begin(Turn(as_text(hello.get("session")), as_text(hello["prompt"]), line))
            for parent in self.turns:
                if parent.token == hello.get("turn"):
                    parent.children[as_text(hello.get("child"))] = line
            self._on_change()
            await reader.read(1)
        line.close()
        self._on_change()

    def _begin(self, turn: Turn) -> None:
        # A prompt may bring earlier questions along, as a batch or as context. It is for the last.
        for question in [each for each in self._awaited if each.token in turn.prompt]:
            self._awaited.remove(question)
            question.turn, turn.question = turn, question
        self.turns.append(turn)
        if not (turn.question and turn.question.is_held):
            turn.finish()
