"""Files on their way between this computer and a chat."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.hosts.policy import real_path
from clawhold.lenient import Json
from clawhold.link.account import Account
from clawhold.link.media import LARGEST_FILE, download, upload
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


def may_be_secret(file: Path, content: bytes, workdir: Path) -> bool:
    """Whether a file of the workdir is hidden or looks like credentials. Call this in a thread."""
    if image_type(content):
        return False  # Test runners keep their screenshots in hidden folders.
    names = real_path(file).relative_to(workdir.resolve()).parts
    if any(name.startswith(".") or _CREDENTIALS.search(name) for name in (*names, file.name)):
        return True
    return holds_secret(content[:_SEARCHED].decode(errors="replace"))


class Uploads:
    """Sends and fetches files, but never sends one of clawhold's own."""

    def __init__(self, account: Account, private: Sequence[Path]) -> None:
        self.private = private
        self.server = account.identity.server
        self._account = account

    async def download(self, url: str, path: Path) -> None:
        await download(url, path, server=self.server)

    async def read(self, file: Path, exempt: Path | None = None, most: int = LARGEST_FILE) -> bytes:
        """`exempt` is a part of clawhold's state that may be sent."""
        path = real_path(file)
        is_exempt = exempt is not None and path.is_relative_to(exempt.resolve())
        if not is_exempt and any(path.is_relative_to(each.resolve()) for each in self.private):
            raise ToolError(f"{file} belongs to clawhold's own state, which is never sent.")
        if not path.is_file():
            raise ToolError(f"{file} is not a file.")
        if not 0 < path.stat().st_size <= most:
            raise ToolError(
                f"{file} is empty or larger than {most // 2**20} MiB, so the chat cannot take it."
            )
        try:
            return await asyncio.to_thread(path.read_bytes)
        except OSError as error:
            raise ToolError(f"{file} could not be read: {error}") from error

    async def fragment(self, name: str, content: bytes) -> Json:
        """Upload a file, and return what shows it in a message."""
        try:
            return await upload(self._account, name, content)
        except (OSError, RefusedError, UnreachableError) as error:
            raise ToolError(f"{name} could not be uploaded: {error}") from error
