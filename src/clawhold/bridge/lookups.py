"""What the bridge asks the REST API. A look-up that fails or is slow never stops a turn."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from clawhold.bridge.tasks import Countdown, Tasks
from clawhold.errors import RefusedError, UnreachableError
from clawhold.lenient import Json
from clawhold.link.account import Account
from clawhold.link.pace import Pace
from clawhold.protocol import directory
from clawhold.protocol.directory import GroupSettings, Person, Room
from clawhold.protocol.messages import Me
from clawhold.store.store import Store

T = TypeVar("T")

_MOST_CACHED = 2000
_MOST_AT_ONCE = 8
"""Look-ups of guests, which would otherwise take all the connections that the owner needs too."""
_LONGEST_BACKOFF = 60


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
    """Keeps a saved copy up to date. A fetch returns whether it worked, and is tried until then."""

    def __init__(
        self,
        tasks: Tasks,
        pace: Pace,
        fetch: Callable[[], Coroutine[Any, Any, bool]],
        *,
        waits_for_retries: bool,
    ) -> None:
        self._tasks = tasks
        self._pace = pace
        self._fetch = fetch
        self._waits_for_retries = waits_for_retries
        self._latch = Latch(tasks, pace.fetch_within)
        self._task: asyncio.Task[None] | None = None
        self._is_stale = False
        self.fresh = self._latch.wait

    def start(self) -> None:
        """Fetch now, and have `fresh` wait. An older fetch is cancelled, for it could overtake."""
        if self._task:
            self._task.cancel()
        self._latch.hold()
        self._task = self._tasks.spawn(self._run())

    def start_in_background(self) -> None:
        """Fetch after any fetch that is under way, and have nobody wait for it."""
        self._is_stale = True
        if not self._task or self._task.done():
            self._task = self._tasks.spawn(self._run())

    async def _run(self) -> None:
        backoff = self._pace.first_backoff
        while True:
            self._is_stale = False
            has_worked = await self._fetch()
            if has_worked or not self._waits_for_retries:
                self._latch.release()
            if has_worked and not self._is_stale:
                return
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff, _LONGEST_BACKOFF)


class Lookups:
    """The profile and the group settings, kept up to date, and a cache of people and groups."""

    def __init__(
        self,
        account: Account,
        store: Store,
        tasks: Tasks,
        pace: Pace,
        log: logging.Logger,
        now: Callable[[], float],
    ) -> None:
        self.now = now
        """The time by the hub's clock."""
        self.profile = Refetch(tasks, pace, self._fetch_profile, waits_for_retries=False)
        self.groups = Refetch(tasks, pace, self._fetch_groups, waits_for_retries=True)
        self.on_group_settings: Callable[[], object] = lambda: None
        self._account = account
        self._store = store
        self._pace = pace
        self._log = log
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._people: dict[str, Person] = {}
        self._rooms: dict[str, Room] = {}

    @property
    def me(self) -> Me:
        identity, name = self._account.identity, self._store.profile.value.name
        return Me(identity.user_id, identity.owner_id, identity.owner_chat, name)

    def group_settings(self, chat_id: str) -> GroupSettings:
        return self._store.groups.value.get(chat_id, GroupSettings())

    async def person(self, user_id: str) -> Person:
        path = f"/v1/users/{quote(user_id, safe='')}"
        return await self._cached(self._people, path, directory.read_person)

    async def room(self, chat_id: str) -> Room:
        path = f"/v1/conversations/{quote(chat_id, safe='')}"
        return await self._cached(self._rooms, path, directory.read_room)

    async def members(self, room: Room, *, but: Iterable[str] = ()) -> dict[str, str]:
        """Each member's name by their id."""
        ids = list(set(room.member_ids).difference(but))
        people = await asyncio.gather(*map(self.person, ids))
        return {user_id: person.name for user_id, person in zip(ids, people, strict=True)}

    def drop_cache(self) -> None:
        # New ones, so that an answer from before this moment lands in a dropped cache.
        self._people, self._rooms = {}, {}

    async def _cached(self, cache: dict[str, T], path: str, read: Callable[[Json], T]) -> T:
        unknown = read({})
        if len(cache) > _MOST_CACHED:
            cache.clear()
        if path not in cache:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._pace.fetch_within), self._slots:
                    if (found := read(await self._get(path) or {})) != unknown:
                        cache[path] = found
        return cache.get(path, unknown)

    async def _fetch_profile(self) -> bool:
        agent, owner = await asyncio.gather(
            self._get(f"/v1/agents/{self._account.identity.agent_id}"),
            self._get("/v1/agents/me/owner"),
        )
        self._store.profile.set(self._store.profile.value.updated(agent, owner))
        return agent is not None and owner is not None

    async def _fetch_groups(self) -> bool:
        if (data := await self._get("/v1/agents/me/group-settings")) is None:
            return False
        if (settings := directory.read_group_settings(data)) is None:
            self._log.warning("the server's group settings are misshapen; the saved ones stay")
            return False
        self._store.groups.set(settings)
        self.on_group_settings()
        return True

    async def _get(self, path: str) -> Json | None:
        try:
            return await self._account.call(path)
        except (RefusedError, UnreachableError) as error:
            self._log.warning("going on without %s: %s", path, error)
            return None
