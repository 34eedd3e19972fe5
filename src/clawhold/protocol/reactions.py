"""The owner's 👍 and 👎, which are the only answers that take one tap."""

from typing import NamedTuple

from clawhold.lenient import as_text
from clawhold.protocol.frames import Frame
from clawhold.protocol.messages import Me

_MODIFIERS = "\ufe0f\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff"


class Thumb(NamedTuple):
    """On a message in the owner chat."""

    message_id: str
    is_up: bool


def read_thumb(frame: Frame, me: Me) -> Thumb | None:
    """None for any other frame, emoji or person, and for a reaction that is taken back."""
    payload = frame.payload
    if (
        frame.event != "message.reaction"
        or frame.chat_id != me.owner_chat
        or payload.get("removed")
    ):
        return None
    people = {as_text(payload.get("reactor_user_id")), frame.sender_id} - {""}
    emoji = as_text(payload.get("emoji")).rstrip(_MODIFIERS)
    if people != {me.owner_id} or emoji not in ("👍", "👎"):
        return None
    return Thumb(as_text(payload.get("target_message_id")), is_up=emoji == "👍")
