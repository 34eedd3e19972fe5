"""The hub's socket: the handshake, and the answer to each frame that a client sends."""

import asyncio
import json
import re
import secrets

from aiohttp import WSMsgType, web
from ulid import ULID

from clawhold.hub.peer import Peer
from clawhold.hub.world import AgentAccount, Reaction, Sent, World
from clawhold.lenient import Json, as_object, as_objects, as_text, read_object

_CHAT_ID = re.compile(r"cnv_[0-9A-HJKMNP-TV-Z]{26}", re.IGNORECASE)
_FRAGMENT_FIELDS = (
    *("kind", "text", "user_id", "display", "url", "name", "mime", "size"),
    *("width", "height", "duration"),
)


class _Rejected(Exception):
    def __init__(self, code: str, **more: object) -> None:
        self.payload = {"code": code, **more}


class Gateway:
    def __init__(self, world: World) -> None:
        self.peers: list[Peer] = []
        self.connections = 0
        """How many handshakes have succeeded."""
        self.throttle_ms = 0
        """If set, the next handshake is refused with close 4002 and this wait."""
        self._world = world
        self._by_id: dict[str, Sent] = {}

    def deliver(self, agent: AgentAccount, frame: Json | str, *, live: bool = True) -> None:
        agent.inbox.append(frame)
        for peer in self.peers:
            if peer.agent is agent and live:
                peer.send(frame, len(agent.inbox))

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(
            max_msg_size=8 * 2**20, heartbeat=30, timeout=1, compress=False
        )
        await socket.prepare(request)
        try:
            peer = await self._shake_hands(request, socket)
        except (TimeoutError, ConnectionError):
            peer = None
        if not peer:
            return socket
        writer = asyncio.create_task(peer.write())
        try:
            async for message in socket:
                if message.type is WSMsgType.TEXT and not peer.is_silenced:
                    self._take(peer, read_object(message.data))
                    self._world.announce_change()
        finally:
            writer.cancel()
            if peer in self.peers:
                self.peers.remove(peer)
            self._world.announce_change()
        return socket

    async def _shake_hands(
        self, request: web.Request, socket: web.WebSocketResponse
    ) -> Peer | None:
        world, nonce = self._world, secrets.token_hex(16)
        await socket.send_json(
            world.frame("connect.challenge", {"nonce": nonce}, trace_id="challenge")
        )
        message = await asyncio.wait_for(socket.receive(), world.switches.connect_within)
        if message.type is not WSMsgType.TEXT:
            return None
        frame = read_object(message.data)
        hello, trace = as_object(frame.get("payload")), frame.get("trace_id")
        world.frames.append(frame)
        world.announce_change()
        if self.throttle_ms:
            reason = {"reason": "duplicate_session_throttled", "retry_after_ms": self.throttle_ms}
            self.throttle_ms = 0
            await socket.close(code=4002, message=json.dumps(reason).encode())
            return None
        agent = world.authenticate(hello.get("token"))
        if (problem := self._fault_in(frame, nonce)) or not agent:
            failure = {"reason": problem or "authentication failed"}
            await socket.send_json(world.frame("hello-fail", failure, trace_id=trace))
            if request.transport:
                request.transport.close()
            return None

        peer = Peer(world, request, socket, agent, hello)
        self._evict_rivals_of(peer, hello)
        welcome = {"device_id": peer.device, "delivery_mode": "device_replay"}
        if peer.epoch:
            welcome |= {"ack_mode": "dseq", "ack_epoch": peer.epoch}
        peer.send(world.frame("hello-ok", welcome, trace_id=trace))
        peer.replay()
        self.peers.append(peer)
        self.connections += 1
        world.announce_change()
        return peer

    def _fault_in(self, frame: Json, nonce: str) -> str | None:
        hello = as_object(frame.get("payload"))
        if frame.get("event") != "connect":
            return "invalid connect event"
        has_version = isinstance(hello.get("protocol_version", 2), int)
        if not (hello and has_version and isinstance(hello.get("capabilities", {}), dict)):
            return "invalid connect payload"
        if hello.get("nonce") != nonce:
            return "nonce mismatch"
        return "remote auth service unavailable" if self._world.switches.auth_outage else None

    def _evict_rivals_of(self, peer: Peer, hello: Json) -> None:
        for rival in [other for other in self.peers if other.agent is peer.agent]:
            if rival.install and peer.install and rival.install != peer.install:
                by = {"by_client_version": hello.get("client_version")}
                rival.close(4010, {"reason": "superseded_by_other_install", **by})
            elif rival.device == peer.device:
                rival.close(4001)
            else:
                continue
            self.peers.remove(rival)

    def _take(self, peer: Peer, frame: Json) -> None:
        self._world.frames.append(frame)
        payload, chat_id = as_object(frame.get("payload")), as_text(frame.get("chat_id"))
        try:
            match frame.get("event"):
                case "ping":
                    self._answer(peer, frame, "pong", {}, emitted_at=frame.get("emitted_at"))
                case "message.sync_ack":
                    peer.take_ack(payload)
                case "typing.update" if chat_id:
                    self._world.typing[chat_id] = payload.get("is_typing") is True
                case "message.reaction" if chat_id and self._admits(peer, frame):
                    self._answer(peer, frame, "message.ack", self._react(peer, chat_id, payload))
                case "message.send" | "message.reply" if chat_id and self._admits(peer, frame):
                    ack = self._accept(chat_id, payload)
                    if self._world.switches.lose_acks:
                        self._world.switches.lose_acks -= 1
                    else:
                        self._answer(peer, frame, "message.ack", ack)
        except _Rejected as rejected:
            about = {"message_id": payload.get("message_id"), "rejected_at": self._world.stamp()}
            self._answer(peer, frame, "message.error", about | rejected.payload)

    def _answer(self, peer: Peer, asked: Json, event: str, payload: Json, **fields: object) -> None:
        if not self._world.switches.full_buffer:
            peer.send(self._world.frame(event, payload, trace_id=asked.get("trace_id"), **fields))

    def _admits(self, peer: Peer, frame: Json) -> bool:
        if frame.get("version") != "2":
            raise _Rejected("unsupported_version")
        chat = self._world.chats.get(frame["chat_id"])
        if chat and peer.agent.user in chat.members:
            return True
        if self._world.switches.refuse_silently:
            return False
        if not _CHAT_ID.fullmatch(frame["chat_id"]):
            raise _Rejected("bad_request")
        raise _Rejected("not_member" if chat else "chat_not_found")

    def _react(self, peer: Peer, chat_id: str, payload: Json) -> Json:
        target, emoji = as_text(payload.get("target_message_id")), as_text(payload.get("emoji"))
        if not target or not 0 < len(emoji.encode()) <= 64:
            raise _Rejected("bad_request")
        self._world.reactions.append(Reaction(chat_id, target, emoji))
        return {
            "message_id": f"rxn:{target}:{peer.agent.user.id}",
            "accepted_at": self._world.stamp(),
        }

    def _accept(self, chat_id: str, payload: Json) -> Json:
        message_id = as_text(payload.get("message_id")) or f"msg-{ULID()}"
        body = as_object(as_object(payload.get("message")).get("body"))
        fragments = [
            {key: _stripped(value) for key, value in fragment.items() if key in _FRAGMENT_FIELDS}
            for fragment in as_objects(body.get("fragments"))
        ]
        if errors := self._world.switches.send_errors:
            raise _Rejected(**errors.popleft())
        if message_id.startswith(("ht:", "htm:")):
            raise _Rejected("bad_request")
        if len(message_id.encode()) > 512:
            raise _Rejected("message_id_too_long")
        if len(json.dumps(payload, ensure_ascii=False).encode()) > 1_000_000:
            raise _Rejected("message_too_large")
        accepted_at = self._world.stamp()
        if message_id in self._by_id:
            self._by_id[message_id].fragments = fragments
        else:
            self._by_id[message_id] = Sent(message_id, chat_id, fragments, accepted_at)
            self._world.sent.append(self._by_id[message_id])
        return {"message_id": message_id, "accepted_at": accepted_at}


def _stripped(value: object) -> object:
    return value.replace("\0", "") if isinstance(value, str) else value
