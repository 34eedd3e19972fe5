"""Rules G1 to G6, and a group's settings, batches and context."""

import asyncio
import json
from collections import deque

import pytest

from clawhold.protocol.silence import SILENCE_TOKEN


@pytest.fixture
async def sam(hub):
    return hub.add_user("Sam")


@pytest.fixture
async def group(rig, hub, sam):
    group = hub.add_group("Book club", sam, description="No spoilers.")
    hub.configure(group, batch_delay=3600)
    await rig.start(groups=True)
    return group


@pytest.fixture
async def me(rig, hub):
    return hub.agent.user


def said_in(hub, chat):
    return [sent.text for sent in hub.sent if sent.chat_id == chat.id]


def lines(played):
    return [json.loads(line) for line in played.prompt.split("\n") if line.startswith("{")]


async def test_g1_the_owners_other_commands_are_ignored_in_a_group(rig, hub, group, sam, me):
    running = await rig.begin(me, " work", chat=group, sender=sam)
    for command in ("/stop", "/help", "/status"):
        hub.say(command, chat=group)
        hub.say(me, f" {command}", chat=group)
    await rig.assert_quiet()
    running.answer()
    await hub.reply(group)
    others = await rig.exchange(me, " /new", chat=group, sender=sam)
    assert [line["text"] for line in lines(others)] == ["@Claw /new"]
    assert others.turn.session == "session-1"


@pytest.mark.parametrize("settings", [{}, {"reply_mode": "mention"}, {"muted": True}])
async def test_g2_g4_g5_new_for_this_agent_or_nobody_resets(rig, hub, group, me, settings):
    everyone = {"kind": "mention", "user_id": "all", "display": "All"}
    asked = []
    for parts in (["/new"], [me, " /reset"], [everyone, " /new"], ["@claw /new"]):
        hub.configure(group)
        assert (await rig.exchange(me, chat=group)).turn.session is None
        hub.configure(group, **settings)
        asked.append(hub.say(*parts, chat=group))
        confirmation = (await hub.reply()).text
        assert "Book club" in confirmation
        assert "new conversation" in confirmation
        await rig.assert_quiet()
    assert said_in(hub, group) == ["done"] * 4
    expected = [] if settings.get("muted") else [(group.id, id_, "✅") for id_ in asked]
    assert [(r.chat_id, r.message_id, r.emoji) for r in hub.reactions] == expected


async def test_g3_new_for_others_is_dropped(rig, hub, group, sam, me):
    await rig.exchange(me, chat=group)
    hub.say(sam, " /new", chat=group)
    hub.say("@Other /new", chat=group)
    played = await rig.exchange(me, chat=group)
    assert played.turn.session == "session-1"
    assert "/new" not in played.prompt
    await rig.assert_quiet()


@pytest.mark.parametrize("recovery", ["reconnect", "restart"])
async def test_g5_the_check_mark_waits_for_the_ack(rig, hub, group, recovery):
    hub.switches.lose_acks = 1
    asked = hub.say("/new", chat=group)
    await hub.reply()
    await hub.ask("/status")
    assert hub.reactions == []
    if recovery == "restart":
        await rig.restart()
    else:
        hub.drop()
    await hub.until(lambda: hub.reactions)
    await rig.assert_quiet()
    assert [reaction.message_id for reaction in hub.reactions] == [asked]


async def test_g5_a_refused_confirmation_gets_no_check_mark(rig, hub, group):
    hub.switches.send_errors.append({"code": "agent_muted"})
    hub.say("/new", chat=group)
    assert "refused a message of mine" in (await hub.reply()).text
    await rig.assert_quiet()
    assert hub.reactions == []


async def test_g6_with_groups_off_even_new_and_what_waited_are_dropped(rig, hub, group, me, caplog):
    hub.say("held for the batch", chat=group)
    await hub.sync()
    await rig.restart(groups=False)
    hub.say("/new", chat=group)
    hub.say(me, chat=group)
    await rig.assert_quiet()
    assert rig.rows("SELECT * FROM inbox") == []
    assert rig.host.texts == hub.reactions == []
    assert caplog.text.count("run with --groups") == 1


async def test_messages_are_batched_until_the_group_is_quiet(rig, hub, group, sam):
    hub.configure(group, batch_delay=1)
    hub.say("one", chat=group, sender=sam)
    hub.say(sam, " two", chat=group)
    played = await rig.host.next()
    assert lines(played) == [
        {"from": "a guest", "name": "Sam", "text": "one"},
        {"from": "your owner", "name": "Owner", "mentions": "only others", "text": '@"Sam" two'},
    ]
    assert played.turn.role == "guest"
    assert '{"group": "Book club", "description": "No spoilers."}' in played.turn.instructions
    assert SILENCE_TOKEN in played.turn.instructions
    played.answer(SILENCE_TOKEN)
    await hub.until(lambda: hub.typing.get(group.id) is False)
    assert said_in(hub, group) == []


async def test_a_group_that_is_never_quiet_still_gets_its_turn(rig, hub, group):
    rig.tune(longest_batching=1.5, batch=10**6, waiting=10**6)
    hub.configure(group, batch_delay=1)
    await rig.restart()
    turn = asyncio.ensure_future(rig.host.next())
    while not turn.done():
        hub.say("chatter", chat=group)
        await asyncio.wait([turn], timeout=0.1)
    assert "chatter" in turn.result().text


