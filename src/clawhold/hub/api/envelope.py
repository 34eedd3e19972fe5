"""What every REST call shares: its headers, its token, and the envelope around its answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from clawhold.hub.gateway import Gateway
from clawhold.hub.world import AgentAccount, User, World
from clawhold.lenient import Json, as_text, read_object

GATEWAY = web.AppKey("gateway", Gateway)


class Refusal(Exception):
    """Raised by a route to answer with one of the platform's error codes."""

    def __init__(self, code: int, msg: str, data: Json | None = None, *, status: int = 200) -> None:
        self.response = web.json_response({"code": code, "msg": msg, "data": data}, status=status)


@dataclass
class Call:
    """One REST request, with the hub's state that a route needs to answer it."""

    world: World
    gateway: Gateway
    request: web.Request
    body: Json
    """The JSON object, or the parts of a form."""

    @property
    def device(self) -> str:
        return self.request.headers.get("X-Device-Id", "")

    @property
    def id(self) -> str:
        return self.request.match_info["id"]

    def agent(self) -> AgentAccount:
        """Whose token this is."""
        scheme, _, token = self.request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (agent := self.world.authenticate(token)):
            return agent
        if self.request.path == "/media/upload":
            raise Refusal(40101, "bad token", status=401)
        raise Refusal(401, "bad token", status=self.world.switches.bad_token_status)

    def text(self, field: str) -> str:
        """A field that must be there."""
        if not (value := as_text(self.body.get(field))).strip():
            raise Refusal(400, f"{field} is required")
        return value

    def texts(self, *fields: str) -> dict[str, str]:
        """Those of the optional `fields` that are there."""
        given = {field: self.body[field] for field in fields if self.body.get(field) is not None}
        if not all(isinstance(value, str) for value in given.values()):
            raise Refusal(400, f"{', '.join(fields)} must be strings")
        return given

    def number(self, parameter: str) -> int | None:
        """An optional parameter of the query."""
        value = self.request.query.get(parameter)
        if value and not value.isdecimal():
            raise Refusal(400, f"{parameter} must be a number")
        return int(value) if value else None

    def user(self, user_id: str) -> User:
        if user_id not in self.world.users:
            raise Refusal(404, "no such user")
        return self.world.users[user_id]

    def wrapped(self, kind: str, value: Json) -> Json:
        return value if self.world.switches.flat_objects else {kind: value}


Answer = TypeVar("Answer", bound=Callable[[Call], Json | web.Response])


class Routes(web.RouteTableDef):
    """A route table whose functions return only the `data` of the envelope."""

    def answers(self, method: str, path: str) -> Callable[[Answer], Answer]:
        """Declare a function from a call to its `data`."""

        def declare(answer: Answer) -> Answer:
            async def handle(request: web.Request) -> web.Response:
                data = answer(await _read(request))
                if isinstance(data, web.Response):
                    return data
                return web.json_response({"code": 0, "msg": "ok", "data": data})

            self.route(method, path)(handle)
            return answer

        return declare


async def _read(request: web.Request) -> Call:
    is_form = request.content_type.startswith("multipart/")
    body = {} if is_form else read_object(await request.read())
    await arrive(request, body)
    gateway = request.app[GATEWAY]
    call = Call(gateway.world, gateway, request, dict(await request.post()) if is_form else body)
    # The media service stands apart from the `/v1` API, and asks only for the token.
    if request.path.startswith("/v1/") and not 0 < len(call.device.encode()) <= 128:
        raise Refusal(400, "X-Device-Id is missing or too long")
    return call


async def arrive(request: web.Request, body: Json) -> None:
    world = request.app[GATEWAY].world
    world.requests.append((request.path, body))
    world.announce_change()
    if request.method == "GET" and (gate := world.switches.rest_gate):
        await gate.wait()


@web.middleware
async def write_faults(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Carry a write out, and then spoil its answer if a switch says so."""
    response = await handler(request)
    faults = request.app[GATEWAY].world.switches.write_faults.get(request.path)
    if request.method == "GET" or not faults:
        return response
    if isinstance(fault := faults.popleft(), int):
        return web.json_response({"code": fault * 100 + 1, "msg": "it failed"}, status=fault)
    if fault:
        await fault.wait()
    elif request.transport:
        request.transport.abort()
    return response


@web.middleware
async def refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Every failure comes in the envelope, an unknown route's too."""
    faults = request.app[GATEWAY].world.switches.lookup_faults.get(request.path)
    if request.method == "GET" and faults:
        if isinstance(fault := faults.popleft(), int):
            return web.Response(status=fault)
        return web.json_response({"code": 0, "data": fault})
    try:
        return await handler(request)
    except Refusal as refusal:
        return refusal.response
    except web.HTTPClientError as error:
        code = 41301 if error.status == 413 else error.status
        return Refusal(code, error.reason, status=error.status).response
    except ConnectionResetError:  # The client gave up halfway, as when a stop cuts an upload short.
        return Refusal(400, "the request was cut short", status=400).response
    finally:
        request.app[GATEWAY].world.announce_change()
