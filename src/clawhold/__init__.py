"""An unofficial bridge from ClawChat to Claude Code, Codex or any command, and a library.

Each name is imported on first use, so a client with its own socket never loads aiohttp.
"""

import functools
import importlib
from typing import TYPE_CHECKING

from clawhold._version import __version__ as __version__

if TYPE_CHECKING:  # The public API. At run time, `_exports` reads it from here.
    from clawhold.bridge.options import FollowUps as FollowUps
    from clawhold.bridge.options import Options as Options
    from clawhold.bridge.options import Verbosity as Verbosity
    from clawhold.commands.phrasebook import Phrasebook as Phrasebook
    from clawhold.commands.recognition import Command as Command
    from clawhold.commands.recognition import Verdict as Verdict
    from clawhold.commands.recognition import recognise as recognise
    from clawhold.daemon.agent import Agent as Agent
    from clawhold.errors import ClawholdError as ClawholdError
    from clawhold.errors import NotRunningError as NotRunningError
    from clawhold.errors import PairingError as PairingError
    from clawhold.errors import PairingLostError as PairingLostError
    from clawhold.errors import RefusedError as RefusedError
    from clawhold.errors import SetupError as SetupError
    from clawhold.errors import StoreError as StoreError
    from clawhold.errors import SupersededError as SupersededError
    from clawhold.errors import ToolError as ToolError
    from clawhold.errors import UnreachableError as UnreachableError
    from clawhold.hosts.acp import AcpHost as AcpHost
    from clawhold.hosts.asking import Action as Action
    from clawhold.hosts.asking import Choice as Choice
    from clawhold.hosts.asking import Decision as Decision
    from clawhold.hosts.asking import Owner as Owner
    from clawhold.hosts.claude import ClaudeHost as ClaudeHost
    from clawhold.hosts.codex import CodexHost as CodexHost
    from clawhold.hosts.command import CommandHost as CommandHost
    from clawhold.hosts.desk import Holder as Holder
    from clawhold.hosts.function import FunctionHost as FunctionHost
    from clawhold.hosts.host import Answer as Answer
    from clawhold.hosts.host import AnswerMcp as AnswerMcp
    from clawhold.hosts.host import Cause as Cause
    from clawhold.hosts.host import Compacted as Compacted
    from clawhold.hosts.host import Event as Event
    from clawhold.hosts.host import File as File
    from clawhold.hosts.host import FolderChanged as FolderChanged
    from clawhold.hosts.host import FollowUp as FollowUp
    from clawhold.hosts.host import Host as Host
    from clawhold.hosts.host import HostError as HostError
    from clawhold.hosts.host import Model as Model
    from clawhold.hosts.host import Planning as Planning
    from clawhold.hosts.host import Received as Received
    from clawhold.hosts.host import Retrying as Retrying
    from clawhold.hosts.host import Role as Role
    from clawhold.hosts.host import Said as Said
    from clawhold.hosts.host import Sender as Sender
    from clawhold.hosts.host import SessionLostError as SessionLostError
    from clawhold.hosts.host import SessionOpened as SessionOpened
    from clawhold.hosts.host import SessionOpenError as SessionOpenError
    from clawhold.hosts.host import Setup as Setup
    from clawhold.hosts.host import SurvivorsError as SurvivorsError
    from clawhold.hosts.host import TakenUp as TakenUp
    from clawhold.hosts.host import ToolEnded as ToolEnded
    from clawhold.hosts.host import ToolStarted as ToolStarted
    from clawhold.hosts.host import Turn as Turn
    from clawhold.hosts.host import Usage as Usage
    from clawhold.hosts.host import Working as Working
    from clawhold.hosts.listing import Exchange as Exchange
    from clawhold.hosts.listing import Listed as Listed
    from clawhold.hosts.own_process.host import ProcessHost as ProcessHost
    from clawhold.hosts.policy import Permissions as Permissions
    from clawhold.hosts.policy import Policy as Policy
    from clawhold.hosts.responding import Respond as Respond
    from clawhold.hosts.running import ProgramError as ProgramError
    from clawhold.hosts.running import run_program as run_program
    from clawhold.hosts.shell import Shell as Shell
    from clawhold.hub.hub import Hub as Hub
    from clawhold.hub.hub import Part as Part
    from clawhold.hub.hub import Quoted as Quoted
    from clawhold.hub.world import AgentAccount as AgentAccount
    from clawhold.hub.world import Card as Card
    from clawhold.hub.world import Chat as Chat
    from clawhold.hub.world import Code as Code
    from clawhold.hub.world import FriendRequest as FriendRequest
    from clawhold.hub.world import GateRule as GateRule
    from clawhold.hub.world import Grant as Grant
    from clawhold.hub.world import Moment as Moment
    from clawhold.hub.world import Reaction as Reaction
    from clawhold.hub.world import Sent as Sent
    from clawhold.hub.world import Switches as Switches
    from clawhold.hub.world import User as User
    from clawhold.lenient import Json as Json
    from clawhold.protocol.frames import Frame as Frame
    from clawhold.protocol.frames import read_frame as read_frame
    from clawhold.protocol.messages import Attachment as Attachment
    from clawhold.protocol.messages import Dropped as Dropped
    from clawhold.protocol.messages import Me as Me
    from clawhold.protocol.messages import Mention as Mention
    from clawhold.protocol.messages import Message as Message
    from clawhold.protocol.messages import Quote as Quote
    from clawhold.protocol.messages import Text as Text
    from clawhold.protocol.messages import filter_frame as filter_frame
    from clawhold.protocol.silence import is_silence as is_silence
    from clawhold.protocol.splitting import split_markdown as split_markdown
else:  # A type checker that saw `__getattr__` would accept any misspelt name.

    @functools.cache
    def _exports() -> dict[str, str]:
        """The module of each name that is imported above."""
        import ast

        source = ast.parse(__spec__.loader.get_source(__name__))
        block = next(node for node in source.body if isinstance(node, ast.If))
        return {alias.name: line.module for line in block.body for alias in line.names}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(_exports())
        if name not in _exports():
            raise AttributeError(f"module 'clawhold' has no attribute {name!r}")
        return getattr(importlib.import_module(_exports()[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_exports()]