async def test_a_mention_flushes_the_batch_also_after_a_restart(rig, hub, group, me):
    hub.say("one", chat=group)
    hub.recall(hub.say("recalled", chat=group), group)
    await hub.sync()
    await rig.restart()
    assert (await rig.exchange(me, " two", chat=group)).text == "one\n@Claw two"


async def test_in_mention_mode_earlier_messages_come_along_once(rig, hub, group, sam, me):
    hub.configure(group, reply_mode="mention")
    for number in range(150):
        hub.say(f"remark {number}. " + "x" * 100, chat=group, sender=sam)
    played = await rig.exchange(me, " well?", chat=group)
    assert played.text == "@Claw well?"
    assert "remark 149." in played.prompt
    assert "remark 50." not in played.prompt
    assert "remark" not in (await rig.exchange(me, chat=group)).prompt


async def test_a_mute_drops_what_comes_and_what_was_gathered(rig, hub, group, me):
    hub.say("gathered", chat=group)
    await rig.assert_quiet()
    hub.configure(group, muted=True)
    hub.say(me, " while muted", chat=group)
    hub.say("/new", chat=group)
    await hub.reply()
    hub.configure(group)
    assert (await rig.exchange(me, " now", chat=group)).text == "@Claw now"
    assert rig.host.texts == ["@Claw now"]


async def test_new_comes_after_the_waiting_batch_and_clears_the_context(rig, hub, group, me):
    hub.say("batched", chat=group)
    assert (await rig.exchange("/new", chat=group)).text == "batched"
    await hub.reply()
    running = await rig.begin(me, chat=group)
    assert running.turn.session is None
    hub.configure(group, reply_mode="mention")
    hub.say("old context", chat=group)
    hub.say("/new", chat=group)
    hub.say("new context", chat=group)
    await rig.assert_quiet()
    running.answer()
    await hub.reply(group)
    played = await rig.exchange(me, chat=group)
    assert [line["text"] for line in lines(played)] == ["new context", "@Claw"]
    assert played.turn.session is None


async def test_a_changed_description_is_fetched_again(rig, hub, group, me):
    await rig.exchange(me, chat=group)
    group.description = "Spoilers welcome."
    hub.invalidate(group, "description")
    assert "Spoilers welcome." in (await rig.exchange(me, chat=group)).turn.instructions


async def test_a_dissolved_group_is_ended_and_forgotten(rig, hub, group, me):
    running = await rig.begin(me, chat=group)
    hub.say(me, " waiting", chat=group)
    hub.say("gathered", chat=group)
    hub.dissolve(group)
    await running.is_over.wait()
    await rig.assert_quiet()
    assert len(rig.host.played) == 1
    assert rig.rows("SELECT * FROM inbox") == rig.rows("SELECT * FROM sessions") == []


@pytest.mark.parametrize("filler", ["x", "\x01"])
async def test_one_long_message_does_not_push_out_the_context(rig, hub, group, me, filler):
    hub.configure(group, reply_mode="mention")
    hub.say("We meet on Friday.", chat=group)
    hub.say(filler * 9000, chat=group)
    assert "We meet on Friday." in (await rig.exchange(me, chat=group)).prompt


async def test_a_mute_ends_what_runs_and_drops_what_waits_or_is_kept(rig, hub, group, me):
    hub.configure(group, reply_mode="mention")
    running = await rig.begin(me, chat=group)
    hub.say(me, " waiting", chat=group)
    hub.say("context", chat=group)
    await rig.assert_quiet()
    hub.configure(group, muted=True)
    await running.was_cancelled.wait()
    hub.configure(group)
    assert len(lines(await rig.exchange(me, " now", chat=group))) == 1
    assert said_in(hub, group) == ["done"]


async def test_mentions_only_turns_waiting_talk_into_context(rig, hub, group, me):
    rig.tune(batch=1)
    await rig.restart()
    running = await rig.begin("running", chat=group)
    hub.say("waiting", chat=group)
    hub.say(me, chat=group)
    await rig.assert_quiet()
    hub.configure(group, reply_mode="mention")
    played = await rig.host.next()
    assert running.was_cancelled.is_set()
    assert played.text == "@Claw"
    assert [line["text"] for line in lines(played)] == ["waiting", "@Claw"]


async def test_a_shorter_delay_counts_for_the_batch_that_waits(rig, hub, group):
    hub.say("gathered", chat=group)
    await rig.assert_quiet()
    hub.configure(group, batch_delay=1)
    assert (await rig.host.next()).text == "gathered"


@pytest.mark.parametrize(
    "fault",
    [502, {}, {"settings": None}, {"settings": "x"}, {"settings": [1]}, {"settings": [{}]}],
    ids=str,
)
async def test_a_bad_fetch_changes_nothing_and_is_tried_again(rig, hub, group, me, fault):
    running = await rig.begin(me, chat=group)
    faults = hub.switches.lookup_faults["/v1/agents/me/group-settings"] = deque([fault] * 2)
    hub.configure(group, muted=True)
    await asyncio.wait_for(running.was_cancelled.wait(), 20)
    assert not faults

    rig.tune(fetch_within=0.01)
    faults += [fault] * 1000
    await rig.restart()
    hub.say(me, " still muted", chat=group)
    hub.say("/new", chat=group)
    await hub.reply()
    assert len(rig.host.played) == 1
