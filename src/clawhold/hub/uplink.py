"""The answer to each frame that a client sends once it is authenticated."""

import json
import re
from collections.abc import Container

from ulid import ULID

from clawhold.hub.peer import Peer
from clawhold.hub.world import AgentAccount, Chat, Reaction, Sent, World
from clawhold.lenient import Json, as_object, as_objects, as_text

_CHAT_ID = re.compile(r"cnv_[0-9A-HJKMNP-TV-Z]{26}", re.IGNORECASE)
_FRAGMENT_FIELDS = (
    *("kind", "text", "user_id", "display", "url", "name", "mime", "size"),
    *("width", "height", "duration"),
)
_STREAM_EVENTS = ("message.created", "message.add", "message.done", "message.failed")
_STREAM_FIELDS = (
    *("message_id", "message_mode", "sequence", "mutation", "streaming"),
    *("added_at", "completed_at"),
)


class _Rejected(Exception):
    """A client's frame is refused with this error code."""

    def __init__(self, code: str, **more: object) -> None:
        self.payload = {"code": code, "retryable": code == "send_rate_limited", **more}


class Uplink:
    """Checks each frame from a client, and acts on it or refuses it."""

    def __init__(self, world: World, peers: list[Peer]) -> None:
        self._world = world
        self._peers = peers
        self._by_id: dict[str, Sent] = {}
        self._rows: dict[tuple[AgentAccount, str], int] = {}
        """Where in an agent's inbox each relayed message is."""
        self._streams: dict[str, str] = {}
        """The mode of each stream that is open, by its message's id."""
        self._finals: set[str] = set()
        """The ids of the messages that their authors sent whole. No merged stream replaces one."""

    def take(self, peer: Peer, frame: Json) -> None:
        world = self._world
        world.frames.append(frame)
        payload, chat_id = as_object(frame.get("payload")), as_text(frame.get("chat_id"))
        try:
            match frame.get("event"):
                case "ping":
                    self._answer(peer, frame, "pong", {}, emitted_at=frame.get("emitted_at"))
                case "message.sync_ack":
                    peer.take_ack(payload)
                case "typing.update" if self._is_member(peer, chat_id):
                    world.typing[chat_id] = payload.get("is_typing") is True
                case "message.reaction" if chat_id and self._admits(peer, frame):
                    self._answer(peer, frame, "message.ack", self._react(peer, chat_id, payload))
                case "message.send" | "message.reply" if chat_id and self._admits(peer, frame):
                    ack = self._accept(peer.agent, world.chats[chat_id], frame["event"], payload)
                    if world.switches.lose_acks:
                        world.switches.lose_acks -= 1
                    else:
                        self._answer(peer, frame, "message.ack", ack)
                case event if event in _STREAM_EVENTS and chat_id and self._admits(peer, frame):
                    self._stream(peer.agent, world.chats[chat_id], event, payload)
        except _Rejected as rejected:
            about = {"message_id": payload["message_id"]} if "message_id" in payload else {}
            error = {**about, "rejected_at": world.stamp(), **rejected.payload}
            self._answer(peer, frame, "message.error", error, chat_id=chat_id)

    def _answer(self, peer: Peer, asked: Json, event: str, payload: Json, **fields: object) -> None:
        if not self._world.switches.full_buffer:
            peer.send(self._world.frame(event, payload, trace_id=asked.get("trace_id"), **fields))

    def _is_member(self, peer: Peer, chat_id: str) -> bool:
        chat = self._world.chats.get(chat_id)
        return chat is not None and peer.agent.user in chat.members

    def _admits(self, peer: Peer, frame: Json) -> bool:
        chat_id = frame["chat_id"]
        if frame.get("version") != "2":
            raise _Rejected("unsupported_version")
        if self._is_member(peer, chat_id):
            return True
        if self._world.switches.refuse_silently:
            return False
        if not _CHAT_ID.fullmatch(chat_id):
            raise _Rejected("bad_request")
        raise _Rejected("not_member" if chat_id in self._world.chats else "chat_not_found")

    def _react(self, peer: Peer, chat_id: str, payload: Json) -> Json:
        target, emoji = as_text(payload.get("target_message_id")), as_text(payload.get("emoji"))
        removed = payload.get("removed") is True
        if not (target and (emoji or removed)) or len(emoji.encode()) > 64:
            raise _Rejected("bad_request")
        self._world.reactions.append(Reaction(chat_id, target, emoji, removed))
        return {
            "message_id": f"rxn:{target}:{peer.agent.user.id}",
            "accepted_at": self._world.stamp(),
        }

    def _accept(self, sender: AgentAccount, chat: Chat, event: str, payload: Json) -> Json:
        world, content = self._world, as_object(payload.get("message"))
        message_id = as_text(payload.get("message_id")) or f"msg-{ULID()}"
        fragments = _fragments_in(as_object(content.get("body")), _FRAGMENT_FIELDS)
        # Built anew, so that nothing else that the client set gets through.
        relayed = world.chat_frame(
            event, chat, sender.user, fragments, as_object(content.get("context"))
        )
        mode = as_text(payload.get("message_mode"))
        relayed["payload"] |= {"message_id": message_id, "message_mode": mode}
        if errors := world.switches.send_errors:
            raise _Rejected(**errors.popleft())
        _refuse_unfit(message_id, relayed)
        self._finals.add(message_id)
        self._publish(sender, chat, relayed)
        return {"message_id": message_id, "accepted_at": relayed["emitted_at"]}

    def _stream(self, sender: AgentAccount, chat: Chat, event: str, payload: Json) -> None:
        """No step is acknowledged or kept. A stream that ends well is kept as one message."""
        world, message_id = self._world, as_text(payload.get("message_id"))
        step = world.chat_frame(event, chat, sender.user, [], {})
        step["payload"] = {key: payload[key] for key in _STREAM_FIELDS if key in payload}
        if event != "message.created":
            step["payload"]["fragments"] = _fragments_in(payload, (*_FRAGMENT_FIELDS, "delta"))
        _refuse_unfit(message_id, step)
        for peer in self._peers:
            if peer.agent is not sender and peer.agent.user in chat.members:
                peer.send(step)
        if event == "message.created":
            self._streams[message_id] = as_text(payload.get("message_mode"))
        elif event != "message.add":
            mode = self._streams.pop(message_id, "")
            if event == "message.done" and message_id not in self._finals:
                fragments = _fragments_in(payload, _FRAGMENT_FIELDS)
                merged = world.chat_frame("message.reply", chat, sender.user, fragments, {})
                marks = {"message_id": message_id, "message_mode": mode, "stream_merged": True}
                merged["payload"] |= marks
                self._publish(sender, chat, merged)

    def _publish(self, sender: AgentAccount, chat: Chat, frame: Json) -> None:
        world, payload = self._world, frame["payload"]
        message_id, mode = payload["message_id"], payload["message_mode"]
        fragments = payload["message"]["body"]["fragments"]
        if sent := self._by_id.get(message_id):
            sent.fragments, sent.mode = fragments, mode
        else:
            sent = Sent(message_id, chat.id, fragments, frame["emitted_at"], mode)
            self._by_id[message_id] = sent
            world.sent.append(sent)
        for agent in world.agents_among(chat.members):
            if agent is not sender:
                self._relay(agent, message_id, frame)

    def _relay(self, agent: AgentAccount, message_id: str, frame: Json) -> None:
        """An id has one row, where the last write wins, but each write is passed on live."""
        row = self._rows.setdefault((agent, message_id), len(agent.inbox))
        agent.inbox[row : row + 1] = [frame]
        for peer in self._peers:
            if peer.agent is agent:
                peer.send(frame, row + 1)


def _refuse_unfit(message_id: str, frame: Json) -> None:
    if not message_id or message_id.startswith(("ht:", "htm:")):
        raise _Rejected("bad_request")
    if len(message_id.encode()) > 512:
        raise _Rejected("message_id_too_long")
    if len(json.dumps(frame, ensure_ascii=False).encode()) > 1_000_000:
        raise _Rejected("message_too_large")


def _fragments_in(holder: Json, fields: Container[str]) -> list[Json]:
    return [
        {key: _stripped(value) for key, value in fragment.items() if key in fields}
        for fragment in as_objects(holder.get("fragments"))
    ]


def _stripped(value: object) -> object:
    return value.replace("\0", "") if isinstance(value, str) else value
