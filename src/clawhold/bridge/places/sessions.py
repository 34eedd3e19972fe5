"""The owner's conversations with the present host: finding them, and going on with one."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from clawhold.bridge.places.at_desk import AtDesk
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.turn.instructions import is_start_of_instructions
from clawhold.bridge.turn.prompt import FROM_OWNER, FROM_SCHEDULE, OWN_HEADINGS
from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts.host import Host, HostError
from clawhold.hosts.listing import Exchange, Listed, ListsSessions
from clawhold.store.sessions import Session
from clawhold.store.store import Store
from clawhold.store.threads import PREFIX

_HOST_ANSWERS_WITHIN = 60


class OwnerSessions:
    """Joins what the store remembers with what the host lists. Not for use during a turn."""

    def __init__(self, chat_id: str, store: Store, settings: ChatSettings, patience: float) -> None:
        self._chat_id = chat_id
        self._store = store
        self._sessions = store.sessions
        self._settings = settings
        self._patience = patience

    @property
    def in_use(self) -> Session:
        return self._sessions.at(self._chat_id, self._settings.place)

    @property
    def folder_in_use(self) -> Path:
        return self.in_use.folder(self._settings.place)

    @property
    def folders(self) -> list[Path]:
        """Those that may be entered, and are there."""
        return [folder for folder in self._settings.folders if folder.is_dir()]

    def bring_into_use(self) -> None:
        """At the start. Version 1 of the store has no folder for a newly attached session."""
        place = self._settings.place
        if (saved := self._sessions.get(self._chat_id)).id and not saved.workdir:
            self._sessions.update(self._chat_id, workdir=place.workdir)
        self._sessions.move_to(self._chat_id, place)

    async def ask_host(self, folders: Sequence[Path]) -> Sequence[Listed]:
        if not (folders and isinstance(host := self._settings.hosts.current, ListsSessions)):
            return []
        async with _in_time():
            return await host.latest_sessions(folders)

    async def ask_host_anywhere(self) -> Sequence[Listed]:
        if not (self.folders and isinstance(host := self._settings.hosts.current, ListsSessions)):
            return []
        async with _in_time():
            return await host.latest_anywhere(self.folders[0])

    def last_uses(self, listed: Sequence[Listed]) -> dict[Path, float]:
        """When each folder was last worked in, from the phone or at the desk."""
        uses = [(each.used_at, each.folder) for each in listed]
        uses += [(session.used_at, self._folder(session)) for session in self._stored()]
        return {folder: used_at for used_at, folder in sorted(uses)}

    def merged(self, listed: Sequence[Listed], folders: Sequence[Path]) -> list[Listed]:
        """The host's sessions and the stored ones, the latest first, each with its best title."""
        found = {
            session.id: Listed(session.id, self._folder(session), session.used_at, session.title)
            for session in self._stored()
        }
        for theirs in listed:
            if FROM_SCHEDULE in theirs.first_prompt and theirs.id not in found:
                continue  # A run's session outlasts its thread, and would often be the latest.
            ours = found.get(theirs.id, theirs._replace(title=""))
            title = _owners_words(theirs.title) or ours.title or _owners_words(theirs.first_prompt)
            found[theirs.id] = ours._replace(title=title, used_at=max(ours.used_at, theirs.used_at))
        taken = self.of_other_threads()
        reachable = [s for s in found.values() if s.folder in folders and s.id not in taken]
        return sorted(reachable, key=lambda session: session.used_at, reverse=True)

    def of_other_threads(self) -> set[str]:
        """The ids that the main thread may not take: two threads would write into one session."""
        records = self._store.threads.all().items()
        sessions = (self._sessions.get(f"{PREFIX}{n}") for n, r in records if not r.is_adopted)
        return {session.id for session in sessions if session.id and not session.is_borrowed}

    async def folder_of(self, session_id: str) -> Path | None:
        for session in self._stored():
            if session.id == session_id and session.workdir:
                return Path(session.workdir)
        if not (self.folders and isinstance(host := self._settings.hosts.current, ListsSessions)):
            return None
        async with _in_time():
            folder = await host.folder_of(session_id, self.folders[0])
        return folder and folder.resolve()

    async def last_exchange(self, session_id: str, folder: Path) -> Exchange:
        """With only the owner's own words as its request."""
        if not isinstance(host := self._settings.hosts.current, ListsSessions):
            return Exchange()
        async with _in_time():
            request, answer = await host.last_exchange(session_id, folder)
        return Exchange(_owners_words(request), answer)

    def at_desk(self, session_id: str, phrases: Phrasebook) -> AtDesk:
        return AtDesk(self._settings.hosts.current, session_id, phrases)

    def go_on_in_a_copy(self) -> None:
        self._sessions.update(self._chat_id, is_borrowed=True)

    async def switch(self, folder: Path, session_id: str = "") -> None:
        """Enter a folder, and go on with that session there. With no id, begin a new one."""
        host, session = self._settings.hosts.current, Session()
        if session_id:
            session = replace(
                next((stored for stored in self._stored() if stored.id == session_id), session),
                host=host.name,
                id=session_id,
                workdir=str(folder),
                resume_command=desk_command(host, session_id, folder),
                is_borrowed=False,
            )
        with self._store.transaction():
            self._settings.enter(folder)
            self._sessions.resume(self._chat_id, self._settings.place, session)
        await self._settings.hosts.forget(self._chat_id, self._patience)

    def _stored(self) -> list[Session]:
        sessions = [self._sessions.get(self._chat_id), *self._sessions.earlier(self._chat_id)]
        return [
            session for session in sessions if session.id_for(self._settings.hosts.current.name)
        ]

    def _folder(self, session: Session) -> Path:
        return Path(session.workdir)


def desk_command(host: Host, session_id: str, folder: Path) -> str:
    """The shell line that goes on with one of the owner's sessions at the computer."""
    argv = host.resume_command(session_id)
    return f"cd {shlex.quote(str(folder))} && {shlex.join(argv)}" if argv else ""


@contextlib.asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_HOST_ANSWERS_WITHIN):
            yield
    except TimeoutError:
        raise HostError(f"It did not list its sessions within {_HOST_ANSWERS_WITHIN} s.") from None


def _owners_words(text: str) -> str:
    """A host may name a session after its first prompt, which begins with the bridge's words."""
    _, heading, words = text.partition(FROM_OWNER)
    if heading:
        return words.strip()
    is_ours = is_start_of_instructions(text) or text.startswith(OWN_HEADINGS)
    return "" if is_ours else text.strip()
