"""All that a feature may see of the bridge, so that the core needs no branch for it.

A feature's constructor takes the few parts that it uses. `features/__init__.py` hands them over.
"""

import contextlib
import enum
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from clawhold.bridge.asking.questions import Questions
from clawhold.bridge.asking.reply import Reply
from clawhold.bridge.asking.showing import show_in_brief
from clawhold.bridge.awake import Awake
from clawhold.bridge.folders import show_folder
from clawhold.bridge.local_time import reread_machines_zone
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.options import Limits, Options
from clawhold.bridge.places.room import Room
from clawhold.bridge.places.sessions import OwnerSessions
from clawhold.bridge.places.settings import MODES_IN_CHAT, ChatSettings
from clawhold.bridge.places.threads import Thread, Threads
from clawhold.bridge.places.usage_pause import UsagePause
from clawhold.bridge.queue.job import Job, Outcome
from clawhold.bridge.sending.addressing import Addressing
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.sending.outbox import Posted
from clawhold.bridge.sending.uploads import Uploads, inside_workdir, may_be_secret
from clawhold.bridge.tasks import Alarm, Tasks, log_fault
from clawhold.bridge.turn.own_files import note_stamps, notes_folder
from clawhold.bridge.turn.sandbox import why_no_sandbox
from clawhold.bridge.turn.voice import Voice
from clawhold.errors import ClawholdError
from clawhold.hosts.asking import Action, Decision
from clawhold.hosts.host import Event, Turn
from clawhold.lenient import Json
from clawhold.protocol.frames import Frame
from clawhold.store.sessions import Place
from clawhold.tools.tool import Tool

__all__ = [
    "MODES_IN_CHAT",
    "Addressing", "Alarm", "Awake", "CalledOffError", "ChatCommand", "ChatSettings", "Feature",
    "Job", "Limits", "Lookups", "Options", "Outcome", "OwnerLine", "OwnerSessions", "OwnerTurn",
    "Place", "Posted", "Questions", "Reply", "Room", "Tasks", "Thread", "Threads", "Timing",
    "Uploads", "UsagePause", "inside_workdir", "log_fault", "may_be_secret", "note_stamps",
    "notes_folder", "reread_machines_zone", "show_folder", "show_in_brief", "state_of", "tool",
    "tools_of", "why_no_sandbox",
]  # fmt: skip

MakeFeatures = Callable[..., Sequence["Feature"]]
Method = TypeVar("Method", bound=Callable[..., Awaitable[str]])


class CalledOffError(ClawholdError):
    """Raised by `Feature.prepare`: the job gets no turn. The owner is sent the text, if any."""


@dataclass
class OwnerTurn:
    """What a tool gets to see of a turn in the owner chat."""

    job: Job
    workdir: Path
    """It follows the host into a worktree."""
    voice: Voice
    permit: Callable[[Action], Awaitable[Decision]]
    """Decides by the turn's permissions, and asks the owner where those say so."""


class Timing(enum.Enum):
    """When a command is answered."""

    AT_ONCE = enum.auto()
    QUEUED = enum.auto()
    """In queue order, so never beside a turn. It does not wait out a usage limit."""
    AS_TURN = enum.auto()
    """It is a turn, which the feature shapes in `before_turn`."""


@dataclass(frozen=True)
class ChatCommand:
    """A row of the command table. The line of `/word` in `/commands` is the phrase `help.word`."""

    word: str
    timing: Timing
    run: Callable[[Reply], Awaitable[None] | None] | None = None
    """A plain function is called in the reader, so nothing can come between it and its message."""
    takes_text: bool = False
    """Whether words may follow it. They are in `Reply.text`."""
    takes_attachments: bool = False
    """Whether it hands its message to a turn, which alone can use an attachment or a mention."""
    starts_work: bool = False
    """Then it is refused while a change of folder waits ahead of it."""
    writes_files: bool = False
    """Then it is queued in the thread that it quotes, and waits while another writes there."""
    changes_folder: bool = False
    """Then it is a way out of a folder that is gone, and a turn that cannot start gives way."""
    own_help: str = ""
    """The line in `/help` of an author's own command, which is answered with any host."""


