"""What comes in: junk, recalls, replays, old messages, and a store that fails."""

import contextlib
import gc
import json
import sqlite3
import time

import pytest

from clawhold.errors import StoreError
from clawhold.store.database import Database
from clawhold.store.store import RETENTION
from tests.kit.puppet import Puppet

both_deliveries = pytest.mark.parametrize("reliable", [False, True], ids=["legacy", "reliable"])


def is_all_acknowledged(hub):
    return list(hub.agent.cursors.values()) == [len(hub.agent.inbox)]


@both_deliveries
async def test_junk_stalls_nothing_and_the_readable_part_is_answered(rig, hub, reliable):
    puppet = await rig.start(reliable_delivery=reliable)
    bottomless = "[" * 100_000 + "]" * 100_000
    for junk in ("not json", "", "[]", "null", bottomless, '{"version":"2","event":7}'):
        hub.deliver(junk)
    hub.deliver(hub.frame("brand.new", {"x": 1}))
    hub.deliver(hub.frame("message.send", "no payload", chat_id=[], sender=3))
    hub.deliver(hub.frame("notify.signal", {"type": ["odd"], "entity_id": {}}))
    hub.deliver(hub.frame("message.recall", {"target_message_id": 5}))
    hub.deliver(json.dumps(hub.message(["deep"])).replace('"sequence": 0', f'"x": {bottomless}'))
    odd = hub.message(["half \ud83d an emoji\0", {"kind": "hologram"}, {"kind": "image"}])
    odd["payload"]["message"]["context"] = {"mentions": [7, None, {"user_id": []}], "reply": "x"}
    hub.deliver(odd)
    for text in ("deep", "half \ufffd an emoji\0"):
        (played := await puppet.next()).answer()
        assert played.text == text
    await hub.until(lambda: is_all_acknowledged(hub))
    assert hub.gateway.connections == 1


async def test_the_filter_chain_drops_what_is_not_for_a_turn(rig, hub, puppet, caplog):
    thinking = hub.message(["thinking"])
    thinking["payload"]["message_mode"] = "thinking"
    system = hub.message(["system"]) | {"sender": {"id": "system"}}
    for frame in (thinking, system, hub.message([" "]), hub.message(["me"], sender=hub.agent.user)):
        hub.deliver(frame)
    friend = hub.add_friend("Sam")
    hub.say("hi", chat=friend)
    hub.say("hi again", chat=friend)
    await rig.assert_quiet()
    assert puppet.texts == []
    assert caplog.text.count("run with --friends") == 1


@both_deliveries
async def test_a_frame_over_the_limit_is_refused_and_blocks_nothing(rig, hub, reliable):
    await rig.start(reliable_delivery=reliable)
    assert "larger than 8 MiB" in await hub.ask("x" * 8 * 2**20)
    await rig.exchange("next")
    assert hub.gateway.connections == 1


async def test_a_recalled_message_that_waits_is_not_run(rig, hub, puppet):
    early = hub.message(["recalled before it came"])
    hub.recall(early["payload"]["message_id"])
    running = await rig.begin("running")
    hub.recall(hub.agent.inbox[-1]["payload"]["message_id"])
    hub.deliver(early)
    hub.recall(hub.say("recalled while it waited"))
    await hub.sync()
    running.answer()
    assert (await hub.reply()).text == "done"
    await rig.restart()
    await rig.assert_quiet()
    assert puppet.texts == ["running"]


async def test_a_final_message_replaces_its_merged_stream_and_never_the_reverse(rig, hub, puppet):
    running = await rig.begin("running")
    for order in (("merged", "final"), ("final", "merged")):
        for version in order:
            frame = hub.message([version])
            frame["payload"] |= {
                "message_id": "-".join(order),
                "stream_merged": version == "merged",
            }
            hub.deliver(frame)
    await hub.sync()
    running.answer()
    for _ in range(2):
        (await puppet.next()).answer()
    assert puppet.texts == ["running", "final", "final"]


