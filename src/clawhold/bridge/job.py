"""One place in a conversation's queue."""

import asyncio
import enum
import time
from dataclasses import dataclass, field

from clawhold.commands.recognition import Command
from clawhold.protocol.messages import Me, Message


class Stop(enum.StrEnum):
    """What came of a request to stop."""

    DONE = "stopped"
    IDLE = "idle"
    IMPOSSIBLE = "impossible"
    SURVIVORS = "survivors"


@dataclass(eq=False)
class Job:
    """A queued command, or the message or batch that one turn will answer."""

    messages: list[Message]
    command: Command | None = None
    stops: list[asyncio.Future[Stop]] = field(default_factory=list)
    """One for each request to stop it."""
    came_during_stop: bool = False
    since: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.chat_id = self.messages[0].chat_id
        self.in_group = self.messages[0].in_group
        self.title = self.chat_id
        """How to name its chat to the owner."""

    def expects_reply(self, me: Me) -> bool:
        """False for talk in a group that was not meant for this agent."""
        return not self.in_group or any(message.addresses(me) for message in self.messages)


def revised(messages: list[Message], message_id: str, new: Message | None) -> list[Message]:
    """The messages with one of them replaced, or left out if `new` is None."""
    return list(filter(None, (new if old.id == message_id else old for old in messages)))
