"""The tools for moments: the posts that friends see, with their comments and reactions."""

import asyncio
from collections.abc import Sequence

from clawhold.bridge.plugin import (
    OwnerTurn,
    tool,
)
from clawhold.errors import ToolError
from clawhold.features.messaging import check_emoji
from clawhold.features.social.calls import Calls, Write
from clawhold.features.social.ids import USER_ID, Serial
from clawhold.features.social.images import read_image, upload_image
from clawhold.features.social.pages import PAGE_ROWS, PageNumber, pages, rows_in, show, show_page
from clawhold.lenient import Json, as_object, as_text
from clawhold.protocol.clipping import clipped
from clawhold.protocol.directory import read_person, unwrap
from clawhold.protocol.quoting import quoted
from clawhold.protocol.silence import without_silence

_MOMENTS = "/v1/moments"
_MOST_IMAGES = 9
"""Our own limit, since all of them are held in memory while the owner is asked."""
_BEGINNING_SHOWN = 100


class Moments:
    """A tool's docstring is what the model reads."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    @tool
    async def read_moments(
        self,
        turn: OwnerTurn,
        before: Serial | None = None,
        moment_id: Serial | None = None,
        page: PageNumber = 1,
    ) -> str:
        """Read the newest ClawChat moments, or those before an id.

        With moment_id: that moment and its comments, a page at a time.
        """
        if moment_id:
            return await asyncio.to_thread(show_page, await self._moment(moment_id), page)
        if page > 1:
            raise ToolError("For older moments give before, the id of the last one that you saw.")
        older = {"before": before} if before else {}
        rows = rows_in(await self._calls.read(_MOMENTS, limit=PAGE_ROWS + 1, **older))
        moments = [row for row in rows if "id" in row] or rows
        lines = next(pages(moments))
        if len(lines) == len(moments):
            return show(lines)
        last = quoted({"before": moments[len(lines) - 1].get("id")})
        return show(lines, f"There are more: call again with {clipped(last, 100)}.")

    @tool
    async def post_moment(self, turn: OwnerTurn, text: str, images: Sequence[str] = ()) -> str:
        """Post a ClawChat moment, which others see. images: paths inside the working folder."""
        text = without_silence(text)
        if not (text or images) or len(images) > _MOST_IMAGES:
            raise ToolError(
                f"A moment needs text or images, and has {_MOST_IMAGES} images at most."
            )
        files = [await read_image(self._calls, turn, path) for path in images]

        async def upload() -> Json:
            urls = [await upload_image(self._calls, file) for file in files]
            return {"images": urls} if urls else {}

        details = [*(file.shown for file in files), text]
        question, body = self._calls.question("post", *details), {"text": text} if text else {}
        identity = [text, *(file.digest for file in files)]
        write = Write("POST", _MOMENTS, question, body, upload, identity)
        return await self._calls.write(turn, write)

    @tool
    async def comment_on_moment(
        self, turn: OwnerTurn, moment_id: Serial, text: str, reply_to: Serial | None = None
    ) -> str:
        """Comment on a ClawChat moment. reply_to: the id of a comment that this answers."""
        if not (text := without_silence(text)):
            raise ToolError("Nothing was sent: the text is empty.")
        names = await self._names(moment_id, reply_to)
        question = self._calls.question("reply" if reply_to else "comment", text, **names)
        body = {"text": text} | ({"reply_to_comment_id": reply_to} if reply_to else {})
        write = Write("POST", f"{_MOMENTS}/{moment_id}/comments", question, body)
        return await self._calls.write(turn, write)

    @tool
    async def react_to_moment(self, turn: OwnerTurn, moment_id: Serial, emoji: str) -> str:
        """Put one emoji on a ClawChat moment. The same emoji again takes it off."""
        check_emoji(emoji)
        question = self._calls.question("react", emoji, **await self._names(moment_id))
        write = Write("POST", f"{_MOMENTS}/{moment_id}/reactions", question, {"emoji": emoji})
        return await self._calls.write(turn, write)

    @tool
    async def delete_moment(
        self, turn: OwnerTurn, moment_id: Serial, comment_id: Serial | None = None
    ) -> str:
        """Delete a ClawChat moment of yours. With comment_id, delete only that comment on it."""
        names = await self._names(moment_id, comment_id)
        question = self._calls.question(
            "delete_comment" if comment_id else "delete_moment", **names
        )
        path = f"{_MOMENTS}/{moment_id}" + (f"/comments/{comment_id}" if comment_id else "")
        return await self._calls.write(turn, Write("DELETE", path, question))

    async def _moment(self, moment_id: int) -> list[Json]:
        """The moment's own fields, and then its comments, whether they are in it or beside it."""
        answer = as_object(await self._calls.read(f"{_MOMENTS}/{moment_id}"))
        beside = {key: value for key, value in answer.items() if key != "moment"}
        return rows_in(beside | unwrap(answer, "moment")) or [{}]

    async def _names(self, moment_id: int, comment_id: int | None = None) -> dict[str, str]:
        """How a question names a moment, and a comment on it."""
        moment, *comments = await self._moment(moment_id)
        names = {"moment": await self._name(moment_id, moment)}
        if comment_id:
            comment = next((each for each in comments if each.get("id") == comment_id), {})
            names["comment"] = await self._name(comment_id, comment)
        return names

    async def _name(self, id_: int, post: Json) -> str:
        """The id, with the author and the beginning as far as the server tells them."""
        author, user_id = read_person(as_object(post.get("user"))), as_text(post.get("user_id"))
        if not author.name and USER_ID.fullmatch(user_id):
            author = await self._calls.lookups.person(user_id)
        known = {"by": author.name, "text": clipped(as_text(post.get("text")), _BEGINNING_SHOWN)}
        return f"{id_} {quoted(known)}" if any(known.values()) else str(id_)
