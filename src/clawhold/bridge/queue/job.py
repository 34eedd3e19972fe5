"""One place in a queue, and what is known of it beside its phase."""

import asyncio
import enum
from collections.abc import Sequence
from dataclasses import dataclass

from clawhold.bridge.queue.state import ACTIVE, Phase
from clawhold.protocol.messages import Me, Message
from clawhold.store.inbox import Item, LocalRequest, Origin
from clawhold.store.sessions import Place


class Stop(enum.StrEnum):
    """What came of a request to stop."""

    DONE = "stopped"
    IDLE = "idle"
    IMPOSSIBLE = "impossible"
    SURVIVORS = "survivors"


@dataclass
class StopRequest:
    """One request to stop a job, which is answered once the job has ended."""

    result: asyncio.Future[Stop]
    has_attachment: bool = False
    is_one_of_several: bool = False
    """True if one reply will stand for the stops of several threads."""
    only_joins: bool = False
    """True if an earlier request had already ended all that this one would."""


class Outcome(enum.Enum):
    """How a job's turn ended."""

    ANSWERED = enum.auto()
    STOPPED = enum.auto()
    FAILED = enum.auto()
    INTERRUPTED = enum.auto()
    NOT_RUN = enum.auto()
    PAUSED = enum.auto()
    SESSION_OPEN = enum.auto()
    """Its host has refused to start, because the session is open at the desk."""


class Job:
    """A queued command, or all that one turn will answer: messages, or a local request."""

    def __init__(self, items: Sequence[Item], place: Place, command: str | None = None) -> None:
        first = items[0]
        self.id = first.id
        self.chat_id = first.chat_id
        self.place = place
        self.command = command
        self.holds_command = False
        """Whether it is a command that is run as a turn, and so cannot join another."""
        self.in_group = isinstance(first, Message) and first.in_group
        self.request = first if isinstance(first, LocalRequest) else None
        self.heading = self.request.heading if self.request else ""
        """What its replies begin with, if they answer no message in the chat."""
        self.label = ""
        """What each of its messages begins with, unless it is the main thread's."""
        self.messages = [item for item in items if isinstance(item, Message)]
        self.recalled: set[str] = set()
        """The messages in its chat that were recalled while it was first in the queue."""
        self.copies_session = False
        self.waits_for_others = False
        """Whether other threads' turns keep it from starting."""
        self.stops: list[StopRequest] = []
        self.outcome: Outcome | None = None
        self.phase = Phase.WAITING
        """A copy of what its queue's state says. Only the queue sets this, and the next."""
        self.has_reached_host = False

    @property
    def origin(self) -> Origin:
        return self.request.origin if self.request else Origin.CHAT

    @property
    def is_awaited(self) -> bool:
        """False for work that came due by itself, which need not say anything."""
        return self.origin in (Origin.CHAT, Origin.DESK)

    @property
    def items(self) -> list[Item]:
        """Its rows in the inbox."""
        return [self.request, *self.messages] if self.request else [*self.messages]

    @property
    def session_key(self) -> str:
        """Under which its conversation is stored."""
        return self.place.thread or self.chat_id

    @property
    def is_active(self) -> bool:
        """Whether it has a turn that may still speak."""
        return self.phase in ACTIVE

    @property
    def has_not_begun(self) -> bool:
        return self.phase in (Phase.WAITING, Phase.PREPARING)

    def labelled(self, text: str) -> str:
        return f"{self.label}\n\n{text}" if self.label else text

    def expects_reply(self, me: Me) -> bool:
        """False for talk in a group that was not meant for this agent."""
        return not self.in_group or any(message.addresses(me) for message in self.messages)


def revised(messages: list[Message], message_id: str, new: Message | None) -> list[Message]:
    """The messages with one of them replaced, or left out if `new` is None."""
    return list(filter(None, (new if old.id == message_id else old for old in messages)))
