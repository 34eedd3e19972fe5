"""Values of which an agent has exactly one."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from clawhold.lenient import Json, as_text
from clawhold.protocol.directory import unwrap
from clawhold.store.database import Database

T = TypeVar("T")


class Fact(Generic[T]):
    """One row of the table `facts`, with a copy in memory."""

    def __init__(self, db: Database, name: str, decode: Callable[[bytes], T], default: T) -> None:
        self._db = db
        self._name = name
        rows = db.run("SELECT value FROM facts WHERE name = ?", name)
        saved = db.decoded(f"the record {name!r}", decode, rows)
        # Only the holder of the agent's lock writes, so its copy cannot go stale.
        self._value = saved[0] if saved else default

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
    locale: str = ""
    owner_name: str = ""

    def updated(self, agent: Json | None, owner: Json | None) -> "Profile":
        """Take in the server's answers. For one that failed or is misshapen, the saved stays."""
        agent, owner = unwrap(agent or {}, "agent"), unwrap(owner or {}, "user")
        name, behavior = as_text(agent.get("nickname")), agent.get("behavior")
        if name and behavior is None:  # A whole agent without one: the owner has cleared it.
            behavior = ""
        return Profile(
            name or self.name,
            behavior if isinstance(behavior, str) else self.behavior,
            as_text(owner.get("locale")) or self.locale,
            as_text(owner.get("nickname")) or self.owner_name,
        )


class LastRun(msgspec.Struct, frozen=True):
    """What the report must know about how the bridge last ran."""

    is_stoppable: bool = True
    is_reliable: bool = False
    """Whether the hub granted reliable delivery, which it may decline."""


class Settings(msgspec.Struct, frozen=True):
    """What the owner changed by message. Empty means the configured default."""

    model: str = ""
    effort: str = ""
    project: str = ""
    folder: str = ""
    """One that `/cd` opened. It comes before `project`."""
    progress: str = ""
    language: str = ""
    follow_ups: str = ""
    model_host: str = ""
    """The host that these names of models are for."""
    usual_model: str = ""
    """What that host picks when it is told none."""
    proven_model: str = ""
    """The last `model` that gave an answer."""


class Pause(msgspec.Struct, frozen=True):
    """The last usage limit or lost login that cut the owner's turns short."""

    is_on: bool = False
    until: float | None = None
    """The end that the host named."""
    cause: str = ""
    wait: float = 0
    """The seconds between the last try and `retry_at`."""
    retry_at: float | None = None
    told: frozenset[str] = frozenset()
    """The causes that the owner knows of, so that a further try needs no message."""
    hosts: frozenset[str] = frozenset()
    """Those whose turns wait. With none named, all do."""
    cut_jobs: frozenset[str] = frozenset()
    cut_job: str = ""
    """In place of `cut_jobs`, in a store from when one turn ran at a time."""

    def has_cut(self, job_id: str) -> bool:
        return job_id in self.cut_jobs or job_id == self.cut_job
