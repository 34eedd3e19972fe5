"""The check's side of the probe: the turns that the client starts, and how each of them ends."""

import asyncio
import contextlib
import os
import secrets
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from clawhold.check import probe
from clawhold.check.dialects import DIALECTS
from clawhold.check.dialects.dialect import Breach, Dialect, Line
from clawhold.errors import SetupError
from clawhold.hub.world import Chat
from clawhold.lenient import as_list, as_text

_LONGEST_PROMPT = 8 * 2**20

OnSignal = Literal["dies", "exits cleanly", "ignores", "its child ignores"]
"""What a busy host does about SIGTERM, SIGINT and SIGHUP."""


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

    def __init__(self, dialect: Dialect, prompt: str) -> None:
        self.session = dialect.session
        self.prompt = prompt
        self.question: Question | None = None
        """None if the prompt held no new question: the turn is for some other text, or a retry."""
        self.token = _token()
        """It is in everything that this turn prints."""
        self.answer = f"Answer {self.token}"
        self.last_words = f"Last words {self.token}"
        self.children: dict[str, Line] = {}
        self.has_branched = False
        self.ended_at = 0.0
        self._dialect, self._line = dialect, dialect.line

    @property
    def is_alive(self) -> bool:
        return self._line.is_open

    def child_is_alive(self, kind: str) -> bool:
        return self.children[kind].is_open

    def continues(self, earlier: "Turn") -> bool:
        """Whether a model would remember `earlier`: by its session, or else from a transcript."""
        return bool(self.session and self.session == earlier.session) or self.recounts(earlier)

    def recounts(self, earlier: "Turn") -> bool:
        return bool(earlier.question and earlier.question.token in self.prompt)

    def get_busy(self, on_signal: OnSignal) -> None:
        """Do as a coding agent does in the middle of its work: print a draft, start programs."""
        self._line.print(self._dialect.draft(f"Draft {self.token}"))
        last_words = self._dialect.ending(self.last_words)
        self._line.order(branch=self.token, last_words=last_words, on_signal=on_signal)

    def finish(self) -> None:
        self._dialect.finish(self.answer)

    def crash(self) -> None:
        self._line.order(exit=1)


class ProbeHost:
    """Writes the programs that the client is to run, and hears from each run of them."""

    def __init__(self, folder: Path, stand_in: str | None, on_change: Callable[[], None]) -> None:
        self.tool = folder / "probe"
        self.turns: list[Turn] = []
        self.breach = ""
        """How the client last misused its host, if it did."""
        self._programs = [self.tool, *([folder / stand_in] if stand_in else [])]
        self._sessions: list[str] = []
        self._awaited: list[Question] = []
        self._lines: list[Line] = []
        self._on_change = on_change

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._hear, "127.0.0.1", 0, limit=_LONGEST_PROMPT)
        port = self._server.sockets[0].getsockname()[1]
        # The port is written into the program, since a client may give its host no environment.
        command = shlex.join([sys.executable, "-I", "-S", probe.__file__, str(port)])
        for program in self._programs:
            program.write_text(f'#!/bin/sh\nexec {command} {program.name} "$@"\n')
            program.chmod(0o700)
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

    def why_unanswered(self, question: Question) -> str:
        """Which part of the contract the client missed. It completes "It …"."""
        host = f"`{self._programs[1].name}` from PATH" if self._programs[1:] else "the probe"
        if self.breach:
            return self.breach
        if question.turn:
            return f"did not reply with what {host} printed"
        if any(line.waits_for_stdin for line in self._lines):
            return f"ran {host} and did not close its stdin"
        if self.turns:
            return f"ran {host} without the owner's message in the prompt"
        hint = "" if self._programs[1:] else ", $CLAWHOLD_CHECK_TOOL (see also --stand-in)"
        return f"did not run {host}{hint}"

    async def _hear(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line, turn = Line(reader, writer), None
        self._lines.append(line)
        # Python 3.11 logs a traceback for a handler that ends by being cancelled.
        with contextlib.suppress(ConnectionError, ValueError, asyncio.CancelledError):
            hello = await line.hear()
            if dialect := DIALECTS.get(as_text(hello.get("name"))):
                arguments = list(map(as_text, as_list(hello.get("arguments"))))
                turn = await self._open(dialect(line, arguments, self._sessions))
            for parent in self.turns:
                if parent.token == hello.get("turn"):
                    parent.children[as_text(hello.get("child"))] = line
            self._on_change()
            while await line.hear():
                if turn:
                    turn.has_branched = True
                self._on_change()
        if turn:
            turn.ended_at = time.time()
        line.close()
        self._on_change()

    async def _open(self, dialect: Dialect) -> Turn | None:
        try:
            arguments = " ".join(dialect.arguments)
            if type(dialect) is Dialect and any(each.token in arguments for each in self._awaited):
                raise Breach("gave the probe the prompt as an argument, and not on stdin")
            prompt = await dialect.open()
        except Breach as breach:
            self.breach = str(breach)
            dialect.line.print(f"The client {breach}.\n", to=2)
            dialect.line.order(exit=1)
            return None
        if prompt is None:
            dialect.line.order(exit=0)
            return None
        turn = Turn(dialect, prompt)
        # A prompt may bring earlier questions along, as a batch or as context. It is for the last.
        for question in [each for each in self._awaited if each.token in turn.prompt]:
            self._awaited.remove(question)
            question.turn, turn.question = turn, question
        self.turns.append(turn)
        if not (turn.question and turn.question.is_held):
            turn.finish()
        return turn
