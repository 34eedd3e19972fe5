"""One REST call: the headers, the envelope, and the two ways to fail."""

import aiohttp

from clawhold.errors import RefusedError, UnreachableError
from clawhold.lenient import Json, as_object, as_text, read_object
from clawhold.link.network import describe
from clawhold.link.timeouts import awake_timeout

UNAUTHORISED = 401


class Rest:
    """Calls one server's REST API, and unwraps its answers."""

    def __init__(self, session: aiohttp.ClientSession, server: str, install_id: str) -> None:
        self._session = session
        self._server = server
        self._install_id = install_id

    async def call(
        self,
        path: str,
        body: Json | aiohttp.FormData | None = None,
        *,
        token: str | None = None,
        timeout: float = 15,
    ) -> Json:
        """GET a path, or POST `body` to it, and return the answer's `data`."""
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
                    "GET" if body is None else "POST",
                    self._server + path,
                    headers=headers,
                    data=body if is_form else None,
                    json=None if is_form else body,
                    timeout=aiohttp.ClientTimeout(),
                    allow_redirects=False,  # A redirect would carry a code or token elsewhere.
                ) as response,
            ):
                status, answer = response.status, read_object(await response.read())
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(describe(error)) from error

        code, data = answer.get("code"), answer.get("data")
        if type(code) is not int:  # `false` would pass for 0.
            code = None
        if code == 0 and status < 300 and isinstance(data, dict | None):
            return as_object(data)
        if token and status in (401, 403):
            code = UNAUTHORISED
        # Small codes on a failed response only repeat its HTTP status: a gateway may have sent it.
        if not code or (status != 200 and code < 1000 and code != UNAUTHORISED):
            raise self._unreachable(f"it answered HTTP {status}, and not as ClawChat does")
        raise RefusedError(as_text(answer.get("msg")) or "refused", code, data)

    def _unreachable(self, why: str) -> UnreachableError:
        return UnreachableError(
            f"Cannot reach the server {self._server} ({why}). Check the address and the network."
        )
