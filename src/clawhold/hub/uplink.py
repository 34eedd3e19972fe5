"""The answer to each frame that a client sends once it is authenticated."""

import json
import re

from ulid import ULID

from clawhold.hub.peer import Peer
from clawhold.hub.world import AgentAccount, Chat, Reaction, Sent, World
from clawhold.lenient import Json, as_object, as_objects, as_text

_CHAT_ID = re.compile(r"cnv_[0-9A-HJKMNP-TV-Z]{26}", re.IGNORECASE)
_FRAGMENT_FIELDS = (
    *("kind", "text", "user_id", "display", "url", "name", "mime", "size"),
    *("width", "height", "duration"),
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
        fragments = [
            {key: _stripped(value) for key, value in fragment.items() if key in _FRAGMENT_FIELDS}
            for fragment in as_objects(as_object(content.get("body")).get("fragments"))
        ]
        # Built anew, so that nothing else that the client set gets through.
        relayed = world.chat_frame(
            event, chat, sender.user, fragments, as_object(content.get("context"))
        )
        mode = as_text(payload.get("message_mode"))
        relayed["payload"] |= {"message_id": message_id, "message_mode": mode}
        if errors := world.switches.send_errors:
            raise _Rejected(**errors.popleft())
        if message_id.startswith(("ht:", "htm:")):
            raise _Rejected("bad_request")
        if len(message_id.encode()) > 512:
            raise _Rejected("message_id_too_long")
        if len(json.dumps(relayed, ensure_ascii=False).encode()) > 1_000_000:
            raise _Rejected("message_too_large")
        accepted_at = relayed["emitted_at"]
        if message_id in self._by_id:
            self._by_id[message_id].fragments = fragments
        else:
            self._by_id[message_id] = Sent(message_id, chat.id, fragments, accepted_at, mode)
            world.sent.append(self._by_id[message_id])
        for agent in world.agents_among(chat.members):
            if agent is not sender:
                self._relay(agent, message_id, relayed)
        return {"message_id": message_id, "accepted_at": accepted_at}

    def _relay(self, agent: AgentAccount, message_id: str, frame: Json) -> None:
        """An id has one row, where the last write wins, but each write is passed on live."""
        row = self._rows.setdefault((agent, message_id), len(agent.inbox))
        agent.inbox[row : row + 1] = [frame]
        for peer in self._peers:
            if peer.agent is agent:
                peer.send(frame, row + 1)


def _stripped(value: object) -> object:
    return value.replace("\0", "") if isinstance(value, str) else value
