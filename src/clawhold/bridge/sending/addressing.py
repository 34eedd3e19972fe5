"""Whom a reply outside the owner chat is for: its mentions, and the message that it quotes."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from clawhold.lenient import Json
from clawhold.protocol.frames import text_fragment
from clawhold.protocol.mentions import with_mentions
from clawhold.protocol.messages import Message
from clawhold.store.unsent import Outgoing

_PREVIEW = 200
_MOST_CHATS = 2000


class Addressing(NamedTuple):
    """What turns a reply's plain parts into messages for a room."""

    own_id: str
    members: Mapping[str, str]
    """Each one's name by their id. A direct chat has none to mention."""
    quoted: Message | None = None

    def applied(self, part: Outgoing, *, is_first: bool) -> Outgoing:
        if text := part.fragment.get("text"):
            first, *more = with_mentions(text, self.members, self.own_id)
            part = replace(part, fragment=first, more_fragments=tuple(more))
        return replace(part, quote=self._quote(self.quoted)) if is_first and self.quoted else part

    def _quote(self, message: Message) -> Json:
        preview = {
            "id": message.sender_id,
            "nick_name": self.members.get(message.sender_id, ""),
            "fragments": [text_fragment(message.text[:_PREVIEW])],
        }
        return {"reply_to_msg_id": message.id, "reply_preview": preview if message.text else None}


class NewestMessages:
    """The id of the newest message in each guest's chat, as far as this run has seen."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}

    def note(self, chat_id: str, message_id: str) -> None:
        if len(self._ids) >= _MOST_CHATS:
            self._ids.clear()
        self._ids[chat_id] = message_id

    def has_talk_followed(self, message: Message) -> bool:
        return self._ids.get(message.chat_id, message.id) != message.id
