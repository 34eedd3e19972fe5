"""A line now and then, at growing intervals, on what the owner's turn is doing."""

import time

from clawhold.bridge.options import Limits
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.bridge.turn.voice import Voice, is_narration
from clawhold.hosts.host import Event, Retrying, Said, ToolEnded, ToolStarted, Working
from clawhold.protocol.outgoing import activity_span, tidied

_GROWTH = {"off": 2, "brief": 2, "full": 1.25}
_ACTIVITY_SHOWN = {"brief": 60, "full": 400}
_LONGEST_INTERVAL = 1800


class Progress:
    """Follows one turn's events, and reports the latest."""

    def __init__(
        self, voice: Voice, line: OwnerLine, settings: ChatSettings, tasks: Tasks, limits: Limits
    ) -> None:
        self.timer = Countdown(tasks, self._report)
        self._voice = voice
        self._line = line
        self._settings = settings
        self._interval = limits.first_progress
        self._retry_notice = limits.retry_notice
        self._began = time.monotonic()
        self._activity = self._narration = ""
        self._narration_is_past = False
        self._tell_retrying_at: float | None = None
        self._hint = settings.steering_hint(line.phrases)

    def begin(self) -> None:
        self.timer.start(self._interval)

    def see(self, event: Event) -> None:
        match event:
            case Retrying():
                self._see_retry()
            case Said():
                self._narration = tidied(event.text).strip() if is_narration(event) else ""
                self._activity, self._narration_is_past = "", False
            case ToolEnded():
                self._narration_is_past = True
            case Working() | ToolStarted() if event.activity:
                self._activity, self._tell_retrying_at = event.activity, None
                if self._narration_is_past:  # It was about an earlier step.
                    self._narration = ""

    def _see_retry(self) -> None:
        """No host says that a retry has succeeded, so only a further attempt is reported."""
        now = time.monotonic()
        self._activity = ""
        if self._tell_retrying_at is None:
            # Most retries succeed at once, or end in a failure that has a message of its own.
            self._tell_retrying_at = now + self._retry_notice
        if now >= self._tell_retrying_at:
            self._tell_retrying_at = now + _LONGEST_INTERVAL
            self._say(
                self._line.phrase("progress.retrying", host=self._settings.hosts.current.name)
            )

    def _report(self) -> None:
        phrases, level = self._line.phrases, self._settings.progress
        self._interval = min(self._interval * _GROWTH[level], _LONGEST_INTERVAL)
        self.timer.start(self._interval)
        spent = phrases.duration(time.monotonic() - self._began)
        activity = self._activity and activity_span(self._activity, _ACTIVITY_SHOWN.get(level, 1))
        if doing := f"{self._narration} {activity}".strip():
            self._say(phrases.say("progress.doing", time=spent, activity=doing))
        else:
            self._say(phrases.say("progress.working", time=spent))

    def _say(self, line: str) -> None:
        # Offline, these would only pile up and arrive stale.
        if self._settings.progress != "off" and self._line.outbox.online.is_set():
            self._voice.tell(f"{line}\n{self._hint}".strip(), transient=True, mode="thinking")
            self._hint = ""
