"""Redeeming a connect code, with a plain message for each way that it fails."""

import asyncio
import contextlib
import logging
import re
import sys
import unicodedata

import aiohttp
from msgspec.structs import replace
from yarl import URL

from clawhold._version import __version__
from clawhold.errors import PairingError, RefusedError, SetupError, UnreachableError
from clawhold.lenient import Json, as_count, as_object, as_text
from clawhold.link.rest import Rest
from clawhold.link.timeouts import awake_timeout
from clawhold.protocol.frames import now_ms, read_frame
from clawhold.protocol.identity import Identity, claims, read_tokens, shared_device_id

log = logging.getLogger("clawhold")

_DAY_IN_MS = 86_400_000
_BAD_REQUEST = 400
_NO_SUCH_AGENT = 16001
_RATE_LIMITED = 16025
_USUAL_PLATFORM = "claudecode"
_SAFE_PLATFORM = "openclaw"
_NEW_CODE = "Make a new one in the ClawChat app."
_INVALID = f"That connect code is invalid: the server does not know it. {_NEW_CODE}"
_EXPIRED = f"That connect code has expired. {_NEW_CODE}"
_RECONNECT = (
    "To move that agent here, send the reconnect prompt from its page in the ClawChat app,"
    " and pair with the new code in it."
)
_SPENT = f"That connect code was already used on another device. {_RECONNECT}"
_OTHER_OWNER = (
    "That connect code is from another account than the agent saved here. To keep both, pair"
    " under another name with --agent NAME."
)
_OTHER_AGENT = (
    "That code is for another agent than the one saved here, so nothing here was changed. The code"
    " is now spent. For the agent saved here, send the reconnect prompt from its own page in the"
    " ClawChat app. For the other one, get a new code and add --agent NAME."
)
_BY_STATUS = {"invalid": _INVALID, "expired": _EXPIRED}
_BY_ACTION = {"ask_owner_new_code": _NEW_CODE, "reconnect": _RECONNECT}
_BY_CODE = {
    16008: _INVALID,
    16023: _EXPIRED,
    16024: _SPENT,
    16014: _OTHER_OWNER,
    _RATE_LIMITED: "The server is rate limiting pairing. The code is unused: try again in a while.",
}


def clean_code(pasted: str) -> str:
    """Take a code out of the spaces, quotes and invisible marks that come along with a paste."""
    found = re.fullmatch(r"\W*([A-Za-z0-9]{6,10})\W*", unicodedata.normalize("NFKC", pasted))
    if not found:
        raise PairingError(
            "That is not a connect code: one has 6 to 10 letters and digits."
            " Copy it again from the ClawChat app."
        )
    return found[1]


def addresses(server: str, socket_url: str | None) -> tuple[str, str]:
    """Check a server's address, and return it with that of its socket."""
    base = _checked(server.strip().rstrip("/"), "http", "https")
    socket = socket_url.strip() if socket_url else re.sub("^http", "ws", base) + "/ws"
    return base, _checked(socket, "ws", "wss")


def _checked(address: str, *schemes: str) -> str:
    with contextlib.suppress(ValueError):
        if URL(address).scheme in schemes and URL(address).host:
            return str(URL(address))
    raise SetupError(f"{address!r} is not a server address. Write it as {schemes[-1]}://HOST.")


async def pair(
    session: aiohttp.ClientSession,
    code: str,
    *,
    server: str,
    socket_url: str,
    install_id: str,
    before: Identity | None,
    platform: str | None = None,
) -> tuple[Identity, Json]:
    """Redeem `code`, restoring the agent `before` if it still exists.

    Returns the identity and what the server says about the agent.
    """
    rest = Rest(session, server, install_id)
    request = {
        "code": code,
        "platform": platform or _USUAL_PLATFORM,
        "plugin_version": __version__,
        "lane": "self",
        "os": "macos" if sys.platform == "darwin" else "linux",
    }
    if before and before.server == server:
        request["user_id"] = before.user_id
    names_an_agent = await _check(rest, request)
    data = await _redeem(rest, {**request, "type": "clawbot"})

    agent = as_object(data.get("agent"))
    token, refresh_token = read_tokens(data) or ("", "")
    identity = Identity(
        server=server,
        socket_url=socket_url,
        install_id=install_id,
        device_id="",
        agent_id=as_text(agent.get("id")),
        user_id=as_text(agent.get("user_id")),
        owner_id=as_text(agent.get("owner_id")),
        owner_chat=as_text(as_object(data.get("conversation")).get("id")),
        access_token="",
        refresh_token="",
        paired_at=await _moment_of_pairing(session, socket_url, token),
    ).with_tokens(token, refresh_token)
    has_ids = identity.agent_id and identity.user_id and identity.owner_id
    if not (token and has_ids and identity.owner_chat.startswith("cnv_")):
        raise PairingError(f"The server's answer was incomplete. Is {server} a ClawChat server?")
    # Only an ordinary code may replace the saved agent, and only if this server does not have it.
    is_other = before and before.user_id != identity.user_id
    if is_other and (names_an_agent or "user_id" in request):
        raise PairingError(_OTHER_AGENT)
    return replace(identity, device_id=shared_device_id(identity.user_id)), agent


