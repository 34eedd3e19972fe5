"""What an ACP agent offers in a session: models and commands."""

import asyncio
import contextlib
import re
from pathlib import Path

import msgspec

from clawhold.hosts.host import Model, Turn, Usage
from clawhold.lenient import Json, as_count, as_objects, as_text

_LISTS_WITHIN = 2
"""The commands come in a notification soon after the session opens, or never."""
_NEVER_RUN = {"clear", "compact", "login", "logout", "model", "mode", "permissions", "approvals"}
"""ACP does not mark an agent's built-in commands. These would go behind clawhold's back."""
_FILE_MENTION = re.compile(r"(?<!\w)@")


class Remembered(msgspec.Struct):
    """The last offer. It is kept in a file, since only opening a session would tell it again."""

    argv: list[str]
    models: list[Model] = []
    compacts: bool = False
    hides_tools: bool = False
    commands: dict[str, list[str]] = {}
    """Those that may run, by folder."""

    @classmethod
    def read(cls, file: Path, argv: list[str]) -> "Remembered":
        with contextlib.suppress(FileNotFoundError, msgspec.MsgspecError):
            if (saved := msgspec.json.decode(file.read_bytes(), type=cls)).argv == argv:
                return saved
        return cls(argv)


class Offer:
    """Follows what one agent process says about its session."""

    def __init__(self) -> None:
        self.model_option = ""
        """The id of the config option that selects the model."""
        self.model = ""
        self.models: list[Model] = []
        self.commands: set[str] = set()
        self.has_listed = asyncio.Event()
        self.tokens = 0

    def read_options(self, message: Json) -> None:
        for option in as_objects(message.get("configOptions")):
            if (option.get("type"), option.get("category")) == ("select", "model"):
                self.model_option = as_text(option.get("id"))
                self.model = as_text(option.get("currentValue"))
                self.models = [
                    Model(value, as_text(each.get("name")) or value)
                    for entry in as_objects(option.get("options"))  # A model, or a group of them.
                    for each in as_objects(entry.get("options", [entry]))
                    if (value := as_text(each.get("value")))
                ]

    def hear(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "available_commands_update":
                commands = as_objects(update.get("availableCommands"))
                self.commands = {as_text(command.get("name")) for command in commands}
                self.has_listed.set()
            case "config_option_update":
                self.read_options(update)
            case "usage_update":
                self.tokens = as_count(update.get("used"))

    @property
    def runnable(self) -> list[str]:
        return sorted(self.commands - _NEVER_RUN)

    async def command_for(self, turn: Turn) -> str:
        """The text to send in place of the turn's prompt, if it is a command that may run."""
        if turn.compacts:
            return "/compact"
        # An agent runs a command's shell lines, and reads in each "@file", without asking.
        if turn.permissions == "read-only" or _FILE_MENTION.search(turn.slash_text):
            return ""
        if not turn.slash_text or turn.slash_name in _NEVER_RUN:
            return ""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.has_listed.wait(), _LISTS_WITHIN)
        return turn.slash_command if turn.slash_name in self.commands else ""


def usage_of(update: Json) -> Usage:
    cost = None
    match update.get("cost"):
        case {"currency": "USD", "amount": int() | float() as amount} if 0 <= amount < 2**62:
            cost = float(amount)
    tokens, most = as_count(update.get("used")), as_count(update.get("size"))
    return Usage(tokens=tokens, most_tokens=most or None, cost=cost)
