"""The sessions that a host keeps, wherever they were begun."""

import abc
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clawhold.hosts.desk import Holder

LATEST = 10
"""How many sessions of each folder a host need list."""
LATEST_ANYWHERE = 50


class Listed(NamedTuple):
    """One session, as its host describes it."""

    id: str
    folder: Path
    used_at: float
    """In seconds since the epoch, or 0 if the host does not say."""
    title: str = ""
    first_prompt: str = ""
    """As the host was given it, so perhaps with the bridge's own headings."""


class Exchange(NamedTuple):
    """The last request in a session, as the host was given it, and the last that it said since."""

    request: str = ""
    answer: str = ""


class ListsSessions(abc.ABC):
    """A host whose sessions `/resume` and `clawhold attach` can find, with no model request."""

    @abc.abstractmethod
    async def latest_sessions(self, folders: Sequence[Path]) -> Sequence[Listed]:
        """Those that were begun in these very folders."""

    @abc.abstractmethod
    async def folder_of(self, session: str, workdir: Path) -> Path | None:
        """None if the session is not known. A program that must be asked runs in `workdir`."""

    async def latest_anywhere(self, workdir: Path) -> Sequence[Listed]:
        """Enough of all its sessions to tell which folders it was last used in."""
        return ()

    async def last_exchange(self, session: str, workdir: Path) -> Exchange:
        return Exchange()

    async def holders(self, session: str) -> Sequence[Holder]:
        """Empty if the session is not open, or if the host cannot tell."""
        return ()
