"""The keeper: a small process between the bridge and a host, from which nothing gets away.

On Linux it is a subreaper: a descendant that loses its parent becomes the keeper's child, whatever
session or environment it has taken. Killing its children until it has none ends them all.
Elsewhere it looks for new descendants all through a turn.

It takes orders as JSON lines on the socket that is its stdin:

    {"argv", "cwd", "env", "litter"} and five pipe ends  →  {"pid"}, later {"exit"}
                                                            or {"error", "missing"}
    {"spare": [pids]}            these children are no longer the host's, whatever follows
    {"begin": true}              the host that stayed after "spare" begins another turn
    {"end": "stop", "grace"}     end the host and all that it started  →  {"survivors": N}
    {"end": "release", "grace"}  end the host alone                    →  {"survivors": 0}

A closed socket means that the bridge has died, and counts as a stop. A keeper that is left with no
children says {"reusable": true} in its last answer and waits for the next order. If the keeper
itself fails, the bridge finds the traceback on its stderr.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from clawhold.allowance import Allowance

if TYPE_CHECKING:
    from clawhold.hosts.process.descendants import Descendants

MARKER = "CLAWHOLD_TURN"
GRACE = 0.5
"""Seconds for a host to save its session after SIGTERM."""
PATIENCE = 3
"""Seconds after which a process that SIGKILL has not ended is a survivor."""

_BETWEEN_LOOKS = 0.01
_PR_SET_CHILD_SUBREAPER = 36
_CHILDREN = "/proc/{0}/task/{0}/children"
_EXIT_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_NICEST_SESSION = 10
"""A session competes with the whole machine, and even a killed process needs time to exit."""


class Keeper:
    """Runs one host after another, and ends each as the bridge orders."""

    def __init__(self, bridge: socket.socket, *, is_subreaper: bool, niceness: int = 0) -> None:
        self._bridge = bridge
        self._niceness = niceness
        self._is_subreaper = is_subreaper
        self._unread = b""
        self._pipes: list[int] = []
        self._host: subprocess.Popen[bytes] | None = None
        self._spared: set[int] = set()
        self._descendants: Descendants | None = None
        """Only a keeper that is no subreaper has to keep track of them."""
        self._is_in_turn = False
        self._is_dismissed = False
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_EXIT_SIGNALS):
            signal.signal(number, lambda *_: None)

    @property
    def _host_pid(self) -> int:
        return self._host.pid if self._host else 0

    @property
    def _host_is_alive(self) -> bool:
        return self._host is not None and self._host.returncode is None

    def serve(self) -> None:
        while (order := self._next_order()) and self._keep(order):
            pass

    def _keep(self, order: dict[str, Any]) -> bool:
        """See one host through. Returns whether the keeper is free for another."""
        litter = [path for path in order["litter"] if not os.path.lexists(path)]
        if not self._is_subreaper:
            from clawhold.hosts.process.descendants import Descendants

            self._descendants = Descendants(order["cwd"])
        outputs = self._start(order)
        self._is_in_turn = True
        while (next_order := self._next_order()) and "end" not in next_order:
            self._is_in_turn = "begin" in next_order
            if "spare" in next_order:
                self._spare(next_order["spare"])
        self._is_in_turn = True
        self._look()  # Before the signal: a host that has ended is nobody's parent.
        is_released = next_order.get("end") == "release"
        self._signal_host(signal.SIGTERM)
        self._wait_until(lambda: not self._host_is_alive, next_order.get("grace", GRACE))
        self._signal_host(signal.SIGKILL)
        if is_released:
            self._wait_until(lambda: not self._host_is_alive, PATIENCE)
        survivors = 0 if is_released else self._sweep(order["env"][MARKER])
        self._is_in_turn = False
        for path in litter:
            with contextlib.suppress(OSError):
                os.rmdir(path)  # noqa: PTH106 - importing pathlib would double the start-up
            with contextlib.suppress(OSError):
                if os.lstat(path).st_size == 0:
                    os.unlink(path)  # noqa: PTH108
        is_free = self._is_subreaper and not self._reap() and not self._is_dismissed
        self._tell(survivors=survivors, reusable=is_free)
        if not (is_free or survivors):
            self._drain(outputs)
        for pipe in outputs:
            os.close(pipe)
        return is_free

    def _start(self, order: dict[str, Any]) -> list[int]:
        """Start the host. Returns the reading ends of its stdout and stderr."""
        stdio, outputs, self._pipes = self._pipes[:3], self._pipes[3:], []
        try:
            # Not os.posix_spawn: on conda-forge's builds of Python it cannot start a session.
            self._host = subprocess.Popen(
                order["argv"],
                cwd=order["cwd"],
                env=order["env"],
                stdin=stdio[0],
                stdout=stdio[1],
                stderr=stdio[2],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._host = None
            self._tell(error=str(error), missing=isinstance(error, FileNotFoundError))
        else:
            if self._niceness:
                renice_session(self._host.pid, min(self._niceness, _NICEST_SESSION))
            self._tell(pid=self._host.pid)
        for pipe in stdio:
            os.close(pipe)
        return outputs

    def _spare(self, pids: list[int]) -> None:
        if self._descendants:
            self._descendants.spare_orphans()
        else:
            self._spared = set(pids) & children_of(os.getpid()) - {self._host_pid}

    def _look(self) -> None:
        if self._descendants and self._is_in_turn:
            self._descendants.look()

    def _sweep(self, marker: str) -> int:
        """Kill until nothing is left. Returns how many processes would not die."""
        if self._descendants:
            return self._descendants.kill(self._host_pid, marker)
        patience = Allowance(PATIENCE)
        while self._reap():
            children = children_of(os.getpid()) - self._spared
            if self._spared and not children:
                break
            if not patience.left():
                return max(1, len(children))
            for child in children:
                # The whole group too: that is atomic, so it also catches what forks without pause.
                with contextlib.suppress(OSError):
                    os.killpg(os.getpgid(child), signal.SIGKILL)
            self._sleep([], 0.01)
        return 0

    def _signal_host(self, number: int) -> None:
        if self._host_is_alive:
            with contextlib.suppress(OSError):
                os.killpg(self._host_pid, number)

    def _reap(self) -> bool:
        """Collect the children that have ended. Returns whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._spared.discard(ended[0])
                if self._host and self._host_is_alive and ended[0] == self._host.pid:
                    self._host.returncode = os.waitstatus_to_exitcode(ended[1])
                    self._tell(exit=self._host.returncode)
        except ChildProcessError:
            return False
        return True

    def _drain(self, outputs: list[int]) -> None:
        """Read what leftover processes still print, or their next log line would kill them."""
        outputs = outputs.copy()
        while outputs and not self._is_dismissed:
            for pipe in self._sleep(outputs, None):
                if not os.read(pipe, 2**16):
                    outputs.remove(pipe)
            self._reap()

    def _next_order(self) -> dict[str, Any]:
        """Wait for the bridge's next line. It is empty if the bridge is gone."""
        while b"\n" not in self._unread and not self._is_dismissed:
            if self._sleep([self._bridge.fileno()], None):
                try:
                    data, pipes, _, _ = socket.recv_fds(self._bridge, 2**16, 5)
                except ConnectionError:
                    data, pipes = b"", []
                for pipe in pipes:
                    os.set_inheritable(pipe, False)
                self._pipes += pipes
                self._unread += data
                self._is_dismissed |= not data
            self._reap()
        line, newline, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line)) if newline else {}

    def _wait_until(self, is_done: Callable[[], bool], seconds: float) -> None:
        allowance = Allowance(seconds)
        while not is_done() and (wait := allowance.next_wait()):
            self._sleep([], wait)
            self._reap()

    def _sleep(self, watched: list[int], seconds: float | None) -> list[int]:
        """Wait for a signal or for input. Returns those of `watched` that can be read."""
        if self._descendants and self._is_in_turn:
            seconds = min(seconds or _BETWEEN_LOOKS, _BETWEEN_LOOKS)
        ready, _, _ = select.select([self._signals, *watched], [], [], seconds)
        self._look()
        if self._signals in ready:
            ready.remove(self._signals)
            self._is_dismissed |= any(n in _EXIT_SIGNALS for n in os.read(self._signals, 2**16))
        return ready

    def _tell(self, **report: object) -> None:
        with contextlib.suppress(OSError):
            self._bridge.sendall(json.dumps(report).encode() + b"\n")


def children_of(pid: int) -> set[int]:
    with open(_CHILDREN.format(pid)) as listing:  # noqa: PTH123
        return set(map(int, listing.read().split()))


def renice_session(pid: int, niceness: int) -> None:
    """Linux may share the processor out by session, and then `nice` counts only inside one."""
    for _ in range(3):
        try:
            with open(f"/proc/{pid}/autogroup", "w") as session:  # noqa: PTH123
                session.write(str(niceness))
        except BlockingIOError:
            time.sleep(0.1)  # The kernel takes one such write in that time, except from root.
            continue
        except OSError:
            pass  # This system does not share by session.
        return


def can_be_subreaper() -> bool:
    return sys.platform == "linux" and os.access(_CHILDREN.format(os.getpid()), os.R_OK)


def main(niceness: str, method: str) -> None:
    os.chdir("/")  # A keeper may live for days, and must not keep a folder in use.
    os.nice(int(niceness))
    is_subreaper = method == "subreaper"
    if is_subreaper:
        is_subreaper = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    Keeper(socket.socket(fileno=0), is_subreaper=is_subreaper, niceness=int(niceness)).serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
