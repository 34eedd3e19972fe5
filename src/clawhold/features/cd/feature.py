"""The command. It is no tool, since only the owner may widen where the agent works."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    OwnerSessions,
    Reply,
    Threads,
    Timing,
    show_folder,
)
from clawhold.errors import SetupError
from clawhold.features.cd.repositories import Found, Repositories
from clawhold.features.sessions import age_in_words
from clawhold.hosts.host import HostError
from clawhold.protocol.outgoing import code_span
from clawhold.store.store import Store

T = TypeVar("T")

_FOLDERS_SHOWN = 10
_LONGEST_PATH = 1000
_DISK_ANSWERS_WITHIN = 15
_QUOTES = "\"'`“”‘’"


class ChangeFolder(Feature):
    """Moves the main thread to a folder, and with that to the conversation that it has there."""

    def __init__(
        self,
        settings: ChatSettings,
        sessions: OwnerSessions,
        threads: Threads,
        store: Store,
        private: Sequence[Path],
        log: logging.Logger,
    ) -> None:
        self._settings = settings
        self._sessions = sessions
        self._threads = threads
        self._store = store
        self._private = private
        self._log = log

    def commands(self) -> Sequence[ChatCommand]:
        return [ChatCommand("/cd", Timing.QUEUED, self._cd, takes_text=True, changes_folder=True)]

    async def _cd(self, reply: Reply) -> None:
        text = reply.text.strip().strip(_QUOTES).replace("～", "~")[:_LONGEST_PATH]
        if not text:
            await self._enter(reply, await self._pick_a_recent_one(reply))
            return
        here = Path(reply.place.workdir)
        found = await self._on_disk(lambda repositories: repositories.find(text, here))
        meant_for_there = self._written_since(reply)
        if not await self._enter(reply, await self._pick_from(found, text, reply)):
            self._drop(meant_for_there, reply)

    async def _pick_a_recent_one(self, reply: Reply) -> Path | None:
        phrases, settings = reply.phrases, self._settings
        heading = phrases.say("cd.which")
        try:
            listed = await self._sessions.ask_host_anywhere()
        except HostError as error:
            self._log.warning("the host did not list its sessions: %s", error)
            note = phrases.say("resume.not_listed", host=settings.hosts.current.name)
            listed, heading = [], f"{note}\n{heading}"
        used_at = self._sessions.last_uses(listed)
        recent = [*used_at, *settings.folders]
        recent.sort(key=lambda each: (each == settings.workdir, used_at.get(each, 0)), reverse=True)
        folders = await self._on_disk(lambda repositories: repositories.those_to_open(recent))
        if not folders:
            reply.say(phrases.say("cd.how"))
            return None
        lines = []
        for folder in folders[:_FOLDERS_SHOWN]:
            parts = [show_folder(folder)]
            if used_at.get(folder):
                parts.append(age_in_words(time.time() - used_at[folder], phrases))
            if folder == settings.workdir:
                parts.append(phrases.say("resume.in_use"))
            lines.append(" · ".join(parts))
        picked = await reply.pick(f"{heading} {phrases.say('cd.how')}", lines)
        return None if picked is None else folders[picked]

    async def _pick_from(self, found: Found, text: str, reply: Reply) -> Path | None:
        phrases, words = reply.phrases, code_span(text)
        if not found.folders:
            why = found.objection or ("no_match" if found.is_complete else "cut_short")
            reply.say(phrases.say(f"cd.{why}", words=words))
            return None
        if len(found.folders) == 1:
            return found.folders[0]
        heading = phrases.say("cd.several", count=len(found.folders), words=words)
        picked = await reply.pick(heading, list(map(show_folder, found.folders[:_FOLDERS_SHOWN])))
        return None if picked is None else found.folders[picked]

    async def _enter(self, reply: Reply, folder: Path | None) -> bool:
        if not folder:
            return False
        phrases, name = reply.phrases, show_folder(folder)
        if folder not in self._settings.folders:
            host = self._settings.hosts.current.name
            if not (yes := await reply.confirm(phrases.say("cd.confirm", folder=name, host=host))):
                if yes is False:
                    reply.say(phrases.say("cd.stays", folder=show_folder(self._settings.workdir)))
                return False
        self._settings.enter(folder)
        key = "cd.goes_on" if self._sessions.in_use.id else "resume.begun"
        reply.say(phrases.say(key, folder=name))
        return True

    async def _on_disk(self, look: Callable[[Repositories], T]) -> T:
        known = self._settings.folders
        looking = asyncio.to_thread(lambda: look(Repositories(Path.home(), self._private, known)))
        try:
            return await asyncio.wait_for(looking, _DISK_ANSWERS_WITHIN)
        except TimeoutError:
            raise SetupError("The disk does not answer. Give the folder's whole path.") from None

    def _written_since(self, reply: Reply) -> list[Job]:
        """The owner's messages that wait behind this command, up to their next change of folder."""
        jobs = self._threads.of(reply.place).queue.jobs
        own = next(index for index, job in enumerate(jobs) if reply.message in job.messages)
        behind = itertools.takewhile(lambda j: j.command not in ("/cd", "/resume"), jobs[own + 1 :])
        return [job for job in behind if job.messages and not job.request]

    def _drop(self, jobs: Sequence[Job], reply: Reply) -> None:
        """What was meant for one folder can do harm in another."""
        queue = self._threads.of(reply.place).queue
        for job in jobs:
            if job in queue.jobs:
                words = code_span(job.messages[0].text)
                with self._store.transaction():
                    self._store.inbox.remove(job.items)
                    reply.say(reply.phrases.say("cd.not_run", words=words))
                queue.cancel(job)
