"""One socket from handshake to close: reading, writing, the heartbeat and delivery acks."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, NoReturn

import aiohttp
import msgspec

from clawhold.lenient import Json, as_text
from clawhold.link.pace import Pace
from clawhold.link.timeouts import awake_timeout
from clawhold.protocol import frames
from clawhold.protocol.delivery import Sequence
from clawhold.protocol.frames import Frame
from clawhold.protocol.identity import Identity
from clawhold.protocol.reconnecting import HEARTBEAT_LOST

_FRAMES_BETWEEN_PAUSES = 16

Flush = Callable[[], Awaitable[None]]


class Closed(NamedTuple):
    """Why a connection ended. `code` is None for a `hello-fail` or a network error."""

    code: int | None
    reason: str


class _Ended(Exception):
    """The connection is over, with this close code and reason."""

    def __init__(self, code: int | None, reason: str) -> None:
        self.closed = Closed(code, reason)


class Connection:
    """One WebSocket to the server. It is not used again once it has closed."""

    def __init__(
        self, socket: "aiohttp.ClientWebSocketResponse[Literal[False]]", pace: Pace
    ) -> None:
        self._socket = socket
        self._pace = pace
        self._outgoing: asyncio.Queue[Json | int] = asyncio.Queue()
        """Frames, and at last a close code."""
        self._heard = asyncio.Event()
        self._sequence: Sequence | None = None
        self._has_more_to_ack = asyncio.Event()
        self._ack_is_due = asyncio.Event()
        self.is_closing = False

    @property
    def is_reliable(self) -> bool:
        return self._sequence is not None

    async def shake_hands(
        self, identity: Identity, installation: str, *, reliable: bool
    ) -> Frame | Closed:
        """Return the `hello-ok`, or why there was none."""
        try:
            challenge = await self._expect("connect.challenge")
            await self._socket.send_json(
                frames.connect(
                    token=identity.access_token,
                    nonce=as_text(challenge.payload.get("nonce")),
                    device_id=identity.device_id,
                    install_id=installation,
                    reliable=reliable,
                )
            )
            hello = await self._expect("hello-ok", "hello-fail")
        except _Ended as ended:
            return ended.closed
        if hello.event == "hello-fail":
            return Closed(None, as_text(hello.payload.get("reason")))
        if reliable and hello.payload.get("ack_mode") == "dseq" and "ack_epoch" in hello.payload:
            self._sequence = Sequence(hello.payload["ack_epoch"])
        return hello

    async def serve(self, deliver: Callable[[Frame], None], flush: Flush) -> Closed:
        """Hand over each frame until the end. Those that `flush` has made safe are acknowledged."""
        jobs = (
            self._read(deliver),
            self._write(flush),
            self._beat(),
            self._keep_acknowledging(flush),
        )
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            raise done.pop().exception() or _Ended(None, "cancelled")
        except _Ended as ended:
            return ended.closed
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def send(self, frame: Json) -> None:
        self._outgoing.put_nowait(frame)

    def close(self, code: int = aiohttp.WSCloseCode.OK) -> None:
        """Close after what is queued. Reading goes on until the hub closes too.

        Without reliable delivery, a frame that is on its way now would never come again.
        """
        if not self.is_closing:
            self.is_closing = True
            self._outgoing.put_nowait(code)

    async def _receive(self) -> Frame | None:
        message = await self._socket.receive()
        if message.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            return frames.read_frame(message.data)
        if message.type is aiohttp.WSMsgType.CLOSE:
            raise _Ended(message.data, message.extra or "")
        raise _Ended(self._socket.close_code, "")

    async def _expect(self, *events: str) -> Frame:
        while True:
            if (frame := await self._receive()) and frame.event in events:
                return frame

    async def _read(self, deliver: Callable[[Frame], None]) -> NoReturn:
        while True:
            for _ in range(_FRAMES_BETWEEN_PAUSES):
                frame = await self._receive()
                self._heard.set()
                if frame:
                    self._take(frame, deliver)
                elif self._sequence:
                    self._sequence.saw_unreadable()
            # Buffered frames come without a pause, and a flood must not starve the turns.
            await asyncio.sleep(0)

    def _take(self, frame: Frame, deliver: Callable[[Frame], None]) -> None:
        sequence = self._sequence if frame.dseq else None
        if sequence and sequence.is_gap(frame.dseq):
            self.close()
        elif frame.event == "ping":
            self.send(frames.pong(frame))
        else:
            deliver(frame)
        if sequence and not self.is_closing:
            sequence.advance(frame.dseq)
            self._has_more_to_ack.set()
            if frame.event == "replay.done" or frame.dseq % 1024 == 0:
                self._ack_is_due.set()

    async def _keep_acknowledging(self, flush: Flush) -> NoReturn:
        """Soon after a frame, so that a burst shares one flush, and now and then without one."""
        while True:
            if await _is_set_within(self._has_more_to_ack, self._pace.sync_ack_every):
                await _is_set_within(self._ack_is_due, self._pace.sync_ack_after)
            self._has_more_to_ack.clear()
            self._ack_is_due.clear()
            if ack := await self._acknowledgement(flush):
                self.send(ack)

    async def acknowledge(self, flush: Flush) -> None:
        """Flush, and then tell the hub of all that this has made safe."""
        if ack := await self._acknowledgement(flush):
            self.send(ack)
        else:
            await flush()

    async def _acknowledgement(self, flush: Flush) -> Json | None:
        if not (self._sequence and (stored := self._sequence.stored)):
            return None
        await flush()
        return frames.sync_ack(stored, self._sequence.epoch)

    async def _write(self, flush: Flush) -> NoReturn:
        with contextlib.suppress(aiohttp.ClientError, OSError):
            while not isinstance(item := await self._outgoing.get(), int):
                await self._socket.send_frame(msgspec.json.encode(item), aiohttp.WSMsgType.TEXT)
            if ack := await self._acknowledgement(flush):
                await self._socket.send_json(ack)
            await self._socket.send_frame(item.to_bytes(2), aiohttp.WSMsgType.CLOSE)
        # The reader may still hold frames, and the close code. It normally ends first.
        with contextlib.suppress(TimeoutError):
            async with awake_timeout(self._pace.stall_after):
                await asyncio.Future()
        raise _Ended(aiohttp.WSCloseCode.ABNORMAL_CLOSURE, "")

    async def _beat(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._pace.ping_every)
            self._heard.clear()
            self.send(frames.ping())
            try:
                # Any frame will do: the hub drops pongs when its buffer is full.
                async with awake_timeout(self._pace.pong_within):
                    await self._heard.wait()
            except TimeoutError:
                raise _Ended(HEARTBEAT_LOST, "no answer to the heartbeat") from None


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
