"""The Host protocol: a turn and its follow-ups go in; events and at most one answer come out."""

import asyncio
import base64
import enum
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from clawhold.errors import ClawholdError, ToolError
from clawhold.hosts.asking import Action, Decision, Nobody, Owner
from clawhold.hosts.policy import Permissions, Policy
from clawhold.lenient import Json

Role = Literal["owner", "guest"]

TOOL_SERVER = "clawhold"
"""The name under which a host mounts `Turn.tools`."""

MODEL_NAME = re.compile(r"[A-Za-z0-9][\w.:/@\[\]-]{0,99}", re.ASCII)
_LONGEST_EMOJI = 64
"""In bytes, as the platform has it."""
AnswerMcp = Callable[[Json], Awaitable[Json | None]]
"""From an MCP client's JSON-RPC message to the response. A notification has none."""


@dataclass(frozen=True)
class File:
    """An attachment that has been downloaded."""

    path: Path
    image_type: str | None = None
    """The media type, if the file is an image that a model can look at."""

    def as_base64(self) -> str:
        return base64.b64encode(self.path.read_bytes()).decode()


@dataclass(frozen=True)
class FollowUp:
    """A further message from the owner, for the turn that is running."""

    id: str
    prompt: str
    files: Sequence[File] = ()
    recalled: asyncio.Event = field(default_factory=asyncio.Event, compare=False, repr=False)
    """Set if the owner takes it back. Then keep it from the model, if that is still possible."""


@dataclass(frozen=True)
class Sender:
    """Who wrote a message. Anyone can choose any name, so decide by the id."""

    id: str = ""
    name: str = ""
    is_owner: bool = False
    is_agent: bool = False


@dataclass(frozen=True)
class Received:
    """One of the messages that a turn answers."""

    id: str
    sender: Sender
    text: str
    quote: str = ""
    """The text that it replies to, as its sender's app gave it."""

    @property
    def text_with_quote(self) -> str:
        quote = "".join(f"> {line}\n" for line in self.quote.splitlines())
        return f"{quote}\n{self.text}".strip()


@dataclass(frozen=True, kw_only=True)
class Turn:
    """All that a host is given in order to answer one message, or one batch of them."""

    text: str
    """The new message alone, as its sender wrote it."""
    prompt: str
    """That message with all that the model must know: notes, context, a transcript."""
    instructions: str = ""
    """The standing instructions, fit for a system prompt."""
    messages: Sequence[Received] = ()
    """Several in a group, and none for a request from the desk or a schedule."""
    sender: Sender = Sender()
    """Who wrote all of `text`. If several people did, it is nobody: its id is empty."""
    conversation: str = ""
    session: str | None = None
    """What the host last announced with `SessionOpened`; None to start afresh.

    A function always gets an id, which lasts until `/new`.
    """
    stop_note: str = ""
    """What a model must be told after a stopped or interrupted request. `prompt` has it too."""
    copies_session: bool = False
    """True to go on in a copy of `session`: for a new thread, or after a `SessionOpenError`."""
    role: Role = "owner"
    workdir: Path = field(default_factory=Path.cwd)
    permissions: Permissions = "ask"
    notes_folder: Path | None = None
    """Where the agent keeps its notes, which need no approval."""
    private_folders: Sequence[Path] = ()
    """clawhold's own state and config, which no mode but `full` opens unasked."""
    is_planning: bool = False
    """What the host last announced with `Planning`."""
    model: str | None = None
    effort: str | None = None
    """One of the model's `efforts`."""
    slash_text: str = ""
    """Such as `/deploy staging`. To be run if the host lists it among the owner's own commands."""
    compacts: bool = False
    """True to have the session compacted, for a host that `compacts`. The prompt is not sent."""
    measures_context: bool = False
    """True if the context's size is wanted even where that takes a request to the host."""
    files: Sequence[File] = ()
    attachments_folder: Path | None = None
    """Holds `files`, and those of any follow-up. The model should be able to read it."""
    tools: Sequence[str] = ()
    """The command line of an MCP server to mount, if the host `mounts_tools`."""
    answer_mcp: AnswerMcp | None = None
    """The same server without a process, for a host that can carry its messages."""
    owner: Owner = field(default_factory=Nobody)
    follow_ups: asyncio.Queue[FollowUp] = field(default_factory=asyncio.Queue)
    """For a host that `steers`. One that never gets its `TakenUp` runs as a later turn."""
    _send: Callable[[str, Path | None, str], Awaitable[bool]] | None = field(
        default=None, repr=False
    )
    _react: Callable[[str, str], Awaitable[bool]] | None = field(default=None, repr=False)
    _prepared: Callable[[], Awaitable[None]] | None = field(default=None, repr=False)

    @property
    def text_with_quote(self) -> str:
        """`text`, with what each message quotes above it as a Markdown quotation."""
        if not any(message.quote for message in self.messages):
            return self.text
        return "\n\n".join(message.text_with_quote for message in self.messages)

    @property
    def full_prompt(self) -> str:
        """Instructions and prompt together, for a host with no system prompt of its own."""
        return f"{self.instructions}\n\n{self.prompt}".lstrip()

    @property
    def slash_name(self) -> str:
        return "".join(self.slash_text.split()[:1]).removeprefix("/")

    @property
    def slash_command(self) -> str:
        """`slash_text` with a plain space after its name, whatever the keyboard put there."""
        return " ".join(self.slash_text.split(maxsplit=1))

    @property
    def policy(self) -> Policy:
        return Policy(self.permissions, self.workdir, self.notes_folder, self.private_folders)

    async def send(
        self, text: str = "", file: Path | str | None = None, *, quote: bool | Received = False
    ) -> bool:
        """Send a message, a file or both to this turn's chat, ahead of the reply.

        `quote` is one of `messages`, or True for the last.
        Returns whether anything is on its way: after a stop or the turn's end, nothing is.
        Raises `ToolError` for a file that cannot be sent.
        """
        path, quoted_id = Path(file) if file else None, self._id_of(quote) if quote else ""
        return self._send is not None and await self._send(text, path, quoted_id)

    async def react(self, emoji: str, to: Received | None = None) -> bool:
        """Put an emoji on one of `messages`, by default the last. Returns as `send` does."""
        if not 0 < len(emoji.encode(errors="replace")) <= _LONGEST_EMOJI:
            raise ToolError(f"A reaction is one emoji, and {emoji[:100]!r} is none.")
        return self._react is not None and await self._react(emoji, self._id_of(to))

    def _id_of(self, message: Received | bool | None) -> str:
        if isinstance(message, Received):
            return message.id
        return self.messages[-1].id if self.messages else ""

    async def until_prepared(self) -> None:
        """A host that `starts_ahead` waits for this before anything may change a file."""
        if self._prepared:
            await self._prepared()

    async def permit(self, action: Action) -> Decision:
        """Decide by the turn's permissions, and ask the owner where those say so."""
        return self.policy.rule(action) or await self.owner.ask(action)


