"""Keeping a launchd agent's log small, since launchd never rotates one."""

import contextlib
import io
import logging
import os
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

_LARGEST = 2 * 2**20


class _RotatingStderr(RotatingFileHandler):
    """Takes stderr along to each new file, so that a last error or a traceback is found there."""

    def _open(self) -> io.TextIOWrapper:
        stream = super()._open()
        os.dup2(stream.fileno(), sys.stderr.fileno())
        return stream


def log_handler(file: Path) -> logging.Handler:
    """A handler for stderr. If that is `file`, it is rotated, and one older part is kept."""
    with contextlib.suppress(OSError):
        if os.path.samestat(found := file.stat(), os.fstat(sys.stderr.fileno())):
            handler = _RotatingStderr(
                file, maxBytes=_LARGEST, backupCount=1, encoding="utf-8", errors="backslashreplace"
            )
            if found.st_size > _LARGEST:  # A start that keeps failing writes only its error.
                handler.doRollover()
            return handler
    return logging.StreamHandler()
