"""The bridge's handle on the nursery. All agents in a process share one."""

import asyncio
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from clawhold.hosts.process.process import environment


class Nursery:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._address = Path()
        self._is_ready = False

    async def start(self) -> None:
        """Start it unless it runs, and wait until it has done its imports."""
        if not (self._process and self._process.poll() is None and self._address.exists()):
            self._launch()
        assert self._process and self._process.stdout
        if not self._is_ready:
            await asyncio.to_thread(self._process.stdout.read)
            self._is_ready = True

    async def command(self, bridge: Path) -> list[str]:
        """The command line of a server that passes its calls to the socket `bridge`."""
        await self.start()
        relay = Path(__file__).with_name("relay.py")
        return [sys.executable, "-IS", str(relay), str(self._address), str(bridge)]

    def _launch(self) -> None:
        if self._process:
            self._process.communicate()
        self._address = Path(tempfile.mkdtemp(prefix="clawhold-", dir="/tmp"), "nursery")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self._address))
            listener.listen()
            self._is_ready = False
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "clawhold.tools.server", str(listener.fileno())],
                stdin=subprocess.PIPE,  # It exits when this closes, however the bridge ends.
                stdout=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=environment(),
                cwd="/",
                start_new_session=True,
            )


NURSERY = Nursery()
