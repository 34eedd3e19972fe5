"""The hub against frames written out by hand, with none of the client's code."""

import contextlib
import json
import re
from unittest.mock import ANY

import aiohttp
import pytest

from tests.hub.wire import META_EVENTS, PING, RELIABLE, SEND, Client


async def test_a_message_each_way(hub, client):
    hello = await client.connect()
    assert (hello["event"], hello["trace_id"]) == ("hello-ok", "c-1")
    assert hello["payload"] == {"device_id": "dev-1", "delivery_mode": "device_replay"}
    hub.say("lunch?")
    _, message, ack, again = await client.answers_to(SEND, SEND)
    assert message == {
        "version": "2",
        "event": "message.send",
        "trace_id": ANY,
        "emitted_at": ANY,
        "chat_id": client.paired["conversation"]["id"],
        "chat_type": "direct",
        "sender": {"id": client.paired["agent"]["owner_id"], "type": "direct", "nick_name": ""},
        "payload": {"message_id": ANY, "message_mode": "", "message": ANY},
    }
    assert message["payload"]["message"] == json.loads(
        """{"body":{"fragments":[{"kind":"text","text":"lunch?"}]},
            "context":{"mentions":[],"reply":null},
            "streaming":{"status":"static","sequence":0,"mutation_policy":"sealed",
                         "started_at":null,"completed_at":null}}"""
    )
    assert (ack["event"], ack["trace_id"]) == (again["event"], "s-1") == ("message.ack", "s-1")
    assert ack["payload"] == {"message_id": "msg-1", "accepted_at": ANY}
    assert [sent.fragments for sent in hub.sent] == [[{"kind": "text", "text": "hi"}]]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("TOKEN", "wrong"), "authentication failed"),
        (("NONCE", "wrong"), "nonce mismatch"),
        (('"connect"', '"hello"'), "invalid connect event"),
        (('"protocol_version":2', '"protocol_version":"2"'), "invalid connect payload"),
    ],
)
async def test_a_bad_handshake_fails_and_is_dropped(client, edit, reason):
    failure = await client.connect(edit)
    assert (failure["event"], failure["payload"]) == ("hello-fail", {"reason": reason})
    await client.socket.receive()
    assert client.socket.close_code == 1006


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (("CHAT", "usr_1"), "bad_request"),
        (("CHAT", "cnv_" + "0" * 26), "chat_not_found"),
        (("msg-1", "ht:1"), "bad_request"),
        (("msg-1", "m" * 513), "message_id_too_long"),
        (('"2"', '"1"'), "unsupported_version"),
        (("\\u0000", "x" * 10**6), "message_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_send_is_refused(client, edit, code):
    await client.replayed()
    [error] = await client.answers_to(SEND.replace(*edit))
    assert (error["event"], error["trace_id"]) == ("message.error", "s-1")
    assert error["payload"]["code"] == code


async def test_what_the_hub_does_silently(hub, client):
    await client.replayed()
    hub.switches.refuse_silently = True
    ignored = ["{bad", PING.replace("ping", "pong"), PING.replace("ping", "novel")]
    ignored += [SEND.replace('"chat_id":"CHAT",', ""), SEND.replace("CHAT", "usr_1")]
    hub.invalidate(hub.agent.chat, "behavior")  # This client did not ask for such events.
    assert await client.answers_to(*ignored) == []
    await client.answers_to(*[SEND.replace('"message_id":"msg-1",', "")] * 2)
    assert len(hub.sent) == 2


async def test_legacy_delivery_moves_on_when_it_writes_and_v2_when_it_is_told(hub, client):
    first = hub.say("one")
    assert await client.replayed() == [first]
    await client.socket.close()
    second = hub.say("two")
    assert await client.replayed(RELIABLE) == await client.replayed(RELIABLE) == [second]

    epoch = (await client.connect(RELIABLE))["payload"]["ack_epoch"]
    assert [frame["dseq"] for frame in await client.answers_to()] == [1, 2]
    ack = '{"version":"2","event":"message.sync_ack","payload":{"dseq":2,"epoch":"%s"}}'
    await client.answers_to(ack % "stale")
    assert hub.agent.cursors == {"dev-1": 1}
    await client.answers_to(ack % epoch)
    assert await client.replayed(RELIABLE) == []


async def test_a_new_device_gets_everything_or_nothing_and_only_the_last_signal(hub, client):
    message = hub.say("one")
    hub.signal("agent.config.changed")
    hub.signal("agent.config.changed")
    assert await client.replayed() == [message, f"notify:agent.config.changed:{hub.agent.id}"]
    hub.switches.replay_to_new_device = False
    assert await client.replayed(("dev-1", "dev-2")) == []


async def test_a_second_socket_of_one_device_replaces_the_first(client):
    await client.replayed()
    first = client.socket
    await client.replayed()
    assert (await first.receive()).data == 4001


async def test_codes_and_refresh_tokens_are_bound_to_their_device(hub, client):
    [code] = hub.codes
    assert (await client.pair(code))["data"]["agent"]["id"] == client.paired["agent"]["id"]
    assert (await client.pair(code, device="other"))["code"] == 16024
    assert (await client.pair(hub.new_code()))["data"]["agent"]["id"] != client.paired["agent"][
        "id"
    ]

    token = client.paired["refresh_token"]
    devices = ("other", "install-1", "install-1")
    codes = [
        (await client.post("/v1/auth/refresh", d, refresh_token=token))["code"] for d in devices
    ]
    assert codes == [10003, 0, 10003]


async def test_another_agent_gets_a_send_without_what_the_client_may_not_set(hub, client):
    speaker = hub.agent.user
    listener = await Client(hub, client.session).join()
    group = hub.add_group("Both", speaker)
    await client.replayed()
    await listener.replayed()
    send = json.loads(SEND.replace("CHAT", group.id))
    send |= {"sender": {"id": hub.owner.id}, "chat_type": "direct"}
    send["payload"] |= {"metadata": {"kind": "permission_result"}, "plan": {}}
    del send["payload"]["message_mode"], send["payload"]["message"]["context"]["mentions"]
    answers = await client.answers_to(json.dumps(send), json.dumps(send).replace("u0000", "u0061"))
    assert [frame["event"] for frame in answers] == ["message.ack"] * 2

    first, second = await listener.answers_to()
    assert (first["sender"]["id"], first["chat_type"]) == (speaker.id, "group")
    assert first["payload"] == {
        "message_id": "msg-1",
        "message_mode": "",
        "message": {
            "body": {"fragments": [{"kind": "text", "text": "hi"}]},
            "context": {"mentions": None, "reply": None},
            "streaming": ANY,
        },
    }
    assert second["payload"]["message"]["body"]["fragments"][0]["text"] == "hai"
    await listener.connect(("dev-1", "dev-2"))
    assert (await listener.answers_to())[:-1] == [second]


async def test_only_members_hear_of_a_chat_or_type_in_it(hub, client):
    group = hub.add_group("Club")
    outsider = await Client(hub, client.session).join()
    await client.replayed(META_EVENTS)
    await outsider.replayed(META_EVENTS)
    hub.invalidate(group, "title")
    hub.configure(group, muted=True)
    assert (
        await outsider.answers_to(
            SEND.replace("message.send", "typing.update").replace("CHAT", group.id)
        )
        == []
    )
    assert hub.typing == {}
    hub.say("muted, yet delivered", chat=group)
    hub.dissolve(group)
    assert [f["payload"].get("type", f["event"]) for f in await client.answers_to()] == [
        "chat.metadata.invalidated",
        "agent.config.changed",
        "message.send",
        "conversation.dissolved",
    ]


async def test_a_plan_comes_from_the_agents_own_id(hub, client):
    await client.replayed()
    hub.fire_plan("water the plants")
    [frame] = await client.answers_to()
    assert frame["sender"]["id"] == client.paired["agent"]["user_id"]
    assert frame["payload"]["plan"]


async def test_a_removed_reaction_is_not_taken_for_a_new_one(hub, client):
    await client.replayed()
    react = """{"version":"2","event":"message.reaction","chat_id":"CHAT",
     "payload":{"target_message_id":"msg-9","emoji":"✅","removed":false}}"""
    ack, _ = await client.answers_to(react, react.replace("false", "true"))
    assert ack["payload"]["message_id"] == f"rxn:msg-9:{hub.agent.user.id}"
    assert [reaction.removed for reaction in hub.reactions] == [False, True]


async def test_a_sync_mark_is_numbered_and_a_recall_is_not(hub, client):
    await client.replayed(RELIABLE)
    hub.recall("msg-9")
    hub.deliver(hub.frame("sync.mark", {"covers_seq": 7}))
    assert [frame.get("dseq") for frame in await client.answers_to()] == [None, 2]


async def test_before_authentication_a_big_frame_or_silence_closes_the_socket(hub, client):
    async def close_code(*texts):
        async with client.session.ws_connect(hub.socket_url) as socket:
            await socket.receive_json()
            for text in texts:
                await socket.send_str(text)
            assert (await socket.receive()).type is aiohttp.WSMsgType.CLOSE
            return socket.close_code

    assert await close_code(" " * (64 * 1024 + 1)) == 1009
    hub.switches.connect_within = 0
    assert await close_code() == 1000


async def test_pongs_keep_a_socket_open_and_other_frames_do_not(hub, client):
    hub.switches.ping_every, hub.switches.pong_within = 0.02, 1
    await client.connect(autoping=False)
    pings = 0
    async for message in client.socket:
        if message.type is aiohttp.WSMsgType.PING:
            pings += 1
            await client.socket.pong()
        if pings == 60:  # More than `pong_within` has passed.
            break
    assert hub.is_connected
    with contextlib.suppress(ConnectionError):
        async for message in client.socket:
            if message.type is aiohttp.WSMsgType.PING:
                await client.socket.send_str(PING)
    await hub.until(lambda: not hub.is_connected)


async def test_a_token_that_expires_fails_only_the_next_handshake(hub, client):
    await client.replayed()
    hub.switches.clock_offset = 86401
    assert [frame["event"] for frame in await client.answers_to(SEND)] == ["message.ack"]
    assert (await client.connect())["payload"] == {"reason": "authentication failed"}


async def test_an_error_names_its_chat_and_a_reaction_is_taken_back_without_an_emoji(hub, client):
    await client.replayed()
    hub.switches.send_errors.append({"code": "send_rate_limited"})
    head = '{"version":"2","event":"message.reaction","chat_id":"CHAT","payload":'
    react = head + '{"target_message_id":"m","emoji":"","removed":%s}}'
    limited, refused, removed = await client.answers_to(SEND, react % "false", react % "true")
    assert limited["chat_id"] == refused["chat_id"] == hub.agent.chat.id
    assert (limited["payload"]["retryable"], refused["payload"]["retryable"]) == (True, False)
    assert removed["event"] == "message.ack"


async def test_the_nonce_is_24_characters_of_base64url(hub, client):
    async with client.session.ws_connect(hub.socket_url) as socket:
        assert re.fullmatch(r"[\w-]{24}", (await socket.receive_json())["payload"]["nonce"])


async def test_each_message_is_later_than_the_last_even_if_the_clock_goes_back(hub, client):
    await client.replayed()
    for offset in (0, -60):
        hub.switches.clock_offset = offset
        for _ in range(20):
            hub.say("again")
    times = [frame["emitted_at"] for frame in await client.answers_to()]
    assert (len(times), times) == (40, sorted(set(times)))


@pytest.fixture
async def stream(hub, client):
    """Sends steps of one stream to a group, and gives what another agent there gets live."""
    speaker = hub.agent.user
    listener = await Client(hub, client.session).join()
    group = hub.add_group("Both", speaker)
    await client.replayed()
    await listener.replayed()
    payloads = {
        "created": {"message_mode": "thinking", "metadata": {}},
        "add": {"sequence": 0, "fragments": [{"kind": "text", "text": "h", "delta": "h"}]},
        "done": {"fragments": [{"kind": "text", "text": "hm"}]},
        "failed": {"fragments": []},
    }

    async def stream(*steps):
        for step in steps:
            frame = json.loads(SEND) | {"event": f"message.{step}", "chat_id": group.id}
            if step != "reply":
                frame["payload"] = {"message_id": "msg-1", **payloads[step]}
            answers = [answer["event"] for answer in await client.answers_to(json.dumps(frame))]
            assert answers == (["message.ack"] if step == "reply" else [])
        return await listener.answers_to()

    return stream


async def test_a_stream_is_relayed_then_merged_and_its_final_reply_wins(hub, stream):
    created, added, done, merged = await stream("created", "add", "done")
    assert created["payload"] == {"message_id": "msg-1", "message_mode": "thinking"}
    assert added["payload"]["fragments"] == [{"kind": "text", "text": "h", "delta": "h"}]
    assert (done["event"], done["sender"]["id"]) == ("message.done", hub.agents[0].user.id)
    assert (merged["event"], merged["payload"]["stream_merged"]) == ("message.reply", True)
    assert hub.agent.inbox == [merged]
    assert [(sent.id, sent.text, sent.mode) for sent in hub.sent] == [("msg-1", "hm", "thinking")]

    final, _ = await stream("reply", "done")
    assert "stream_merged" not in final["payload"]
    assert hub.agent.inbox == [final]
    assert [(sent.text, sent.mode) for sent in hub.sent] == [("hi", "normal")]


async def test_a_failed_stream_leaves_nothing(hub, stream):
    assert (await stream("created", "add", "failed"))[-1]["event"] == "message.failed"
    assert hub.sent == hub.agent.inbox == []
