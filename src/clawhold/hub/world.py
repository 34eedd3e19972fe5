"""Who and what exists on the hub, and the switches that make it misbehave."""

import asyncio
import base64
import itertools
import json
import secrets
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from ulid import ULID

from clawhold.errors import SetupError
from clawhold.lenient import Json

GateRule = Literal["ask", "allow", "deny", "owner_turn_only"]
"""What becomes of a gated REST call."""


@dataclass
class Switches:
    """What differs between deployments, and the faults that a test can turn on."""

    grant_reliable: bool = True
    """Whether a client that asks for reliable delivery gets it."""
    replay_to_new_device: bool = True
    """Whether a device that the hub has not seen gets the whole inbox, or none of it."""
    repeat_on_reconnect: int = 0
    """How many frames that were already delivered a reconnect brings again."""
    refuse_silently: bool = False
    """A send to a bad or foreign chat gets no answer, in place of an error."""
    full_buffer: bool = False
    """Sends go through, but acks, errors, pongs and live signals are lost."""
    lose_acks: int = 0
    """Lose the acks of the next so many messages."""
    send_errors: deque[Json] = field(default_factory=deque)
    """Payloads of `message.error`, with which the next sends are refused in turn."""
    auth_outage: bool = False
    """Tokens cannot be checked, so each handshake fails."""
    lose_refresh_responses: int = 0
    """Lose the answers to the next so many refreshes."""
    refresh_grace: tuple[float, float] | None = (2, 90)
    """Between which seconds after its use a spent refresh token works again."""
    pairing_errors: deque[Json] = field(default_factory=deque)
    """Whole answers, with which the next pairings are refused in turn."""
    upload_errors: deque[int] = field(default_factory=deque)
    """Codes such as 41501, with which the next uploads are refused in turn."""
    token_lifetime: int = 86400
    bad_token_status: int = 401
    """The HTTP status of a REST call with a bad token: 401, 403 or 200."""
    permission: GateRule = "ask"
    permissions: dict[str, GateRule] = field(default_factory=lambda: {"moment.post": "allow"})
    """The operations that have a rule of their own."""
    card_lifetime: float = 300
    """How long a gated call waits in `cards`, for `decide`."""
    flat_objects: bool = False
    """Single objects come without their wrapper, such as `user`."""
    clock_offset: float = 0
    """Seconds by which the hub's clock is ahead of this machine's."""
    connect_within: float = 10
    """How long a new socket may take to send `connect`."""
    ping_every: float = 30
    pong_within: float = 70
    """How long a socket may go without a pong for the hub's WebSocket pings."""
    ack_silence: float = 120
    """How long reliable delivery may go unacknowledged before the socket is closed."""
    lookup_faults: dict[str, deque[int | Json]] = field(default_factory=dict)
    """By path, what the next GETs are answered with in turn: an HTTP status, or misshapen data."""
    write_faults: dict[str, deque[int | asyncio.Event | None]] = field(default_factory=dict)
    """By path, what befalls the answers to the next writes, which are carried out all the same:
    an HTTP status in its place, an event to wait for, or None to cut the connection."""
    rest_gate: asyncio.Event | None = None
    """While this is not set, REST look-ups and downloads hang."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{ULID()}"


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(eq=False)
class User:
    """A person or an agent, with their profile."""

    name: str
    is_agent: bool = False
    locale: str | None = None
    id: str = field(default_factory=lambda: new_id("usr"))
    bio: str = ""
    avatar_url: str = ""


@dataclass(eq=False)
class Chat:
    """A direct conversation or a group."""

    members: list[User]
    is_group: bool = False
    title: str = ""
    description: str = ""
    settings: Json | None = None
    """The agent's row in the group settings, if it has one."""
    id: str = field(default_factory=lambda: new_id("cnv"))
    created: float = 0
    updated: float = 0


