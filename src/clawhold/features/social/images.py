"""Images for an avatar or a moment. They are read before the owner is asked, and sent after."""

import asyncio
import hashlib
from typing import NamedTuple

from clawhold.bridge.plugin import (
    OwnerTurn,
    inside_workdir,
)
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.features.social.calls import Calls
from clawhold.link.media import upload_lasting_image
from clawhold.protocol.images import image_type
from clawhold.protocol.quoting import quoted

_LARGEST = 20 * 2**20


class Image(NamedTuple):
    """A file as it was when the owner was asked about it."""

    name: str
    mime: str
    content: bytes
    digest: str
    shown: str
    """It holds the digest, so that `/approve always` does not cover other content by this name."""


async def read_image(calls: Calls, turn: OwnerTurn, path: str) -> Image:
    file = inside_workdir(turn.workdir, path)
    content = await calls.uploads.read(file, most=_LARGEST)
    if not (mime := image_type(content)):
        raise ToolError(f"{file} is not a PNG, JPEG, GIF or WebP image.")
    digest = (await asyncio.to_thread(hashlib.sha256, content)).hexdigest()[:16]
    shown = quoted({"image": path, "bytes": len(content), "sha256": digest})
    return Image(file.name, mime, content, digest, shown)


async def upload_image(calls: Calls, image: Image) -> str:
    try:
        return await upload_lasting_image(calls.account, image.name, image.mime, image.content)
    except (RefusedError, UnreachableError) as error:
        raise ToolError(f"Nothing was done: {image.name} could not be uploaded: {error}") from error
