"""The ACP library's messages over a `Process`, whose reader is bounded and never holds the loop."""

from clawhold.hosts.host import HostError
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json


class ProcessTransport:
    """What the library calls a transport."""

    def __init__(self, process: Process) -> None:
        self.error: HostError | None = None
        """Why reading was given up."""
        self._process = process
        self._messages = process.messages()

    async def send(self, message: Json) -> None:
        self._process.send(message)

    async def receive(self) -> Json | None:
        """None means that nothing more will come. A line that is no message is skipped."""
        try:
            async for message in self._messages:
                if isinstance(message.get("id", 0), int | str) and message.keys() & {
                    "id",
                    "method",
                }:
                    return message
        except HostError as error:
            self.error = error
        return None

    async def close(self) -> None:
        """The pipes end with the process."""
