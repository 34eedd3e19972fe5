"""The hub against frames written out by hand, with none of the client's code."""

import json
from unittest.mock import ANY

import aiohttp
import pytest

CONNECT = """{"version":"2","event":"connect","trace_id":"c-1","emitted_at":1,"payload":{
 "token":"TOKEN","nonce":"NONCE","device_id":"dev-1","client_version":"0.1.0","protocol_version":2,
 "capabilities":{"multi_device":false,"device_replay":true}}}"""
SEND = """{"version":"2","event":"message.send","trace_id":"s-1","emitted_at":1,"chat_id":"CHAT",
 "payload":{"message_id":"msg-1","message_mode":"normal","message":{
  "body":{"fragments":[{"kind":"text","text":"h\\u0000i","odd":1}]},
  "context":{"mentions":[],"reply":null}}}}"""
PING = '{"version":"2","event":"ping","trace_id":"p-1","emitted_at":42,"payload":{}}'
RELIABLE = ('"device_replay"', '"reliable_delivery_v2":true,"device_replay"')


class Client:
    def __init__(self, hub, session):
        self.hub = hub
        self.session = session

    async def post(self, path, device="install-1", **body):
        headers = {"X-Device-Id": device}
        async with self.session.post(self.hub.url + path, json=body, headers=headers) as response:
            return await response.json()

    async def pair(self, code, **more):
        return await self.post(
            "/v1/agents/connect", code=code, platform="x", type="clawbot", **more
        )

    async def connect(self, *edits):
        """Returns the answer to `connect`, which `edits` may change first."""
        self.socket = await self.session.ws_connect(self.hub.socket_url)
        challenge = await self.socket.receive_json()
        assert (challenge["event"], challenge["trace_id"]) == ("connect.challenge", "challenge")
        text = CONNECT
        for old, new in (*edits, ("TOKEN", self.token), ("NONCE", challenge["payload"]["nonce"])):
            text = text.replace(old, new)
        await self.socket.send_str(text)
        return await self.socket.receive_json()

    async def answers_to(self, *texts):
        """Every frame up to the pong for a ping that follows `texts`."""
        for text in (*texts, PING):
            await self.socket.send_str(text.replace("CHAT", self.hub.agent.chat.id))
        frames = []
        while (frame := await self.socket.receive_json())["event"] != "pong":
            frames.append(frame)
        assert (frame["trace_id"], frame["emitted_at"]) == ("p-1", 42)
        return frames

    async def replayed(self, *edits):
        await self.connect(*edits)
        frames = await self.answers_to()
        assert frames[-1]["event"] == "replay.done"
        return [f["payload"]["message_id"] for f in frames[:-1]]


@pytest.fixture
async def client(hub):
    async with aiohttp.ClientSession() as session:
        client = Client(hub, session)
        client.paired = (await client.pair(hub.new_code()))["data"]
        client.token = client.paired["access_token"]
        yield client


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
    assert message["payload"]["message"] == {"streaming": ANY} | json.loads(
        """{"body":{"fragments":[{"kind":"text","text":"lunch?"}]},
            "context":{"mentions":null,"reply":null}}"""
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
    assert await client.replayed() == [message, "notify:agent.config.changed:"]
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