def tool(method: Method) -> Method:
    """Offer a feature's method to the model. It is called with the `OwnerTurn` first."""
    vars(method)["is_tool"] = True
    return method


def tools_of(holder: object) -> list[Tool[OwnerTurn]]:
    """Its methods that are marked with `tool`."""
    marked = inspect.getmembers(type(holder), lambda member: hasattr(member, "is_tool"))
    return [Tool(getattr(holder, name)) for name, _ in marked]


def state_of(thread: Thread, questions: Questions) -> str:
    """In a few words, for the owner."""
    job, seconds, phrases = thread.queue.current, thread.queue.running_for, questions.line.phrases
    if job and questions.is_open_for(job.id):
        return phrases.say("thread.asks")
    if seconds is not None:
        return phrases.say("thread.runs", time=phrases.duration(seconds))
    return phrases.say("thread.waits" if job else "thread.idle")


class Feature:
    """Inherit from this, and override what the feature needs. Guests' turns have no features."""

    async def recover(self) -> None:
        """Clear up after a crash, before anything else of the bridge starts."""

    def start(self) -> None:
        """Pick up what was stored. The queues are restored, and nothing has run yet."""

    def on_connected(self) -> None:
        """Called in the reader, so this must not wait."""

    def close(self) -> None:
        """The bridge has ended all its work."""

    def tools(self) -> list[Tool[OwnerTurn]]:
        return tools_of(self)

    def commands(self) -> Sequence[ChatCommand]:
        """Those that work with the present host."""
        return ()

    def instructions(self, turn: Turn) -> str:
        """What the model is told in each turn. A change costs a session a new briefing."""
        return ""

    def context(self, turn: Turn) -> Sequence[str]:
        """Lines for each turn's prompt, on what changes from one turn to the next."""
        return ()

    def status_lines(self) -> Sequence[str]:
        return ()

    async def prepare(self, job: Job) -> None:
        """Do what must come before a job may have a turn at all. A stop cancels this."""

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        """Prepare a turn, or change it. A stop cancels this."""
        return turn

    def run_turn(self, job: Job, turn: Turn) -> AsyncGenerator[Event, None] | None:
        """Do a turn in the host's place, if it is for this feature."""
        return None

    def see(self, job: Job, event: Event) -> None:
        """Follow what the host reports during a turn."""

    def around_question(self, job: Job) -> contextlib.AbstractAsyncContextManager[None]:
        """Entered before a turn's question is shown, and left before the turn hears the answer."""
        return contextlib.nullcontext()

    def on_stop(self, thread: Thread | None) -> Sequence[Awaitable[int]]:
        """Begin to end what a stop covers of its own work, in one thread or else in all.

        It tells the owner of that itself. Each result counts what would not die.
        """
        return ()

    def closing_line(self, job: Job) -> str:
        """A line to end the reply with. Called once, as the host answers."""
        return ""

    def stop_work_of(self, job: Job) -> Sequence[Awaitable[int]]:
        """Begin to end what a stopped turn began. Each result counts what would not die."""
        return ()

    async def after_turn(self, job: Job) -> None:
        """Called once its host is gone, however it ended. Only its thread's next job waits."""

    def has_work(self) -> bool:
        """Whether a restart would cut something of its own short."""
        return False

    def remark_on_idle_stop(self) -> str:
        """What still runs, when `/stop` finds no turn."""
        return ""

    def take_frame(self, frame: Frame) -> bool:
        """Take a frame that is for this feature, and no message. This must not wait."""
        return False

    async def answer_order(self, order: Json) -> Json | None:
        """Answer a request from the command line, if it is for this feature."""
        return None
