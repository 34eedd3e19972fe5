"""The commands that an author adds. Each is a turn, so it waits in line and can be stopped."""

import logging
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, replace

from clawhold.bridge.plugin import ChatCommand, Feature, Job, Lookups, OwnerLine, Timing, log_fault
from clawhold.commands.recognition import Command, bare_text, slash_text
from clawhold.errors import SetupError
from clawhold.features.slash_commands import FindCommand
from clawhold.hosts.host import Answer, Event, SurvivorsError, Turn
from clawhold.hosts.own_work import Watch
from clawhold.hosts.responding import Respond, refuse_unfit, reply_of
from clawhold.protocol.outgoing import error_block

_WORD = re.compile(r"/\w[\w-]{0,31}")
_RESERVED = ("/approve", "/deny", *(word for command in Command for word in command.words))


@dataclass(frozen=True)
class OwnCommand:
    """What `Agent.command` was given."""

    word: str
    help: str
    respond: Respond
    takes_text: bool

    def __post_init__(self) -> None:
        if not _WORD.fullmatch(self.word) or self.word != self.word.lower():
            raise SetupError(
                f"{self.word!r} cannot be a command. Use a slash and a short word in lower case."
            )
        if self.word in _RESERVED:
            raise SetupError(f"clawhold answers {self.word} itself. Choose another word.")
        if len(self.help.strip().splitlines()) != 1:
            raise SetupError(f"{self.word} needs one line for /help, which says what it does.")
        refuse_unfit(self.respond)


class OwnCommands(Feature):
    """Answers them in the host's place."""

    def __init__(
        self,
        own: Mapping[str, OwnCommand],
        find_command: FindCommand,
        line: OwnerLine,
        lookups: Lookups,
        log: logging.Logger,
    ) -> None:
        self._own = own
        self._find_command = find_command
        self._line = line
        self._lookups = lookups
        self._log = log
        self._watch = Watch()

    def commands(self) -> Sequence[ChatCommand]:
        return [
            ChatCommand(
                word, Timing.AS_TURN, takes_text=each.takes_text, own_help=each.help.strip()
            )
            for word, each in self._own.items()
        ]

    def run_turn(self, job: Job, turn: Turn) -> AsyncGenerator[Event, None] | None:
        if job.request or not job.messages:
            return None
        row = self._find_command(message := job.messages[-1], job.place)
        if not (row and row.own_help):
            return None
        me = self._lookups.me
        _, *text = (bare_text(message, me)[1] or slash_text(message, me)).split(maxsplit=1)
        return self._run(self._own[row.word], replace(turn, text="".join(text)))

    async def _run(self, command: OwnCommand, turn: Turn) -> AsyncGenerator[Event, None]:
        await turn.until_prepared()
        try:
            async with self._watch.turn():
                text = await reply_of(command.respond, turn)
        except SurvivorsError:
            raise
        except Exception as error:  # It is no failure of the host's.
            log_fault(self._log, command.word, error)
            failed = self._line.phrase("command.failed", command=command.word)
            text = f"{failed}\n{error_block(error) or type(error).__name__}"
        yield Answer(text, had_prompt=False)