@dataclass(frozen=True)
class SessionOpened:
    """The turn runs in this session, which the next turn should resume."""

    id: str
    model: str = ""
    """The model that it runs on, if the host says."""


@dataclass(frozen=True)
class Working:
    """A sign of life, with a few words on what is being done if the host knows."""

    activity: str = ""


@dataclass(frozen=True)
class ToolStarted:
    """A tool call has begun. Until it ends, the host's silence does not mean that it is stuck."""

    id: str
    activity: str = ""


@dataclass(frozen=True)
class ToolEnded:
    """The tool call with this id has returned."""

    id: str


@dataclass(frozen=True)
class Said:
    """Text that the model wrote on its way. The `Answer` does not repeat it."""

    text: str
    kind: Literal["commentary", "answer", "message", "question"] = "commentary"
    """What the text is, which decides how it reaches the chat:

    commentary  came before a tool call. One short line of it only feeds the progress line.
    answer      is a part of the answer, and arrives however short it is.
    message     is meant to be read now, and is sent at once.
    question    is such a message, and the owner's next message comes as a follow-up.
    """


@dataclass(frozen=True)
class TakenUp:
    """The model has been given the follow-up with this id."""

    id: str


@dataclass(frozen=True)
class Planning:
    """The session has entered plan mode or left it. The next turn starts in the same mode."""

    is_on: bool


@dataclass(frozen=True)
class FolderChanged:
    """The session now works in another checkout of the turn's repository."""

    folder: Path


@dataclass(frozen=True)
class Retrying:
    """The host cannot get an answer from its model and is trying again."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Whichever of these figures the host has just told."""

    tokens: int | None = None
    """What the context holds now."""
    most_tokens: int | None = None
    cost: float | None = None
    """Of the whole session, in US dollars."""
    limit_used: float | None = None
    """The share that is used of the usage limit which is nearest to its end, from 0 to 1."""
    limit_resets_at: float | None = None


@dataclass(frozen=True)
class Compacted:
    """A turn that `compacts` has done so. The sizes are in tokens, and 0 if the host gave none."""

    before: int = 0
    after: int = 0


@dataclass(frozen=True)
class Answer:
    """The model's final text, which ends the turn."""

    text: str
    had_prompt: bool = field(default=True, repr=False, kw_only=True)
    """False if a command ran in the prompt's place. The next turn then gets the notes again."""
    unfinished: Sequence[str] = field(default=(), repr=False, kw_only=True)
    """Work that the model left running, and that ends with the turn. The owner is told."""


