"""Whether a file is older than a moment, which shows that it was moved and not made."""

import ctypes
import os
import struct

_CURRENT_FOLDER, _NO_FOLLOW, _BIRTH_TIME = -100, 0x100, 0x800
_STATX = struct.Struct("=I76xqI164x")
"""Of Linux's `struct statx`: which fields are filled in, and the birth time."""
_statx = getattr(ctypes.CDLL(None), "statx", None)


def is_older(path: bytes, moment_ns: int) -> bool:
    """A move keeps the birth time, and one between disks keeps the time of the last write."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    oldest = min(status.st_mtime_ns, _birth_ns(path, status) or status.st_mtime_ns)
    # Some file systems round their times down, by up to two seconds.
    return oldest + (0 if status.st_ctime_ns % 10**9 else 2 * 10**9) < moment_ns


def is_born_since(path: bytes, moment_ns: int) -> bool:
    """False also where the system keeps no birth times."""
    try:
        return _birth_ns(path, os.lstat(path)) >= moment_ns
    except OSError:
        return False


def _birth_ns(path: bytes, status: os.stat_result) -> int:
    answer = ctypes.create_string_buffer(_STATX.size)
    if _statx and _statx(_CURRENT_FOLDER, path, _NO_FOLLOW, _BIRTH_TIME, answer) == 0:
        filled, seconds, nanoseconds = _STATX.unpack(answer.raw)
        return int(seconds * 10**9 + nanoseconds) if filled & _BIRTH_TIME else 0
    return int(getattr(status, "st_birthtime", 0) * 10**9)
