"""Fetching a turn's attachments, and describing each one to the model."""

import logging
import re
import shutil
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from clawhold.bridge.speech.hearing import DEAF
from clawhold.hosts.host import File
from clawhold.lenient import Json
from clawhold.link.media import DownloadError
from clawhold.protocol import images
from clawhold.protocol.messages import Attachment, Message

_KEPT_FOR = 14 * 86400
MOST_PER_TURN = 20
_IMAGES_A_TURN = 20 * 2**20
"""Bytes. Images pass through memory, on their way into the host's stdin."""
_NOT_SHOWN = "It is not shown: this turn's images are too large."


def safe_name(name: str) -> str:
    """A file name that leaves no folder, hides nothing and looks like no option."""
    plain = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1])
    return plain.encode()[-120:].decode(errors="ignore").lstrip(".-") or "file"


def prune(folder: Path) -> None:
    for turn_folder in folder.glob("*"):
        if turn_folder.lstat().st_mtime < time.time() - _KEPT_FOR:
            shutil.rmtree(turn_folder, ignore_errors=True)


class Downloads:
    """The attachments of one turn, which share its limits."""

    def __init__(
        self,
        folder: Path,
        download: Callable[[str, Path], Awaitable[None]],
        log: logging.Logger,
        *,
        only_images: bool = False,
    ) -> None:
        self.folder = folder
        self.descriptions: dict[str, list[Json]] = {}
        """What the model is told of each attachment, by its message's id."""
        self._download = download
        self._log = log
        self._only_images = only_images
        self._count = 0
        self._room_for_images = _IMAGES_A_TURN

    async def fetch(self, message: Message) -> list[File]:
        files: list[File] = []
        if message.attachments:
            self.descriptions[message.id] = [
                {"name": attachment.name[:100], **await self._fetch(attachment, files)}
                for attachment in message.attachments[: 2 * MOST_PER_TURN]
            ]
        return files

    async def _fetch(self, attachment: Attachment, files: list[File]) -> Json:
        is_audio = attachment.kind == "audio"
        if self._only_images and attachment.kind != "image":
            return {"problem": DEAF if is_audio else "Only images can be opened in this chat."}
        self._count += 1
        if self._count > MOST_PER_TURN:
            return {"problem": f"Only {MOST_PER_TURN} attachments are fetched at a time."}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.folder / f"{self._count}-{safe_name(attachment.name)}"
        try:
            await self._download(attachment.url, path)
        except DownloadError as error:
            self._log.warning("an attachment could not be downloaded")
            return {"problem": f"It could not be downloaded: {error}"}
        image_type, size = _image_type(path), path.stat().st_size
        if image_type and size > self._room_for_images:
            files.append(File(path))
            return {"path": str(path), "problem": _NOT_SHOWN}
        self._room_for_images -= size if image_type else 0
        files.append(File(path, image_type))
        return {"path": str(path)}


def _image_type(path: Path) -> str | None:
    with path.open("rb") as file:
        return images.image_type(file.read(images.SIGNATURE_LENGTH))
