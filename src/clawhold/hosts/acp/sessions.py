"""An ACP agent's saved sessions: listing them, and loading one."""

import contextlib
import re
from datetime import datetime
from pathlib import Path

from clawhold.hosts.acp.connection import Connection, RequestError
from clawhold.hosts.host import Cause, HostError, SessionLostError
from clawhold.hosts.listing import Exchange, Listed
from clawhold.lenient import Json, as_object, as_objects, as_text

_MOST_PAGES = 20
_LONGEST_REPLAYED = 200_000
_NOT_FOUND = -32002
_INVALID_PARAMS = -32602
_NO_SUCH_SESSION = re.compile(
    r"\b(no( such| previous)?|unknown|invalid) (session|conversation|thread)"
    r"|(session|conversation|thread)[^:\n]{0,80}(not.?found|does not exist)",
    re.IGNORECASE,
)


class LoadError(HostError):
    """A session could not be loaded, and nothing shows that it is gone."""


class SavedSessions:
    """Uses only those methods that the agent has announced among its `abilities`."""

    def __init__(self, connection: Connection, abilities: Json) -> None:
        self._connection = connection
        offers = as_object(abilities.get("sessionCapabilities"))
        self._can_load = abilities.get("loadSession") is True
        self._can_resume = isinstance(offers.get("resume"), dict)
        self._can_list = isinstance(offers.get("list"), dict)
        self._replayed: Exchange | None = None
        self._last_kind: object = None

    async def last_exchange(self, session: str, folder: Path) -> Exchange:
        """ACP has no request for it, but loading a session replays its messages."""
        self._replayed = Exchange()
        if self._can_load:
            await self.load(session, folder, [])
        return self._replayed

    def hear(self, update: Json) -> None:
        if self._replayed is None:
            return
        kind, (request, answer) = update.get("sessionUpdate"), self._replayed
        text = as_text(as_object(update.get("content")).get("text"))
        goes_on, self._last_kind = kind == self._last_kind, kind
        if kind == "user_message_chunk":
            self._replayed = Exchange((request + text if goes_on else text)[-_LONGEST_REPLAYED:])
        elif kind == "agent_message_chunk":
            answer = answer + text if goes_on else text
            self._replayed = Exchange(request, answer[:_LONGEST_REPLAYED])

    async def load(self, session: str, folder: Path, servers: list[Json]) -> Json:
        if not (self._can_load or self._can_resume):
            raise SessionLostError("This agent cannot load a session.")
        method = "session/load" if self._can_load else "session/resume"
        params = {"sessionId": session, "cwd": str(folder), "mcpServers": servers}
        try:
            return await self._connection.call(method, params)
        except RequestError as error:
            if error.cause is Cause.LOGGED_OUT:
                raise
            if _names_a_lost_session(error) or await self._is_unlisted(session, folder):
                raise SessionLostError(str(error)) from error
            raise LoadError(str(error), error.cause) from error
        except HostError as error:
            raise LoadError(str(error), error.cause) from error

    async def in_folder(self, folder: Path | None) -> tuple[list[Listed], bool]:
        """The sessions, and whether those are all. Without a folder, those of any folder."""
        found: list[Listed] = []
        params = {"cwd": str(folder)} if folder else {}
        for _ in range(_MOST_PAGES if self._can_list else 0):
            page = await self._connection.call("session/list", params)
            if not isinstance(page.get("sessions"), list):
                raise HostError("Its list of sessions is not valid ACP.")
            found += filter(None, map(_listed, as_objects(page["sessions"])))
            if not (cursor := as_text(page.get("nextCursor"))):
                return found, True
            params["cursor"] = cursor
        return found, False

    async def _is_unlisted(self, session: str, folder: Path) -> bool:
        """For an agent whose error does not say that the session is unknown, as with OpenCode."""
        with contextlib.suppress(HostError):
            found, is_all = await self.in_folder(folder)
            return is_all and all(each.id != session for each in found)
        return False


def _names_a_lost_session(error: RequestError) -> bool:
    return error.code in (_NOT_FOUND, _INVALID_PARAMS) or bool(_NO_SUCH_SESSION.search(str(error)))


def _listed(entry: Json) -> Listed | None:
    session, folder = as_text(entry.get("sessionId")), as_text(entry.get("cwd"))
    try:
        used_at = datetime.fromisoformat(as_text(entry.get("updatedAt"))).timestamp()
    except ValueError:
        used_at = 0
    title = as_text(entry.get("title"))
    return Listed(session, Path(folder), used_at, title) if session and folder else None
