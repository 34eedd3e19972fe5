"""What an ACP agent offers in a session: models and commands."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from acp import schema

from clawhold.hosts.host import Model, Turn, Usage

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

    def read_options(self, options: Sequence[Any] | None) -> None:
        for option in options or ():
            if isinstance(option, schema.SessionConfigOptionSelect) and option.category == "model":
                self.model_option, self.model = option.id, option.current_value
                entries: list[Any] = option.options  # Models, or groups of them.
                models = [each for entry in entries for each in getattr(entry, "options", [entry])]
                self.models = [Model(each.value, each.name) for each in models]

    def hear(self, update: object) -> None:
        match update:
            case schema.AvailableCommandsUpdate(available_commands=commands):
                self.commands = {command.name for command in commands}
                self.has_listed.set()
            case schema.ConfigOptionUpdate(config_options=options):
                self.read_options(options)
            case schema.UsageUpdate(used=tokens):
                self.tokens = tokens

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


def usage_of(update: schema.UsageUpdate) -> Usage:
    cost = update.cost.amount if update.cost and update.cost.currency == "USD" else None
    return Usage(tokens=update.used, most_tokens=update.size, cost=cost)
