"""The model's server. A request is a turn, which ends early when the client hangs up."""

import asyncio
import contextlib
from typing import Self

from aiohttp import web

from clawhold.check.model.formats import FORMATS, Format
from clawhold.check.turns import Crash, OnSignal, Turns
from clawhold.lenient import Json, as_objects, as_text, read_object

_LARGEST_REQUEST = 8 * 2**20
_BETWEEN_PIECES = 0.1
_KEY = "clawhold-check"
# Neither vendor's SDK retries this kind of error.
_FAILURE = {"type": "error", "error": {"type": "invalid_request_error", "message": "It broke."}}


class ModelCall:
    """One request, which is answered when the check says so."""

    is_process = False
    session = ""

    def __init__(self, history: str) -> None:
        self.history = history
        self.is_open = True
        self.text = ""
        """What the model has written so far."""
        self.has_crashed = False
        self._is_over = asyncio.Event()

    def get_busy(self, token: str, on_signal: OnSignal) -> None:
        self.text += f"Draft {token}\n"

    def finish(self, answer: str) -> None:
        if not self._is_over.is_set():
            self.text += answer
            self._is_over.set()

    def crash(self, how: Crash) -> None:
        self.has_crashed = True
        self._is_over.set()

    async def respond(self, request: web.Request, form: Format) -> web.StreamResponse:
        await self._is_over.wait()
        if self.has_crashed:
            return web.json_response(_FAILURE, status=400)
        return web.json_response(form.whole(self.text))

    async def stream(self, request: web.Request, form: Format) -> web.StreamResponse:
        if await self._ends_soon() and self.has_crashed:
            return await self.respond(request, form)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(form.opening().encode())
        written = 0
        # A model never stands still, and a client may look for a stop only between two pieces.
        while not await self._ends_soon():
            self.text += " "
            piece, written = self.text[written:], len(self.text)
            await response.write(form.piece(piece).encode())
        if self.has_crashed and request.transport:
            request.transport.abort()
        await response.write((form.piece(self.text[written:]) + form.closing(self.text)).encode())
        return response

    async def _ends_soon(self) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._is_over.wait(), _BETWEEN_PIECES)
        return self._is_over.is_set()


class ModelServer:
    """Serves both APIs on one loopback port."""

    def __init__(self, turns: Turns) -> None:
        self.variables: dict[str, str] = {}
        """They lead the SDKs here, and hide the real keys from the client."""
        self._turns = turns
        self._stored: dict[str, tuple[str, ModelCall]] = {}
        """Each prompt and its call, for a client that names a response in place of a history."""

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_post(f"/v1/{{api:{'|'.join(FORMATS)}}}", self._answer)
        app.router.add_post("/v1/messages/count_tokens", self._count_tokens)
        app.router.add_get("/v1/models", self._list_models)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.variables = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_BASE": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), _KEY),
        }
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        body = read_object(await request.read())
        form = FORMATS[request.match_info["api"]](as_text(body.get("model")))
        instructions, history, latest = self._read(body)
        call = ModelCall(history)
        self._stored[form.id] = f"{history}\n{latest}", call
        turn = self._turns.start(call, "\n".join(filter(None, [instructions, history, latest])))
        try:
            return await (call.stream if body.get("stream") else call.respond)(request, form)
        except ConnectionError:
            return web.Response()
        finally:
            call.is_open = False
            self._turns.end(turn)

    def _read(self, body: Json) -> tuple[str, str, str]:
        """The instructions, the earlier messages and the latest one, as plain text."""
        instructions = [_text(body.get("system")), _text(body.get("instructions"))]
        said: list[str] = []
        if earlier := self._stored.get(as_text(body.get("previous_response_id"))):
            said += [earlier[0], earlier[1].text]
        given = body.get("messages", body.get("input"))
        for message in as_objects(given) or [{"content": given}]:
            is_instruction = message.get("role") in ("system", "developer")
            (instructions if is_instruction else said).append(_text(message.get("content")))
        return "\n".join(instructions).strip(), "\n".join(said[:-1]), "".join(said[-1:])

    async def _count_tokens(self, _: web.Request) -> web.Response:
        return web.json_response({"input_tokens": 1})

    async def _list_models(self, _: web.Request) -> web.Response:
        model = {"id": "stand-in", "object": "model", "type": "model", "created": 0, "owned_by": ""}
        return web.json_response({"object": "list", "data": [model], "has_more": False})


def _text(content: object) -> str:
    """Content is a string, or a list of blocks."""
    return as_text(content) or "\n".join(as_text(each.get("text")) for each in as_objects(content))
