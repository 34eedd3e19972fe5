"""When to reconnect, and when to refresh."""

import base64
import json

import pytest

from clawhold.protocol.identity import Identity
from clawhold.protocol.reconnecting import Backoff


def waits(code, count, reason="", uptime=0, jitter=0):
    backoff = Backoff()
    return [backoff.after(code, reason, uptime=uptime, jitter=jitter) for _ in range(count)]


@pytest.mark.parametrize("code", [None, 1005, 1006, 1009, 4000, 4004])
def test_ordinary_backoff_doubles_to_15_seconds_for_ever(code):
    assert waits(code, 2000) == [0.5, 1, 2, 4, 8] + [15] * 1995
    assert waits(code, 3, uptime=5) == [0.5] * 3
    assert waits(code, 1, jitter=1) == [0.65]


def test_being_replaced_backs_off_long_whatever_the_uptime():
    assert waits(4001, 6, uptime=1000) == [60, 120, 240, 480, 600, 600]


@pytest.mark.parametrize(
    ("reason", "wait"),
    [('{"retry_after_ms":1500}', 1.5), ('{"retry_after_ms":9999999}', 600), ("junk", 60)],
)
def test_a_throttle_says_how_long(reason, wait):
    assert waits(4002, 1, reason) == [wait]


def identity(**claims):
    token = f"x.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"
    saved = dict.fromkeys(Identity.__struct_fields__[:10], "saved")
    return Identity(**saved, paired_at=1000_000).with_tokens(token, "refresh-secret")


@pytest.mark.parametrize(("lifetime", "margin"), [(86400, 7200), (14400, 3600), (3600, 1800)])
def test_a_refresh_is_due_ahead_of_expiry(lifetime, margin):
    paired = identity(iat=5000, exp=5000 + lifetime)
    assert paired.refresh_due() == 5000 + lifetime - margin
    assert paired.refresh_due(1) - paired.refresh_due(-1) == 600


def test_without_an_expiry_a_day_from_pairing_is_assumed():
    assert identity().refresh_due() == 1000 + 86400 - 7200


def test_the_tokens_ids_beat_the_saved_ones_and_no_token_is_printed():
    paired = identity(sub="usr_a", oid="usr_b")
    assert (paired.user_id, paired.owner_id, paired.agent_id) == ("usr_a", "usr_b", "saved")
    assert "refresh-secret" not in repr(paired)
