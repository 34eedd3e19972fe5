"""Cutting a guest's message down to what a prompt can use, before it is stored. No I/O."""

from msgspec.structs import replace

from clawhold.bridge.turn.prompt import LONGEST_CONTEXT, LONGEST_TEXT
from clawhold.protocol.clipping import clipped
from clawhold.protocol.directory import LONGEST_NAME
from clawhold.protocol.messages import EVERYONE, Attachment, Me, Message, Quote, Text

LONGEST_ID = 128
"""A sender chooses a message's id. Real ones have about 30 characters."""
_LONGEST_URL = 2_000
_MOST_ATTACHMENTS = 20
_MOST_NAMED_IN_CONTEXT = 10


def has_usable_ids(message: Message) -> bool:
    return max(map(len, (message.id, message.chat_id, message.sender_id))) <= LONGEST_ID


def trimmed(message: Message, me: Me, longest: int = LONGEST_TEXT) -> Message:
    # Of the mentions, it only matters whether there are any, and whether one means this agent.
    mine = [user_id for user_id in (me.user_id, EVERYONE) if user_id in message.mentions]
    if quote := message.quote:
        author, quoted_id = quote.author_id[:LONGEST_ID], quote.message_id[:LONGEST_ID]
        quote = Quote(author, clipped(quote.text, longest), quoted_id)
    # Only the owner's words carry weight, so only among them could a name pass for more.
    names_others = message.sender_id == me.owner_id and set(message.mentions) - set(mine)
    return replace(
        message,
        parts=(Text(clipped(message.text_for_model if names_others else message.text, longest)),),
        mentions=tuple(mine or [user_id[:LONGEST_ID] for user_id in message.mentions[:1]]),
        attachments=tuple(
            Attachment(a.kind, a.url if len(a.url) <= _LONGEST_URL else "", a.name[:LONGEST_NAME])
            for a in message.attachments[:_MOST_ATTACHMENTS]
        ),
        quote=quote,
    )


def as_context(message: Message, me: Me) -> Message:
    """Talk that only comes along with a later turn is shorter, and its files are not fetched."""
    message = trimmed(message, me, LONGEST_CONTEXT)
    named = message.attachments[:_MOST_NAMED_IN_CONTEXT]
    return replace(message, attachments=tuple(replace(each, url="") for each in named))
