"""How a feature plugs into the bridge, so that the core needs no branch for it."""

import contextlib
import enum
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from clawhold.bridge.job import Job
from clawhold.hosts.asking import Action, Decision
from clawhold.hosts.host import Event, Turn
from clawhold.lenient import Json
from clawhold.protocol.frames import Frame
from clawhold.tools.tool import Tool

if TYPE_CHECKING:
    from clawhold.bridge.chats import Chats
    from clawhold.bridge.questions.reply import Reply
    from clawhold.bridge.services import Services
    from clawhold.bridge.turn.voice import Voice

Method = TypeVar("Method", bound=Callable[..., Awaitable[str]])


@dataclass(frozen=True)
class OwnerTurn:
    """What a tool gets to see of a turn in the owner chat."""

    job: Job
    workdir: Path
    voice: "Voice"
    permit: Callable[[Action], Awaitable[Decision]]
    """Decides by the turn's permissions, and asks the owner where those say so."""


class Timing(enum.Enum):
    """When a host command is answered."""

    AT_ONCE = enum.auto()
    QUEUED = enum.auto()
    """In queue order, so never beside a turn. It does not wait out a usage limit."""
    AS_TURN = enum.auto()
    """It is a turn, which the feature shapes in `before_turn`."""


class HostCommand(NamedTuple):
    """A command beside the platform's own. The line of `/word` in `/help` is `help.word`."""

    word: str
    timing: Timing
    run: Callable[["Reply"], Awaitable[None]] | None = None
    changes_folder: bool = False
    """Then it is a way out of a folder that is gone, and a turn that cannot start gives way."""


class Ongoing(NamedTuple):
    """An entry in `/tasks`."""

    line: str
    end: Callable[[], Awaitable[str]]
    """Ends or removes it, and returns what to tell the owner."""


def tool(method: Method) -> Method:
    """Offer a feature's method to the model. It is called with the `OwnerTurn` first."""
    vars(method)["is_tool"] = True
    return method


def tools_of(holder: object) -> list[Tool[OwnerTurn]]:
    """Its methods that are marked with `tool`."""
    marked = inspect.getmembers(type(holder), lambda member: hasattr(member, "is_tool"))
    return [Tool(getattr(holder, name)) for name, _ in marked]


class Feature:
    """Inherit from this, and override what the feature needs.

    Only the methods with "guest" in their name concern the turns outside the owner chat.
    """

    def __init__(self, services: "Services", chats: "Chats") -> None:
        self.services = services
        self.chats = chats

    async def recover(self) -> None:
        """Clear up after a crash, before anything else of the bridge starts."""

    def close(self) -> None:
        """The bridge has ended all its work."""

    def on_connected(self) -> None:
        """Called in the reader, so this must not wait."""

    def start(self) -> None:
        """Pick up what was stored. The queues are restored, and nothing has run yet."""

    def tools(self) -> list[Tool[OwnerTurn]]:
        return tools_of(self)

    def commands(self) -> Sequence[HostCommand]:
        """Those that work with the present host."""
        return ()

    def instructions(self) -> str:
        """What the model is told in each turn. A change costs a session a new briefing."""
        return ""

    def guest_instructions(self) -> str:
        return ""

    def follow_guest_marks(self, job: Job, marks: Sequence[str]) -> str:
        """Act on a guest turn's marks as its reply is stored, and return a line to add to that.

        Where the model wrote `<clawhold:word/>`, the mark is `word/`.
        """
        return ""

    def context(self) -> Sequence[str]:
        """Lines for each turn's prompt, on what changes from one turn to the next."""
        return ()

    def status_lines(self) -> Sequence[str]:
        return ()

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        """Prepare a turn, or change it. A stop cancels this."""
        return turn

    def see(self, event: Event) -> None:
        """Follow what the host reports during a turn."""

    def around_question(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Entered before a turn's question is shown, and left before the turn hears the answer."""
        return contextlib.nullcontext()

    def works_in(self, folder: Path) -> bool:
        """Whether something that it runs outside any turn may be writing there now."""
        return False

    def stop_work_of(self, job: Job) -> Sequence[Awaitable[int]]:
        """Begin to end what a stopped turn began. Each result counts what would not die."""
        return ()

    async def ongoing(self) -> Sequence[Ongoing]:
        """What goes on, or is planned, outside any turn."""
        return ()

    def remark_on_idle_stop(self) -> str:
        """What still runs, when `/stop` finds no turn."""
        return ""

    def take_frame(self, frame: Frame) -> bool:
        """Take a frame that is for this feature, and no message. This must not wait."""
        return False

    async def answer_order(self, order: Json) -> Json | None:
        """Answer a request from the command line, if it is for this feature."""
        return None

    async def after_turn(self, job: Job) -> None:
        """Called once its host is gone, however it ended. Only the next job waits for this."""
