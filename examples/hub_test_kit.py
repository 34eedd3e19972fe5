"""The local hub as a test kit. Any client can pair with `hub.url` and `hub.new_code()`.

python examples/hub_test_kit.py
"""

import asyncio
import tempfile
from pathlib import Path

from clawhold import Agent, Hub, Turn


async def respond(turn: Turn) -> str:
    return turn.text[::-1]


async def test_a_replay_is_not_answered_twice(home: Path) -> None:
    async with Hub() as hub:
        agent = Agent(home=home)
        await agent.pair(hub.new_code(), server=hub.url)
        client = asyncio.create_task(agent.run(respond))
        await hub.reply()  # Its greeting.
        assert await hub.ask("stressed") == "desserts"

        hub.switches.repeat_on_reconnect = 10
        hub.drop()
        assert await hub.ask("drawer") == "reward"

        client.cancel()
        await asyncio.wait([client])


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(test_a_replay_is_not_answered_twice(Path(scratch)))
print("passed")
