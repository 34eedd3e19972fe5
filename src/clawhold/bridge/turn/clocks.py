"""A turn's two time limits: how long it may take, and how long its host may be silent."""

import contextlib
from collections.abc import Callable, Iterator

from clawhold.bridge.services import Services
from clawhold.bridge.tasks import Countdown
from clawhold.hosts.host import Event, Retrying, ToolEnded, ToolStarted


class Clocks:
    """Neither limit runs while the owner is being asked, nor the silence during a tool call."""

    def __init__(
        self, services: Services, on_timeout: Callable[[], None], on_silence: Callable[[], None]
    ) -> None:
        self._services = services
        self._deadline = Countdown(services.tasks, on_timeout)
        self._silence = Countdown(services.tasks, on_silence)
        self._open_tools: set[str] = set()

    def start(self) -> None:
        self._deadline.start(self._services.options.turn_timeout)

    def expect_host(self) -> None:
        if self._services.host.streams and not self._open_tools:
            self._silence.start(self._services.limits.silence)
        else:
            self._silence.cancel()

    def see(self, event: Event) -> None:
        if isinstance(event, ToolStarted):
            self._open_tools.add(event.id)
        elif isinstance(event, ToolEnded):
            self._open_tools.discard(event.id)
        if not isinstance(event, Retrying):  # Retrying for ever is being stuck, too.
            self.expect_host()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._deadline.paused(), self._silence.paused():
            yield

    def cancel(self) -> None:
        self._deadline.cancel()
        self._silence.cancel()
