"""A conversation's session with its host: keeping it, and knowing when it cannot go on."""

import shlex
import time
from collections.abc import Callable
from pathlib import Path

from clawhold.bridge.services import Services
from clawhold.hosts.host import Host, SessionOpened, Turn
from clawhold.store.sessions import Session

_TITLE_KEPT = 200


class HostSession:
    """The stored session of one chat, as a turn sees and changes it."""

    def __init__(self, services: Services, chat_id: str, tell_owner: Callable[[str], None]) -> None:
        self._services = services
        self._sessions = services.store.sessions
        self._host = services.host
        self._chat_id = chat_id
        self._tell_owner = tell_owner

    @property
    def saved(self) -> Session:
        return self._sessions.get(self._chat_id)

    def model_to_restore(self) -> str | None:
        """What to ask for when no model is set: the usual one, if the session has left it."""
        usual = self._services.settings.usual_model
        return usual if usual and self.saved.has_named_model else None

    def keep(self, opened: SessionOpened, turn: Turn) -> None:
        """At once, not with the answer: a stopped first turn keeps its session too."""
        changes: dict[str, object] = {"host": self._host.name, "id": opened.id}
        if turn.role == "owner":
            changes["workdir"] = str(turn.workdir)
            changes["resume_command"] = desk_command(self._host, opened.id, turn.workdir)
            changes["used_at"] = time.time()
            if not turn.session:
                changes["title"] = turn.text.strip()[:_TITLE_KEPT]
            if opened.model and not turn.model:
                self._services.settings.host_picked(opened.model)
        if not turn.session:
            changes["briefing"] = ""  # Only an answer shows that the instructions have arrived.
        self._sessions.update(self._chat_id, **changes, has_named_model=bool(turn.model))

    def give_up(self, phrase: str) -> None:
        with self._services.store.transaction():
            self._sessions.update(self._chat_id, id="", resume_command="", is_planning=False)
            self._tell_owner(self._services.phrases.say(phrase, host=self._host.name))


def desk_command(host: Host, session_id: str, folder: Path) -> str:
    """The shell line that goes on with one of the owner's sessions at the computer."""
    argv = host.resume_command(session_id)
    return f"cd {shlex.quote(str(folder))} && {shlex.join(argv)}" if argv else ""
