"""The hub's socket: the handshake, who is connected, and what the platform sends to them."""

import asyncio
import json
import secrets
from collections.abc import Collection

from aiohttp import WSMsgType, web
from ulid import ULID

from clawhold.hub.peer import Peer
from clawhold.hub.uplink import Uplink
from clawhold.hub.world import AgentAccount, Chat, User, World
from clawhold.lenient import Json, as_object, read_object

_LARGEST_FRAME = 8 * 2**20
_LARGEST_CONNECT = 64 * 2**10


class Gateway:
    """Accepts the agents' sockets, and delivers frames to them."""

    def __init__(self, world: World) -> None:
        self.peers: list[Peer] = []
        self.connections = 0
        """How many handshakes have succeeded."""
        self.throttle_ms = 0
        """If set, the next handshake is refused with close 4002 and this wait."""
        self.world = world
        self._uplink = Uplink(world, self.peers)

    def deliver(self, agent: AgentAccount, frame: Json | str, *, live: bool = True) -> None:
        agent.inbox.append(frame)
        for peer in self.peers:
            if peer.agent is agent and live:
                peer.send(frame, len(agent.inbox))

    def signal(self, users: Collection[User], kind: str, entity_id: str = "") -> None:
        """Notify those of `users` who are agents.

        Every signal has an entity. Where it is not public which, this hub names the agent.
        """
        world = self.world
        for agent in world.agents_among(users):
            entity = entity_id or agent.id
            payload = {"type": kind, "entity_id": entity, "version": world.stamp()}
            payload |= {"event_id": str(ULID()), "message_id": f"notify:{kind}:{entity}"}
            is_live = not world.switches.full_buffer
            self.deliver(agent, world.frame("notify.signal", payload), live=is_live)

    def invalidate(self, chat: Chat, *scope: str) -> None:
        frame = self.world.frame("chat.metadata.invalidated", {"scope": scope}, chat_id=chat.id)
        for peer in self.peers:
            if peer.agent.user in chat.members and peer.capabilities.get("chat_meta_events"):
                peer.send(frame)

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        # aiohttp's own heartbeat gives up after 45 s, and takes any frame for a pong.
        socket = web.WebSocketResponse(
            max_msg_size=_LARGEST_FRAME, autoping=False, timeout=1, compress=False
        )
        await socket.prepare(request)
        try:
            peer = await self._shake_hands(request, socket)
        except (TimeoutError, ConnectionError):
            peer = None
        if not peer:
            return socket
        tasks = [asyncio.create_task(job) for job in (peer.write(), peer.beat())]
        try:
            await self._listen(peer, socket)
        except (TimeoutError, ConnectionError):
            peer.drop()
        finally:
            for task in tasks:
                task.cancel()
            if peer in self.peers:
                self.peers.remove(peer)
            self.world.announce_change()
        return socket

    async def _listen(self, peer: Peer, socket: web.WebSocketResponse) -> None:
        switches, loop = self.world.switches, asyncio.get_running_loop()
        async with asyncio.timeout(switches.pong_within) as deadline:
            async for message in socket:
                if peer.is_silenced:
                    continue
                if message.type is WSMsgType.TEXT:
                    self._uplink.take(peer, read_object(message.data))
                    self.world.announce_change()
                elif message.type is WSMsgType.PING:
                    await socket.pong(message.data)
                elif message.type is WSMsgType.PONG:
                    deadline.reschedule(loop.time() + switches.pong_within)

    async def _shake_hands(
        self, request: web.Request, socket: web.WebSocketResponse
    ) -> Peer | None:
        world, nonce = self.world, secrets.token_urlsafe(18)
        await socket.send_json(
            world.frame("connect.challenge", {"nonce": nonce}, trace_id="challenge")
        )
        async with asyncio.timeout(world.switches.connect_within):
            while (message := await socket.receive()).type is WSMsgType.PING:
                await socket.pong(message.data)
        if message.type is not WSMsgType.TEXT:
            return None
        if len(message.data.encode()) > _LARGEST_CONNECT:
            await socket.close(code=1009)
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
        return "remote auth service unavailable" if self.world.switches.auth_outage else None

    def _evict_rivals_of(self, peer: Peer, hello: Json) -> None:
        """Only a socket of the same device is a rival. Other devices stay online beside it."""
        for rival in [p for p in self.peers if p.agent is peer.agent and p.device == peer.device]:
            # Only the one that is displaced needs to have declared `install_conflict`.
            if rival.install and hello.get("install_id") not in (None, "", rival.install):
                by = {"by_client_version": hello.get("client_version")}
                rival.close(4010, {"reason": "superseded_by_other_install", **by})
            else:
                rival.close(4001)
            self.peers.remove(rival)
