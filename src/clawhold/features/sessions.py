"""`/resume`: going on with another conversation, or beginning one in another project."""

import logging
import time
from collections.abc import Sequence

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    OwnerSessions,
    Reply,
    Timing,
)
from clawhold.commands.phrasebook import Phrasebook
from clawhold.features.recap import recap
from clawhold.hosts.host import HostError
from clawhold.hosts.listing import Listed
from clawhold.protocol.outgoing import code_span

_SESSIONS_SHOWN = 10
_TITLE_SHOWN = 48
_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


class Resume(Feature):
    """Lists the conversations from the phone and from the desk alike."""

    def __init__(
        self, settings: ChatSettings, sessions: OwnerSessions, log: logging.Logger
    ) -> None:
        self._settings = settings
        self._sessions = sessions
        self._log = log

    def commands(self) -> Sequence[ChatCommand]:
        resume = ChatCommand("/resume", Timing.QUEUED, self._resume, changes_folder=True)
        return [resume] if self._settings.hosts.current.remembers else []

    async def _resume(self, reply: Reply) -> None:
        sessions, phrases = self._sessions, reply.phrases
        heading, folders = phrases.say("resume.which"), sessions.folders
        if not folders:
            reply.say(phrases.say("resume.no_folder"))
            return
        try:
            listed = await sessions.ask_host(folders)
        except HostError as error:
            self._log.warning("the host did not list its sessions: %s", error)
            note = phrases.say("resume.not_listed", host=self._settings.hosts.current.name)
            listed, heading = [], f"{note}\n{heading}"
        latest = sessions.merged(listed, folders)[:_SESSIONS_SHOWN]
        lines = [
            self._line(each, phrases, is_in_use=each.id == sessions.in_use.id) for each in latest
        ]
        offered = self._settings.folders_to_offer
        lines += [
            phrases.say("resume.new_in", folder=self._settings.folder_name(folder))
            for folder in offered
        ]
        if (picked := await reply.pick(heading, lines)) is None:
            return
        if picked < len(latest):
            await self._go_on_with(latest[picked], reply)
        else:
            await sessions.switch(folder := offered[picked - len(latest)])
            reply.say(phrases.say("resume.begun", folder=self._settings.folder_name(folder)))

    async def _go_on_with(self, session: Listed, reply: Reply) -> None:
        sessions, phrases = self._sessions, reply.phrases
        await sessions.switch(session.folder, session.id)
        title, name = _title(session, phrases), self._settings.folder_name(session.folder)
        done = phrases.say("resume.done", title=title, folder=name)
        reply.say(f"{done}\n\n{await recap(sessions, phrases)}".strip())
        at_desk = sessions.at_desk(session.id, phrases)
        if not await at_desk.is_open():
            return
        heading, ways = await at_desk.offer()
        # With no answer, the next turn finds the session open and asks for itself.
        match None if reply.is_overtaken else await reply.pick(heading, ways):
            case 0:
                sessions.go_on_in_a_copy()
                reply.say(phrases.say("resume.in_copy"))
            case 1:
                reply.say(await at_desk.close())

    def _line(self, session: Listed, phrases: Phrasebook, *, is_in_use: bool) -> str:
        parts = [_title(session, phrases), self._settings.folder_name(session.folder)]
        if session.used_at:
            parts.append(age_in_words(time.time() - session.used_at, phrases))
        if is_in_use:
            parts.append(phrases.say("resume.in_use"))
        return " · ".join(parts)


def _title(session: Listed, phrases: Phrasebook) -> str:
    if not session.title:
        return phrases.say("resume.untitled")
    return code_span(session.title, _TITLE_SHOWN)


def age_in_words(seconds: float, phrases: Phrasebook) -> str:
    for unit, length in _UNITS.items():
        if seconds >= length:
            return phrases.say(f"ago.{unit}", count=int(seconds // length))
    return phrases.say("ago.now")
