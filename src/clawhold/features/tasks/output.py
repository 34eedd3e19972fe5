"""What a task prints, on disk. Only its end is kept."""

import contextlib
import os
from pathlib import Path

MOST_BYTES = 2 * 2**20


class Output:
    """One task's log file, which loses its older half whenever it is full."""

    def __init__(self, folder: Path, task_id: int) -> None:
        self._path = folder / f"{task_id}.log"

    def append(self, data: bytes) -> None:
        # A full disk costs the output, and not the task.
        with contextlib.suppress(OSError), self._path.open("ab") as file:
            if file.tell() + len(data) > MOST_BYTES:
                data = self._last_bytes(MOST_BYTES // 2) + data
                file.truncate(0)
            file.write(data)

    def tail(self, size: int) -> str:
        try:
            return self._last_bytes(size).decode(errors="replace")
        except FileNotFoundError:
            return ""

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _last_bytes(self, size: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read()
