"""What guests can make the bridge hold, and that none of it reaches the owner's turn."""

import asyncio
import json
from collections import deque
from pathlib import Path

import pytest

from clawhold.bridge.guests import scratch
from tests.kit.puppet import Puppet
from tests.kit.samples import PNG

HUGE = "x" * 300_000


@pytest.fixture
async def sam(hub):
    return hub.add_user("Sam")


@pytest.fixture
async def group(rig, hub, sam):
    group = hub.add_group("Club", sam)
    hub.configure(group, reply_mode="mention")
    await rig.start(Puppet(remembers=False), friends=True, groups=True)
    return group


def held(rig):
    return rig.rows("SELECT total(length(message)) FROM inbox")[0][0]


@pytest.mark.parametrize(
    "parts",
    [
        [HUGE],
        ["x" * 300] * 1000,
        [{"kind": "mention", "user_id": HUGE, "display": HUGE}],
        [{"kind": "mention", "user_id": f"usr_{n:0100}"} for n in range(1000)],
        [{"kind": "image", "url": HUGE, "name": HUGE}],
        [{"kind": "file", "url": "x", "name": "x"}] * 1000,
    ],
    ids=["text", "fragments", "mention", "mentions", "attachment", "attachments"],
)
async def test_only_what_can_be_used_is_stored(rig, hub, group, sam, parts):
    where = {"chat": group, "sender": sam, "quote": (sam, HUGE)}
    hub.say(*parts, **where)
    played = await rig.begin(hub.agent.user, *parts, **where)
    assert rig.rows("SELECT state FROM inbox") == [("context",), ("running",)]
    assert held(rig) < 22_000
    assert len(played.prompt) < 26_000


async def test_names_titles_and_ids_are_bounded(rig, hub, group):
    loud = hub.add_user(HUGE)
    where = {"chat": hub.add_group(HUGE, loud, description=HUGE), "sender": loud}
    frame = hub.message([hub.agent.user, " long id"], **where)
    frame["payload"]["message_id"] = HUGE
    hub.deliver(frame)
    hub.recall(HUGE + "y", group)
    played = await rig.exchange(hub.agent.user, **where)
    assert played.text == "@Claw"
    assert len(played.turn.full_prompt) < 6000
    assert rig.rows("SELECT count(*) FROM handled WHERE length(message_id) > 100") == [(0,)]


async def test_a_batch_shares_one_budget_and_short_messages_stay_whole(rig, hub, group, sam):
    hub.configure(group, batch_delay=3600)
    for _ in range(40):
        hub.say("x" * 9000, chat=group, sender=sam)
    played = await rig.begin(hub.agent.user, " " + "y" * 900, chat=group, sender=sam)
    assert len(played.prompt) < 50_000
    assert json.loads(played.prompt.splitlines()[-1])["text"] == "@Claw " + "y" * 900


@pytest.mark.parametrize("limit", [{"guests_waiting": 6}, {"guests_bytes": 48_000}])
async def test_all_guests_together_hold_only_so_much(rig, hub, limit):
    rig.tune(guest_slots=0, **limit)
    await rig.start(friends=True)
    for number in range(6):
        hub.say(HUGE, chat=hub.add_friend(f"Friend {number}"))
    assert "Too many messages" in await hub.ask("hi", chat=hub.add_friend("Kim"))
    assert rig.rows("SELECT count(*) FROM inbox") == [(6,)]
    assert (await rig.exchange(HUGE)).text == HUGE


async def test_one_chat_leaves_room_for_the_others(rig, hub):
    rig.tune(guests_bytes=48_000)
    await rig.start(friends=True)
    greedy = hub.add_friend("Sam")
    await rig.begin("hi", chat=greedy)
    for _ in range(10):
        hub.say(HUGE, chat=greedy)
    assert "Too many messages" in (await hub.reply(greedy)).text
    await rig.exchange("hi", chat=hub.add_friend("Kim"))


async def test_many_groups_share_one_store_of_context(rig, hub, group, sam):
    groups = [hub.add_group(str(number), sam) for number in range(11)]
    for each in groups:
        hub.configure(each, reply_mode="mention")
    for each in groups:
        await rig.exchange(hub.agent.user, chat=each)
    for each in groups:
        for _ in range(100):
            hub.say("chatter", chat=each, sender=sam)
        await hub.sync()
    await rig.exchange(hub.agent.user, chat=group)
    assert rig.rows("SELECT count(*) FROM inbox") == [(1000,)]


async def test_guests_transcripts_share_a_limit_that_spares_the_owners(rig, hub, group):
    await rig.exchange("mine")
    rig.rows(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 1000)"
        " INSERT INTO transcript (chat_id, entry) SELECT i, hex(zeroblob(2000)) FROM n"
    )
    await rig.exchange("newest", chat=(friend := hub.add_friend("Kim")))
    assert rig.rows("SELECT sum(length(entry)) FROM transcript")[0][0] < 2_001_000
    assert "newest" in (await rig.exchange("hi", chat=friend)).prompt
    assert "mine" in (await rig.exchange("hi")).prompt
    for number in range(40):  # More than the room that was made.
        await rig.exchange("x" * 4000, chat=hub.add_friend(f"Friend {number}"))
        assert rig.rows("SELECT sum(length(entry)) FROM transcript")[0][0] < 2_001_000