Event = (
    SessionOpened
    | Working
    | ToolStarted
    | ToolEnded
    | Said
    | TakenUp
    | Planning
    | FolderChanged
    | Retrying
    | Usage
    | Compacted
    | Answer
)


class Cause(enum.StrEnum):
    """Why a turn failed, as far as that decides what the owner can do about it."""

    LOGGED_OUT = "logged_out"
    USAGE_LIMIT = "usage_limit"
    NO_CREDIT = "no_credit"
    CONTEXT_FULL = "context_full"
    MISSING = "missing"
    CRASH = "crash"


class HostError(ClawholdError):
    """The turn failed. The message is the host's own, and is shown to the owner alone."""

    def __init__(
        self, detail: str, cause: Cause = Cause.CRASH, *, until: float | None = None
    ) -> None:
        super().__init__(detail)
        self.cause = cause
        self.until = until
        """When a usage limit ends, in seconds since the epoch, if the host says."""


class SessionLostError(HostError):
    """`Turn.session` does not exist. Raise it only before any work: the turn is tried again."""


class SessionOpenError(HostError):
    """`Turn.session` is open at the desk. Raise it only before any work: the message waits."""


class SurvivorsError(HostError):
    """The turn was ended, but some of its processes could not be.

    With no count, the host cannot tell whether any of its work goes on.
    """

    def __init__(self, count: int = 0) -> None:
        known = f"{count} of its processes could not be ended"
        super().__init__(known if count else "Its work may go on.")
        self.count = count


@dataclass(frozen=True)
class Setup:
    """What a host is told once, before its first turn."""

    workdir: Path
    state: Path
    """A private folder that is the host's to use."""
    guests: bool = False
    permissions: Permissions = "ask"


@dataclass(frozen=True)
class Model:
    """A model that a host offers."""

    id: str
    name: str
    efforts: Sequence[str] = ()


class Host(Protocol):
    """Inherit from this and write `run`. All else has a default."""

    name: str = "The agent"
    stoppable: bool = True
    """False if cancelling `run` does not end the work, as when it was only submitted elsewhere."""
    remembers: bool = True
    """False to have a rolling transcript put into each prompt."""
    keeps_instructions: bool = False
    """True if a session holds on to its first instructions, so changes must come in the prompt."""
    streams: bool = False
    """True if long silence means that the host is stuck."""
    mounts_tools: bool = False
    hides_tools: bool = False
    """True if its program takes the tools and never offers them to the model."""
    takes_model: bool = False
    compacts: bool = False
    """True if `run` honours `Turn.compacts`."""
    plans: bool = False
    """True if `run` honours `Turn.is_planning`."""
    copies_sessions: bool = False
    """True if `run` honours `Turn.copies_session`, also while that session is in a turn."""
    starts_ahead: bool = False
    """True if `run` awaits `Turn.until_prepared`, so that it may start during the snapshot."""
    steers: bool = False
    """True if `run` passes `Turn.follow_ups` on to the model."""
    is_coding_agent: bool = False
    """True to have the host's commands, such as `/undo`, and to wait out a limit or a logout."""
    login_command: str = ""
    """What the owner is told to run when its login has expired."""
    asks_first: Literal["yes", "unproven", "no"] = "yes"
    """Whether it asks before it writes or runs anything, which `/status` must not overstate."""
    has_sandbox: bool = False
    """True if it confines commands under `auto`. Any other host is given `edits` instead."""
    gathers_attachments: bool = False
    """True to have bare attachments wait a moment for the message that goes with them."""

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        """Do one turn, as an async generator. Raise `HostError` if it fails.

        A stop cancels the generator, which must not finish until its work has ended. The reply is
        sent at `Answer`; what comes after that is clean-up, which only the next turn waits for.
        """

    async def prepare(self, setup: Setup) -> Sequence[str]:
        """Raise `SetupError` if the host cannot work as set up. Return warnings for the log."""
        return ()

    async def models(self) -> Sequence[Model]:
        """What `/model` lists, for a host that `takes_model`. This makes no model request."""
        return ()

    def own_commands(self, folder: Path) -> Collection[str]:
        """The names of the owner's commands and skills there. This must not wait."""
        return ()

    async def login_problem(self) -> str | None:
        """How to log in, if the host says that it is not."""
        return None

    def missing_for_sandbox(self) -> Sequence[str]:
        """The packages to install before its sandbox can run."""
        return ()

    async def forget(self, conversation: str) -> None:
        """Let go of anything that is kept for a conversation."""
        return

    async def close(self) -> None:
        return

    def resume_command(self, session: str) -> Sequence[str]:
        """The command line that goes on with a session at the desk, if there is one."""
        return ()