@pytest.mark.parametrize("clock_offset", [-86400, 0, 86400])
async def test_nothing_from_before_a_pairing_runs_by_the_servers_clock(unpaired, hub, clock_offset):
    hub.switches.clock_offset = clock_offset
    agent = hub.add_agent()
    hub.say("before the first pairing")
    await unpaired.agent.pair(hub.new_code(restores=agent), server=hub.url)
    puppet = await unpaired.start()
    await unpaired.begin("running")
    hub.say("waiting at the second pairing")
    await hub.sync()
    await unpaired.stop()
    hub.say("before the second pairing")
    await unpaired.pair(repair=True)
    hub.say("after it")
    await unpaired.start()
    assert (await puppet.next()).text == "after it"
    assert puppet.texts == ["running", "after it"]


async def test_pruning_forgets_text_and_ids_without_letting_a_replay_run(unpaired, hub):
    hub.switches.clock_offset = -2 * RETENTION
    hub.switches.token_lifetime = 10 * RETENTION
    await unpaired.pair()
    puppet = await unpaired.start(Puppet(remembers=False))
    await unpaired.exchange("ancient")
    await unpaired.stop()
    for table in ("handled", "transcript"):
        unpaired.rows(f"UPDATE {table} SET created_at = {int(time.time()) - 2 * RETENTION}")
    hub.switches.clock_offset, hub.switches.repeat_on_reconnect = 0, 100
    await unpaired.start()
    assert unpaired.rows("SELECT * FROM handled") == []
    assert "ancient" not in (await unpaired.exchange("recent")).prompt
    assert puppet.texts == ["ancient", "recent"]


async def test_a_full_inbox_replay_runs_only_what_is_new(rig, hub):
    puppet = await rig.start(reliable_delivery=True)
    for _ in range(5000):
        hub.recall("msg-unknown")
    old = hub.message(["old"])
    hub.deliver(old)
    (await puppet.next()).answer()
    await hub.reply()
    await rig.stop()
    hub.agent.inbox += [old] * 5000
    hub.agent.cursors.clear()
    hub.say("new")
    await rig.start()
    assert (await puppet.next()).text == "new"
    await hub.until(lambda: is_all_acknowledged(hub))
    assert hub.gateway.connections == 2


@contextlib.contextmanager
def locked(rig):
    with contextlib.closing(sqlite3.connect(rig.agent.home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield "locked"


@contextlib.contextmanager
def full(rig):
    """SQLite's page limit gives the very error that a full disk does."""
    path = rig.agent.home.database
    for database in gc.get_objects():
        if type(database) is Database and database._path == path:
            with contextlib.suppress(StoreError):  # One that is closed already.
                database.run("PRAGMA max_page_count = 1")
    yield "full"


@both_deliveries
@pytest.mark.parametrize("fault", [locked, full])
async def test_a_message_that_cannot_be_stored_is_not_run_or_acknowledged(
    rig, hub, monkeypatch, reliable, fault
):
    monkeypatch.setattr("clawhold.store.database._LOCK_PATIENCE", 0.01)
    puppet = await rig.start(reliable_delivery=reliable)
    await rig.exchange("first")
    await hub.sync()
    with fault(rig) as word:
        hub.say("x" * 100_000)
        error = await rig.failure()
    assert isinstance(error, StoreError)
    assert word in str(error)
    assert puppet.texts == ["first"]
    if reliable:
        await rig.start()
        assert (await puppet.next()).text == "x" * 100_000
    else:
        assert "could not save your message" in (await hub.reply()).text


async def test_on_a_full_disk_each_message_of_a_burst_is_owned_up_to(rig, hub):
    hub.switches.grant_reliable = False
    await rig.start(friends=True)
    sam, handled = hub.add_friend("Sam"), hub.message(["first"])
    hub.deliver(handled)
    await rig.host.next()
    with full(rig):
        for _ in range(40):
            hub.say("x" * 100_000)
        hub.deliver(handled)
        hub.say("hi", chat=sam)
        await rig.failure()
    assert sum("could not save your message" in sent.text for sent in hub.sent) == 40
    assert (await hub.reply(sam)).text == "Sorry, I could not answer that."


async def test_a_message_of_too_many_fragments_is_refused_and_blocks_nothing(rig, hub, puppet):
    assert "too many parts" in await hub.ask(*["x"] * 10_000)
    await rig.exchange("next")
