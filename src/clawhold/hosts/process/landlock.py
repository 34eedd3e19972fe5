"""Starting a program so that the Linux kernel lets it write only beneath some folders.

This file is also the script that does it: `landlock.py FOLDER... -- PROGRAM ARGUMENT...`. It binds
itself and then becomes the program. All that the program starts is bound too, for good.
"""

import ctypes
import os
import signal
import struct
import sys
from collections.abc import Sequence

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION = 1
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_OLDEST_VERSION = 3
"""That of Linux 6.2. Before it, any file could still be truncated."""
_WRITING = 1 << 1 | sum(1 << bit for bit in range(4, 15))
"""The right to write a file, and those to remove, make, link, move and truncate."""


def is_available() -> bool:
    try:
        version = _call(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION) if _is_linux() else 0
    except OSError:
        return False
    return version >= _OLDEST_VERSION


def confined(argv: Sequence[str], writable: Sequence[os.PathLike[str]]) -> list[str]:
    """The command line that runs `argv` so. Each folder is absolute, and must exist."""
    return [sys.executable, "-IS", __file__, *map(os.fspath, writable), "--", *argv]


def _is_linux() -> bool:
    return sys.platform == "linux"


def _call(number: int, *arguments: bytes | int | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(ctypes.c_long(number), *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def _confine_self(writable: Sequence[str]) -> None:
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", _WRITING), 8, 0)
    for folder in writable:
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _WRITING, opened), 0)
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    _call(_RESTRICT_SELF, ruleset, 0)


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    argv = arguments[split + 1 :]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which is inherited.
        signal.signal(number, signal.SIG_DFL)
    try:
        _confine_self(arguments[:split])
        os.execv(argv[0], argv)
    except OSError as error:
        sys.exit(f"Cannot run {argv[0]} read-only: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
