import aiohttp
import pytest

from tests.hub.wire import Client


@pytest.fixture
async def client(hub):
    async with aiohttp.ClientSession() as session:
        yield await Client(hub, session).join()
