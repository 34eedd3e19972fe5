"""Staying connected: one connection after another, for as long as the pairing lasts."""

import asyncio
import contextlib
import logging
import random
import time
from typing import Protocol

import aiohttp
from msgspec.structs import replace

from clawhold.errors import SupersededError
from clawhold.lenient import Json, as_text
from clawhold.link.account import Account
from clawhold.link.connection import Closed, Connection, Flush
from clawhold.link.network import describe
from clawhold.link.pace import Pace
from clawhold.link.timeouts import awake_timeout
from clawhold.protocol import reconnecting
from clawhold.protocol.frames import LARGEST_FRAME, Frame

_LARGEST_READ = 8 * LARGEST_FRAME
"""A frame over the limit is still read: its sender is told, and it cannot block a replay."""
_WRONG_BY = 600
_MEANINGS: dict[int | None, str] = {
    reconnecting.REPLACED: "another program connected as this agent",
    reconnecting.THROTTLED: "the hub is throttling connections",
    reconnecting.FRAME_TOO_BIG: "a frame was over the 8 MiB limit",
}


class Listener(Protocol):
    """The first two are called in the reader, so they must not wait."""

    def on_connected(self) -> None: ...

    def on_frame(self, frame: Frame) -> None: ...

    async def flush(self) -> None:
        """Have all that `on_frame` has stored survive a power cut."""


class Link:
    """Keeps the agent connected, and sends frames over the current connection."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        account: Account,
        pace: Pace,
        log: logging.Logger,
        *,
        installation: str,
        reliable: bool,
    ) -> None:
        self.online = asyncio.Event()
        self._session = session
        self.account = account
        self.pace = pace
        self._log = log
        self._installation = installation
        self._wants_reliable = reliable
        self._connection: Connection | None = None
        self._is_leaving = self._is_second_device = False
        self._connected_at: float | None = None
        self._clock_offset = 0.0
        self._lead = 0.0
        account.on_new_token = self._hang_up

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    @property
    def is_reliable(self) -> bool:
        return self._connection is not None and self._connection.is_reliable

    def hub_time(self) -> float:
        """The time in seconds by the hub's clock, which stamps the messages."""
        # The time of day runs ahead of the steady clock during sleep, but never falls behind it.
        last_lead, self._lead = self._lead, time.time() - time.monotonic()
        if self._clock_offset and last_lead - self._lead > _WRONG_BY:
            self._clock_offset += last_lead - self._lead
        return time.time() + self._clock_offset

    def time_of_day(self) -> float:
        """This computer's time, unless the hub shows it to be far off."""
        hubs, own = self.hub_time(), time.time()
        return hubs if abs(hubs - own) > _WRONG_BY else own

    def send(self, frame: Json) -> bool:
        """Queue a frame on the open connection. False if there is none."""
        if self._connection is None or self._connection.is_closing:
            return False
        self._connection.send(frame)
        return True

    async def acknowledge(self, flush: Flush) -> None:
        """Flush, and acknowledge at once if there is a connection."""
        await (self._connection.acknowledge(flush) if self._connection else flush())

    def leave(self) -> None:
        """Close politely. `run` returns when the open connection has ended."""
        self._is_leaving = True
        self._hang_up()

    def _hang_up(self) -> None:
        if self._connection:
            self.online.clear()
            self._connection.close()

    async def run_as_second_device(self, listener: Listener) -> None:
        """For sending only. This displaces nobody, and has its own place in the hub's replay."""
        self._is_second_device, self._wants_reliable = True, False
        await self.run(listener)

    async def run(self, listener: Listener) -> None:
        backoff = reconnecting.Backoff(self.pace.first_backoff)
        while not self._is_leaving:
            token = await self.account.token()
            self._connected_at = None
            code, reason = await self._connect(listener)
            if code == reconnecting.SUPERSEDED:
                self.account.mark_superseded()
                raise SupersededError
            if code is None and reason == reconnecting.BAD_TOKEN:
                await self.account.renew(token)
            has_new_token = token != self.account.identity.access_token
            if self._is_leaving or (has_new_token and code not in _MEANINGS):
                continue
            uptime = time.monotonic() - (self._connected_at or time.monotonic())
            wait = backoff.after(code, reason, uptime=uptime, jitter=random.random())
            why = _MEANINGS.get(code, reason or "the connection dropped")
            closed = f" (close code {code})" if code else ""
            self._log.warning("not connected: %s%s; trying again in %.1f s", why, closed, wait)
            await asyncio.sleep(wait)

    async def _connect(self, listener: Listener) -> Closed:
        identity = self.account.identity
        if self._is_second_device:
            identity = replace(identity, device_id=f"{identity.device_id}-notice")
        socket, closed = None, Closed(None, "")
        try:
            try:
                async with awake_timeout(self.pace.handshake):
                    socket = await self._session.ws_connect(
                        identity.socket_url, max_msg_size=_LARGEST_READ, decode_text=False
                    )
                    connection = Connection(socket, self.pace)
                    hello = await connection.shake_hands(
                        identity, self._installation, reliable=self._wants_reliable
                    )
            except (aiohttp.ClientError, OSError) as error:
                why = f"cannot reach {identity.socket_url} ({describe(error)})"
                return Closed(None, f"{why}; check the network and the server")
            if isinstance(hello, Closed):
                return hello
            if hello.emitted_at:
                self._clock_offset = hello.emitted_at / 1000 - time.time()
                self._lead = time.time() - time.monotonic()
            if not self._is_second_device:
                self.account.adopt_device_id(as_text(hello.payload.get("device_id")))
            closed = await self._serve(connection, listener)
            return closed
        finally:
            if socket:
                is_silent = closed.code == reconnecting.HEARTBEAT_LOST
                # A dead peer never answers a close, so there is no waiting for that.
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0):
                        await socket.close(code=reconnecting.HEARTBEAT_LOST if is_silent else 1000)

    async def _serve(self, connection: Connection, listener: Listener) -> Closed:
        delivery = ""
        if self._wants_reliable:
            delivery = "; reliable delivery " + (
                "granted" if connection.is_reliable else "declined"
            )
        self._log.info("connected to %s%s", self.account.identity.server, delivery)
        self._connection, self._connected_at = connection, time.monotonic()
        self.online.set()
        try:
            listener.on_connected()
            return await connection.serve(listener.on_frame, listener.flush)
        finally:
            self._connection = None
            self.online.clear()
