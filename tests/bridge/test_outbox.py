"""Replies against lost acks, refusals and sockets that drop."""

import pytest

from clawhold import Said
from tests.kit.processes import eventually

THREE_PARTS = [letter * 3000 for letter in "abc"]


def attempts(hub):
    """The message id of each send after the greeting, repeats included."""
    return [f["payload"]["message_id"] for f in hub.frames if f["event"] == "message.send"][1:]


async def test_a_lost_ack_brings_a_resend_under_the_same_id(rig, hub):
    rig.tune(ack_within=0.05)
    await rig.start()
    hub.switches.lose_acks = 2
    await rig.exchange("hi")
    await eventually(lambda: not rig.rows("SELECT * FROM outbox"))
    assert attempts(hub).count(hub.sent[-1].id) >= 3
    assert len(hub.sent) == 2


async def test_a_lost_ack_holds_back_its_reply_but_no_commands(rig, hub):
    rig.tune(stall_after=0.05)
    await rig.start()
    hub.switches.lose_acks = 1
    (await rig.begin("hi")).answer("\n\n".join(THREE_PARTS))
    assert (await hub.reply()).text == THREE_PARTS[0]
    assert await hub.ask("/stop") == "Nothing is running."
    await rig.assert_quiet()
    (await rig.begin("next")).answer("after")
    hub.drop()
    assert [(await hub.reply()).text for _ in range(3)] == [*THREE_PARTS[1:], "after"]


async def test_the_next_reply_passes_one_that_was_sent_whole_but_never_acked(rig, hub):
    rig.tune(stall_after=0.05, ack_within=600)
    await rig.start()
    hub.switches.full_buffer = True
    await rig.exchange("one", answer="1")
    await rig.exchange("two", answer="2")
    assert len(attempts(hub)) == 2


async def test_a_rate_limit_is_waited_out_in_order(rig, hub):
    rig.tune(stall_after=0.01)
    puppet = await rig.start()
    limited = {"code": "send_rate_limited", "retryable": True, "retry_after_ms": 100}
    hub.switches.send_errors.extend([limited] * 3)
    first = await rig.begin("one")
    hub.say("two")
    first.answer("1")
    (await puppet.next()).answer("2")
    assert [(await hub.reply()).text for _ in range(2)] == ["1", "2"]
    sends = [f for f in hub.frames if f["payload"].get("message_id") == hub.sent[1].id]
    assert len({frame["trace_id"] for frame in sends}) == 4
    assert sends[-1]["emitted_at"] - sends[0]["emitted_at"] >= 299


async def test_a_rate_limit_is_waited_out_however_often_it_comes(rig, hub, puppet):
    hub.switches.send_errors.extend([{"code": "send_rate_limited", "retry_after_ms": 1}] * 9)
    (await rig.begin("one")).answer("\n\n".join(THREE_PARTS))
    assert [(await hub.reply()).text for _ in range(3)] == THREE_PARTS
    assert len(attempts(hub)) == 12


async def test_a_long_queue_drains_once_and_in_order_after_a_restart(rig, hub, puppet):
    played = await rig.begin("one")
    hub.go_silent()
    for number in range(500):
        played.emit(Said(str(number), "message"))
    await eventually(played.moves.empty)
    await rig.restart()
    assert [(await hub.reply()).text for _ in range(500)] == [str(n) for n in range(500)]


async def test_a_refused_notice_brings_no_further_one(rig, hub, puppet):
    hub.switches.send_errors.extend([{"code": "agent_muted"}] * 2)
    (await rig.begin("one")).answer("lost")
    await hub.until(lambda: not hub.switches.send_errors)
    await rig.assert_quiet()


@pytest.mark.parametrize(
    "code",
    [
        *("chat_not_found", "not_member", "agent_muted", "agent_turn_limit", "bad_request"),
        *("unsupported_version", "message_id_too_long", "message_too_large", "brand_new"),
    ],
)
async def test_a_terminal_error_drops_that_reply_says_so_and_never_pauses_the_owner(
    rig, hub, puppet, caplog, code
):
    hub.switches.send_errors.append({"code": code})
    played = await rig.begin("one")
    hub.say("two")
    played.answer("\n\n".join(THREE_PARTS))
    (await puppet.next()).answer()
    notice, answer = sorted([(await hub.reply()).text for _ in range(2)])
    assert (f"refused a message of mine (`{code}`)" in notice, answer) == (True, "done")
    assert len(attempts(hub)) == 3
    assert code in caplog.text


async def test_a_chat_that_is_gone_is_paused_until_it_shows_life(rig, hub):
    puppet = await rig.start(friends=True)
    friend = hub.add_friend("Sam")
    hub.switches.send_errors.append({"code": "not_member"})
    first = await rig.begin("one", chat=friend)
    hub.say("two", chat=friend)
    await hub.sync()
    first.answer("lost")
    (second := await puppet.next()).answer("held")
    await second.is_over.wait()
    assert "could not be delivered (`not_member`)" in (await hub.reply()).text
    await rig.assert_quiet()
    assert [sent for sent in hub.sent if sent.chat_id == friend.id] == []
    hub.say("three", chat=friend)
    assert (await hub.reply(friend)).text == "held"


@pytest.mark.parametrize("fault", ["drop", "go_silent"])
async def test_a_socket_that_dies_mid_turn_loses_and_doubles_nothing(rig, hub, fault):
    rig.tune(ping_every=0.05, pong_within=0.3)
    puppet = await rig.start(reliable_delivery=True)
    played = await rig.begin("one")
    getattr(hub, fault)()
    hub.say("two")
    played.answer("\n\n".join(THREE_PARTS))
    (await puppet.next()).answer()
    assert [(await hub.reply()).text for _ in range(4)] == [*THREE_PARTS, "done"]
    await rig.assert_quiet()
    assert puppet.texts == ["one", "two"]
