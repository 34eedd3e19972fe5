"""Reading a long line of JSON in pieces, between which the loop can attend to a `/stop`.

A thread would not help, because JSON libraries keep the GIL until they are done.
"""

import asyncio
import json
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from clawhold.lenient import DEEPEST, Json, as_object, read_object, well_formed

LONGEST_STRING = 2**23
LONGEST_TEXT = 2**21
"""For what the model says. It is more than a reply can hold, and far quicker to put together."""
MOST_VALUES = 50_000

_READ_AT_ONCE = 2**14
_PAUSE_EVERY = 0.001
_LARGE = 2**20
_REPLY_TAKES = 0.01
_FEW_FIELDS = 100
_TOKEN = re.compile(rb'[\s,:]{1,4096}|[\[\]{}"]|[^\s,:\[\]{}"]{1,64}')
_PIECE_OF_STRING = re.compile(
    rb'(?:[^"\\]{1,128}+[\x80-\xbf]{0,3}+|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.){0,512}+'
)
"""It never ends inside a character, an escape or a surrogate pair."""
_read_word = json.JSONDecoder(parse_constant=lambda _: None).decode


class Pauses:
    """Gives the loop a turn now and then. Awaiting data that is already there does not."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    async def take_if_due(self) -> None:
        if time.monotonic() - self._last > _PAUSE_EVERY:
            await asyncio.sleep(0)
            self._last = time.monotonic()


async def pause_if_large(size: int) -> None:
    """Call this between two copies of `size` bytes or characters.

    A command needs several turns of the loop from the socket to its reply, so one is not enough.
    """
    if size > _LARGE:
        await asyncio.sleep(_REPLY_TAKES)


class Line(NamedTuple):
    """The object in a line. It is empty if there is none."""

    fields: Json
    is_cut: bool = False
    """Whether it had more than `MOST_VALUES`, or a string that is too long."""


async def read_line(data: bytes | bytearray) -> Line:
    if len(data) <= _READ_AT_ONCE:
        return Line(read_object(bytes(data)))
    reader, pauses = _Reader(data), Pauses()
    try:
        for _ in reader.steps():
            await pauses.take_if_due()
    except ValueError:
        return Line({})
    await pause_if_large(len(data))
    return Line(as_object(reader.result), reader.is_cut)


class _Reader:
    """Builds the value token by token. It raises `ValueError` for what is no JSON."""

    def __init__(self, data: bytes | bytearray) -> None:
        self.result: object = None
        self.is_cut = False
        self._data = data
        self._position = 0
        self._open: list[Json | list[Any]] = []
        self._skipped = 0
        """How deep we are inside a container that is left out."""
        self._key: str | None = None
        self._values = 0

    def steps(self) -> Iterator[None]:
        while found := _TOKEN.match(self._data, self._position):
            self._position, token = found.end(), found[0]
            if token == b'"':
                yield from self._string()
            elif token in (b"{", b"["):
                self._begin({} if token == b"{" else [])
            elif token in (b"}", b"]"):
                self._end()
            elif not self._skipped and token.strip(b",: \t\r\n"):
                self._add(_read_word(token.decode()))
            yield
        if self._open:
            raise ValueError("It ends too early.")

    def _string(self) -> Iterator[None]:
        pieces, length = [], 0
        longest = LONGEST_TEXT if self._key == "text" and not self._is_request() else LONGEST_STRING
        while (piece := _PIECE_OF_STRING.match(self._data, self._position)) and piece[0]:
            self._position = piece.end()
            if not self._skipped and length <= longest:
                text = piece[0].decode(errors="replace")
                pieces.append(well_formed(json.loads(f'"{text}"')))
                length += len(pieces[-1])
            yield
        if not self._data.startswith(b'"', self._position):
            raise ValueError("A string is not closed.")
        self._position += 1
        self.is_cut |= length > longest
        if not self._skipped:
            self._add("".join(pieces))

    def _is_request(self) -> bool:
        return not as_object(self.result).keys().isdisjoint(("request", "id"))

    def _begin(self, container: Json | list[Any]) -> None:
        is_too_deep = len(self._open) == DEEPEST - 1
        if self._skipped or not self._add(None if is_too_deep else container) or is_too_deep:
            self._skipped += 1
        else:
            self._open.append(container)

    def _end(self) -> None:
        if self._skipped:
            self._skipped -= 1
        elif self._open and self._key is None:
            self._open.pop()
        else:
            raise ValueError("A bracket is out of place.")

    def _add(self, value: object) -> bool:
        """Put a key or a value in its place. Returns False if it is left out."""
        if not self._open:
            if self._values or not isinstance(value, dict):
                raise ValueError("It is not one object.")
            self.result, self._values = value, 1
            return True
        parent = self._open[-1]
        if isinstance(parent, dict) and self._key is None:
            if not isinstance(value, str):
                raise ValueError("A key is no string.")
            self._key = value
            return True
        key, self._key = self._key or "", None
        self._values += 1
        # The outer fields say what a line is, so they are kept wherever they stand.
        is_outer = len(self._open) <= 2 and len(parent) < _FEW_FIELDS
        if self._values > MOST_VALUES and not is_outer:
            self.is_cut = True
            return False
        if isinstance(parent, dict):
            parent[key] = value
        else:
            parent.append(value)
        return True