async def test_a_guests_forgotten_id_does_not_run_again(rig, hub):
    rig.tune(guests_ids=2)
    await rig.start(friends=True)
    friend, owners = hub.add_friend("Sam"), hub.message(["the owner's, delayed"])
    frames = []
    for number in range(5):
        frames.append(hub.message([str(number)], chat=friend))
        hub.deliver(frames[-1])
        (await rig.host.next()).answer()
        await hub.reply(friend)
    await rig.restart()
    await rig.exchange("new", chat=friend)
    assert rig.rows("SELECT count(*) FROM handled") == [(3,)]
    for frame in [*frames, owners]:
        hub.deliver(frame)
    assert (await rig.host.next()).text == "the owner's, delayed"
    assert (await rig.exchange("last", chat=friend)).text == "last"


@pytest.mark.parametrize("script", [b"#!", b"#!/bin/sh\n" * 2**20], ids=["tiny", "10 MiB"])
async def test_a_script_labelled_as_an_image_is_not_kept(rig, hub, group, script):
    files = [hub.attachment("a.png", script)] * 19 + [hub.attachment("b.png", PNG)]
    played = await rig.begin(*files, chat=hub.add_friend("Kim"))
    kept = [path for path in played.turn.workdir.parent.rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in kept] == [PNG]
    assert [file.path for file in played.turn.files] == kept
    assert played.prompt.count("it is not an image") == 19


async def test_slow_images_hold_a_guests_slot_only_so_long(rig, hub):
    rig.tune(guest_downloads=0.1, fetch_within=0.1)
    await rig.start(friends=True)
    images = [hub.attachment("a.png", PNG)] * 20
    hub.switches.rest_gate = asyncio.Event()
    played = await rig.begin(*images, chat=hub.add_friend("Sam"))
    hub.switches.rest_gate.set()
    assert played.prompt.count("take too long") == 20


async def test_a_killed_turns_folder_is_removed_at_the_next_start(rig, group, tmp_path):
    with scratch.new_folder(tmp_path) as anothers, scratch.new_folder(rig.agent.home.folder) as own:
        await rig.restart()
        assert [Path(name).exists() for name in (own, anothers)] == [False, True]


async def test_a_sender_who_cannot_be_looked_up_counts_as_an_agent(rig, hub, group, sam):
    hub.switches.lookup_faults[f"/v1/users/{sam.id}"] = deque([502, {}, {"user": 1}, 404])
    for _ in range(3):
        await rig.exchange(hub.agent.user, chat=group, sender=sam)
    assert "3 turns in a row" in await hub.ask(hub.agent.user, chat=group, sender=sam)
    await rig.exchange(hub.agent.user, chat=group, sender=sam)


async def test_a_groups_signals_do_not_hold_up_the_owner(rig, hub):
    rig.tune(fetch_within=3600)
    await rig.start(groups=True)
    await rig.exchange("hi")
    group, hub.switches.rest_gate = hub.add_group("Club"), asyncio.Event()
    hub.invalidate(group)
    hub.invalidate(group, "behavior")
    hub.configure(group)
    await asyncio.wait_for(rig.exchange("hi"), 10)
    hub.switches.rest_gate.set()


async def test_a_guests_recall_does_not_reach_the_owner_chat(rig, hub, group):
    running = await rig.begin("first")
    later = hub.message(["third"])
    for target in (hub.say("second"), later["payload"]["message_id"]):
        hub.recall(target, group)
    hub.deliver(later)
    await hub.sync()
    for text in ("second", "third"):
        running.answer()
        running = await rig.host.next()
        assert running.text == text


@pytest.mark.parametrize("when", ["running", "answered"])
@pytest.mark.parametrize("what", ["the owner's", "a guest's", "context"])
async def test_a_recalled_message_leaves_the_transcript(rig, hub, group, when, what):
    chat = None if what == "the owner's" else group
    await rig.exchange(hub.agent.user, " kept", chat=chat)
    if what == "context":
        regretted = hub.say("my password", chat=chat)
        hub.say(hub.agent.user, chat=chat)
    else:
        regretted = hub.say(hub.agent.user, " my password", chat=chat)
    played = await rig.host.next()
    assert "my password" in played.prompt
    if when == "running":
        hub.recall(regretted, chat)
        await hub.sync()
    played.answer()
    await hub.reply(chat)
    if when == "answered":
        hub.recall(regretted, chat)
    prompt = (await rig.exchange(hub.agent.user, chat=chat)).prompt
    assert "kept" in prompt
    assert "my password" not in prompt


async def test_a_recall_leaves_the_context_also_if_it_comes_first(rig, hub, group):
    hub.recall(hub.say("my password", chat=group), group)
    overtaken = hub.message(["my password"], chat=group)
    hub.recall(overtaken["payload"]["message_id"], group)
    hub.deliver(overtaken)
    assert "my password" not in (await rig.exchange(hub.agent.user, chat=group)).prompt
