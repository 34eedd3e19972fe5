"""Running one piece of work in a child process that ends with it.

Python seldom gives memory back, so work that grows with the owner's folder must not happen in the
bridge. A process can also be killed at any moment, which a thread cannot.

The child is forked, since a new interpreter takes longer to start than most snapshots take. So the
work must use only files and git: none of the bridge's connections, locks or logs.
"""

import asyncio
import contextlib
import errno
import gc
import os
import pickle
import signal
import socket
import threading
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar, cast

from clawhold.errors import ClawholdError, SetupError
from clawhold.features.undo import limits
from clawhold.features.undo.limits import SnapshotError

T = TypeVar("T")


async def in_child(work: Callable[[], T]) -> T:
    """The work's result, which should be small. Cancelling this kills the child and its gits."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # Python warns of locks that other threads hold. The time limit covers that too.
            if not (pid := os.fork()):
                _be_child(work, theirs)
        try:
            async with asyncio.timeout(limits.PATIENCE):
                answer = await _read_all(ours)
        except TimeoutError as error:
            raise SnapshotError("too_slow") from error
        finally:
            _end(pid)
    try:
        result = pickle.loads(answer)
    except (EOFError, pickle.UnpicklingError) as error:
        raise SetupError("The process that went through the files was killed.") from error
    if isinstance(result, Exception):
        raise result
    return cast(T, result)


async def _read_all(channel: socket.socket) -> bytearray:
    channel.setblocking(False)
    answer = bytearray()
    while part := await asyncio.get_running_loop().sock_recv(channel, 2**16):
        answer += part
    return answer


def _end(pid: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    # A killed process does no more work, so only a thread waits while its memory is taken down.
    threading.Thread(target=_reap, args=(pid,), daemon=True).start()


def _reap(pid: int) -> None:
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)


def _be_child(work: Callable[[], object], channel: socket.socket) -> NoReturn:
    try:
        gc.disable()  # Collecting the bridge's objects here could close or delete what it uses.
        signal.set_wakeup_fd(-1)
        os.setsid()
        os.closerange(3, channel.fileno())
        os.closerange(channel.fileno() + 1, min(os.sysconf("SC_OPEN_MAX"), 2**31 - 1))
        threading.Thread(target=_die_with_bridge, args=(channel,), daemon=True).start()
        channel.sendall(pickle.dumps(_outcome(work)))
        channel.shutdown(socket.SHUT_WR)
    finally:
        os._exit(0)


def _die_with_bridge(channel: socket.socket) -> None:
    with contextlib.suppress(OSError):
        channel.recv(1)
    os.killpg(0, signal.SIGKILL)


def _outcome(work: Callable[[], object]) -> object:
    try:
        return work()
    except OSError as error:
        return SnapshotError("disk_full") if error.errno in (errno.ENOSPC, errno.EDQUOT) else error
    except ClawholdError as error:
        return error
    except Exception as error:
        return SetupError(f"A fault in clawhold: {error!r}")
