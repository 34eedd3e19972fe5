"""Room for turns: so many at once, and in each folder only one that writes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Shortage = Literal["folder", "turns"]


@dataclass(eq=False)
class _Claim:
    """A job that has room, or waits for it."""

    writes_in: Path | None
    is_turn: bool
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Room:
    """Lets claims in by their order, but one that must wait holds up no other."""

    def __init__(self, most_turns: int) -> None:
        self._most_turns = most_turns
        self._claims: list[_Claim] = []

    @contextlib.asynccontextmanager
    async def taken(
        self,
        writes_in: Path | None,
        *,
        is_turn: bool = True,
        on_wait: Callable[[Shortage], object] = lambda _: None,
    ) -> AsyncIterator[None]:
        self._claims.append(claim := _Claim(writes_in, is_turn))
        try:
            if shortage := self._shortage(claim):
                on_wait(shortage)
                await claim.granted.wait()
            claim.granted.set()
            yield
        finally:
            self._claims.remove(claim)
            for each in self._claims:
                if not (each.granted.is_set() or self._shortage(each)):
                    each.granted.set()

    def _shortage(self, claim: _Claim) -> Shortage | None:
        granted = [each for each in self._claims if each.granted.is_set()]
        if any(_overlap(claim.writes_in, each.writes_in) for each in granted):
            return "folder"
        is_full = sum(each.is_turn for each in granted) >= self._most_turns
        return "turns" if claim.is_turn and is_full else None


def _overlap(one: Path | None, other: Path | None) -> bool:
    return bool(one and other and (one.is_relative_to(other) or other.is_relative_to(one)))
