"""A turn's time limits: how long it may take, its host be silent, and its winding up last."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from clawhold.bridge.options import Limits
from clawhold.bridge.queue.state import Ending
from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.hosts.host import Event, Retrying, ToolEnded, ToolStarted


class Clocks:
    """No limit runs while the owner is being asked, nor the silence during a tool call."""

    def __init__(
        self, tasks: Tasks, limits: Limits, timeout: float, cancel: Callable[[Ending], None]
    ) -> None:
        self.seconds = {Ending.TIMEOUT: timeout, Ending.SILENCE: limits.silence}
        self.is_over = asyncio.Event()
        """Set when the turn's work has ended, or is no longer waited for."""
        self._deadline = Countdown(tasks, lambda: cancel(Ending.TIMEOUT))
        self._silence = Countdown(tasks, lambda: cancel(Ending.SILENCE))
        self._winding_up = Countdown(tasks, self.is_over.set)
        self._patience = limits.winding_up
        self._open_tools: set[str] = set()

    def start(self) -> None:
        self._deadline.start(self.seconds[Ending.TIMEOUT])

    def listen(self, event: Event | None = None) -> None:
        """For a host whose silence means that it is stuck. Retrying for ever means that too."""
        if isinstance(event, ToolStarted):
            self._open_tools.add(event.id)
        elif isinstance(event, ToolEnded):
            self._open_tools.discard(event.id)
        if self._open_tools:
            self._silence.cancel()
        elif not isinstance(event, Retrying):
            self._silence.start(self.seconds[Ending.SILENCE])

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._deadline.paused(), self._silence.paused():
            yield

    def wind_up(self) -> None:
        self.cancel()
        self._winding_up.start(self._patience)

    def cancel(self) -> None:
        for clock in (self._deadline, self._silence, self._winding_up):
            clock.cancel()
