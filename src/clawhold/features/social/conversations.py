"""The tools for the agent's groups, and for writing in a chat other than the owner's."""

import asyncio

from clawhold.bridge.plugin import (
    Addressing,
    OwnerTurn,
    tool,
)
from clawhold.errors import RefusedError, ToolError
from clawhold.features.messaging import delivery_of
from clawhold.features.social.calls import Calls, Write
from clawhold.features.social.ids import group_path
from clawhold.features.social.pages import (
    PAGE_ROWS,
    PageNumber,
    as_line,
    more_on,
    show,
    show_page,
)
from clawhold.lenient import Json, as_object, as_objects, as_text
from clawhold.protocol.directory import read_room, unwrap
from clawhold.protocol.outgoing import tidied

_NOT_A_FRIEND = 19012
_LONGEST_TEXT = 12_000
_PAGE, _MOST_PAGES = 100, 64


class Conversations:
    """A tool's docstring is what the model reads."""

    def __init__(self, calls: Calls) -> None:
        self.written_to: dict[str, set[str]] = {}
        """By job, the chats to which a running turn has sent something."""
        self._calls = calls
        self._on_their_way: set[tuple[str, str]] = set()
        """The addressee and text of each message that the hub has not answered yet."""

    @tool
    async def message_to(self, turn: OwnerTurn, id: str, text: str) -> str:
        """Send a ClawChat message to a friend (usr_…) or to one of your groups (cnv_…).

        In a group, @name mentions that member. Their answers do not come to this conversation.
        """
        calls, me, text = self._calls, self._calls.lookups.me, tidied(text)
        if not 0 < len(text) <= _LONGEST_TEXT:
            raise ToolError(f"Nothing was sent: a text has 1 to {_LONGEST_TEXT} characters.")
        if id in (me.owner_id, me.owner_chat):
            raise ToolError("That is your owner. Just reply, or use send_message.")
        self._refuse_repeat(id, text)
        if id.startswith("cnv_"):
            name, group = await calls.group(id)
            await calls.permit(turn, question := calls.question("tell_group", text, group=name))
            chat_id, members = id, await calls.lookups.members(read_room(group))
        else:
            name = await calls.person(id)
            await calls.permit(turn, question := calls.question("tell_friend", text, person=name))
            chat_id, members = await self._direct_chat(id), {}
        self._refuse_repeat(id, text)  # The same call may have been made meanwhile.
        self.written_to.setdefault(turn.job.id, set()).add(chat_id)
        calls.line.outbox.newest.note(chat_id, "the agent's own")
        addressing = Addressing(me.user_id, members, None)
        with calls.store.transaction():
            cut_off = calls.note_begun(turn.job, question)
            posted = calls.line.outbox.post(
                chat_id, text, job_id=turn.job.id, addressing=addressing
            )
        self._on_their_way.add((id, text))
        posted.acceptance.add_done_callback(lambda _: self._on_their_way.discard((id, text)))
        try:
            report = await delivery_of(posted)
        except ToolError:
            calls.store.mark_told([cut_off], turn.job.place.thread)
            raise
        calls.store.mark_told([cut_off], turn.job.place.thread)
        return report

    @tool
    async def list_groups(self, turn: OwnerTurn, group_id: str = "", page: PageNumber = 1) -> str:
        """List the ClawChat groups that you are in, or with group_id that group's members."""
        if group_id:
            return await self._members(group_id, page)
        chats, is_all = await self._chats()
        groups = [chat for chat in chats if chat.get("type") != "direct"]
        closing = "" if is_all else "There may be more, which the server does not list."
        return await asyncio.to_thread(show_page, groups, page, at_the_end=closing)

    @tool
    async def add_to_group(self, turn: OwnerTurn, group_id: str, user_id: str) -> str:
        """Add one of your ClawChat friends to a group that you are in."""
        calls = self._calls
        (group, _), person = await calls.group(group_id), await calls.person(user_id)
        question = calls.question("add_member", person=person, group=group)
        path = f"{group_path(group_id)}/members"
        return await calls.write(turn, Write("POST", path, question, {"user_id": user_id}))

    @tool
    async def leave_group(self, turn: OwnerTurn, group_id: str) -> str:
        """Leave a ClawChat group. You cannot join it again by yourself."""
        group, _ = await self._calls.group(group_id)
        question = self._calls.question("leave", group=group)
        return await self._calls.write(
            turn, Write("POST", f"{group_path(group_id)}/leave", question)
        )

    def _refuse_repeat(self, addressee: str, text: str) -> None:
        if (addressee, text) in self._on_their_way:
            raise ToolError("That very message is on its way already, so it was not sent again.")

    async def _direct_chat(self, user_id: str) -> str:
        """The server finds the chat or makes it, so this call is harmless to repeat."""
        account, path = self._calls.account, "/v1/conversations/direct"
        try:
            answer = await account.request("POST", path, {"peer_id": user_id})
        except RefusedError as refusal:
            if refusal.code == _NOT_A_FRIEND:
                raise ToolError("Nothing was sent: they are not your friend.") from refusal
            facts = as_line({"code": refusal.code, "message": str(refusal)})
            raise ToolError(f"Nothing was sent: ClawChat refused the chat: {facts}") from refusal
        if not (chat_id := as_text(unwrap(as_object(answer), "conversation").get("id"))):
            raise ToolError("Nothing was sent: the server named no chat with them.")
        return chat_id

    async def _chats(self) -> tuple[list[Json], bool]:
        """Also returns whether they are all. Which field `before` compares with is not public."""
        chats: dict[str, Json] = {}
        older: dict[str, str] = {}
        for _ in range(_MOST_PAGES):
            answer = as_object(await self._calls.read("/v1/conversations", limit=_PAGE, **older))
            rows, known = as_objects(answer.get("conversations")), len(chats)
            chats |= {as_text(row.get("id")): row for row in rows}
            if len(rows) < _PAGE:
                return list(chats.values()), True
            times = answer.get("next_before"), *map(rows[-1].get, ("updated_at", "created_at"))
            older = {"before": next(filter(None, map(as_text, times)), "")}
            if len(chats) == known or not older["before"]:
                break
        return list(chats.values()), False

    async def _members(self, group_id: str, page: int) -> str:
        _, group = await self._calls.group(group_id)
        members = as_objects(group.get("participants"))[(page - 1) * PAGE_ROWS :]
        ids = [as_text(each.get("user_id") or each.get("id"))[:100] for each in members[:PAGE_ROWS]]
        people = await asyncio.gather(*map(self._calls.lookups.person, ids))
        lines = [
            as_line({"user_id": id_, "name": person.name, "role": as_text(each.get("role"))[:100]})
            for id_, person, each in zip(ids, people, members, strict=False)
        ]
        return show(lines, more_on(page + 1) if members[PAGE_ROWS:] else "")
