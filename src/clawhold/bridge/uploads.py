"""Files of this computer on their way into a chat."""

import asyncio
from pathlib import Path

from clawhold.bridge.services import Services
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.hosts.policy import real_path
from clawhold.lenient import Json
from clawhold.link.media import LARGEST_FILE, upload


def inside_workdir(workdir: Path, path: str) -> Path:
    """The file that the model names, unless it is outside the working folder."""
    if "\0" in path or not real_path(workdir / path).is_relative_to(workdir.resolve()):
        raise ToolError(f"Only files inside {workdir} can be sent.")
    return workdir / path


async def read_to_send(
    services: Services, file: Path, *, exempt: Path | None = None, largest: int = LARGEST_FILE
) -> bytes:
    """Read a file that is not clawhold's own, or is inside `exempt`."""
    path = real_path(file)
    is_exempt = exempt is not None and path.is_relative_to(exempt.resolve())
    if not is_exempt and any(path.is_relative_to(folder.resolve()) for folder in services.private):
        raise ToolError(f"{file} belongs to clawhold's own state, which is never sent.")
    if not path.is_file():
        raise ToolError(f"{file} is not a file.")
    if not 0 < path.stat().st_size <= largest:
        raise ToolError(
            f"{file} is empty or larger than {largest // 2**20} MiB, so the chat cannot take it."
        )
    return await asyncio.to_thread(path.read_bytes)


async def upload_file(services: Services, file: Path, *, exempt: Path | None = None) -> Json:
    """Upload what `read_to_send` allows, and return its fragment."""
    try:
        content = await read_to_send(services, file, exempt=exempt)
        return await upload(services.account, file.name, content)
    except (OSError, RefusedError, UnreachableError) as error:
        raise ToolError(f"{file} could not be uploaded: {error}") from error
