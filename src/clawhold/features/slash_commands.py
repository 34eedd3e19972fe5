"""`/compact`, `/plan`, and the owner's own commands and skills. Each is a turn like any other."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Lookups,
    Place,
    Timing,
    UsagePause,
)
from clawhold.commands.recognition import slash_text
from clawhold.hosts.host import Turn
from clawhold.protocol.messages import Message
from clawhold.store.store import Store

FindCommand = Callable[[Message, Place], ChatCommand | None]

_COMPACT = ChatCommand("/compact", Timing.AS_TURN)
_PLAN = ChatCommand("/plan", Timing.AS_TURN, takes_text=True, takes_attachments=True)


class SlashCommands(Feature):
    """Marks the turn. The host looks any other name up in its list, as it is in that folder."""

    def __init__(
        self,
        settings: ChatSettings,
        store: Store,
        pause: UsagePause,
        lookups: Lookups,
        find_command: FindCommand,
    ) -> None:
        self._settings = settings
        self._store = store
        self._pause = pause
        self._lookups = lookups
        self._find_command = find_command

    def commands(self) -> Sequence[ChatCommand]:
        host = self._settings.hosts.current
        return [_COMPACT] * host.compacts + [_PLAN] * host.plans

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if not (self._settings.has_host_commands and job.messages) or job.request:
            return turn
        command = self._find_command(job.messages[-1], job.place)
        if command is _COMPACT and not turn.files:
            return replace(turn, compacts=True)
        was_widened = self._store.sessions.get(job.session_key).widened_job == job.id
        if was_widened or self._pause.has_cut(job):
            return turn  # That would repeat a command's shell lines, or plan what was approved.
        if command is _PLAN:
            self._store.sessions.update(job.session_key, is_planning=True)
            return turn
        return replace(turn, slash_text=slash_text(job.messages[-1], self._lookups.me))
