"""The way from the chat to a session that is open at the desk."""

import asyncio
from collections.abc import Sequence

from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts import desk
from clawhold.hosts.host import Host
from clawhold.hosts.listing import ListsSessions


class AtDesk:
    """One session of one host. Each call looks anew, for the owner may answer hours later."""

    def __init__(self, host: Host, session_id: str, phrases: Phrasebook) -> None:
        self._host = host
        self._session_id = session_id
        self._phrases = phrases

    async def is_open(self) -> bool:
        return bool(await self._holders())

    async def offer(self) -> tuple[str, list[str]]:
        """A heading and the ways out: the copy, and then closing it there if that can be done."""
        say, holders = self._phrases.say, await self._holders()
        heading = say("obstacle.session_open", host=self._host.name)
        if desk.may_be_closed(holders):
            return heading, [say("obstacle.copy"), say("obstacle.close")]
        return f"{heading} {say('obstacle.cannot_close')}", [say("obstacle.copy")]

    async def close(self) -> str:
        """Returns what the owner is to be told."""
        if not (holders := await self._holders()):
            return self._phrases.say("obstacle.was_closed")
        is_closed = desk.may_be_closed(holders) and await asyncio.to_thread(desk.close, holders)
        return self._phrases.say("obstacle.now_closed" if is_closed else "obstacle.not_closed")

    async def _holders(self) -> Sequence[desk.Holder]:
        host = self._host
        return await host.holders(self._session_id) if isinstance(host, ListsSessions) else ()
