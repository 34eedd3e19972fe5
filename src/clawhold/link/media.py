"""Files in and out. A download's address is the sender's choice, so it is not trusted."""

import ipaddress
import mimetypes
import re
import socket
from collections.abc import Callable
from pathlib import Path

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from clawhold.errors import ClawholdError, UnreachableError
from clawhold.lenient import Json, as_count, as_text
from clawhold.link.account import Account
from clawhold.link.network import describe, open_session, proxy_for
from clawhold.link.timeouts import awake_timeout

LARGEST_FILE = 100 * 2**20
_TRANSFER_TIME = 300
_MOST_REDIRECTS = 5
_NOT_ALLOWED = "its address is neither public HTTPS nor the paired server"
_DOMAIN_NAME = re.compile(
    r".+\.(?!(localhost|localdomain|local|internal|lan|arpa)\.?$)[a-z][^.]*\.?"
)
"""A name in the public DNS: no address in any spelling, and no name of a local network."""
_MADE_UP = ipaddress.ip_network("198.18.0.0/15")
"""Where a transparent proxy such as Clash takes its DNS answers from. It knows them by name."""


class DownloadError(ClawholdError):
    """The message says why, in words that fit after "could not be downloaded:"."""


class TooLargeError(DownloadError):
    """The file is larger than the caller's limit."""


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local or (ip.is_reserved and not ip.ipv4_mapped):
            return False
        ip = ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


class _Pinned(aiohttp.ThreadedResolver):
    """Answers with the addresses that were checked, so a second look-up cannot swap them."""

    def __init__(self, found: list[ResolveResult]) -> None:
        super().__init__()
        self._found = found

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return self._found


async def _admit(url: URL, server: str) -> _Pinned | None:
    """Raise unless `url` may be fetched. Returns the resolver to fetch it with."""
    home = URL(server)
    if (url.scheme, url.host, url.port) == (home.scheme, home.host, home.port):
        return None
    if url.scheme != "https" or not url.raw_host:
        raise DownloadError(_NOT_ALLOWED)
    is_domain = _DOMAIN_NAME.fullmatch(url.raw_host)
    if is_domain and proxy_for(str(url)):
        return None  # The proxy looks it up. This machine's answer may be made up, or missing.
    resolver = aiohttp.ThreadedResolver()
    found = await resolver.resolve(url.raw_host, url.port or 443, socket.AF_UNSPEC)
    made_up = [entry for entry in found if ipaddress.ip_address(entry["host"]) in _MADE_UP]
    if is_domain and made_up:
        return _Pinned(made_up)
    if not all(is_public(entry["host"]) for entry in found):
        raise DownloadError(_NOT_ALLOWED)
    return _Pinned(found)


def _absolute(address: str, server: str) -> URL:
    """An address without a host is a path on the paired server."""
    url = URL(address)
    if url.scheme or not address:
        return url
    return URL(server).join(url) if url.host else URL(f"{server}/{address.lstrip('/')}")


async def download(
    address: str,
    target: Path,
    *,
    server: str,
    limit: int = LARGEST_FILE,
    inspect: Callable[[bytes], object] = lambda _: None,
) -> None:
    """Fetch without a token, checking every redirect. Leaves no file unless it succeeds.

    `inspect` is shown each piece as it arrives, and may raise a `DownloadError`.
    """
    try:
        async with awake_timeout(_TRANSFER_TIME):
            await _follow(_absolute(address, server), target, server, limit, inspect)
    except BaseException as error:
        target.unlink(missing_ok=True)
        if isinstance(error, aiohttp.ClientError | OSError | ValueError):
            raise DownloadError(describe(error)) from error
        raise


async def _follow(
    url: URL, target: Path, server: str, limit: int, inspect: Callable[[bytes], object]
) -> None:
    for _ in range(_MOST_REDIRECTS + 1):
        async with (
            open_session(str(url), await _admit(url, server)) as session,
            session.get(url, allow_redirects=False, raise_for_status=True) as response,
        ):
            if response.status >= 300:
                url = url.join(URL(response.headers.get("Location", "")))
                continue
            target.touch(mode=0o600)
            with target.open("wb") as file:
                async for chunk in response.content.iter_chunked(2**16):
                    inspect(chunk)
                    if max(file.tell() + len(chunk), response.content_length or 0) > limit:
                        raise TooLargeError(f"it is larger than {limit // 2**20} MiB")
                    file.write(chunk)
            return
    raise DownloadError("it redirects too often")


async def upload(account: Account, name: str, content: bytes) -> Json:
    """Upload a file and return the fragment that shows it in a message."""
    mime = _media_type(name, content)
    url, stored = await _store(account, "/media/upload", name, mime, content)
    kind = stored.get("kind")
    return {
        "kind": kind if kind in ("image", "audio", "video") else "file",
        "url": url,
        "name": as_text(stored.get("name")) or name,
        "mime": as_text(stored.get("mime")) or mime,
        "size": as_count(stored.get("size")) or len(content),
    }


def _media_type(name: str, content: bytes) -> str:
    """The server takes the kind from this. Text is no video, though `.ts` names both."""
    mime = mimetypes.guess_type(name)[0] or "application/octet-stream"
    is_media = mime.startswith(("image/", "audio/", "video/")) and mime != "image/svg+xml"
    is_text = {"\0", "\ufffd"}.isdisjoint(content[:4096].decode(errors="replace")[:-1])
    return "text/plain" if is_media and is_text else mime


async def upload_lasting_image(account: Account, name: str, mime: str, content: bytes) -> str:
    """Return an address that, unlike one from `upload`, does not expire."""
    url, _ = await _store(account, "/v1/files/upload-url", name, mime, content)
    return url


async def _store(
    account: Account, path: str, name: str, mime: str, content: bytes
) -> tuple[str, Json]:
    def form() -> aiohttp.FormData:
        data = aiohttp.FormData(quote_fields=False)
        data.add_field("file", content, filename=name, content_type=mime)
        return data

    stored = await account.call(path, form, timeout=_TRANSFER_TIME)
    if not (url := as_text(stored.get("url")).strip()):
        raise UnreachableError("The server's answer names no address for the file. Try again.")
    return url, stored
