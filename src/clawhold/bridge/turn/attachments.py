"""Fetching a turn's attachments, and describing each one to the model."""

import asyncio
import re
import shutil
import time
from pathlib import Path

from clawhold.bridge.guests.images import GuestImages
from clawhold.bridge.services import Services
from clawhold.hosts.host import File, HostError, SurvivorsError
from clawhold.hosts.process.process import Process, environment
from clawhold.lenient import Json
from clawhold.link.media import DownloadError, download
from clawhold.protocol import images
from clawhold.protocol.messages import Attachment, Message

_KEPT_FOR = 14 * 86400
MOST_PER_TURN = 20
_IMAGES_A_TURN = 20 * 2**20
"""Bytes. Images pass through memory, on their way into the host's stdin."""
_TRANSCRIBE_WITHIN = 600
_NOT_SHOWN = "It is not shown: this turn's images are too large."
_DEAF = "You cannot hear audio."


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

    def __init__(self, services: Services, folder: Path, *, is_owners: bool) -> None:
        self.files: dict[str, list[File]] = {}
        """By their message's id."""
        self._services = services
        self._folder = folder
        self._is_owners = is_owners
        self._count = 0
        self._room_for_images = _IMAGES_A_TURN
        self._server = services.account.identity.server
        self._guest_images = GuestImages(self._server, services.limits.guest_downloads)

    async def fetch(self, message: Message) -> list[Json]:
        return [
            {"name": attachment.name[:100], **await self._fetch(message.id, attachment)}
            for attachment in message.attachments[: 2 * MOST_PER_TURN]
        ]

    async def _fetch(self, message_id: str, attachment: Attachment) -> Json:
        is_audio = attachment.kind == "audio"
        if not self._is_owners and attachment.kind != "image":
            return {"problem": _DEAF if is_audio else "Only images can be opened in this chat."}
        self._count += 1
        if self._count > MOST_PER_TURN:
            return {"problem": f"Only {MOST_PER_TURN} attachments are fetched at a time."}
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._folder / f"{self._count}-{safe_name(attachment.name)}"
        try:
            if self._is_owners:
                await download(attachment.url, path, server=self._server)
            else:
                await self._guest_images.download(attachment.url, path)
        except DownloadError as error:
            self._services.log.warning("an attachment could not be downloaded")
            return {"problem": f"It could not be downloaded: {error}"}
        image_type, size = _image_type(path), path.stat().st_size
        if image_type and size > self._room_for_images:
            self.files.setdefault(message_id, []).append(File(path))
            return {"path": str(path), "problem": _NOT_SHOWN}
        self._room_for_images -= size if image_type else 0
        self.files.setdefault(message_id, []).append(File(path, image_type))
        return {"path": str(path), **(await self._transcribe(path) if is_audio else {})}

    async def _transcribe(self, path: Path) -> Json:
        command = self._services.options.transcribe
        if not command:
            return {"problem": _DEAF}
        argv = [argument.replace("{file}", str(path)) for argument in command]
        if argv == list(command):
            argv.append(str(path))
        try:
            async with (
                asyncio.timeout(_TRANSCRIBE_WITHIN),
                Process(argv, cwd=self._folder, env=environment()) as process,
            ):
                process.stdin.close()
                words = await process.output(2**16)
                if not await process.succeeded():
                    raise await process.failure()
                return {"transcript": words.strip()}
        except SurvivorsError:
            raise
        except (HostError, TimeoutError) as error:
            return {"problem": f"{_DEAF} Transcribing it failed: {str(error) or 'timed out'}"}


def _image_type(path: Path) -> str | None:
    with path.open("rb") as file:
        return images.image_type(file.read(images.SIGNATURE_LENGTH))
