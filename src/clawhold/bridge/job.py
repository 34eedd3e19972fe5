"""One place in a conversation's queue, and the phases that it goes through.

    QUEUED ─→ STARTING ─→ RUNNING ─→ CANCELLING ─→ ENDING ─→ DONE
      ↑↓
    OFFERED

Most phases can also be left early, as `_TRANSITIONS` shows. A stop and an answer that race both
lead to ENDING, which a job enters only once: so one of them wins.
"""

import asyncio
import enum
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clawhold.hosts.host import Role
from clawhold.protocol.messages import Me, Message
from clawhold.store.inbox import Item, LocalRequest, Origin, QueuedCommand


class Phase(enum.Enum):
    """Where a job is on its way."""

    QUEUED = enum.auto()
    OFFERED = enum.auto()
    """It was passed to the running turn as a follow-up, and the host has not taken it up yet."""
    STARTING = enum.auto()
    """Its turn waits for a slot, a look-up or a download. No host has seen it."""
    RUNNING = enum.auto()
    CANCELLING = enum.auto()
    """Its turn was told to end, and its processes are not gone yet."""
    ENDING = enum.auto()
    """Its outcome is decided, and is being stored."""
    DONE = enum.auto()


_TRANSITIONS = {
    Phase.QUEUED: {Phase.OFFERED, Phase.STARTING, Phase.ENDING},
    Phase.OFFERED: {Phase.QUEUED, Phase.ENDING},
    Phase.STARTING: {Phase.RUNNING, Phase.CANCELLING, Phase.ENDING},
    Phase.RUNNING: {Phase.CANCELLING, Phase.ENDING},
    Phase.CANCELLING: {Phase.ENDING},
    Phase.ENDING: {Phase.DONE},
    Phase.DONE: set(),
}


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


class Job:
    """A queued command, or all that one turn will answer: messages, or a local request."""

    def __init__(self, items: Sequence[Item], me: Me, command: QueuedCommand | None = None) -> None:
        first = items[0]
        self.id = first.id
        self.chat_id = first.chat_id
        self.role: Role = "owner" if first.chat_id == me.owner_chat else "guest"
        self.in_group = isinstance(first, Message) and first.in_group
        self.request = first if isinstance(first, LocalRequest) else None
        self.heading = self.request.heading if self.request else ""
        """What its replies begin with, if they answer no message in the chat."""
        self.messages = [item for item in items if isinstance(item, Message)]
        self.recalled: set[str] = set()
        """The messages in its chat that were recalled while it was first in the queue."""
        self.command = command
        self.found_session_open = False
        """Whether its host has refused to start, because the session is open at the desk."""
        self.copies_session = False
        self.title = self.chat_id
        """How to name its chat to the owner."""
        self.members: Mapping[str, str] = {}
        """In a group, each member's name by their id."""
        self.stops: list[StopRequest] = []
        self.since = time.monotonic()
        """When it became the first in its queue."""
        self.outcome: Outcome | None = None
        self.phase = Phase.QUEUED
        self.entered = {Phase.QUEUED: self.since}
        """When it first entered each phase that it has been in."""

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
    def is_active(self) -> bool:
        """Whether it has a turn that may still speak."""
        return self.phase in (Phase.STARTING, Phase.RUNNING)

    @property
    def may_be_dropped(self) -> bool:
        """Whether it is local work that waits, and holds no message of the owner's."""
        return self.phase is Phase.QUEUED and not self.messages

    @property
    def has_reached_host(self) -> bool:
        return Phase.RUNNING in self.entered

    def enter(self, phase: Phase) -> None:
        assert phase in _TRANSITIONS[self.phase], f"a job cannot go from {self.phase} to {phase}"
        self.phase = phase
        self.entered.setdefault(phase, time.monotonic())

    def expects_reply(self, me: Me) -> bool:
        """False for talk in a group that was not meant for this agent."""
        return not self.in_group or any(message.addresses(me) for message in self.messages)


def revised(messages: list[Message], message_id: str, new: Message | None) -> list[Message]:
    """The messages with one of them replaced, or left out if `new` is None."""
    return list(filter(None, (new if old.id == message_id else old for old in messages)))
