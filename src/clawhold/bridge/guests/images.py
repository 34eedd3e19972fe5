"""The one allowance of bytes and time that all downloads of a guest's turn share."""

import asyncio
from pathlib import Path

from clawhold.link.media import DownloadError, TooLargeError, download
from clawhold.protocol.images import SIGNATURE_LENGTH, image_type

_BYTES_A_TURN = 10 * 2**20
_TOO_SLOW = "this turn's images take too long"
_NO_IMAGE = "it is not an image"
_TOO_LARGE = "this turn's images are too large"


class GuestImages:
    """Fetches images only, whatever a file is labelled. What is thrown away counts too."""

    def __init__(self, server: str, seconds: float) -> None:
        self._server = server
        self._seconds = seconds
        self._deadline: float | None = None
        self._room = _BYTES_A_TURN
        self._head = b""

    async def download(self, url: str, path: Path) -> None:
        if self._room <= 0:
            raise DownloadError(_TOO_LARGE)
        now = asyncio.get_running_loop().time()
        self._deadline = self._deadline or now + self._seconds
        if now >= self._deadline:  # Even a cancelled download would keep a thread busy with DNS.
            raise DownloadError(_TOO_SLOW)
        self._head = b""
        try:
            async with asyncio.timeout_at(self._deadline):
                await download(url, path, server=self._server, limit=self._room, inspect=self._see)
        except TooLargeError as error:
            raise DownloadError(_TOO_LARGE) from error
        except TimeoutError as error:
            raise DownloadError(_TOO_SLOW) from error
        if not image_type(self._head):
            path.unlink()
            raise DownloadError(_NO_IMAGE)

    def _see(self, piece: bytes) -> None:
        self._room -= len(piece)
        self._head += piece[: SIGNATURE_LENGTH - len(self._head)]
        if len(self._head) == SIGNATURE_LENGTH and not image_type(self._head):
            raise DownloadError(_NO_IMAGE)
