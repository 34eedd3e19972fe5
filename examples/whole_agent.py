"""A whole agent: pairing, the queue, every owner command and durability come with `Agent`.

python examples/whole_agent.py CODE    # the code is needed only the first time
"""

import asyncio
import sys

from clawhold import Agent, Turn


async def respond(turn: Turn) -> str:
    await asyncio.sleep(60 if "slowly" in turn.text else 0)  # /stop cancels this.
    return turn.text.upper()


async def main() -> None:
    agent = Agent("shouter")
    if not agent.is_paired:
        await agent.pair(sys.argv[1] if sys.argv[1:] else input("Connect code: "))
    await agent.run(respond)


asyncio.run(main())
