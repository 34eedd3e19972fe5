"""Socket frames: reading the envelope, and writing each kind that a client sends."""

import itertools
import time
from collections.abc import Sequence
from typing import Literal

import msgspec
from ulid import ULID

from clawhold._version import __version__
from clawhold.lenient import (
    Json,
    as_count,
    as_object,
    as_text,
    flattened,
    has_more_values,
    read_object,
)

LARGEST_FRAME = 8 * 2**20
MOST_VALUES = 20_000
"""In one frame. That is some 6,000 fragments."""

Mode = Literal["normal", "thinking"]
"""Other agents skip a `thinking` message, and an app may show it more quietly."""

_traces = itertools.count(1)


class Frame(msgspec.Struct, frozen=True):
    """A frame's envelope. A field that is missing or malformed is empty."""

    event: str
    trace_id: str
    emitted_at: int
    chat_id: str
    chat_type: str
    sender_id: str
    dseq: int
    payload: Json
    size: int = 0
    is_crowded: bool = False
    """It has more than `MOST_VALUES`. Of such a frame, or one too large, only the ids are read."""

    @property
    def is_whole(self) -> bool:
        return self.size <= LARGEST_FRAME and not self.is_crowded


class _Ids(msgspec.Struct):
    """What is needed of a sender or a payload to refuse a message."""

    id: str = ""
    message_id: str = ""
    message_mode: str | None = None


class _Outline(msgspec.Struct):
    """A frame without its content. msgspec skips the other fields, and builds nothing for them."""

    version: str | int
    event: str
    trace_id: str | None = None
    emitted_at: float | None = None
    chat_id: str | None = None
    chat_type: str | None = None
    dseq: int | None = None
    sender: _Ids | None = None
    payload: _Ids | None = None


def read_frame(data: bytes | str) -> Frame | None:
    """Read one socket message. None means that it is no frame at all."""
    data = data.encode(errors="replace") if isinstance(data, str) else data
    is_too_large = len(data) > LARGEST_FRAME
    fields, is_crowded = (_read_outline(data), False) if is_too_large else _read_fields(data)
    if not fields:
        return None
    return Frame(
        event=as_text(fields.get("event")) if "version" in fields else "",
        trace_id=as_text(fields.get("trace_id")),
        emitted_at=as_count(fields.get("emitted_at")),
        chat_id=as_text(fields.get("chat_id")),
        chat_type=as_text(fields.get("chat_type")),
        sender_id=as_text(as_object(fields.get("sender")).get("id")),
        dseq=as_count(fields.get("dseq")),
        payload=as_object(fields.get("payload")),
        size=len(data),
        is_crowded=is_crowded,
    )


def _read_fields(data: bytes) -> tuple[Json, bool]:
    """Also returns whether there were too many to read."""
    if has_more_values(data, MOST_VALUES):
        if outline := _read_outline(data):
            return outline, True
        data = flattened(data)  # It is junk, or nested too deep even to be skipped.
        if has_more_values(data, MOST_VALUES):
            return _read_outline(data), True
    return read_object(data), False


def _read_outline(data: bytes) -> Json:
    try:
        # No id holds a surrogate, and a lone one anywhere else would be refused.
        outline = msgspec.json.decode(data.replace(b"\\ud", b"\\u0"), type=_Outline)
    except (ValueError, RecursionError):
        return {}
    return as_object(msgspec.to_builtins(outline))


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_message_id() -> str:
    return f"msg-{ULID()}"


def envelope(event: str, payload: Json, **fields: object) -> Json:
    return {
        "version": "2",
        "event": event,
        "trace_id": f"t-{next(_traces)}",
        "emitted_at": now_ms(),
        **fields,
        "payload": payload,
    }


def connect(*, token: str, nonce: str, device_id: str, install_id: str, reliable: bool) -> Json:
    capabilities = {
        "multi_device": False,
        "device_replay": True,
        "chat_meta_events": True,
        "notify_signals": True,
        "permission_events": True,
        "install_conflict": True,
    }
    if reliable:
        capabilities["reliable_delivery_v2"] = True
    payload = {
        "token": token,
        "nonce": nonce,
        "device_id": device_id,
        "install_id": install_id,
        "client_version": __version__,
        "protocol_version": 2,
        "capabilities": capabilities,
    }
    return envelope("connect", payload)


def ping() -> Json:
    return envelope("ping", {})


def pong(to: Frame) -> Json:
    return envelope("pong", {}, trace_id=to.trace_id, emitted_at=to.emitted_at)


def sync_ack(dseq: int, epoch: object) -> Json:
    return envelope("message.sync_ack", {"dseq": dseq, "epoch": epoch})


def text_fragment(text: str) -> Json:
    return {"kind": "text", "text": text}


def message(
    chat_id: str,
    message_id: str,
    fragments: Sequence[Json],
    mode: Mode = "normal",
    quote: Json | None = None,
) -> Json:
    mentions = {each["user_id"]: each for each in fragments if each.get("kind") == "mention"}
    context = {"mentions": list(mentions.values()), "reply": quote}
    content = {"body": {"fragments": fragments}, "context": context}
    payload = {"message_id": message_id, "message_mode": mode, "message": content}
    event = "message.reply" if quote and quote["reply_preview"] else "message.send"
    return envelope(event, payload, chat_id=chat_id)


def typing(chat_id: str, peer_id: str | None, is_typing: bool) -> Json:
    """`peer_id` is the other person in a direct chat, and None in a group."""
    to = {"id": peer_id, "type": "direct"} if peer_id else {"id": chat_id, "type": "group"}
    return envelope("typing.update", {"is_typing": is_typing}, chat_id=chat_id, to=to)


def reaction(chat_id: str, message_id: str, emoji: str) -> Json:
    payload = {"target_message_id": message_id, "emoji": emoji, "removed": False}
    return envelope("message.reaction", payload, chat_id=chat_id)
