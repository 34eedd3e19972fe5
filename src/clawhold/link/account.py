"""The paired account: authorised REST calls, and keeping its tokens alive."""

import asyncio
import contextlib
import logging
import random
import re
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import aiohttp
from msgspec.structs import replace

from clawhold.errors import PairingLostError, RefusedError, StoreError, UnreachableError
from clawhold.lenient import Json
from clawhold.link.pace import Pace
from clawhold.link.rest import UNAUTHORISED, Rest
from clawhold.link.timeouts import awake_timeout
from clawhold.protocol.identity import Identity, read_tokens

REVOKED = (
    "The server has revoked this agent's tokens. Send the reconnect prompt from the agent's page"
    " in the ClawChat app, then pair again with its code: clawhold pair CODE"
)
_PERMANENT = (10003, 400)
_LONGEST_SLEEP = 300
_ID_IN_PATH = re.compile(r"(?<=/)(usr_|cnv_|\d)[^/]*")

Form = Callable[[], aiohttp.FormData]
"""Makes a form anew, since each can be sent only once."""


class _Rejection(NamedTuple):
    """A call that failed for its token, and so caused a refresh."""

    path: str
    token: str


class Account:
    """Makes REST calls as the paired agent, and renews its tokens."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        identity: Identity,
        save: Callable[[Identity], None],
        pace: Pace,
        log: logging.Logger,
    ) -> None:
        self.identity = identity
        self.on_new_token: Callable[[], None] = lambda: None
        self._rest = Rest(session, identity.server, identity.install_id)
        self._save = save
        self._pace = pace
        self._log = log
        self._jitter = random.uniform(-1, 1)
        self._rejections: dict[str, _Rejection] = {}
        """By endpoint, until that same call has worked."""
        self._rejected = asyncio.Event()
        self._renewed = asyncio.Event()
        self._first_try = asyncio.Event()

    async def call(self, path: str, form: Form | None = None, timeout: float = 15) -> Json:
        """GET a path, or POST a form, and return the object that is answered."""
        data = await self.request("POST" if form else "GET", path, form, timeout)
        return self._rest.object_in(data)

    async def request(
        self, method: str, path: str, body: Json | Form | None = None, timeout: float = 15
    ) -> object:
        """After an auth failure, when the server has done nothing: one refresh, one retry.

        An endpoint that rejects the new token too is closed to this agent, and causes no more
        refreshes: each costs a reconnect, after which the same call would be made again.
        """
        endpoint = f"{method} {_ID_IN_PATH.sub('', path.partition('?')[0])}"

        async def attempt(token: str) -> object:
            content = body() if callable(body) else body
            data = await self._rest.request(method, path, content, token=token, timeout=timeout)
            if (rejection := self._rejections.get(endpoint)) and rejection.path == path:
                del self._rejections[endpoint]
            return data

        token = await self.token()
        try:
            return await attempt(token)
        except RefusedError as refusal:
            if refusal.code != UNAUTHORISED:
                raise
            first = self._rejections.setdefault(endpoint, _Rejection(path, token))
            if first.token != token or not await self.renew(token):
                raise
        return await attempt(self.identity.access_token)

    async def token(self) -> str:
        """The access token, once a refresh that was due at the start has had its first try."""
        await self._first_try.wait()
        return self.identity.access_token

    async def renew(self, rejected: str) -> bool:
        """Ask for a successor to a token that the server rejected. False if none came in time."""
        if self.identity.access_token == rejected:
            self._renewed.clear()
            self._rejected.set()
            with contextlib.suppress(TimeoutError):
                async with awake_timeout(self._pace.handshake):
                    await self._renewed.wait()
        return self.identity.access_token != rejected

    def adopt_device_id(self, device_id: str) -> None:
        if device_id and device_id != self.identity.device_id:
            self._keep(replace(self.identity, device_id=device_id))

    def mark_superseded(self) -> None:
        """Remember a close 4010, so that a restart does not take the agent back by itself."""
        try:
            self._keep(replace(self.identity, is_superseded=True))
        except StoreError as error:  # Ending with this one would make a service start again.
            self._log.error("the takeover is not saved: %s", error)

    async def keep_fresh(self) -> NoReturn:
        """The only place that refreshes, so that no two refreshes overlap."""
        if began := self.identity.refresh_began_at:
            # A crash cut that refresh short, and its token can be redeemed again, but not at once.
            grace = self._pace.grace_opens
            await asyncio.sleep(min(grace, began + grace - time.time()))
        while True:
            await self._until_due()
            began = time.monotonic()
            await self._refresh()
            self._first_try.set()
            await asyncio.sleep(began + self._pace.refresh_apart - time.monotonic())

    async def _until_due(self) -> None:
        while (left := self.identity.refresh_due(self._jitter) - time.time()) > 0:
            self._first_try.set()
            # Timers stand still while a laptop sleeps, so the calendar is read again now and then.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(left, _LONGEST_SLEEP)):
                    await self._rejected.wait()
                    return

    async def _refresh(self) -> None:
        self._keep(replace(self.identity, refresh_began_at=time.time()))
        try:
            request = {"refresh_token": self.identity.refresh_token}
            data = await self._rest.call("/v1/auth/refresh", request)
            if not (tokens := read_tokens(data)):
                raise UnreachableError("The answer held no tokens.")
        except (RefusedError, UnreachableError) as error:
            if isinstance(error, RefusedError) and error.code in _PERMANENT:
                self._keep(self.identity.with_tokens("", ""))
                raise PairingLostError(REVOKED) from error
            self._log.warning("token refresh failed and will be tried again: %s", error)
            return
        while True:
            try:
                self._keep(replace(self.identity.with_tokens(*tokens), refreshed_at=time.time()))
                break
            except StoreError as error:  # The old token is spent: this copy is the only one.
                self._log.error("the new tokens are not saved yet: %s", error)
                await asyncio.sleep(self._pace.grace_opens)
        self._log.info("tokens refreshed")
        self._rejected.clear()
        self._renewed.set()
        self.on_new_token()

    def _keep(self, identity: Identity) -> None:
        self._save(identity)
        self.identity = identity