@dataclass(eq=False)
class AgentAccount:
    """An agent with its owner, their chat, and the frames that are kept for it."""

    user: User
    owner: User
    chat: Chat
    behavior: str = "Be helpful and brief."
    id: str = field(default_factory=lambda: new_id("agt"))
    inbox: list[Json | str] = field(default_factory=list)
    """Every frame for this agent. A string is sent as it is, be it JSON or not."""
    cursors: dict[str, int] = field(default_factory=dict)
    """For each device, how much of the inbox it has been given."""
    platform: str = ""
    is_deleted: bool = False
    """Its tokens fail, and pairing with its `user_id` revives it."""
    apps: dict[str, Json] = field(default_factory=dict)
    """The mini-apps that it has registered, by their id."""


@dataclass
class Code:
    """A connect code, which pairs an agent once before it expires."""

    expires: float
    agent: AgentAccount | None = None
    """Whom it restores, for a reconnect code; whom it made, once it is spent."""
    spent_by: str | None = None

    def status(self, now: float) -> str:
        return "paired" if self.spent_by else "expired" if now >= self.expires else "pending"


@dataclass
class Grant:
    """A pair of tokens."""

    agent: AgentAccount
    device: str
    access: str
    issued: float
    expires: float
    refresh: str = field(default_factory=lambda: secrets.token_hex(32))
    is_revoked: bool = False
    rotated_at: float | None = None
    successor: "Grant | None" = None
    redeemed_again: int = 0

    @property
    def is_void(self) -> bool:
        return self.is_revoked or self.agent.is_deleted


@dataclass
class Sent:
    """A message that the hub accepted from an agent, or merged from its stream."""

    id: str
    chat_id: str
    fragments: list[Json]
    accepted_at: int
    mode: str = "normal"

    @property
    def text(self) -> str:
        """As an app shows it, with a mention as `@name`."""
        return "".join(
            f"@{each.get('display')}"
            if each.get("kind") == "mention"
            else str(each.get("text", ""))
            for each in self.fragments
        )


@dataclass(frozen=True)
class Reaction:
    """An emoji that was put on a message, or taken off it."""

    chat_id: str
    message_id: str
    emoji: str
    removed: bool = False


@dataclass(eq=False)
class Card:
    """A gated call that waits for the owner's word."""

    agent: AgentAccount
    operation: str
    perform: Callable[[], object]
    id: str = field(default_factory=lambda: new_id("prq"))
    call: str = ""
    """Its method, path and body."""
    outcome: str = ""


@dataclass(frozen=True)
class FriendRequest:
    """One user's request to become another's friend."""

    id: int
    sender: User
    recipient: User
    greeting: str


@dataclass
class Moment:
    """A post in a user's feed, with its comments and reactions."""

    id: int
    author: User
    text: str
    images: list[str]
    comments: list[Json] = field(default_factory=list)
    reactions: dict[str, str] = field(default_factory=dict)
    """Each user's emoji, by their id."""


