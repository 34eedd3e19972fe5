"""Files of this computer on their way into a chat."""

import asyncio
from pathlib import Path

from clawhold.bridge.services import Services
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.hosts.policy import real_path
from clawhold.lenient import Json
from clawhold.link.media import LARGEST_FILE, upload


async def upload_file(services: Services, file: Path) -> Json:
    """Upload a file that is not clawhold's own, and return its fragment."""
    path = real_path(file)
    if any(path.is_relative_to(folder.resolve()) for folder in services.private):
        raise ToolError(f"{file} belongs to clawhold's own state, which is never sent.")
    if not path.is_file():
        raise ToolError(f"{file} is not a file.")
    if not 0 < path.stat().st_size <= LARGEST_FILE:
        raise ToolError(f"{file} is empty or larger than 100 MiB, so the chat cannot take it.")
    try:
        return await upload(services.account, file.name, await asyncio.to_thread(path.read_bytes))
    except (OSError, RefusedError, UnreachableError) as error:
        raise ToolError(f"{file} could not be uploaded: {error}") from error
