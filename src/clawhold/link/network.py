"""HTTP sessions that honour the machine's proxy and its certificates."""

import functools
import ipaddress
import ssl
import urllib.request

import aiohttp
import truststore
from yarl import URL

from clawhold.errors import SetupError

_PROXY_SCHEMES = {"socks5h": "socks5", "socks4a": "socks4", "socks": "socks5"}


@functools.cache
def _system_trust() -> ssl.SSLContext:
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(address: str) -> URL | None:
    """The proxy that the environment names for an address, if any.

    aiohttp's own look-up sends sockets past `HTTPS_PROXY` and ignores `ALL_PROXY`.
    """
    url = URL(address)
    if is_loopback(url.host or "") or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxies = urllib.request.getproxies()
    named = proxies.get("https" if url.scheme in ("https", "wss") else "http") or proxies.get("all")
    if not named:
        return None
    try:
        proxy = URL(named if "://" in named else f"http://{named}")
        proxy = proxy.with_scheme(_PROXY_SCHEMES.get(proxy.scheme, proxy.scheme))
        if proxy.scheme in ("http", "https") or (
            proxy.scheme in ("socks4", "socks5") and proxy.port
        ):
            return proxy
    except ValueError:
        pass
    raise SetupError(
        "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an address that clawhold can use."
        " Write it as http://HOST:PORT or socks5://HOST:PORT."
    )


def open_session(
    address: str, resolver: aiohttp.abc.AbstractResolver | None = None
) -> aiohttp.ClientSession:
    """A session for one origin. `resolver` only applies where no proxy is in the way."""
    proxy = proxy_for(address)
    if proxy and proxy.scheme.startswith("socks"):
        from clawhold.link.socks import SocksConnector  # Costs start-up time, and few need it.

        connector = SocksConnector.from_url(str(proxy), rdns=True, ssl=_system_trust())
        return aiohttp.ClientSession(connector=connector)
    direct = aiohttp.TCPConnector(ssl=_system_trust(), resolver=None if proxy else resolver)
    return aiohttp.ClientSession(connector=direct, proxy=proxy)


def describe(error: Exception) -> str:
    """A network error in a few words, without the proxy address, which may hold a password."""
    if isinstance(error, aiohttp.ClientResponseError):
        who = "the proxy" if isinstance(error, aiohttp.ClientHttpProxyError) else "it"
        return f"{who} answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted here: {error.certificate_error}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return f"the proxy at {error.host}:{error.port} does not answer"
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return "connection refused" if refused else str(error.os_error.strerror or error.os_error)
    return "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
