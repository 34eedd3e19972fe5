"""The sample client's side of the protocol, its saved state and its phrases."""

import asyncio
import itertools
import json
import os
import time
import uuid
from pathlib import Path
from typing import Any

import aiohttp
from switches import on

Json = dict[str, Any]

FOLDER = Path(os.environ["CLAWHOLD_CHECK_STATE"])
NOTES = FOLDER / "clawchat" / "agent.md"
PHRASES = {
    "stopped": ("Stopped.", "已停止。"),
    "idle": ("Nothing is running.", "没有正在运行的任务。"),
    "new": ("Starting a new conversation. My notes are kept.", "开始新对话，笔记保留。"),
    "about": ("what it says", "见其名"),
    "failed": ("That went wrong.", "出问题了。"),
    "hello": ("Hello!", "你好！"),
    "working": ("Working on it…", "处理中…"),
}


class Link:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self.http = http
        self.file = FOLDER / "state.json"
        self.state: Json = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.acks: dict[str, asyncio.Future[bool]] = {}
        self.tasks = asyncio.TaskGroup()
        self.is_chinese = self.is_live = False
        self.held_back: dict[str, float] = {}
        self.said = itertools.count()

    async def receive(self, frame: Json) -> None:
        raise NotImplementedError

    def on_reconnect(self) -> None:
        raise NotImplementedError

    def phrase(self, key: str) -> str:
        if on("varies") and key in ("new", "idle", "stopped"):
            return f"{PHRASES[key][0]} Ye{'s' * next(self.said)}."
        if on("varies") and key == "working":
            return ("On it.", "One moment.", "Let me see.", "Thinking.", "Hm.")[next(self.said) % 5]
        is_chinese = self.is_chinese and not (on("S7-only-help") and key != "about")
        return PHRASES[key][is_chinese] if key in PHRASES else key

    async def call(self, path: str, body: Json | None = None) -> Json:
        headers = {"X-Device-Id": "sample", "Authorization": f"Bearer {self.state.get('token')}"}
        url, method = f"{os.environ['CLAWCHAT_BASE_URL']}/v1/{path}", "POST" if body else "GET"
        async with self.http.request(method, url, json=body, headers=headers) as response:
            return dict((await response.json())["data"])

    def save(self, **changes: object) -> None:
        self.state |= changes
        self.file.with_suffix(".new").write_text(json.dumps(self.state))
        self.file.with_suffix(".new").replace(self.file)

    async def pair(self) -> None:
        code = os.environ["CLAWCHAT_CONNECT_CODE"]
        data = await self.call("agents/connect", {"code": code, "platform": "x", "type": "clawbot"})
        self.save(token=data["access_token"], agent=data["agent"], home=data["conversation"]["id"])
        self.save(handled=[], sessions={})
        NOTES.parent.mkdir()
        NOTES.write_text("I am a sample.")

    async def serve(self) -> None:
        if not self.state:
            await self.pair()
        if on("R7-forgets"):
            self.save(handled=[])
        locale = (await self.call("agents/me/owner"))["user"]["locale"]
        self.is_chinese = on("chinese") or (locale.startswith("zh") and not on("S7-english"))
        async with self.tasks:
            await self.listen()
            while not on("supervised"):
                self.on_reconnect()
                await self.listen()

    async def listen(self) -> None:
        self.socket = await self.http.ws_connect(os.environ["CLAWCHAT_WEBSOCKET_URL"])
        nonce = (await self.socket.receive_json())["payload"]["nonce"]
        await self.send("connect", {"token": self.state["token"], "nonce": nonce, "device_id": "s"})
        await self.socket.receive_json()
        if not (self.state.get("greeted") or on("shy")) or on("always-greets"):
            await self.say(self.state["home"], "hello")
            self.save(greeted=True)
        async for data in self.socket:
            frame = data.json()
            self.is_live |= frame["event"] == "replay.done"
            if frame["event"] in ("message.ack", "message.error"):
                self.acks.pop(frame["trace_id"]).set_result(frame["event"] == "message.ack")
            elif frame["event"] in ("message.send", "message.reply"):
                await self.receive(frame)

    async def send(self, event: str, payload: Json, chat: str = "") -> asyncio.Future[bool]:
        trace = uuid.uuid4().hex
        ack = self.acks[trace] = asyncio.get_running_loop().create_future()
        head = {"version": "2", "event": event, "trace_id": trace, "chat_id": chat}
        await self.socket.send_json({**head, "payload": payload})
        return ack

    async def say(
        self, chat: str, text: str, more: str = "", message_id: str = ""
    ) -> asyncio.Future[bool]:
        text = self.phrase(text) + more
        if on("prefix"):
            text = f"[bot #{len(self.state['handled'])}] {text}"
        if on("markup"):
            text = f"[/red] :smile: \x1b[2J\x9b {text}"
        if on("no-repeats") and time.monotonic() < self.held_back.get(text, 0):
            return await self.send("typing.update", {"is_typing": False}, chat)
        self.held_back[text] = time.monotonic() + 2.5
        body = {"fragments": [{"kind": "text", "text": text}]}
        return await self.send(
            "message.send", {"message_id": message_id, "message": {"body": body}}, chat
        )
