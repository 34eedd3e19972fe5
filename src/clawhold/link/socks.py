"""A SOCKS connector that fails the way aiohttp's own connectors do."""

from typing import Any

import aiohttp
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError


class SocksConnector(ProxyConnector):
    """Connects through a SOCKS proxy, and reports its failures as aiohttp errors."""

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        try:
            return await super().connect(*args, **kwargs)
        except (ProxyConnectionError, ProxyError, ProxyTimeoutError, EOFError) as error:
            raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from error
