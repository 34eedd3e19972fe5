"""The signs of life that a chat gets while a turn runs: typing, and progress lines."""

import time

from clawhold.bridge.job import Job
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import Countdown
from clawhold.hosts.host import Event, Retrying, Working
from clawhold.protocol import frames
from clawhold.protocol.outgoing import code_span

_GROWTH = {"off": 2, "brief": 2, "full": 1.25}
_ACTIVITY_SHOWN = {"brief": 60, "full": 400}
_LONGEST_INTERVAL = 1800


class Typing:
    def __init__(self, services: Services, job: Job) -> None:
        self._services = services
        self._chat_id = job.chat_id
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
    def __init__(self, services: Services) -> None:
        self.timer = Countdown(services.tasks, self._report)
        self._services = services
        self._interval = services.limits.first_progress
        self._began = time.monotonic()
        self._activity = ""
        self._tell_retrying_at: float | None = None

    def begin(self) -> None:
        self.timer.start(self._interval)

    def see(self, event: Event) -> None:
        if isinstance(event, Retrying):
            self._see_retry()
        elif isinstance(event, Working) and event.activity:
            self._activity, self._tell_retrying_at = event.activity, None

    def _see_retry(self) -> None:
        """Told only at an attempt, for no host says that a retry has succeeded."""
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
        if self._activity and level in _ACTIVITY_SHOWN:
            activity = code_span(self._activity, _ACTIVITY_SHOWN[level])
            self._say(phrases.say("progress.doing", time=spent, activity=activity))
        else:
            self._say(phrases.say("progress.working", time=spent))

    def _say(self, line: str) -> None:
        services = self._services
        # Offline, these would only pile up and arrive stale.
        if services.settings.progress != "off" and services.link.online.is_set():
            services.outbox.post(services.me.owner_chat, line, fleeting=True)
