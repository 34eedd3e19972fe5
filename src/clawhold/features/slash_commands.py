"""`/compact`, and the owner's own commands and skills. Each is a turn, so `/stop` ends it."""

from collections.abc import Sequence
from dataclasses import replace

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Lookups,
    Timing,
    UsagePause,
)
from clawhold.commands.recognition import slash_text
from clawhold.hosts.host import Turn

_COMPACT = ChatCommand("/compact", Timing.AS_TURN)


class SlashCommands(Feature):
    """Marks the turn. The host then looks the name up in its list, as it is in that folder."""

    def __init__(self, settings: ChatSettings, pause: UsagePause, lookups: Lookups) -> None:
        self._settings = settings
        self._pause = pause
        self._lookups = lookups

    def commands(self) -> Sequence[ChatCommand]:
        return [_COMPACT] if self._settings.hosts.current.compacts else []

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if not (self._settings.has_host_commands and job.messages) or job.request:
            return turn
        text = slash_text(job.messages[-1], self._lookups.me)
        if text.lower() == _COMPACT.word and self.commands() and not turn.files:
            return replace(turn, compacts=True)
        if self._pause.has_cut(job):
            return turn  # To run the command again would repeat its shell lines.
        return replace(turn, slash_text=text)
