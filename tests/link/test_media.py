"""Downloads from addresses that a sender chose. Every server here is the test's own."""

import contextlib
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from clawhold.link.media import DownloadError, _admit, download, is_public


@pytest.fixture
async def server(hub):
    async def handle(request):
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"] or request.path_qs)
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"x" * 2**21)
        return response

    async with RawTestServer(handle) as server:
        yield f"http://127.0.0.1:{server.port}"


def test_only_global_addresses_are_public():
    private = ["127.0.0.1", "10.1.2.3", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0"]
    private += ["::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "2002:a00:1::", "64:ff9b::a00:1"]
    assert not any(map(is_public, [*private, "224.0.0.1"]))
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1"]))


async def test_a_local_address_is_refused_directly_and_after_a_redirect(hub, server, tmp_path):
    local = hub.attachment("a", b"a")["url"]
    by_name = local.replace("http://127.0.0.1", "https://localhost")
    addresses = [local, local.replace("http", "https"), by_name, f"{server}/?to={local}"]
    for address in (*addresses, f"file://{__file__}", ""):
        with pytest.raises(DownloadError, match="neither public HTTPS nor the paired server"):
            await download(address, tmp_path / "file", server=server)
    assert hub.requests == []


async def test_size_and_redirects_are_capped_and_leave_no_file(server, tmp_path):
    file = tmp_path / "file"
    await download(f"{server}/?to=/big", file, server=server, limit=2**21)
    assert file.stat().st_size == 2**21
    with pytest.raises(DownloadError, match="larger than 1 MiB"):
        await download(f"{server}/big", file, server=server, limit=2**20)
    assert not file.exists()
    with pytest.raises(DownloadError, match="redirects too often"):
        await download(f"{server}/?to=", file, server=server)


async def test_a_relative_address_is_on_the_paired_server(hub, tmp_path):
    url = hub.attachment("a", b"a")["url"]
    for address in (url.removeprefix(hub.url), url.removeprefix(f"{hub.url}/"), url[5:]):
        await download(address, tmp_path / "file", server=hub.url)
    assert len(hub.requests) == 3


@pytest.mark.parametrize(
    ("host", "answer", "has_proxy", "is_admitted"),
    [
        ("files.invalid", "198.18.0.7", True, True),
        ("files.invalid", "240.0.0.7", True, True),
        ("files.invalid", "198.18.0.7", False, True),
        ("files.invalid", "127.0.0.1", False, False),
        ("198.18.0.7", "198.18.0.7", True, False),
        ("0x7f.0x1", "127.0.0.1", True, False),
        ("2130706433", "127.0.0.1", True, False),
        ("a.localhost.", "127.0.0.1", True, False),
        ("printer", "198.18.0.7", True, False),
    ],
)
async def test_made_up_dns_answers(monkeypatch, host, answer, has_proxy, is_admitted):
    """Only the check runs here, so nothing connects to these addresses."""
    found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (answer, 443))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    if has_proxy:
        monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid:1")
    with contextlib.nullcontext() if is_admitted else pytest.raises(DownloadError):
        await _admit(URL(f"https://{host}/a"), "https://chat.invalid")
