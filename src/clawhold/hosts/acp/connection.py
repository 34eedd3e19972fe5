"""JSON-RPC with an ACP agent. One task reads for as long as the agent lives, also between turns."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Callable

from clawhold.hosts import causes
from clawhold.hosts.host import HostError
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json, as_object, as_text

log = logging.getLogger(__name__)

_NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
_INTERNAL_ERROR = {"code": -32603, "message": "Internal error"}


class RequestError(HostError):
    """The agent answered a request with an error."""

    def __init__(self, error: Json) -> None:
        self.code = error.get("code")
        detail = f"{as_text(error.get('message')) or error} {error.get('data') or ''}".strip()
        super().__init__(detail, causes.of_acp_error(error))


class NoAnswerError(HostError):
    """The agent did not answer a request in time."""


class Connection:
    """Matches responses to requests, and hands on the agent's own messages in their order."""

    def __init__(
        self,
        process: Process,
        answers_within: float,
        on_update: Callable[[Json], None],
        on_permission_request: Callable[[Json], asyncio.Future[Json]],
    ) -> None:
        """Neither callback may wait. The future is cancelled if the agent withdraws its request."""
        self.answers_within = answers_within
        self.failure: HostError | None = None
        """Why nothing more will come."""
        self._process = process
        self._on_update = on_update
        self._on_permission_request = on_permission_request
        self._ids = itertools.count()
        self._our_requests: dict[int | str, asyncio.Future[Json]] = {}
        self._agents_requests: dict[int | str, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    async def call(self, method: str, params: Json) -> Json:
        """A request's result, within the time limit."""
        try:
            async with asyncio.timeout(self.answers_within):
                return await self.request(method, params)
        except TimeoutError:
            raise NoAnswerError(
                f"It did not answer {method} within {self.answers_within:g} s. Run it in a"
                " terminal to see whether it waits for something, such as a login."
            ) from None

    def request(self, method: str, params: Json) -> asyncio.Future[Json]:
        """Send a request that may take any time."""
        if self.failure:
            raise self.failure
        request_id = next(self._ids)
        result = self._our_requests[request_id] = asyncio.get_running_loop().create_future()
        result.add_done_callback(lambda _: self._our_requests.pop(request_id))
        self.send(id=request_id, method=method, params=params)
        return result

    def send(self, **fields: object) -> None:
        self._process.send({"jsonrpc": "2.0", **fields})

    async def close(self) -> None:
        self._reader.cancel()
        await asyncio.wait([self._reader])

    async def _read(self) -> None:
        try:
            async for message in self._process.messages():
                self._take(message)
            failure = HostError("It closed its connection.")
            with contextlib.suppress(TimeoutError):  # It may have closed its stdout and live on.
                failure = await asyncio.wait_for(self._process.failure(), 1)
        except HostError as error:
            failure = error
        except Exception as error:  # With no reader, the turn would wait for ever.
            log.exception("Could not read an ACP agent's message")
            failure = HostError(f"clawhold could not read its message: {error!r}")
        self.failure = failure
        for result in self._our_requests.values():
            if not result.done():
                result.set_exception(failure)

    def _take(self, message: Json) -> None:
        params = as_object(message.get("params"))
        match message:
            case {"method": "session/request_permission", "id": int() | str() as request_id}:
                outcome = self._agents_requests[request_id] = self._on_permission_request(params)
                outcome.add_done_callback(lambda _: self._respond(request_id, outcome))
            case {"method": _, "id": int() | str() as request_id}:
                self.send(id=request_id, error=_NO_SUCH_METHOD)
            case {"method": "session/update"}:
                self._on_update(params)
            case {"method": "$/cancel_request", "params": {"requestId": int() | str() as asked}}:
                if asked in self._agents_requests:
                    self._agents_requests[asked].cancel()
            case {"id": int(ours)} if (
                result := self._our_requests.get(ours)
            ) and not result.done():
                if (error := message.get("error")) is None:
                    result.set_result(as_object(message.get("result")))
                else:
                    result.set_exception(RequestError(as_object(error) or {"message": str(error)}))

    def _respond(self, request_id: int | str, outcome: asyncio.Future[Json]) -> None:
        self._agents_requests.pop(request_id, None)
        if outcome.cancelled():
            self.send(id=request_id, result={"outcome": {"outcome": "cancelled"}})
        elif error := outcome.exception():
            log.error("Could not answer an ACP agent's request", exc_info=error)
            self.send(id=request_id, error=_INTERNAL_ERROR)
        else:
            self.send(id=request_id, result={"outcome": outcome.result()})
