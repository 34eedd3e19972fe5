"""The client against frames written out by hand, with none of the hub's code on the socket."""

import asyncio
import json
import re
from unittest.mock import ANY

import pytest
from aiohttp import web
from msgspec.structs import replace

from clawhold import __version__
from clawhold.protocol.identity import installation_id, shared_device_id

CHALLENGE = """{"version":"2","event":"connect.challenge","trace_id":"challenge",
 "emitted_at":1800000000000,"payload":{"nonce":"n-1"}}"""
HELLO = """{"version":"2","event":"hello-ok","trace_id":"TRACE","payload":{"device_id":"dev-9",
 "delivery_mode":"device_replay","ack_mode":"dseq","ack_epoch":"e-1"}}"""
REPLAY_DONE = '{"version":"2","event":"replay.done","dseq":1,"payload":{}}'
MESSAGE = """{"version":"2","event":"message.send","trace_id":"t-7","emitted_at":4000000000000,
 "chat_id":"CHAT","chat_type":"direct","dseq":DSEQ,
 "sender":{"id":"OWNER","type":"direct","nick_name":""},
 "payload":{"message_id":"msg-DSEQ","message_mode":"","message":{
  "body":{"fragments":[{"kind":"mention","user_id":"usr_bo","display":"Bo"},
                       {"kind":"text","text":" lunch?"}]},
  "context":{"mentions":null,"reply":null},
  "streaming":{"status":"static","sequence":0,"mutation_policy":"sealed"}}}}"""
ENVELOPE = {"version": "2", "trace_id": ANY, "emitted_at": ANY}


class Wire:
    def __init__(self, hub):
        self.hub = hub
        self.sockets = asyncio.Queue()
        self.is_over = asyncio.Event()

    async def handle(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.put_nowait(socket)
        await self.is_over.wait()
        return socket

    async def accept(self):
        """Shake hands with the next connection, and return its `connect` frame."""
        self.socket = await self.sockets.get()
        await self.socket.send_str(CHALLENGE)
        connect = await self.socket.receive_json()
        await self.socket.send_str(HELLO.replace("TRACE", connect["trace_id"]))
        await self.socket.send_str(REPLAY_DONE)
        return connect

    async def message(self, dseq):
        text = MESSAGE.replace("CHAT", self.hub.agent.chat.id).replace("OWNER", self.hub.owner.id)
        await self.socket.send_str(text.replace("DSEQ", str(dseq)))

    async def next(self, event):
        while (frame := await self.socket.receive_json(timeout=20))["event"] != event:
            pass
        return frame


@pytest.fixture
async def wire(rig, hub):
    wire = Wire(hub)
    runner = web.ServerRunner(web.Server(wire.handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    with rig.agent.stored() as store:
        address = f"ws://127.0.0.1:{runner.addresses[0][1]}/ws"
        store.save_identity(replace(store.identity.value, socket_url=address))
        store.greeted.set(True)
    yield wire
    wire.is_over.set()
    await rig.stop()
    await runner.cleanup()


async def test_the_handshake_a_turn_and_its_acks(rig, hub, wire):
    rig.launch(reliable_delivery=True)
    assert await wire.accept() == ENVELOPE | {
        "event": "connect",
        "payload": {
            "token": hub.grants[0].access,
            "nonce": "n-1",
            "device_id": shared_device_id(hub.agent.user.id),
            "install_id": installation_id(hub.grants[0].device, rig.agent.home.place),
            "client_version": __version__,
            "protocol_version": 2,
            "capabilities": json.loads("""{"multi_device":false,"device_replay":true,
              "chat_meta_events":true,"notify_signals":true,"permission_events":true,
              "install_conflict":true,"reliable_delivery_v2":true}"""),
        },
    }
    assert (await wire.next("message.sync_ack"))["payload"] == {"dseq": 1, "epoch": "e-1"}

    await wire.message(2)
    assert await wire.next("typing.update") == ENVELOPE | {
        "event": "typing.update",
        "chat_id": hub.agent.chat.id,
        "to": {"id": hub.owner.id, "type": "direct"},
        "payload": {"is_typing": True},
    }
    played = await rig.host.next()
    assert played.text == "@Bo lunch?"
    played.answer("Yes.")
    reply = await wire.next("message.send")
    assert re.fullmatch("msg-[0-9A-HJKMNP-TV-Z]{26}", reply["payload"].pop("message_id"))
    assert reply == ENVELOPE | {
        "event": "message.send",
        "chat_id": hub.agent.chat.id,
        "payload": json.loads("""{"message_mode":"normal","message":{
          "body":{"fragments":[{"kind":"text","text":"Yes."}]},
          "context":{"mentions":[],"reply":null}}}"""),
    }

    ack = '{"version":"2","event":"message.ack","trace_id":"%s","payload":{"accepted_at":5}}'
    await wire.socket.send_str(ack % reply["trace_id"])
    await wire.socket.send_str('{"version":"2","event":"ping","trace_id":"p","emitted_at":7}')
    pong = {"version": "2", "event": "pong", "trace_id": "p", "emitted_at": 7, "payload": {}}
    assert await wire.next("pong") == pong
    assert rig.rows("SELECT * FROM outbox") == []


async def test_a_gap_is_not_acknowledged_and_the_echoed_device_id_is_adopted(rig, wire):
    rig.launch(reliable_delivery=True)
    await wire.accept()
    await wire.message(3)
    assert {json.loads(m.data)["payload"]["dseq"] async for m in wire.socket} == {1}
    assert (await wire.accept())["payload"]["device_id"] == "dev-9"
    assert rig.host.played == []


async def test_a_numbered_frame_that_is_not_json_does_not_stall_the_stream(rig, wire):
    rig.launch(reliable_delivery=True)
    await wire.accept()
    await wire.next("message.sync_ack")
    await wire.socket.send_str('{"dseq":2,"payload":{broken')
    await wire.message(3)
    assert (await wire.next("message.sync_ack"))["payload"]["dseq"] == 3


async def test_an_unanswered_heartbeat_closes_with_4000(rig, wire):
    rig.tune(ping_every=0.05, pong_within=0.05)
    rig.launch(reliable_delivery=False)
    assert "reliable_delivery_v2" not in (await wire.accept())["payload"]["capabilities"]
    events = [json.loads(message.data)["event"] async for message in wire.socket]
    assert (set(events), wire.socket.close_code) == ({"ping"}, 4000)
    await wire.accept()
