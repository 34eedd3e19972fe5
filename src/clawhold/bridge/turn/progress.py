"""The signs of life that a chat gets while a turn runs: typing, and progress lines."""

import time

from clawhold.bridge.job import Job
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import Countdown
from clawhold.bridge.turn.voice import Voice, is_narration
from clawhold.hosts.host import Event, Retrying, Said, ToolEnded, ToolStarted, Working
from clawhold.protocol import frames
from clawhold.protocol.outgoing import activity_span, tidied

_GROWTH = {"off": 2, "brief": 2, "full": 1.25}
_ACTIVITY_SHOWN = {"brief": 60, "full": 400}
_LONGEST_INTERVAL = 1800


class Typing:
    """The typing indicator, which the apps drop unless it is repeated."""

    def __init__(self, services: Services, job: Job) -> None:
        self._services = services
        self._chat_id = job.chat_id
        self._peer: str | None = services.me.owner_id
        if job.role == "guest":
            self._peer = None if job.in_group else job.messages[0].sender_id
        self._timer = Countdown(services.tasks, self.show)
        self._is_shown = False

    def show(self) -> None:
        self._is_shown = True
        self._services.link.send(frames.typing(self._chat_id, self._peer, True))
        self._timer.start(self._services.pace.typing_every)

    def end(self) -> None:
        self._timer.cancel()
        if self._is_shown:
            self._is_shown = False
            self._services.link.send(frames.typing(self._chat_id, self._peer, False))


class Progress:
    """A line now and then, at growing intervals, on what the owner's turn is doing."""

    def __init__(self, services: Services, voice: Voice) -> None:
        self.timer = Countdown(services.tasks, self._report)
        self._services = services
        self._voice = voice
        self._interval = services.limits.first_progress
        self._began = time.monotonic()
        self._activity = self._narration = ""
        self._narration_is_past = False
        self._tell_retrying_at: float | None = None
        self._hint = services.settings.steering_hint(services.phrases)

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
        services, now = self._services, time.monotonic()
        self._activity = ""
        if self._tell_retrying_at is None:
            # Most retries succeed at once, or end in a failure that has a message of its own.
            self._tell_retrying_at = now + services.limits.retry_notice
        if now >= self._tell_retrying_at:
            self._tell_retrying_at = now + _LONGEST_INTERVAL
            self._say(services.phrases.say("progress.retrying", host=services.host.name))

    def _report(self) -> None:
        phrases, level = self._services.phrases, self._services.settings.progress
        self._interval = min(self._interval * _GROWTH[level], _LONGEST_INTERVAL)
        self.timer.start(self._interval)
        spent = phrases.duration(time.monotonic() - self._began)
        activity = self._activity and activity_span(self._activity, _ACTIVITY_SHOWN.get(level, 1))
        if doing := f"{self._narration} {activity}".strip():
            self._say(phrases.say("progress.doing", time=spent, activity=doing))
        else:
            self._say(phrases.say("progress.working", time=spent))

    def _say(self, line: str) -> None:
        services = self._services
        # Offline, these would only pile up and arrive stale.
        if services.settings.progress != "off" and services.link.online.is_set():
            self._voice.tell(f"{line}\n{self._hint}".strip(), fleeting=True, mode="thinking")
            self._hint = ""
