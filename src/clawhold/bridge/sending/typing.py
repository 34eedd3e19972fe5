"""The typing indicator, which the apps drop unless it is repeated."""

from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.link.link import Link
from clawhold.protocol import frames


class Typing:
    """For one turn. A group has no `peer`."""

    def __init__(
        self, link: Link, tasks: Tasks, every: float, chat_id: str, peer: str | None
    ) -> None:
        self._link = link
        self._chat_id = chat_id
        self._peer = peer
        self._timer = Countdown(tasks, self.show)
        self._every = every
        self._is_shown = False

    def show(self) -> None:
        self._is_shown = True
        self._send(True)
        self._timer.start(self._every)

    def end(self) -> None:
        self._timer.cancel()
        if self._is_shown:
            self._is_shown = False
            self._send(False)

    def _send(self, is_on: bool) -> None:
        self._link.send(frames.typing(self._chat_id, self._peer, is_on))
