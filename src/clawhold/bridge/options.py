"""What the person at the computer chooses, and the limits that are not theirs to choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from clawhold.hosts.policy import Permissions

Verbosity = Literal["off", "brief", "full"]
FollowUps = Literal["queue", "steer"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """How an agent runs. Each of these is also a key in the config."""

    workdir: Path = field(default_factory=Path.cwd)
    permissions: Permissions = "ask"
    turn_timeout: float = 4 * 3600
    question_timeout: float = 3600
    parallel_turns: int = 4
    """How many of the owner's threads may have a turn at once."""
    friends: bool = False
    groups: bool = False
    unconfined_guests: bool = False
    """Says that a command, which cannot be locked down, is made for strangers' messages."""
    social: bool = False
    """Gives the owner's turns tools for the agent's profile, friends, groups and moments."""
    reliable_delivery: bool = True
    language: str = ""
    """A tag such as `es`. Empty means the owner's."""
    model: str = ""
    progress: Verbosity = "brief"
    follow_ups: FollowUps = "queue"
    """With `steer`, each message that comes during a turn joins it, if the host can do that."""
    host_commands: bool = True
    """False leaves `/undo`, `/model` and their like to the model, as ordinary text."""
    timezone: str = ""
    """A name such as `Europe/Madrid`. Empty means the machine's."""
    projects: Mapping[str, Path] = field(default_factory=dict)
    """Folders that the owner may move the agent to by message."""
    transcribe: Sequence[str] = ()
    """A command that prints the words in the audio file `{file}`."""
    voice_model: str = ""
    """Otherwise, a Whisper model's name or folder. Empty means one for the owner's language."""

    @property
    def has_guests(self) -> bool:
        return self.friends or self.groups


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Times are in seconds. Tests scale these down."""

    waiting: int = 200
    reply_parts: int = 20
    """The most messages for one text, where it cannot be sent as a file."""
    gathering: float = 4
    """How long bare attachments wait for the message that goes with them."""
    guest_slots: int = 2
    guests_waiting: int = 1000
    """Messages in all guests' chats together."""
    guests_bytes: int = 8 * 2**20
    """The size of those messages. One chat may take up half of it."""
    guests_ids: int = 20_000
    guest_downloads: float = 60
    """For all the images of one turn."""
    guest_turns_an_hour: int = 30
    agent_turns_in_a_row: int = 3
    agent_pause: float = 600
    """The quiet after which another agent may set off turns again."""
    batch: int = 50
    longest_batching: float = 30
    silence: float = 20 * 60
    first_progress: float = 30
    retry_notice: float = 10
    speech_idle: float = 120
    """How long Whisper's process, with its model, waits for another voice message."""
    fetch_progress: float = 20
    """Between two messages on how much of that model has been fetched."""
    winding_up: float = 8
    """For a host to finish once it has answered or been cancelled."""
