"""What pairing yields, and when its tokens are due for a refresh."""

import base64
import hashlib
import re

import msgspec

from clawhold.lenient import Json, as_count, as_text, read_object

DEFAULT_SERVER = "https://app.clawling.com"

_TOKEN = re.compile(r"[!-~]+")
_MINUTE = 60
_HOUR = 3600


class Identity(msgspec.Struct, frozen=True, kw_only=True):
    """A paired agent's ids, its tokens, and the server that they are for."""

    server: str
    socket_url: str
    install_id: str
    """The REST device id, to which the tokens are bound."""
    device_id: str
    """The socket's device id, which keys the replay cursor. See `shared_device_id`."""
    agent_id: str
    user_id: str
    owner_id: str
    owner_chat: str
    access_token: str
    refresh_token: str
    paired_at: int
    """Milliseconds by the server's clock."""
    refreshed_at: float = 0
    refresh_began_at: float = 0
    """Set while a refresh may have rotated the tokens without our having saved the new ones."""
    is_superseded: bool = False
    """Another installation took over. This one stays offline until a person says otherwise."""

    def __repr__(self) -> str:
        return f"Identity({self.agent_id} on {self.server})"  # Keeps tokens out of tracebacks.

    @property
    def has_tokens(self) -> bool:
        return bool(self.refresh_token)

    def with_tokens(self, access_token: str, refresh_token: str) -> "Identity":
        """Adopt a token pair. The ids inside the token beat the saved ones."""
        said = claims(access_token)
        return msgspec.structs.replace(
            self,
            access_token=access_token,
            refresh_token=refresh_token,
            user_id=as_text(said.get("sub")) or self.user_id,
            owner_id=as_text(said.get("oid")) or self.owner_id,
            agent_id=as_text(said.get("aid")) or self.agent_id,
            refresh_began_at=0,
        )

    def token_lifetime(self) -> tuple[float, float]:
        """When the access token was issued and when it expires, in seconds."""
        said = claims(self.access_token)
        issued = as_count(said.get("iat")) or self.refreshed_at or self.paired_at / 1000
        expires = as_count(said.get("exp"))
        return issued, expires if expires > issued else issued + 24 * _HOUR

    def refresh_due(self, jitter: float = 0) -> float:
        """When to refresh. `jitter`, from -1 to 1, spreads clients over ten minutes."""
        if self.refresh_began_at:
            return self.refresh_began_at
        issued, expires = self.token_lifetime()
        lifetime = expires - issued
        margin = max(30 * _MINUTE, min(2 * _HOUR, lifetime / 4))
        # With a fast clock here or a short-lived token, each new token would be due at once.
        not_before = self.refreshed_at + lifetime / 2 if self.refreshed_at else 0
        return max(expires - margin + jitter * 5 * _MINUTE, not_before)


def shared_device_id(user_id: str) -> str:
    """The same for every installation of an agent.

    The hub lets different devices stay online together, and each of them would run every message.
    """
    return _derived_id(user_id)


def installation_id(install_id: str, place: str) -> str:
    """The socket's `install_id`, which differs between a state folder and a copy in another place.

    The hub only compares it between two open sockets, so a change of place locks nobody out.
    """
    return _derived_id(f"{install_id} {place}")


def _derived_id(source: str) -> str:
    return f"clawhold-{hashlib.sha256(source.encode(errors='replace')).hexdigest()[:24]}"


def read_tokens(data: Json) -> tuple[str, str] | None:
    """The access and refresh token of an answer, if both could be sent back in a header."""
    access, refresh = as_text(data.get("access_token")), as_text(data.get("refresh_token"))
    return (access, refresh) if _TOKEN.fullmatch(access) and _TOKEN.fullmatch(refresh) else None


def claims(token: str) -> Json:
    """Decode a JWT's claims. Only the server can verify them."""
    try:
        return read_object(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except (IndexError, ValueError):
        return {}
