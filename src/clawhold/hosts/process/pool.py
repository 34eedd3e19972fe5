"""Keepers that stand ready, so that no turn waits for one to start. All agents share them."""

import contextlib
import select
import signal
import socket
import subprocess
import sys
import threading

from clawhold.hosts.process.keeper import can_be_subreaper, children_of

KEEPER_WAITER = "clawhold-keeper-waiter"
"""The name of a thread that waits for a dismissed keeper's exit."""


class KeeperHandle:
    """The bridge's end of one keeper."""

    def __init__(self, niceness: int, method: str) -> None:
        self.socket, theirs = socket.socketpair()
        self._stderr, their_stderr = socket.socketpair()
        with theirs, their_stderr:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "clawhold.hosts.process.keeper",
                    str(niceness),
                    method,
                ],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=their_stderr.fileno(),
                start_new_session=True,  # Ctrl-C is for the bridge, which then stops each turn.
            )

    def wake(self) -> None:
        """Have it go on, in case it was suspended."""
        self._process.send_signal(signal.SIGCONT)

    def children(self) -> set[int]:
        """Its children now: the host, and whatever has lost its parent. Only Linux can tell."""
        try:
            return children_of(self._process.pid)
        except OSError:
            return set()

    def is_gone(self) -> bool:
        """An idle keeper says nothing, so anything to read is the end of its socket."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(0))

    def living_pid(self) -> int | None:
        return self._process.pid if self._process.poll() is None else None

    def read_stderr(self) -> str:
        """What it has written to stderr: a traceback, if it failed."""
        try:
            return self._stderr.recv(2**16, socket.MSG_DONTWAIT).decode(errors="replace").strip()
        except BlockingIOError:
            return ""

    def dismiss(self, *, by_force: bool = False) -> None:
        self.socket.close()
        self._stderr.close()
        if by_force:
            self._process.kill()
        # It may live on for days, reading a dev server's output.
        threading.Thread(target=self._process.wait, name=KEEPER_WAITER, daemon=True).start()


class Pool:
    """Up to `size` idle keepers of one niceness."""

    def __init__(self, *, size: int, niceness: int = 0, method: str | None = None) -> None:
        self._size = size
        self._niceness = niceness
        self._method = method or ("subreaper" if can_be_subreaper() else "search")
        self._idle: list[KeeperHandle] = []

    def stock(self) -> None:
        """Start a keeper ahead of need."""
        if not self._idle:
            with contextlib.suppress(OSError):  # `take` will try again, and report it.
                self._idle.append(KeeperHandle(self._niceness, self._method))

    def take(self) -> KeeperHandle:
        while self._idle:
            if not (keeper := self._idle.pop()).is_gone():
                return keeper
            keeper.dismiss()
        return KeeperHandle(self._niceness, self._method)

    def put_back(self, keeper: KeeperHandle) -> None:
        self._idle.append(keeper)
        if len(self._idle) > self._size:
            self._idle.pop(0).dismiss()


# Guests have their own, so that they neither take the owner's keeper nor the processor from it.
POOLS = {"owner": Pool(size=1), "guest": Pool(size=2, niceness=19)}
