"""What the owner has allowed in each project, beyond `/new` and a restart."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from clawhold.store.database import Database
from clawhold.store.facts import Fact


class Granted(msgspec.Struct, frozen=True, omit_defaults=True):
    """In one project."""

    mode: str = ""
    """Empty means the configured one."""
    rules: frozenset[str] = frozenset()
    """The beginnings of the commands that go unasked, such as `git commit`."""


class LastingGrants:
    """By the project's folder."""

    def __init__(self, db: Database) -> None:
        none: dict[str, Granted] = {}
        self._fact = Fact(db, "granted", msgspec.json.Decoder(dict[str, Granted]).decode, none)

    def __bool__(self) -> bool:
        return bool(self._fact.value)

    def get(self, project: Path) -> Granted:
        return self._fact.value.get(project.as_uri(), Granted())

    def update(self, project: Path, **changes: object) -> None:
        # As a URI, a name that is not UTF-8 can be stored too.
        self._fact.set(self._fact.value | {project.as_uri(): replace(self.get(project), **changes)})

    def end_all(self) -> None:
        self._fact.set({})
