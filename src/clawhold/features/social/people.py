"""The tools for the agent's own profile, and for its friends."""

import asyncio
from typing import Literal

from clawhold.bridge.plugin import (
    OwnerTurn,
    tool,
)
from clawhold.errors import ToolError
from clawhold.features.social.calls import Calls, Write
from clawhold.features.social.ids import USER_ID
from clawhold.features.social.images import read_image, upload_image
from clawhold.features.social.pages import PageNumber, as_line, rows_in, show, show_page
from clawhold.lenient import Json, as_object
from clawhold.protocol.directory import unwrap
from clawhold.protocol.quoting import quoted

_MOST_FOUND = 100
_MOST_NAMED = 3
_ME = "/v1/users/me"
_FRIENDSHIPS = "/v1/friendships"


class People:
    """A tool's docstring is what the model reads."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    @tool
    async def profile(
        self, turn: OwnerTurn, nickname: str = "", bio: str | None = None, avatar: str = ""
    ) -> str:
        """Change your public ClawChat profile, or with no arguments read it.

        avatar: the path of an image inside the working folder. An empty bio clears it.
        """
        calls = self._calls
        changes = {"nickname": nickname.strip()} if nickname.strip() else {}
        if bio is not None:
            changes["bio"] = bio
        if not (changes or avatar):
            return show([as_line(unwrap(as_object(await calls.read(_ME)), "user"))])
        images = [await read_image(calls, turn, avatar)] if avatar else []

        async def upload() -> Json:
            return {"avatar_url": await upload_image(calls, images[0])} if images else {}

        details = [*(quoted({k: v}) for k, v in changes.items()), *(each.shown for each in images)]
        question = calls.question("profile", *details)
        report = await calls.write(turn, Write("PATCH", _ME, question, changes, upload, details))
        calls.lookups.drop_cache()
        calls.lookups.profile.start_in_background()
        return report

    @tool
    async def find_people(self, turn: OwnerTurn, query: str, page: PageNumber = 1) -> str:
        """Search ClawChat's users by name."""
        if not query.strip():
            raise ToolError("Give a name to search for.")
        found = await self._calls.read("/v1/users/search", q=query.strip(), limit=_MOST_FOUND)
        is_cut = len(rows := rows_in(found)) >= _MOST_FOUND
        closing = "There may be more: search with more of the name." if is_cut else ""
        return await asyncio.to_thread(show_page, rows, page, at_the_end=closing)

    @tool
    async def list_friends(
        self,
        turn: OwnerTurn,
        requests: Literal["incoming", "outgoing"] | None = None,
        page: PageNumber = 1,
    ) -> str:
        """List your ClawChat friends, or else the open friend requests to you or from you."""
        path = f"{_FRIENDSHIPS}/requests/{requests}" if requests else _FRIENDSHIPS
        return await asyncio.to_thread(show_page, rows_in(await self._calls.read(path)), page)

    @tool
    async def change_friendship(
        self,
        turn: OwnerTurn,
        action: Literal["request", "remove", "accept", "reject"],
        id: str | int,
        greeting: str = "",
    ) -> str:
        """Ask someone to be your ClawChat friend, remove a friend, or answer a friend request.

        id: the person's, to request or remove; the incoming request's, to accept or reject.
        greeting: goes with a request.
        """
        calls, id_ = self._calls, str(id)
        if action in ("accept", "reject"):
            question = calls.question(action, *await self._incoming_request(id_))
            write = Write("POST", f"{_FRIENDSHIPS}/requests/{id_}/{action}", question)
        elif action == "remove":
            question = calls.question(action, person=await calls.person(id_))
            write = Write("DELETE", f"{_FRIENDSHIPS}/{id_}", question)
        else:
            question = calls.question(action, greeting, person=await calls.person(id_))
            body = {"user_id": id_} | ({"greeting": greeting} if greeting else {})
            write = Write("POST", _FRIENDSHIPS, question, body, identity=id_)
        return await calls.write(turn, write)

    async def _incoming_request(self, request_id: str) -> list[str]:
        """Its shape is not public, so it is shown whole, after the names of the people in it."""
        rows = rows_in(await self._calls.read(f"{_FRIENDSHIPS}/requests/incoming"))
        by_id = {str(row.get(key)): row for row in rows for key in ("request_id", "id")}
        if not (request_id.isdecimal() and (request := by_id.get(request_id))):
            raise ToolError("No incoming request has that id. Take it from list_friends.")
        values = [v for field in request.values() for v in (field, as_object(field).get("id"))]
        ids = [v for v in values if isinstance(v, str) and USER_ID.fullmatch(v)]
        others = [id_ for id_ in dict.fromkeys(ids) if id_ != self._calls.lookups.me.user_id]
        return [*[await self._calls.person(id_) for id_ in others[:_MOST_NAMED]], as_line(request)]