async def ask_about_owner(session: aiohttp.ClientSession, identity: Identity) -> Json | None:
    """So that even a command in the very first replay is answered in the owner's language."""
    rest = Rest(session, identity.server, identity.install_id)
    with contextlib.suppress(UnreachableError, RefusedError):
        return await rest.call("/v1/agents/me/owner", token=identity.access_token, timeout=5)
    return None


async def _check(rest: Rest, request: Json) -> bool:
    """Ask first, which spends nothing. A server that cannot say is no reason to stop.

    Returns whether the code is known to belong to one agent already. The server does not say which.
    """
    try:
        answer = await rest.call("/v1/agents/connect/check", request)
    except (UnreachableError, RefusedError):
        return False
    # A spent code goes on: if this device spent it and lost the response, it works again.
    if problem := _BY_STATUS.get(as_text(answer.get("status"))):
        raise PairingError(problem)
    is_bound = answer.get("bound_agent") is True
    if is_bound or answer.get("user_id_status") in ("invalid", "unknown"):
        request.pop("user_id", None)
    elif answer.get("user_id_status") == "owner_mismatch":
        raise PairingError(_OTHER_OWNER)
    return is_bound or answer.get("status") == "paired"


async def _redeem(rest: Rest, request: Json) -> Json:
    has_waited = False
    while True:
        try:
            return await rest.call("/v1/agents/connect", request)
        except RefusedError as refusal:
            advice = as_object(refusal.data)
            action = as_text(advice.get("next_action"))
            must_wait = action == "wait_retry" if action else refusal.code == _RATE_LIMITED
            # No code is published for a refused label. A refusal spends nothing, so a try is safe.
            blames_label = refusal.code == _BAD_REQUEST or "platform" in str(refusal).lower()
            if refusal.code == _NO_SUCH_AGENT and "user_id" in request:
                del request["user_id"]
            elif blames_label and not action and request["platform"] != _SAFE_PLATFORM:
                request["platform"] = _SAFE_PLATFORM
            elif must_wait and not has_waited:
                asked = advice.get("retry_after_seconds")
                seconds = min(120, as_count(asked)) if isinstance(asked, int | float) else 60
                log.warning("The server asks for a pause. Trying once more in %d s.", seconds)
                await asyncio.sleep(seconds)
                has_waited = True
            else:
                raise PairingError(_explained(refusal)) from refusal


def _explained(refusal: RefusedError) -> str:
    advice = as_object(refusal.data)
    fix = _BY_ACTION.get(as_text(advice.get("next_action")), "")
    hint = as_text(advice.get("hint")) or str(refusal)
    unknown = f"The server refused to pair (code {refusal.code}): {hint!r}. {fix}".strip()
    return _BY_CODE.get(refusal.code, unknown)


async def _moment_of_pairing(session: aiohttp.ClientSession, socket_url: str, token: str) -> int:
    """The server's time now, in milliseconds.

    The token says it to the second. That would let a message from just before the pairing run, so
    the socket's challenge, which is stamped to the millisecond, narrows it down.
    """
    issued = as_count(claims(token).get("iat")) * 1000
    stamp = 0
    with contextlib.suppress(aiohttp.ClientError, OSError, TypeError):
        async with awake_timeout(3), session.ws_connect(socket_url) as socket:
            challenge = read_frame(await socket.receive_str())
            stamp = challenge.emitted_at if challenge else 0
    # A token from the future would make every message look older than the pairing.
    if not issued or issued > (stamp or now_ms()) + _DAY_IN_MS:
        return stamp or now_ms()
    return min(stamp, issued + 1000) if issued <= stamp < issued + 10_000 else issued
