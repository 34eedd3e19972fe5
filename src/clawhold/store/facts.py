"""Values of which an agent has exactly one."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from clawhold.store.database import Database

T = TypeVar("T")


class Fact(Generic[T]):
    def __init__(self, db: Database, name: str, decode: Callable[[bytes], T], default: T) -> None:
        self._db = db
        self._name = name
        rows = db.run("SELECT value FROM facts WHERE name = ?", name)
        # Only the holder of the agent's lock writes, so its copy cannot go stale.
        self._value = decode(rows[0][0]) if rows else default

    @property
    def value(self) -> T:
        return self._value

    def set(self, value: T) -> None:
        self._db.run("REPLACE INTO facts VALUES (?, ?)", self._name, msgspec.json.encode(value))
        self._value = value


class Profile(msgspec.Struct, frozen=True):
    """The last that the server said about the agent and its owner."""

    name: str = ""
    behavior: str = ""
    owner_name: str = ""
    locale: str = ""


class Settings(msgspec.Struct, frozen=True):
    """What the owner changed by message. Empty means the configured default."""

    model: str = ""
    project: str = ""
    progress: str = ""
    language: str = ""
    model_is_proven: bool = False
