"""The contents of files, kept as the loose objects of a bare git repository.

They are written here rather than by `git add`, which converts line ends, fails as a whole when one
file vanishes, and leaves locks behind when it is killed. Git reads them to make a patch.
"""

import contextlib
import hashlib
import shutil
import zlib
from collections.abc import Container
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.features.undo import limits
from clawhold.features.undo.limits import SnapshotError


def write_whole(file: Path, content: bytes) -> None:
    """A kill leaves either the old content or the new."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    unfinished = file.with_name("unfinished")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(file)
    except OSError:
        unfinished.unlink(missing_ok=True)
        raise


def blob_id(content: bytes) -> str:
    return hashlib.sha1(_as_blob(content), usedforsecurity=False).hexdigest()


def _as_blob(content: bytes) -> bytes:
    return b"blob %d\0%b" % (len(content), content)


class Objects:
    """A repository with no refs and no index: `keep_only` is told what is still needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.added = 0
        """Bytes that this process has written."""

    def create(self) -> None:
        if not (self.folder / "HEAD").exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in ("objects", "refs"):
                (self.folder / name).mkdir(exist_ok=True)
            write_whole(self.folder / "HEAD", b"ref: refs/heads/unused\n")

    def add(self, content: bytes) -> str:
        blob = blob_id(content)
        if not self.size(blob):
            self.check_room(len(packed := zlib.compress(_as_blob(content), level=1)))
            write_whole(self._file(blob), packed)
            self.added += len(packed)
        return blob

    def check_room(self, size: int) -> None:
        """The agent's database is on the same disk, and the bridge cannot go on without it."""
        disk = shutil.disk_usage(self.folder)
        if disk.total and disk.free - size < min(limits.DISK_RESERVE, disk.total // 4):
            raise SnapshotError("disk_full")

    def read(self, blob: str) -> bytes:
        try:
            return zlib.decompress(self._file(blob).read_bytes()).partition(b"\0")[2]
        except zlib.error as error:
            raise SetupError(f"The copy in {self._file(blob)} is damaged.") from error

    def size(self, blob: str) -> int:
        with contextlib.suppress(FileNotFoundError):
            return self._file(blob).stat().st_size
        return 0

    def keep_only(self, blobs: Container[str]) -> None:
        for folder in self.folder.glob("objects/??"):
            for file in folder.iterdir():
                if folder.name + file.name not in blobs:
                    file.unlink()

    def _file(self, blob: str) -> Path:
        return self.folder / f"objects/{blob[:2]}/{blob[2:]}"
