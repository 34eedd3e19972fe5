"""A paired agent on a local hub, run in this process."""

import asyncio
import contextlib
import dataclasses
import sqlite3

from clawhold import Agent, Options
from clawhold.link.pace import Pace
from tests.kit.puppet import Puppet

QUICK = Pace(first_backoff=0.01, sync_ack_after=0.01, refresh_apart=0.05, grace_opens=0.05)


class Rig:
    def __init__(self, hub, folder):
        self.hub = hub
        self.workdir = folder / "work"
        self.workdir.mkdir()
        self.agent = Agent(home=folder / "home")
        self.agent.pace = QUICK
        self.host = None
        self.task = None
        self.other_hosts = []
        self._options = {}

    def tune(self, **changes):
        """Change waits and limits, by their names."""
        for name, value in changes.items():
            which = "pace" if hasattr(self.agent.pace, name) else "limits"
            changed = dataclasses.replace(getattr(self.agent, which), **{name: value})
            setattr(self.agent, which, changed)

    async def pair(self, **how):
        await self.agent.pair(self.hub.new_code(), server=self.hub.url, **how)

    def launch(self, host=None, **options):
        """Start the bridge. What is not given stays as it last was."""
        self.host = host or self.host or Puppet()
        self._options |= options
        options = Options(**{"workdir": self.workdir, **self._options})
        self.task = asyncio.create_task(
            self.agent.run(self.host, options, other_hosts=self.other_hosts)
        )

    async def start(self, host=None, **options):
        """Start the bridge, and wait until it has read the replay and sent its greeting."""
        with self.agent.stored() as store:
            is_first = not store.greeted.value
        connections = self.hub.gateway.connections
        self.launch(host, **options)
        up = asyncio.ensure_future(
            self.hub.until(lambda: self.hub.gateway.connections > connections, 60)
        )
        await asyncio.wait([up, self.task], return_when=asyncio.FIRST_COMPLETED)
        if self.task.done():
            up.cancel()
            raise await self.failure()
        await up
        if is_first:
            await self.hub.reply()
        await self.hub.sync()
        return self.host

    async def stop(self):
        if task := self.task:
            self.task = None
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
            self.hub.drop()

    async def restart(self, host=None, **options):
        await self.stop()
        return await self.start(host, **options)

    async def failure(self):
        """Wait for the bridge to end by itself, and return why."""
        task, self.task = self.task, None
        await asyncio.wait([task], timeout=30)
        return task.exception()

    async def begin(self, *parts, **where):
        """Say something, and return the turn that it starts on the puppet."""
        self.hub.say(*parts, **where)
        return await self.host.next()

    async def exchange(self, *parts, answer="done", **where):
        """A whole turn on the puppet, up to its reply. Returns the turn."""
        played = await self.begin(*parts, **where)
        played.answer(answer)
        assert (await self.hub.reply(where.get("chat"))).text == answer
        return played

    async def assert_quiet(self):
        """Nothing more was sent to the owner: a queued command's reply is the very next thing."""
        assert (await self.hub.ask("/help")).startswith("- /stop")

    def rows(self, sql):
        with contextlib.closing(sqlite3.connect(self.agent.home.database)) as db, db:
            return db.execute(sql).fetchall()