class World:
    """All of the hub's state, in memory."""

    def __init__(self) -> None:
        self.switches = Switches()
        self._url = ""
        self.owner = User("Owner")
        self.users = {self.owner.id: self.owner}
        self.chats: dict[str, Chat] = {}
        self.agents: list[AgentAccount] = []
        self.codes: dict[str, Code] = {}
        self.grants: list[Grant] = []
        self.media: dict[str, bytes] = {}
        self.requests: list[tuple[str, Json]] = []
        """The path and body of every REST call."""
        self.frames: list[Json] = []
        """Every frame that a client sent, repeats included."""
        self.sent: list[Sent] = []
        """Accepted messages in order, one per id."""
        self.reactions: list[Reaction] = []
        """Each reaction and each removal of one, in order."""
        self.typing: dict[str, bool] = {}
        self.cards: list[Card] = []
        """The gated calls that are still open."""
        self.retries: set[tuple[AgentAccount, str]] = set()
        """The calls that may be made once more without a card, after `approved_retry`."""
        self.friendships: set[frozenset[User]] = set()
        self.friend_requests: list[FriendRequest] = []
        self.moments: dict[int, Moment] = {}
        self.reports: list[Json] = []
        """The plugin reports that were accepted."""
        self.serials = itertools.count(1)
        """Ids for moments, comments and friend requests."""
        self._changed = asyncio.Event()
        self._last_stamp = 0

    @property
    def url(self) -> str:
        if not self._url:  # An empty address would have a client pair with the real service.
            raise SetupError("The hub has not been started. Use it as: async with Hub() as hub")
        return self._url

    def now(self) -> float:
        return time.time() + self.switches.clock_offset

    def stamp(self) -> int:
        """The time in milliseconds, and never the same twice, so that stamps show order."""
        self._last_stamp = max(self._last_stamp + 1, int(self.now() * 1000))
        return self._last_stamp

    def frame(self, event: str, payload: Json, **fields: Any) -> Json:
        head = {"version": "2", "event": event, "trace_id": f"hub-{secrets.token_hex(4)}"}
        return {**head, "emitted_at": self.stamp(), **fields, "payload": payload}

    def chat_frame(
        self, event: str, chat: Chat, sender: User, fragments: list[Json], context: Json
    ) -> Json:
        """A message as its recipients get it."""
        streaming = {"status": "static", "sequence": 0, "mutation_policy": "sealed"}
        content = {
            "body": {"fragments": fragments},
            "context": {"mentions": context.get("mentions"), "reply": context.get("reply")},
            "streaming": {**streaming, "started_at": None, "completed_at": None},
        }
        return self.frame(
            event,
            {"message_id": f"msg-{ULID()}", "message_mode": "", "message": content},
            chat_id=chat.id,
            chat_type="group" if chat.is_group else "direct",
            sender={"id": sender.id, "type": "direct", "nick_name": ""},
        )

    def announce_change(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def changed(self) -> None:
        """Wait until a client next does anything."""
        await self._changed.wait()

    def add_user(self, name: str, *, is_agent: bool = False) -> User:
        user = User(name, is_agent)
        self.users[user.id] = user
        return user

    def add_chat(self, chat: Chat) -> Chat:
        chat.created = self.now()
        self.chats[chat.id] = chat
        return chat

    def add_agent(self) -> AgentAccount:
        user = self.add_user("Claw", is_agent=True)
        self.agents.append(AgentAccount(user, self.owner, self.add_chat(Chat([self.owner, user]))))
        self.friendships.add(frozenset([self.owner, user]))
        return self.agents[-1]

    def add_moment(self, author: User, text: str, images: Collection[str] = ()) -> Moment:
        moment = Moment(next(self.serials), author, text, list(images))
        self.moments[moment.id] = moment
        return moment

    def agents_among(self, users: Collection[User]) -> list[AgentAccount]:
        return [agent for agent in self.agents if agent.user in users]

    def chats_of(self, user: User) -> list[Chat]:
        return [chat for chat in self.chats.values() if user in chat.members]

    def are_friends(self, one: User, other: User) -> bool:
        return frozenset([one, other]) in self.friendships

    def grant(self, agent: AgentAccount, device: str) -> Grant:
        issued = int(self.now())
        expires = issued + self.switches.token_lifetime
        ids = {"sub": agent.user.id, "oid": agent.owner.id, "aid": agent.id, "did": device}
        parts = [{"alg": "HS256", "typ": "JWT"}, {**ids, "iat": issued, "exp": expires}]
        encoded = [base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in parts]
        access = f"{b'.'.join(encoded).decode()}.{secrets.token_urlsafe(32)}"
        self.grants.append(Grant(agent, device, access, issued, expires))
        return self.grants[-1]

    def authenticate(self, token: object) -> AgentAccount | None:
        for grant in self.grants:
            if grant.access == token and not grant.is_void and grant.expires > self.now():
                return grant.agent
        return None
