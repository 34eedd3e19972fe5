"""The hub as a test kit: start it, play the people, and wait for what the agent does."""

import asyncio
import mimetypes
import secrets
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from aiohttp import web
from ulid import ULID

from clawhold.errors import SetupError
from clawhold.hub.api import (
    apps,
    conversations,
    friends,
    media,
    moments,
    pairing,
    permissions,
    profiles,
)
from clawhold.hub.api.envelope import GATEWAY, refusals, write_faults
from clawhold.hub.gateway import Gateway
from clawhold.hub.world import AgentAccount, Card, Chat, Code, FriendRequest, Sent, User, World
from clawhold.lenient import Json

T = TypeVar("T")

_CODE_LIFETIME = 30 * 60

Part = str | User | Json
"""Text, a mention of a user, or any fragment as it is."""
Quoted = Sent | str | tuple[User, str]
"""A message of the agent's, the id that `say` returned, or an author and a text."""


class Hub(World):
    """A ClawChat on loopback, with REST and the socket on one port. Use it with `async with`."""

    def __init__(self, port: int = 0) -> None:
        super().__init__()
        self.gateway = Gateway(self)
        self._port = port
        self._read: dict[str, int] = {}

    async def __aenter__(self) -> Self:
        app = web.Application(
            client_max_size=2 * media.LARGEST_UPLOAD, middlewares=[write_faults, refusals]
        )
        app[GATEWAY] = self.gateway
        app.router.add_get("/ws", self.gateway.handle)
        resources = pairing, profiles, permissions, friends, conversations, moments, media, apps
        for resource in resources:
            app.add_routes(resource.routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        except OSError as error:
            raise SetupError(
                f"Port {self._port} cannot be used ({error}). Pick another."
            ) from error
        self._port = self._runner.addresses[0][1]
        self._url = f"http://127.0.0.1:{self._port}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self.drop()
        await self._runner.cleanup()

    @property
    def socket_url(self) -> str:
        return f"ws{self.url.removeprefix('http')}/ws"

    @property
    def agent(self) -> AgentAccount:
        """The agent that was paired last."""
        if not self.agents:
            raise SetupError(
                "No agent is paired with this hub yet. Pair one first:"
                " await agent.pair(hub.new_code(), server=hub.url)"
            )
        return self.agents[-1]

    @property
    def is_connected(self) -> bool:
        return bool(self.gateway.peers)

    # What the owner does in the app

    def new_code(self, *, expired: bool = False, restores: AgentAccount | None = None) -> str:
        code = secrets.token_hex(4).upper()
        self.codes[code] = Code(0 if expired else self.now() + _CODE_LIFETIME, restores)
        return code

    def add_friend(self, name: str, *, is_agent: bool = False) -> Chat:
        """Return the agent's direct chat with a new user, who is its first member."""
        members = [self.add_user(name, is_agent=is_agent), self.agent.user]
        self.friendships.add(frozenset(members))
        return self.add_chat(Chat(members))

    def request_friendship(self, sender: User, greeting: str = "") -> FriendRequest:
        return friends.ask(self.gateway, sender, self.agent.user, greeting)

    def answer_friendship(self, request: FriendRequest, *, accept: bool = True) -> None:
        """Answer one of `friend_requests` as the person whom an agent asked."""
        friends.reply(self.gateway, request, accept=accept)

    def decide(self, card: Card, outcome: str = "approved") -> None:
        """Answer one of `cards`. On approval the hub performs the call itself."""
        permissions.settle(self.gateway, card, outcome)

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
        self.gateway.signal(group.members, "agent.config.changed")

    def set_behavior(self, behavior: str) -> None:
        self.agent.behavior = behavior
        self.invalidate(self.agent.chat, "behavior")

    def dissolve(self, group: Chat) -> None:
        del self.chats[group.id]
        self.gateway.signal(group.members, "conversation.dissolved", group.id)

    def revoke(self) -> None:
        for grant in self.grants:
            grant.is_revoked = True

    def attachment(self, name: str, content: bytes) -> Json:
        """Upload a file, and return the fragment to `say` it with."""
        mime = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return media.store_media(self, name, mime, content)

    def say(
        self,
        *parts: Part,
        chat: Chat | None = None,
        sender: User | None = None,
        quote: Quoted | None = None,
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
        quote: Quoted | None = None,
    ) -> Json:
        """Build the frame that `say` would send, to be changed or held back before `deliver`."""
        chat = chat or self.agent.chat
        fragments = [_fragment(part) for part in parts]
        mentions = [fragment for fragment in fragments if fragment.get("kind") == "mention"]
        reply = self._reply_to(quote) if quote else None
        event = "message.reply" if quote else "message.send"
        context = {"mentions": mentions, "reply": reply}
        return self.chat_frame(event, chat, sender or chat.members[0], fragments, context)

    def _reply_to(self, quote: Quoted) -> Json:
        if isinstance(quote, str):
            return {"reply_to_msg_id": quote, "reply_preview": None}
        if isinstance(quote, Sent):
            quoted_id, author, fragments = quote.id, self.agent.user, quote.fragments
        else:
            quoted_id, author, fragments = f"msg-{ULID()}", quote[0], [_fragment(quote[1])]
        preview = {"id": author.id, "nick_name": "", "fragments": fragments}
        return {"reply_to_msg_id": quoted_id, "reply_preview": preview}

    def recall(self, message_id: str, chat: Chat | None = None) -> None:
        payload = {"message_id": f"rcl:{message_id}", "target_message_id": message_id}
        self.deliver(self.frame("message.recall", payload, chat_id=(chat or self.agent.chat).id))

    def react(
        self, message: Sent, emoji: str, *, sender: User | None = None, removed: bool = False
    ) -> None:
        """React to a message of the agent's. By default the owner does."""
        reactor = (sender or self.owner).id
        payload = {
            "message_id": f"rxn:{message.id}:{reactor}",
            "target_message_id": message.id,
            "reactor_user_id": reactor,
            "emoji": emoji,
            "removed": removed,
        }
        self.deliver(self.frame("message.reaction", payload, chat_id=message.chat_id))

    # What the platform does

    def deliver(self, frame: Json | str) -> None:
        """Give a frame to the agents in its chat, or else to the last one. Text goes as it is."""
        chat = self.chats.get(str(frame.get("chat_id"))) if isinstance(frame, dict) else None
        for agent in self.agents_among(chat.members if chat else ()) or [self.agent]:
            self.gateway.deliver(agent, frame)

    def signal(self, kind: str, entity_id: str = "") -> None:
        self.gateway.signal([self.agent.user], kind, entity_id)

    def invalidate(self, chat: Chat, *scope: str) -> None:
        """Say that a chat's metadata changed. Only members who are listening now are ever told."""
        self.gateway.invalidate(chat, *scope)

    def fire_plan(self, *parts: Part, chat: Chat | None = None) -> None:
        """A scheduled plan comes due: a message from the agent's own id, marked with `plan`."""
        frame = self.message(parts, chat=chat, sender=self.agent.user)
        frame["payload"]["plan"] = {"id": str(ULID())}  # What it really holds is not public.
        self.deliver(frame)

    def drop(self) -> None:
        """Cut every socket, with no close frame."""
        while self.gateway.peers:
            self.gateway.peers.pop().drop()

    def close_sockets(self, code: int, reason: Json | None = None) -> None:
        while self.gateway.peers:
            self.gateway.peers.pop().close(code, reason)

    def go_silent(self) -> None:
        """Let nothing more through the open sockets, which stay open until `pong_within`."""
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
