"""The hub as a test kit: start it, play the people, and wait for what the agent does."""

import asyncio
import mimetypes
import secrets
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from aiohttp import web
from ulid import ULID

from clawhold.errors import SetupError
from clawhold.hub.gateway import Gateway
from clawhold.hub.rest import LARGEST_UPLOAD, Api, store_media
from clawhold.hub.world import AgentAccount, Chat, Code, Sent, User, World
from clawhold.lenient import Json

T = TypeVar("T")

Part = str | User | Json
"""Text, a mention of a user, or any fragment as it is."""


class Hub(World):
    """A ClawChat on loopback, with REST and the socket on one port. Use it with `async with`."""

    def __init__(self, port: int = 0) -> None:
        super().__init__()
        self.gateway = Gateway(self)
        self._port = port
        self._read: dict[str, int] = {}

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2 * LARGEST_UPLOAD)
        app.add_routes([web.get("/ws", self.gateway.handle), *Api(self).routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        except OSError as error:
            raise SetupError(
                f"Port {self._port} cannot be used ({error}). Pick another."
            ) from error
        self._port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self._port}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self.drop()
        await self._runner.cleanup()

    @property
    def socket_url(self) -> str:
        return f"ws://127.0.0.1:{self._port}/ws"

    @property
    def agent(self) -> AgentAccount:
        """The agent that was paired last."""
        return self.agents[-1]

    @property
    def is_connected(self) -> bool:
        return bool(self.gateway.peers)

    # What the owner does in the app

    def new_code(self, *, expired: bool = False, restores: AgentAccount | None = None) -> str:
        code = secrets.token_hex(4).upper()
        self.codes[code] = Code(expired, restores)
        return code

    def add_friend(self, name: str, *, is_agent: bool = False) -> Chat:
        """Return the agent's direct chat with a new user, who is its first member."""
        return self.add_chat(Chat([self.add_user(name, is_agent=is_agent), self.agent.user]))

    def add_group(self, title: str, *others: User, description: str = "") -> Chat:
        members = [self.owner, self.agent.user, *others]
        return self.add_chat(Chat(members, is_group=True, title=title, description=description))

    def configure(
        self, group: Chat, *, muted: bool = False, reply_mode: str = "all", batch_delay: int = 10
    ) -> None:
        group.settings = {
            "muted": muted,
            "reply_mode": reply_mode,
            "batch_delay_seconds": batch_delay,
            "version": self.stamp(),
        }
        self.signal("agent.config.changed")

    def set_behavior(self, behavior: str) -> None:
        self.agent.behavior = behavior
        self.invalidate(self.agent.chat, "behavior")

    def dissolve(self, group: Chat) -> None:
        del self.chats[group.id]
        self.signal("conversation.dissolved", group.id)

    def revoke(self) -> None:
        for grant in self.grants:
            grant.is_revoked = True

    def attachment(self, name: str, content: bytes) -> Json:
        """Upload a file, and return the fragment to `say` it with."""
        mime = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return store_media(self, name, mime, content)

    def say(
        self,
        *parts: Part,
        chat: Chat | None = None,
        sender: User | None = None,
        quote: tuple[User, str] | None = None,
    ) -> str:
        """Send a message and return its id. By default the owner writes in the owner chat."""
        frame = self.message(parts, chat=chat, sender=sender, quote=quote)
        self.deliver(frame)
        return str(frame["payload"]["message_id"])

    def message(
        self,
        parts: Sequence[Part],
        *,
        chat: Chat | None = None,
        sender: User | None = None,
        quote: tuple[User, str] | None = None,
    ) -> Json:
        """Build the frame that `say` would send, to be changed or held back before `deliver`."""
        chat = chat or self.agent.chat
        fragments = [_fragment(part) for part in parts]
        mentions = [fragment for fragment in fragments if fragment.get("kind") == "mention"]
        reply = None
        if quote:
            preview = {"id": quote[0].id, "nick_name": "", "fragments": [_fragment(quote[1])]}
            reply = {"reply_to_msg_id": f"msg-{ULID()}", "reply_preview": preview}
        content = {
            "body": {"fragments": fragments},
            "context": {"mentions": mentions or None, "reply": reply},
            "streaming": {"status": "static", "sequence": 0, "mutation_policy": "sealed"},
        }
        return self.frame(
            "message.reply" if quote else "message.send",
            {"message_id": f"msg-{ULID()}", "message_mode": "", "message": content},
            chat_id=chat.id,
            chat_type="group" if chat.is_group else "direct",
            sender={"id": (sender or chat.members[0]).id, "type": "direct", "nick_name": ""},
        )

    def recall(self, message_id: str, chat: Chat | None = None) -> None:
        payload = {"message_id": f"rcl:{message_id}", "target_message_id": message_id}
        self.deliver(self.frame("message.recall", payload, chat_id=(chat or self.agent.chat).id))

    # What the platform does

    def deliver(self, frame: Json | str) -> None:
        """Give a frame to the agents in its chat, or else to the last one. Text goes as it is."""
        chat = self.chats.get(str(frame.get("chat_id"))) if isinstance(frame, dict) else None
        members = [agent for agent in self.agents if chat and agent.user in chat.members]
        for agent in members or [self.agent]:
            self.gateway.deliver(agent, frame)

    def signal(self, kind: str, entity_id: str = "") -> None:
        payload = {"type": kind, "entity_id": entity_id, "version": self.stamp()}
        payload |= {"event_id": str(ULID()), "message_id": f"notify:{kind}:{entity_id}"}
        is_live = not self.switches.full_buffer
        self.gateway.deliver(self.agent, self.frame("notify.signal", payload), live=is_live)

    def invalidate(self, chat: Chat, *scope: str) -> None:
        """Say that a chat's metadata changed. Only those who are listening now are ever told."""
        for peer in self.gateway.peers:
            if peer.capabilities.get("chat_meta_events"):
                peer.send(
                    self.frame("chat.metadata.invalidated", {"scope": scope}, chat_id=chat.id)
                )

    def drop(self) -> None:
        """Cut every socket, with no close frame."""
        while self.gateway.peers:
            self.gateway.peers.pop().drop()

    def close_sockets(self, code: int, reason: Json | None = None) -> None:
        while self.gateway.peers:
            self.gateway.peers.pop().close(code, reason)

    def go_silent(self) -> None:
        """Let nothing more through the open sockets, and leave them open."""
        for peer in self.gateway.peers:
            peer.is_silenced = True

    # Waiting

    async def until(self, condition: Callable[[], T], timeout: float = 20) -> T:
        """Wait until `condition` gives something true, trying it whenever a client acts."""
        async with asyncio.timeout(timeout):
            while not (result := condition()):
                await self.changed()
        return result

    async def sync(self, timeout: float = 20) -> None:
        """Wait until each client has read all that was sent to it, by a ping that follows it."""
        for peer in list(self.gateway.peers):
            ping, known = self.frame("ping", {}), len(self.frames)
            peer.send(ping)
            async with asyncio.timeout(timeout):
                while all(
                    frame.get("trace_id") != ping["trace_id"] for frame in self.frames[known:]
                ):
                    known = len(self.frames)
                    await self.changed()

    async def reply(self, chat: Chat | None = None, timeout: float = 20) -> Sent:
        """Wait for the agent's next message in a chat that this method has not returned yet."""
        chat_id = (chat or self.agent.chat).id

        def unread() -> Sent | None:
            for position in range(self._read.get(chat_id, 0), len(self.sent)):
                self._read[chat_id] = position + 1
                if self.sent[position].chat_id == chat_id:
                    return self.sent[position]
            return None

        sent = await self.until(unread, timeout)
        assert sent
        return sent

    async def ask(self, *parts: Part, chat: Chat | None = None, sender: User | None = None) -> str:
        """Say something, and return the text of the next reply in that chat."""
        self.say(*parts, chat=chat, sender=sender)
        return (await self.reply(chat)).text


def _fragment(part: Part) -> Json:
    if isinstance(part, User):
        return {"kind": "mention", "user_id": part.id, "display": part.name}
    return {"kind": "text", "text": part} if isinstance(part, str) else part
