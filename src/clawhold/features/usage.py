"""The lines of `/status` that come from the host: its activity, model, context, limit and cost."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import msgspec

from clawhold.bridge.plugin import (
    ChatSettings,
    Feature,
    Job,
    OwnerLine,
    Threads,
    UsagePause,
)
from clawhold.hosts.host import Event, SessionOpened, ToolEnded, ToolStarted, Turn, Usage
from clawhold.protocol.outgoing import activity_span, code_span
from clawhold.store.store import Store

_ACTIVITY_SHOWN = 60


class _Report(msgspec.Struct):
    """What the host said in the owner's latest turns."""

    host: str = ""
    session: str = ""
    asked_model: str = ""
    """The setting at that time, which may be empty or an alias."""
    model: str = ""
    usage: Usage = Usage()


class UsageReport(Feature):
    """Shows only what still holds: nothing of another session, or of a limit that started over."""

    def __init__(
        self,
        line: OwnerLine,
        store: Store,
        settings: ChatSettings,
        threads: Threads,
        pause: UsagePause,
    ) -> None:
        self._line = line
        self._settings = settings
        self._threads = threads
        self._pause = pause
        self._saved = store.fact("usage", _Report, _Report())
        self._report = msgspec.structs.replace(self._saved.value)
        self._asked_model = ""
        self._running_tools: dict[str, str] = {}

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if job.place.thread:
            return turn
        self._asked_model = self._settings.model
        return replace(turn, measures_context=True)

    def see(self, job: Job, event: Event) -> None:
        match event:
            case _ if job.place.thread:
                pass
            case SessionOpened():
                self._open(event)
            case Usage():
                told = {name: value for name, value in asdict(event).items() if value is not None}
                self._report.usage = replace(self._report.usage, **told)
            case ToolStarted() if event.activity:
                self._running_tools[event.id] = event.activity
            case ToolEnded():
                self._running_tools.pop(event.id, None)

    async def after_turn(self, job: Job) -> None:
        if job.place.thread:
            return
        self._running_tools.clear()
        if self._settings.hosts.current.is_coding_agent and self._report != self._saved.value:
            self._saved.set(msgspec.structs.replace(self._report))

    def status_lines(self) -> Sequence[str]:
        return [*self._activity(), *self._model(), *self._session_figures(), *self._limit()]

    def _open(self, opened: SessionOpened) -> None:
        host, usage = self._settings.hosts.current.name, self._report.usage
        if host != self._report.host:
            usage = Usage()
        elif opened.id != self._report.session:
            usage = replace(usage, tokens=None, cost=None)
        self._report = _Report(host, opened.id, self._asked_model, opened.model, usage)

    def _activity(self) -> Iterator[str]:
        job = self._threads.main.queue.current
        if job and job.is_active and self._running_tools:
            latest = activity_span([*self._running_tools.values()][-1], _ACTIVITY_SHOWN)
            yield self._line.phrase("status.doing", activity=latest)

    def _model(self) -> Iterator[str]:
        report, settings = self._report, self._settings
        is_current = (report.host, report.asked_model) == (
            self._settings.hosts.current.name,
            settings.model,
        )
        asked = settings.model if self._settings.hosts.current.takes_model else ""
        if model := (is_current and report.model) or asked:
            effort = f" ({settings.effort})" if settings.effort else ""
            yield self._line.phrase("status.model", model=code_span(model) + effort)

    def _session_figures(self) -> Iterator[str]:
        usage = self._report.usage
        if self._threads.session(self._settings.place).id != self._report.session:
            return
        if usage.tokens and usage.most_tokens:
            yield self._line.phrase(
                "status.context", share=_percent(usage.tokens / usage.most_tokens)
            )
        if usage.cost:
            cost = f"${usage.cost:.2f}" if usage.cost >= 0.01 else "< $0.01"
            yield self._line.phrase("status.cost", cost=cost)

    def _limit(self) -> Iterator[str]:
        usage = self._report.usage
        if self._report.host != self._settings.hosts.current.name or self._pause.is_on:
            return
        if usage.limit_used and usage.limit_resets_at and usage.limit_resets_at > time.time():
            when = self._line.when(usage.limit_resets_at)
            yield self._line.phrase("status.limit", share=_percent(usage.limit_used), when=when)


def _percent(share: float) -> str:
    return f"{min(share, 1):.0%}" if share >= 0.01 else "< 1%"
