"""The check's side of the probe: it writes the programs, and hears from each run of them."""

import asyncio
import contextlib
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Self

from clawhold.check import probe
from clawhold.check.dialects import DIALECTS
from clawhold.check.dialects.dialect import Breach, Dialect, Line
from clawhold.check.turns import Turn, Turns
from clawhold.errors import SetupError

_LONGEST_PROMPT = 16 * 2**20


class ProbeHost:
    """The probe, and the stand-in for a program if one was chosen."""

    def __init__(
        self, folder: Path, stand_in: str | None, turns: Turns, on_change: Callable[[], None]
    ) -> None:
        self.tool = folder / "probe"
        self.breach = ""
        """How the client last misused its host, if it did."""
        self._stand_in = stand_in
        self._programs = [self.tool, *([folder / stand_in] if stand_in in DIALECTS else [])]
        self._turns = turns
        self._sessions: list[str] = []
        self._lines: list[Line] = []
        self._children: dict[tuple[str, str], Line] = {}
        self._branched: set[Turn] = set()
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

    def has_children(self, turn: Turn) -> bool:
        """Whether a turn that was told to get busy has got that far."""
        kinds = {kind for token, kind in self._children if token == turn.token}
        return turn in self._branched and len(kinds) == 2

    def child_is_alive(self, turn: Turn, kind: str) -> bool:
        return self._children[turn.token, kind].is_open

    def why_unanswered(self, *, has_turn: bool) -> str:
        """Which part of the contract the client missed. It completes "It …"."""
        if self.breach:
            return self.breach
        if self._stand_in == "api":
            if has_turn:
                return "did not reply with what the model answered"
            return "did not send the owner's message to $OPENAI_BASE_URL or $ANTHROPIC_BASE_URL"
        host = f"`{self._stand_in}` from PATH" if self._stand_in else "the probe"
        if has_turn:
            return f"did not reply with what {host} printed"
        if any(line.waits_for_stdin for line in self._lines):
            return f"ran {host} and did not close its stdin"
        if self._turns:
            return f"ran {host} without the owner's message in the prompt"
        hint = "" if self._stand_in else ", $CLAWHOLD_CHECK_TOOL (see also --stand-in)"
        return f"did not run {host}{hint}"

    async def _hear(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line, turn = Line(reader, writer), None
        self._lines.append(line)
        # Python 3.11 logs a traceback for a handler that ends by being cancelled.
        with contextlib.suppress(ConnectionError, ValueError, asyncio.CancelledError):
            match await line.hear():
                case ["run", name, *arguments] if name in DIALECTS:
                    turn = await self._open(DIALECTS[name](line, arguments, self._sessions))
                case ["child", token, kind]:
                    self._children[token, kind] = line
            self._on_change()
            while await line.hear():
                if turn:
                    self._branched.add(turn)
                self._on_change()
        line.close()
        if turn:
            self._turns.end(turn)
        self._on_change()

    async def _open(self, dialect: Dialect) -> Turn | None:
        try:
            arguments = " ".join(dialect.arguments)
            has_prompt = any(each.token in arguments for each in self._turns.awaited)
            if has_prompt and type(dialect) is Dialect:
                raise Breach("gave the probe the prompt as an argument, and not on stdin")
            prompt = await dialect.open()
        except Breach as breach:
            self.breach = str(breach)
            dialect.line.print(f"The client {breach}.\n", to=2)
            dialect.line.order("exit", 1)
            return None
        if prompt is None:
            dialect.line.order("exit", 0)
            return None
        return self._turns.start(dialect, prompt)
