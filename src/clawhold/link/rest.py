"""One REST call: the headers, the envelope, and the two ways to fail."""

import aiohttp

from clawhold.errors import RefusedError, UnreachableError
from clawhold.lenient import Json, as_object, as_text, has_more_values, read_object
from clawhold.link.network import describe
from clawhold.link.timeouts import awake_timeout

UNAUTHORISED = 401
PENDING, FORBIDDEN, OWNERS_TURN_ONLY = 21001, 21003, 21007
"""The answers of the owner's permission gate. They are never about the token."""

Body = Json | aiohttp.FormData | None

_LARGEST_ANSWER = 2 * 2**20
_MOST_VALUES = 100_000


class Rest:
    """Calls one server's REST API, and unwraps its answers."""

    def __init__(self, session: aiohttp.ClientSession, server: str, install_id: str) -> None:
        self._session = session
        self._server = server
        self._install_id = install_id

    async def call(
        self, path: str, body: Body = None, *, token: str | None = None, timeout: float = 15
    ) -> Json:
        """GET a path, or POST `body` to it, and return the answer's `data`."""
        method = "GET" if body is None else "POST"
        return self.object_in(await self.request(method, path, body, token=token, timeout=timeout))

    def object_in(self, data: object) -> Json:
        if not isinstance(data, dict | None):
            raise self._unreachable("it answered, but not as ClawChat does")
        return as_object(data)

    async def request(
        self, method: str, path: str, body: Body, *, token: str | None, timeout: float
    ) -> object:
        """Return the answer's `data`, whatever its shape. Only a GET is ever sent twice."""
        headers = {"X-Device-Id": self._install_id}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        is_form = isinstance(body, aiohttp.FormData)
        if not is_form:
            headers["Content-Type"] = "application/json"
        try:
            async with (
                awake_timeout(timeout),
                self._session.request(
                    method,
                    self._server + path,
                    headers=headers,
                    data=body if is_form else None,
                    json=None if is_form else body,
                    timeout=aiohttp.ClientTimeout(),
                    allow_redirects=False,  # A redirect would carry a code or token elsewhere.
                    middlewares=() if method == "GET" else (_never_again,),
                ) as response,
            ):
                status, answer = response.status, read_object(await self._read(response))
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(describe(error)) from error

        code, data = answer.get("code"), answer.get("data")
        if type(code) is not int:  # `false` would pass for 0.
            code = None
        if code == 0 and status < 300:
            return data
        if token and status in (401, 403) and code not in (PENDING, FORBIDDEN, OWNERS_TURN_ONLY):
            code = UNAUTHORISED
        # Small codes on a failed response only repeat its HTTP status: a gateway may have sent it.
        if not code or (status != 200 and code < 1000 and code != UNAUTHORISED):
            raise self._unreachable(f"it answered HTTP {status}, and not as ClawChat does")
        raise RefusedError(as_text(answer.get("msg")) or "refused", code, data, status=status)

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        content = b""
        async for piece in response.content.iter_chunked(2**16):
            if len(content := content + piece) > _LARGEST_ANSWER:
                break
        if len(content) > _LARGEST_ANSWER or has_more_values(content, _MOST_VALUES):
            raise self._unreachable("its answer is too large")
        return content

    def _unreachable(self, why: str) -> UnreachableError:
        return UnreachableError(
            f"Cannot reach the server {self._server} ({why}). Check the address and the network."
        )


async def _never_again(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After these two errors aiohttp would repeat a DELETE, which may have been carried out."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(describe(error)) from error
