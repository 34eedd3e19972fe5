"""One authenticated socket, seen from the hub: replay, the cursor and delivery acks."""

import asyncio
import contextlib
import json
import secrets

from aiohttp import web

from clawhold.hub.world import AgentAccount, World
from clawhold.lenient import Json, as_count, as_object

_NUMBERED = ("message.send", "message.reply", "notify.signal", "sync.mark", "replay.done")
_MOST_UNACKED = 4096


class Peer:
    """One connected client, and what has been sent to it and acknowledged."""

    def __init__(
        self,
        world: World,
        request: web.Request,
        socket: web.WebSocketResponse,
        agent: AgentAccount,
        hello: Json,
    ) -> None:
        self.agent = agent
        self.device = str(hello.get("device_id") or agent.user.id)
        self.capabilities = as_object(hello.get("capabilities"))
        self.install = (
            hello.get("install_id") if self.capabilities.get("install_conflict") else None
        )
        wants_reliable = self.capabilities.get("reliable_delivery_v2")
        self.epoch = (
            secrets.token_hex(4) if wants_reliable and world.switches.grant_reliable else None
        )
        self.is_silenced = False
        """As after a laptop's sleep: nothing gets through either way."""
        self._world = world
        self._request = request
        self._socket = socket
        self._queue: asyncio.Queue[tuple[Json | str, int | None]] = asyncio.Queue()
        """Frames, each with the cursor that its delivery earns."""
        self._cursors: list[int | None] = []
        """That cursor for each `dseq`."""
        self._acked = 0
        self._room = asyncio.Event()
        self._silence: asyncio.TimerHandle | None = None

    def replay(self) -> None:
        inbox, switches = self.agent.inbox, self._world.switches
        first_seen = 0 if switches.replay_to_new_device else len(inbox)
        cursor = self.agent.cursors.setdefault(self.device, first_seen)
        missed = list(enumerate(inbox, 1))[max(0, cursor - switches.repeat_on_reconnect) :]
        last_signals = {_signal_key(frame): position for position, frame in missed}
        for position, frame in missed:
            if (key := _signal_key(frame)) is None or last_signals[key] == position:
                self.send(frame, position)
        self.send(self._world.frame("replay.done", {}))

    def send(self, frame: Json | str, cursor: int | None = None) -> None:
        self._queue.put_nowait((frame, cursor))

    def take_ack(self, payload: Json) -> None:
        dseq = as_count(payload.get("dseq"))
        if payload.get("epoch") == self.epoch and self._acked < dseq <= len(self._cursors):
            self._move_cursor(max(filter(None, self._cursors[self._acked : dseq]), default=None))
            self._acked = dseq
            self._room.set()
            self._watch_for_silence(restart=True)

    async def write(self) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    frame, cursor = await self._queue.get()
                    if self.epoch is None:
                        self._move_cursor(cursor)
                    elif isinstance(frame, dict) and frame.get("event") in _NUMBERED:
                        frame = {**frame, "dseq": await self._next_dseq(cursor)}
                    if not self.is_silenced:
                        await self._socket.send_str(
                            frame if isinstance(frame, str) else json.dumps(frame)
                        )
        finally:
            if self._silence:
                self._silence.cancel()

    async def beat(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                await asyncio.sleep(self._world.switches.ping_every)
                if not self.is_silenced:
                    await self._socket.ping()

    def close(self, code: int, reason: Json | None = None) -> None:
        message = json.dumps(reason).encode() if reason else b""
        self._closing = asyncio.create_task(self._socket.close(code=code, message=message))

    def drop(self) -> None:
        """Cut the connection with no close frame."""
        if self._request.transport:
            self._request.transport.abort()

    async def _next_dseq(self, cursor: int | None) -> int:
        if len(self._cursors) - self._acked >= _MOST_UNACKED:
            self._room.clear()
            try:
                await asyncio.wait_for(self._room.wait(), 3)
            except TimeoutError:
                self.drop()
        self._cursors.append(cursor)
        self._watch_for_silence(restart=False)
        return len(self._cursors)

    def _move_cursor(self, cursor: int | None) -> None:
        if cursor and cursor > self.agent.cursors[self.device]:
            self.agent.cursors[self.device] = cursor
            self._world.announce_change()

    def _watch_for_silence(self, *, restart: bool) -> None:
        if self._silence and restart:
            self._silence.cancel()
            self._silence = None
        if not self._silence and self._acked < len(self._cursors):
            reason = {"reason": "ack_silence", "retry_after_ms": 1000}
            wait = self._world.switches.ack_silence
            self._silence = asyncio.get_running_loop().call_later(wait, self.close, 4004, reason)


def _signal_key(frame: Json | str) -> str | None:
    if isinstance(frame, dict) and frame.get("event") == "notify.signal":
        return str(as_object(frame.get("payload")).get("message_id"))
    return None
