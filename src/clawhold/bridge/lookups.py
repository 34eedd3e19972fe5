"""What the bridge asks the REST API. A look-up that fails or is slow never stops a turn."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import quote

from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.errors import RefusedError, UnreachableError
from clawhold.lenient import Json
from clawhold.link.account import Account
from clawhold.link.pace import Pace
from clawhold.protocol import directory
from clawhold.protocol.directory import GroupSettings, Person, Room
from clawhold.store.store import Store

_MOST_CACHED = 2000


class Latch:
    """Holds those who wait while something is under way, but only for so long."""

    def __init__(self, tasks: Tasks, patience: float) -> None:
        self._open = asyncio.Event()
        self._patience = patience
        self._timer = Countdown(tasks, self._open.set)
        self.wait = self._open.wait

    def hold(self) -> None:
        self._open.clear()
        self._timer.start(self._patience)

    def release(self) -> None:
        self._timer.cancel()
        self._open.set()


class Refetch:
    """Keeps a saved copy up to date. A new fetch cancels an older one, which could overtake it."""

    def __init__(
        self, tasks: Tasks, patience: float, fetch: Callable[[], Coroutine[Any, Any, None]]
    ) -> None:
        self._tasks = tasks
        self._fetch = fetch
        self._latch = Latch(tasks, patience)
        self._task: asyncio.Task[None] | None = None
        self.fresh = self._latch.wait

    def start(self) -> None:
        if self._task:
            self._task.cancel()
        self._latch.hold()
        self._task = self._tasks.spawn(self._run())

    async def _run(self) -> None:
        await self._fetch()
        self._latch.release()


class Lookups:
    """The profile and the group settings, kept up to date, and a cache of people and groups."""

    def __init__(
        self, account: Account, store: Store, tasks: Tasks, pace: Pace, log: logging.Logger
    ) -> None:
        self.profile = Refetch(tasks, pace.fetch_within, self._fetch_profile)
        self.groups = Refetch(tasks, pace.fetch_within, self._fetch_groups)
        self._account = account
        self._store = store
        self._pace = pace
        self._log = log
        self._cache: dict[str, Json] = {}

    def group_settings(self, chat_id: str) -> GroupSettings:
        return self._store.groups.value.get(chat_id, GroupSettings())

    async def person(self, user_id: str) -> Person:
        return directory.read_person(await self._cached(f"/v1/users/{quote(user_id, safe='')}"))

    async def room(self, chat_id: str) -> Room:
        path = f"/v1/conversations/{quote(chat_id, safe='')}"
        return directory.read_room(await self._cached(path))

    def drop_cache(self) -> None:
        self._cache = {}

    async def _cached(self, path: str) -> Json:
        if len(self._cache) > _MOST_CACHED:
            self.drop_cache()
        cache = self._cache  # An answer from before an invalidation lands in the dropped cache.
        if path not in cache:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._pace.fetch_within):
                    if data := await self._get(path):
                        cache[path] = data
        return cache.get(path, {})

    async def _fetch_profile(self) -> None:
        agent, owner = await asyncio.gather(
            self._get(f"/v1/agents/{self._account.identity.agent_id}"),
            self._get("/v1/agents/me/owner"),
        )
        self._store.profile.set(self._store.profile.value.updated(agent, owner))

    async def _fetch_groups(self) -> None:
        if (data := await self._get("/v1/agents/me/group-settings")) is not None:
            self._store.groups.set(directory.read_group_settings(data))

    async def _get(self, path: str) -> Json | None:
        try:
            return await self._account.call(path)
        except (RefusedError, UnreachableError) as error:
            self._log.warning("going on without %s: %s", path, error)
            return None
