"""The yardstick: an aiohttp client that only flushes each message to the disk.

Usage: bare.py SERVER CODE TOOL...
It echoes a text that begins with a slash, and answers any other with the tool's output.
"""

import asyncio
import os
import sys
import uuid
from subprocess import PIPE

import aiohttp


async def answer(text, tool):
    if text.startswith("/"):
        return text
    process = await asyncio.create_subprocess_exec(*tool, stdin=PIPE, stdout=PIPE)
    output, _ = await process.communicate(text.encode())
    return output.decode().strip()


async def main(server, code, *tool):
    async with aiohttp.ClientSession(server, headers={"X-Device-Id": "bare"}) as session:
        pairing = {"code": code, "platform": "bare", "type": "clawbot"}
        async with session.post("/v1/agents/connect", json=pairing) as response:
            token = (await response.json())["data"]["access_token"]
        socket = await session.ws_connect("/ws")
        hello = {"token": token, "nonce": (await socket.receive_json())["payload"]["nonce"]}
        await socket.send_json({"version": "2", "event": "connect", "payload": hello})
        journal = os.open("bare-journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        async for message in socket:
            if (frame := message.json())["event"] == "message.send":
                os.write(journal, message.data.encode())
                os.fsync(journal)
                [asked] = frame["payload"]["message"]["body"]["fragments"]
                body = {"fragments": [{"kind": "text", "text": await answer(asked["text"], tool)}]}
                payload = {"message_id": f"msg-{uuid.uuid4()}", "message": {"body": body}}
                await socket.send_json({**frame, "payload": payload})


asyncio.run(main(*sys.argv[1:]))
