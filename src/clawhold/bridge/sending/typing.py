"""The typing indicator, which the apps drop unless it is repeated."""

from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.link.link import Link
from clawhold.protocol import frames


class Typing:
    """For one turn. A group has no `peer`. `shown` is shared, since a chat has one indicator."""

    def __init__(
        self,
        link: Link,
        tasks: Tasks,
        every: float,
        chat_id: str,
        peer: str | None,
        shown: set["Typing"],
    ) -> None:
        self._link = link
        self._chat_id = chat_id
        self._peer = peer
        self._timer = Countdown(tasks, self.show)
        self._every = every
        self._shown = shown

    def show(self) -> None:
        self._shown.add(self)
        self._send(True)
        self._timer.start(self._every)

    def end(self) -> None:
        self._timer.cancel()
        if self in self._shown:
            self._shown.remove(self)
            if all(other._chat_id != self._chat_id for other in self._shown):
                self._send(False)

    def _send(self, is_on: bool) -> None:
        self._link.send(frames.typing(self._chat_id, self._peer, is_on))
