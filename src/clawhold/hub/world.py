"""Who and what exists on the hub, and the switches that make it misbehave."""

import asyncio
import base64
import json
import secrets
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ulid import ULID

from clawhold.lenient import Json


@dataclass
class Switches:
    """What differs between deployments, and the faults that a test can turn on."""

    grant_reliable: bool = True
    replay_to_new_device: bool = True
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
    lose_refresh_responses: int = 0
    refresh_grace: tuple[float, float] | None = (2, 90)
    pairing_errors: deque[Json] = field(default_factory=deque)
    """Whole answers, with which the next pairings are refused in turn."""
    token_lifetime: int = 86400
    flat_objects: bool = False
    """Single objects come without their wrapper, such as `user`."""
    clock_offset: float = 0
    """Seconds by which the hub's clock is ahead of this machine's."""
    connect_within: float = 10
    ack_silence: float = 120
    rest_gate: asyncio.Event | None = None
    """While this is not set, REST look-ups and downloads hang."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{ULID()}"


@dataclass(eq=False)
class User:
    name: str
    is_agent: bool = False
    locale: str | None = None
    id: str = field(default_factory=lambda: new_id("usr"))


@dataclass(eq=False)
class Chat:
    members: list[User]
    is_group: bool = False
    title: str = ""
    description: str = ""
    settings: Json | None = None
    """The agent's row in the group settings, if it has one."""
    id: str = field(default_factory=lambda: new_id("cnv"))


@dataclass(eq=False)
class AgentAccount:
    user: User
    owner: User
    chat: Chat
    behavior: str = "Be helpful and brief."
    id: str = field(default_factory=lambda: new_id("agt"))
    inbox: list[Json | str] = field(default_factory=list)
    """Every frame for this agent. A string is sent as it is, be it JSON or not."""
    cursors: dict[str, int] = field(default_factory=dict)
    """For each device, how much of the inbox it has been given."""


@dataclass
class Code:
    expired: bool = False
    agent: AgentAccount | None = None
    """Whom it restores, for a reconnect code; whom it made, once it is spent."""
    spent_by: str | None = None


@dataclass
class Grant:
    """A pair of tokens."""

    agent: AgentAccount
    device: str
    access: str
    expires: float
    refresh: str = field(default_factory=lambda: secrets.token_hex(32))
    is_revoked: bool = False
    rotated_at: float | None = None
    successor: "Grant | None" = None
    redeemed_again: int = 0


@dataclass
class Sent:
    """A message that the hub accepted from an agent."""

    id: str
    chat_id: str
    fragments: list[Json]
    accepted_at: int

    @property
    def text(self) -> str:
        return "".join(str(fragment.get("text", "")) for fragment in self.fragments)


@dataclass(frozen=True)
class Reaction:
    chat_id: str
    message_id: str
    emoji: str


class World:
    def __init__(self) -> None:
        self.switches = Switches()
        self.url = ""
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
        self.typing: dict[str, bool] = {}
        self._changed = asyncio.Event()
        self._last_stamp = 0

    def now(self) -> float:
        return time.time() + self.switches.clock_offset

    def stamp(self) -> int:
        """The time in milliseconds, and never the same twice, so that stamps show order."""
        self._last_stamp = max(self._last_stamp + 1, int(self.now() * 1000))
        return self._last_stamp

    def frame(self, event: str, payload: Json, **fields: Any) -> Json:
        head = {"version": "2", "event": event, "trace_id": f"hub-{secrets.token_hex(4)}"}
        return {**head, "emitted_at": self.stamp(), **fields, "payload": payload}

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
        self.chats[chat.id] = chat
        return chat

    def add_agent(self) -> AgentAccount:
        user = self.add_user("Claw", is_agent=True)
        self.agents.append(AgentAccount(user, self.owner, self.add_chat(Chat([self.owner, user]))))
        return self.agents[-1]

    def grant(self, agent: AgentAccount, device: str) -> Grant:
        issued = int(self.now())
        expires = issued + self.switches.token_lifetime
        ids = {"sub": agent.user.id, "oid": agent.owner.id, "aid": agent.id, "did": device}
        parts = [{"alg": "HS256", "typ": "JWT"}, {**ids, "iat": issued, "exp": expires}]
        encoded = [base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in parts]
        access = f"{b'.'.join(encoded).decode()}.{secrets.token_urlsafe(32)}"
        self.grants.append(Grant(agent, device, access, expires))
        return self.grants[-1]

    def authenticate(self, token: object) -> AgentAccount | None:
        for grant in self.grants:
            if grant.access == token and not grant.is_revoked and grant.expires > self.now():
                return grant.agent
        return None
