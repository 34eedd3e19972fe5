"""Files of this computer on their way into a chat."""

import asyncio
from pathlib import Path

from clawhold.bridge.services import Services
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.hosts.policy import real_path
from clawhold.lenient import Json
from clawhold.link.media import LARGEST_FILE, upload


async def upload_file(services: Services, file: Path, *, exempt: Path | None = None) -> Json:
    """Upload a file that is not clawhold's own, or is inside `exempt`. Returns its fragment."""
    path = real_path(file)
    is_exempt = exempt is not None and path.is_relative_to(exempt.resolve())
    if not is_exempt and any(path.is_relative_to(folder.resolve()) for folder in services.private):
        raise ToolError(f"{file} belongs to clawhold's own state, which is never sent.")
    if not path.is_file():
        raise ToolError(f"{file} is not a file.")
    if not 0 < path.stat().st_size <= LARGEST_FILE:
        raise ToolError(f"{file} is empty or larger than 100 MiB, so the chat cannot take it.")
    try:
        return await upload(services.account, file.name, await asyncio.to_thread(path.read_bytes))
    except (OSError, RefusedError, UnreachableError) as error:
        raise ToolError(f"{file} could not be uploaded: {error}") from error
