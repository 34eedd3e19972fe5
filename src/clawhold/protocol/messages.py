"""Inbound messages, and the filter chain that turns a frame into one."""

import enum
import json

import msgspec

from clawhold.lenient import Json, as_list, as_object, as_objects, as_text
from clawhold.protocol.frames import Frame

EVERYONE = "all"
_MENTION_KEYS = ("user_id", "userId", "id")
_MEDIA_KINDS = ("file", "image", "audio", "video")


class Me(msgspec.Struct, frozen=True):
    """What a client must know about itself to judge a message."""

    user_id: str
    owner_id: str
    owner_chat: str
    name: str = ""


class Text(msgspec.Struct, frozen=True, tag="text"):
    """A run of plain text in a message."""

    text: str


class Mention(msgspec.Struct, frozen=True, tag="mention"):
    """A user who is named with @ in a message."""

    user_id: str
    display: str

    @property
    def text(self) -> str:
        return f"@{self.display}"


class Attachment(msgspec.Struct, frozen=True):
    """A file in a message, which has not been downloaded yet."""

    kind: str
    url: str
    name: str = ""


class Quote(msgspec.Struct, frozen=True):
    """The earlier message that a message replies to."""

    author_id: str
    text: str
    message_id: str = ""


class Message(msgspec.Struct, frozen=True, omit_defaults=True):
    """One message from a person or an agent. The store keeps it in this shape."""

    id: str
    chat_id: str
    sender_id: str
    parts: tuple[Text | Mention, ...]
    sent_at: int = 0
    """Milliseconds by the hub's clock; 0 if the hub did not say."""
    in_group: bool = False
    mentions: tuple[str, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    quote: Quote | None = None
    provisional: bool = False
    """A merged stream, which its author's final message replaces."""

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts).strip()

    @property
    def text_for_model(self) -> str:
        """With each mentioned name in quotes: its bearer chose those words, not the sender."""
        parts = (
            f"@{json.dumps(part.display[:100], ensure_ascii=not part.display.isprintable())}"
            if isinstance(part, Mention)
            else part.text
            for part in self.parts
        )
        return "".join(parts).strip()

    def addresses(self, me: Me) -> bool:
        return me.user_id in self.mentions or EVERYONE in self.mentions

    def is_owner_chat(self, me: Me) -> bool:
        """Whether the owner wrote this in their direct chat. Ids decide, never names."""
        return self.sender_id == me.owner_id and self.chat_id == me.owner_chat and not self.in_group


class Dropped(enum.Enum):
    """The step of the filter chain at which a frame stopped."""

    NOT_A_MESSAGE = enum.auto()
    SELF_UNKNOWN = enum.auto()
    MALFORMED = enum.auto()
    FROM_SYSTEM = enum.auto()
    FROM_SELF = enum.auto()
    NOT_NORMAL = enum.auto()
    EMPTY = enum.auto()
    STRANGER = enum.auto()
    FRIENDS_OFF = enum.auto()
    GROUPS_OFF = enum.auto()


def filter_frame(
    frame: Frame, me: Me, *, friends: bool = False, groups: bool = False
) -> Message | Dropped:
    """Run the filter chain up to its last step, the handled set, which needs a store."""
    if frame.event not in ("message.send", "message.reply"):
        return Dropped.NOT_A_MESSAGE
    if not me.user_id:
        return Dropped.SELF_UNKNOWN
    if not (frame.chat_id and frame.sender_id and as_text(frame.payload.get("message_id"))):
        return Dropped.MALFORMED
    if frame.sender_id == "system":
        return Dropped.FROM_SYSTEM
    if frame.sender_id == me.user_id:
        return Dropped.FROM_SELF
    if frame.payload.get("message_mode") not in (None, "", "normal"):
        return Dropped.NOT_NORMAL
    message = _read_message(frame)
    if frame.is_whole and not (message.text or any(each.url for each in message.attachments)):
        return Dropped.EMPTY
    if message.is_owner_chat(me):
        return message
    if message.chat_id == me.owner_chat:
        # Whoever this is would otherwise write into the owner's session.
        return Dropped.STRANGER
    if message.in_group:
        return message if groups else Dropped.GROUPS_OFF
    return message if friends else Dropped.FRIENDS_OFF


def _read_message(frame: Frame) -> Message:
    content = as_object(frame.payload.get("message"))
    context = as_object(content.get("context"))
    fragments = as_objects(as_object(content.get("body")).get("fragments"))
    parts = _read_parts(fragments)
    mentions = [part.user_id for part in parts if isinstance(part, Mention)]
    for entry in as_list(context.get("mentions")):
        mentions.append(as_text(entry) or _mentioned_id(as_object(entry)))
    return Message(
        id=frame.payload["message_id"],
        chat_id=frame.chat_id,
        sender_id=frame.sender_id,
        parts=parts,
        sent_at=frame.emitted_at,
        in_group=frame.chat_type == "group",
        mentions=tuple(dict.fromkeys(filter(None, mentions))),
        attachments=tuple(
            Attachment(
                kind=fragment["kind"],
                url=as_text(fragment.get("url")),
                name=as_text(fragment.get("name")),
            )
            for fragment in fragments
            if fragment.get("kind") in _MEDIA_KINDS
        ),
        quote=_read_quote(as_object(context.get("reply"))),
        provisional=frame.payload.get("stream_merged") is True,
    )


def _read_parts(fragments: list[Json]) -> tuple[Text | Mention, ...]:
    parts: list[Text | Mention] = []
    for fragment in fragments:
        if fragment.get("kind") == "text":
            parts.append(Text(as_text(fragment.get("text"))))
        elif fragment.get("kind") == "mention":
            user_id = _mentioned_id(fragment)
            parts.append(Mention(user_id, as_text(fragment.get("display")) or user_id))
    return tuple(parts)


def _mentioned_id(mention: Json) -> str:
    """Apps differ in the key that they put it under."""
    return next(filter(None, (as_text(mention.get(key)) for key in _MENTION_KEYS)), "")


def _read_quote(reply: Json) -> Quote | None:
    preview = as_object(reply.get("reply_preview"))
    text = "".join(part.text for part in _read_parts(as_objects(preview.get("fragments")))).strip()
    message_id = as_text(reply.get("reply_to_msg_id"))
    return Quote(as_text(preview.get("id")), text, message_id) if text or message_id else None
