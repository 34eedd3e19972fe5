"""The protocol's waits, in seconds. Tests scale them down."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pace:
    """How long the client waits at each step of the protocol."""

    first_backoff: float = 0.5
    handshake: float = 10
    ping_every: float = 20
    pong_within: float = 10
    sync_ack_after: float = 0.2
    sync_ack_every: float = 30
    refresh_apart: float = 31
    """Also the wait after a lost refresh response, which the server's grace period covers."""
    grace_opens: float = 3
    """How soon a rotated refresh token can be redeemed again."""
    ack_within: float = 15
    stall_after: float = 1
    """How long a missing ack holds back the messages that may pass it."""
    typing_every: float = 4
    fetch_within: float = 5
    """How long a turn waits for a replay or a REST look-up before it goes on without."""
