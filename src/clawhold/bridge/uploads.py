"""Files of this computer on their way into a chat."""

import asyncio
import re
from pathlib import Path

from clawhold.bridge.services import Services
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.hosts.policy import real_path
from clawhold.lenient import Json
from clawhold.link.media import LARGEST_FILE, upload
from clawhold.protocol.images import image_type
from clawhold.protocol.masking import holds_secret

_CREDENTIALS = re.compile(
    r"\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|ovpn|env|tfvars|tfstate)(\.|$)"
    r"|^id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$)|kubeconfig|htpasswd|service.?account"
    r"|(^|[._-])(secrets?|credentials?|passwords?|tokens?)(\.(json|ya?ml|toml|txt|csv|ini|xml))?$",
    re.IGNORECASE,
)
_SEARCHED = 2**20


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
    try:
        return await asyncio.to_thread(path.read_bytes)
    except OSError as error:
        raise ToolError(f"{file} could not be uploaded: {error}") from error


def may_be_secret(file: Path, content: bytes, workdir: Path) -> bool:
    """Whether a file of the workdir is hidden or looks like credentials. Call this in a thread."""
    if image_type(content):
        return False  # Test runners keep their screenshots in hidden folders.
    names = real_path(file).relative_to(workdir.resolve()).parts
    if any(name.startswith(".") or _CREDENTIALS.search(name) for name in (*names, file.name)):
        return True
    return holds_secret(content[:_SEARCHED].decode(errors="replace"))


async def upload_file(services: Services, file: Path, *, exempt: Path | None = None) -> Json:
    """Upload what `read_to_send` allows, and return its fragment."""
    return await upload_content(services, file, await read_to_send(services, file, exempt=exempt))


async def upload_content(services: Services, file: Path, content: bytes) -> Json:
    try:
        return await upload(services.account, file.name, content)
    except (OSError, RefusedError, UnreachableError) as error:
        raise ToolError(f"{file} could not be uploaded: {error}") from error
