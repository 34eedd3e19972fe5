"""An unofficial bridge from ClawChat to Claude Code, Codex or any command, and a library.

Each name is imported on first use, so a client with its own socket never loads aiohttp.
"""

import importlib
from typing import TYPE_CHECKING

from clawhold._version import __version__ as __version__

if TYPE_CHECKING:
    from clawhold.bridge.options import Options
    from clawhold.commands.phrasebook import Phrasebook
    from clawhold.commands.recognition import Command, Verdict, recognise
    from clawhold.daemon.agent import Agent
    from clawhold.errors import ClawholdError, PairingLostError
    from clawhold.hosts.asking import Action, Choice, Decision
    from clawhold.hosts.claude import ClaudeHost
    from clawhold.hosts.codex import CodexHost
    from clawhold.hosts.command import CommandHost
    from clawhold.hosts.function import FunctionHost
    from clawhold.hosts.host import (
        Answer,
        Cause,
        Event,
        FollowUp,
        Host,
        HostError,
        Planning,
        Retrying,
        Said,
        SessionLostError,
        SessionOpened,
        Setup,
        TakenUp,
        ToolEnded,
        ToolStarted,
        Turn,
        Working,
    )
    from clawhold.hub.hub import Hub
    from clawhold.protocol.frames import Frame, read_frame
    from clawhold.protocol.messages import Dropped, Me, Message, filter_frame
    from clawhold.protocol.outgoing import is_silence
    from clawhold.protocol.splitting import split_markdown

__all__ = [
    "Action",
    "Agent",
    "Answer",
    "Cause",
    "Choice",
    "ClaudeHost",
    "ClawholdError",
    "CodexHost",
    "Command",
    "CommandHost",
    "Decision",
    "Dropped",
    "Event",
    "FollowUp",
    "Frame",
    "FunctionHost",
    "Host",
    "HostError",
    "Hub",
    "Me",
    "Message",
    "Options",
    "PairingLostError",
    "Phrasebook",
    "Planning",
    "Retrying",
    "Said",
    "SessionLostError",
    "SessionOpened",
    "Setup",
    "TakenUp",
    "ToolEnded",
    "ToolStarted",
    "Turn",
    "Verdict",
    "Working",
    "filter_frame",
    "is_silence",
    "read_frame",
    "recognise",
    "split_markdown",
]

_MODULES = {
    "bridge.options": "Options",
    "commands.phrasebook": "Phrasebook",
    "commands.recognition": "Command Verdict recognise",
    "daemon.agent": "Agent",
    "errors": "ClawholdError PairingLostError",
    "hosts.asking": "Action Choice Decision",
    "hosts.claude": "ClaudeHost",
    "hosts.codex": "CodexHost",
    "hosts.command": "CommandHost",
    "hosts.function": "FunctionHost",
    "hosts.host": "Answer Cause Planning Event Host HostError Retrying SessionLostError"
    " SessionOpened Setup Turn Working FollowUp Said TakenUp ToolEnded ToolStarted",
    "hub.hub": "Hub",
    "protocol.frames": "Frame read_frame",
    "protocol.messages": "Dropped Me Message filter_frame",
    "protocol.outgoing": "is_silence",
    "protocol.splitting": "split_markdown",
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"clawhold.{module}"), name)
        raise AttributeError(f"module 'clawhold' has no attribute {name!r}")
