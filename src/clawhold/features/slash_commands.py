"""`/compact`, and the owner's own commands and skills. Each is a turn, so `/stop` ends it."""

from collections.abc import Sequence
from dataclasses import replace

from clawhold.bridge.feature import Feature, HostCommand, Timing
from clawhold.bridge.job import Job
from clawhold.commands.recognition import slash_text
from clawhold.hosts.host import Turn

_COMPACT = HostCommand("/compact", Timing.AS_TURN)


class SlashCommands(Feature):
    """Marks the turn. The host then looks the name up in its list, as it is in that folder."""

    def commands(self) -> Sequence[HostCommand]:
        return [_COMPACT] if self.services.host.compacts else []

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        services = self.services
        if not (services.has_host_commands and job.messages) or job.request:
            return turn
        text = slash_text(job.messages[-1], services.me)
        if text.lower() == _COMPACT.word and self.commands() and not turn.files:
            return replace(turn, compacts=True)
        if services.pause.has_cut(job):
            return turn  # To run the command again would repeat its shell lines.
        return replace(turn, slash_text=text)
