"""How a feature plugs into the bridge, so that the core needs no branch for it."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from clawhold.bridge.job import Job
from clawhold.hosts.asking import Action, Decision
from clawhold.tools.tool import Tool

if TYPE_CHECKING:
    from clawhold.bridge.chats import Chats
    from clawhold.bridge.services import Services
    from clawhold.bridge.turn.voice import Voice

Method = TypeVar("Method", bound=Callable[..., Awaitable[str]])


@dataclass(frozen=True)
class OwnerTurn:
    """What a feature gets to see of a turn in the owner chat."""

    job: Job
    workdir: Path
    voice: "Voice"
    permit: Callable[[Action], Awaitable[Decision]]
    """Decides by the turn's permissions, and asks the owner where those say so."""


def tool(method: Method) -> Method:
    """Offer a feature's method to the model. It is called with the `OwnerTurn` first."""
    vars(method)["is_tool"] = True
    return method


class Feature:
    """Inherit from this, and override what the feature needs."""

    def __init__(self, services: "Services", chats: "Chats") -> None:
        self.services = services
        self.chats = chats

    def tools(self) -> list[Tool[OwnerTurn]]:
        marked = inspect.getmembers(type(self), lambda member: hasattr(member, "is_tool"))
        return [Tool(getattr(self, name)) for name, _ in marked]

    def instructions(self) -> str:
        """What the model is told in each of the owner's turns."""
        return ""
