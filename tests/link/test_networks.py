"""Proxies and certificates. Only the proxy knows the server's name, so nothing can go direct."""

import asyncio
import contextlib
import ssl

import pytest
import trustme

from clawhold.errors import SetupError
from clawhold.link.network import proxy_for


async def pipe(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)


@contextlib.asynccontextmanager
async def relay(port, greet=None, tls=None):
    """Listen on loopback, and join each caller to `port` once `greet` is done with them."""

    async def serve(reader, writer):
        if greet:
            await greet(reader, writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)) as server:
        yield server.sockets[0].getsockname()[1]


async def as_http_proxy(reader, writer):
    assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"CONNECT chat.invalid:443 ")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")


async def as_socks_proxy(reader, writer):
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\5\0")
    assert await reader.readexactly(19) == b"\5\1\0\3\x0cchat.invalid\x01\xbb"
    writer.write(b"\5\0\0\1" + bytes(6))


@pytest.fixture
async def tls_port(hub, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("chat.invalid", "127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    async with relay(int(hub.url.rpartition(":")[2]), tls=context) as port:
        yield port


@pytest.mark.parametrize(
    ("variable", "scheme", "greet"),
    [
        ("HTTPS_PROXY", "http://", as_http_proxy),
        ("all_proxy", "", as_http_proxy),
        ("ALL_PROXY", "socks5h://", as_socks_proxy),
    ],
)
async def test_rest_and_the_socket_both_take_the_proxy(
    clawhold, hub, tmp_path, tls_port, variable, scheme, greet
):
    async with relay(tls_port, greet) as port:
        clawhold.env[variable] = f"{scheme}127.0.0.1:{port}"
        clawhold.env["SSL_CERT_FILE"] = str(tmp_path / "company.pem")
        await clawhold.pair("--server", "https://chat.invalid")
        await clawhold.run("--host", "command", "--", "echo", "through")
        await hub.reply()
        assert await hub.ask("hello") == "through"
        assert f"through the proxy 127.0.0.1:{port}" in (await clawhold("doctor")).out
        await clawhold.close()


async def test_an_untrusted_certificate_is_named(clawhold, hub, tls_port):
    result = await clawhold("pair", hub.new_code(), "--server", f"https://127.0.0.1:{tls_port}")
    assert "certificate is not trusted" in result.err
    assert hub.requests == []


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_dead_proxy_is_named_without_its_password(clawhold, hub, unused_tcp_port, scheme):
    clawhold.env["ALL_PROXY"] = f"{scheme}://me:hunter2@127.0.0.1:{unused_tcp_port}"
    result = await clawhold("pair", hub.new_code(), "--server", "https://chat.invalid")
    assert "proxy" in result.err
    assert "hunter2" not in result.err


def test_loopback_and_no_proxy_go_direct_and_a_bad_proxy_is_an_error(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "inside.invalid")
    assert proxy_for("http://127.0.0.1:80") is proxy_for("https://a.inside.invalid") is None
    with pytest.raises(SetupError, match="socks5://HOST:PORT"):
        proxy_for("https://chat.invalid")
