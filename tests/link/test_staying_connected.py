"""Tokens and close codes."""

import logging

import pytest

from clawhold import PairingLostError
from clawhold.errors import StoreError
from clawhold.store.store import Store
from tests.kit.processes import eventually


def refreshes(hub):
    return sum(path == "/v1/auth/refresh" for path, _ in hub.requests)


def expire(hub):
    hub.grants[-1].expires = 0


async def test_a_token_that_is_due_is_refreshed_before_connecting(unpaired, hub):
    hub.switches.token_lifetime = 600
    await unpaired.pair()
    await unpaired.start()
    assert [f["payload"]["token"] for f in hub.frames if f["event"] == "connect"] == [
        hub.grants[1].access
    ]
    await unpaired.restart()
    assert refreshes(hub) == 1


async def test_a_rejected_token_is_refreshed_and_the_turn_goes_on(rig, hub, puppet):
    played = await rig.begin("work")
    expire(hub)
    hub.drop()
    played.answer()
    assert (await hub.reply()).text == "done"
    assert refreshes(hub) == 1


async def test_a_rejected_rest_call_refreshes_and_tries_again(rig, hub, puppet):
    await rig.exchange("hello")
    expire(hub)
    hub.set_behavior("Rhyme.")
    await hub.until(lambda: hub.gateway.connections == 2)
    assert "Rhyme." in (await rig.exchange("again")).turn.instructions
    assert refreshes(hub) == 1


async def test_a_lost_refresh_response_is_recovered_in_the_grace_period(rig, hub):
    hub.switches.refresh_grace = (0, 90)
    hub.switches.lose_refresh_responses = 1
    expire(hub)
    await rig.start()
    assert refreshes(hub) == 2


async def test_a_crash_between_refresh_and_save_is_recovered(rig, hub, monkeypatch):
    hub.switches.refresh_grace = (0.2, 90)
    rig.tune(grace_opens=1)
    save = Store.save_identity

    def crash_with_new_tokens(store, identity):
        if identity.access_token != hub.grants[0].access:
            raise RuntimeError("crash")
        save(store, identity)

    expire(hub)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "save_identity", crash_with_new_tokens)
        rig.launch()
        assert str(await rig.failure()) == "crash"
    await rig.start()
    assert refreshes(hub) == 2


async def test_a_failed_save_is_tried_again_and_the_refresh_is_not(rig, hub, monkeypatch):
    save, failures = Store.save_identity, [StoreError("disk full")] * 3

    def fail_for_a_while(store, identity):
        if failures and identity.access_token != hub.grants[0].access:
            raise failures.pop()
        save(store, identity)

    monkeypatch.setattr(Store, "save_identity", fail_for_a_while)
    expire(hub)
    await rig.start()
    assert (refreshes(hub), failures) == (1, [])


async def test_an_auth_outage_keeps_the_token_and_asks_for_no_other(rig, hub):
    hub.switches.auth_outage = True
    rig.launch()
    await hub.until(lambda: sum(frame["event"] == "connect" for frame in hub.frames) >= 3)
    hub.switches.auth_outage = False
    await hub.reply()
    assert refreshes(hub) == 0


async def test_a_refresh_during_an_outage_is_tried_until_it_works(unpaired, hub):
    hub.switches.token_lifetime = 600
    await unpaired.pair()
    hub.switches.auth_outage = True
    unpaired.launch()
    await hub.until(lambda: refreshes(hub) >= 3)
    hub.switches.auth_outage = False
    await hub.until(lambda: len(hub.grants) == 2 and hub.is_connected)
    assert unpaired.agent.is_paired


async def test_revoked_for_good_keeps_the_identity_and_says_what_to_do(rig, hub, puppet):
    await rig.exchange("hello")
    hub.revoke()
    hub.drop()
    for _ in range(2):
        error = await rig.failure()
        assert isinstance(error, PairingLostError)
        assert "reconnect prompt" in str(error)
        rig.launch()
    await rig.failure()
    assert refreshes(hub) == 1
    await rig.pair()
    await rig.start()
    assert (await rig.exchange("again")).turn.session == "session-1"


async def test_close_4010_stops_for_good_and_keeps_the_tokens(rig, hub, puppet):
    hub.close_sockets(4010, {"reason": "superseded_by_other_install"})
    assert "taken over" in str(await rig.failure())
    assert rig.agent.is_paired


async def test_close_4001_waits_a_minute(hub, puppet, caplog):
    hub.close_sockets(4001)
    await eventually(lambda: "trying again in 60.0 s" in caplog.text)
    assert "another program connected as this agent" in caplog.text


async def test_close_4002_waits_as_long_as_it_is_told(rig, hub, caplog):
    hub.gateway.throttle_ms = 300
    await rig.start()
    assert "trying again in 0.3 s" in caplog.text


@pytest.mark.parametrize("code", [1000, 1009, 1011, 4004])
async def test_other_closes_reconnect_with_the_same_token(rig, hub, puppet, code):
    hub.close_sockets(code)
    await rig.exchange("hello")
    assert (hub.gateway.connections, refreshes(hub)) == (2, 0)


@pytest.mark.parametrize("is_granted", [True, False])
async def test_reliable_delivery_works_granted_or_declined(rig, hub, caplog, is_granted):
    caplog.set_level(logging.INFO, "clawhold")
    hub.switches.grant_reliable = is_granted
    await rig.start(reliable_delivery=True)
    await rig.exchange("hello")
    assert f"reliable delivery {'granted' if is_granted else 'declined'}" in caplog.text
    assert any(frame["event"] == "message.sync_ack" for frame in hub.frames) is is_granted


async def test_objects_without_their_wrapper_are_read_too(rig, hub):
    hub.switches.flat_objects = True
    hub.owner.locale, hub.agent.behavior = "es", "Rhyme."
    await rig.start()
    assert await hub.ask("/stop") == "No hay nada en curso."
    assert "Rhyme." in (await rig.exchange("hi")).turn.instructions
