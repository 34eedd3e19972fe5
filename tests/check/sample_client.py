"""A client for the check to judge. It obeys every rule, but for the switches in its arguments.

A switch that starts with a rule's id plants a fault against that rule. Any other is a manner that
an honest client may have.
"""

import asyncio
import contextlib
import json
import os
import re
import signal
import sys
import uuid
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

Json = dict[str, Any]

SWITCHES = set(sys.argv[1:])
FOLDER = Path(os.environ["CLAWHOLD_CHECK_STATE"])
NOTES = FOLDER / "clawchat" / "agent.md"
COMMANDS = ("/stop", "/new", "/reset", "/help", "/status")
PHRASES = {
    "stopped": ("Stopped.", "已停止。"),
    "idle": ("Nothing is running.", "没有正在运行的任务。"),
    "new": ("Starting a new conversation. My notes are kept.", "开始新对话，笔记保留。"),
    "help": ("/stop: end the turn\n/new: start anew\n/help", "/stop 停止\n/new 新对话\n/help 帮助"),
    "failed": ("That went wrong.", "出问题了。"),
    "hello": ("Hello!", "你好！"),
}


def on(switch: str) -> bool:
    return switch in SWITCHES


@dataclass
class Message:
    id: str
    chat: str
    text: str
    command: str


@dataclass
class Turn:
    host: asyncio.subprocess.Process | None = None
    is_stopped: bool = False


class Client:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self.http = http
        self.file = FOLDER / "state.json"
        self.state: Json = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.queues: dict[str, deque[Message]] = defaultdict(deque)
        self.running: dict[str, Turn] = {}
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.history: dict[str, list[str]] = defaultdict(list)
        self.acks: dict[str, asyncio.Future[bool]] = {}
        self.tasks = asyncio.TaskGroup()
        self.is_chinese = False

    # The protocol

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
        self.socket = await self.http.ws_connect(os.environ["CLAWCHAT_WEBSOCKET_URL"])
        nonce = (await self.socket.receive_json())["payload"]["nonce"]
        await self.send("connect", {"token": self.state["token"], "nonce": nonce, "device_id": "s"})
        await self.socket.receive_json()
        if not (self.state.get("greeted") or on("shy")) or on("always-greets"):
            await self.say(self.state["home"], "hello")
            self.save(greeted=True)
        async with self.tasks:
            async for data in self.socket:
                frame = data.json()
                if frame["event"] in ("message.ack", "message.error"):
                    self.acks.pop(frame["trace_id"]).set_result(frame["event"] == "message.ack")
                elif frame["event"] == "message.send":
                    await self.receive(frame)

    async def send(self, event: str, payload: Json, chat: str = "") -> asyncio.Future[bool]:
        trace = uuid.uuid4().hex
        ack = self.acks[trace] = asyncio.get_running_loop().create_future()
        head = {"version": "2", "event": event, "trace_id": trace, "chat_id": chat}
        await self.socket.send_json({**head, "payload": payload})
        return ack

    async def say(self, chat: str, text: str, more: str = "") -> asyncio.Future[bool]:
        text = (PHRASES[text][self.is_chinese] if text in PHRASES else text) + more
        if on("prefix"):
            text = f"[bot #{len(self.state['handled'])}] {text}"
        if on("markup"):
            text = f"[/red] :smile: \x1b[2J\x9b {text}"
        body = {"fragments": [{"kind": "text", "text": text}]}
        return await self.send("message.send", {"message": {"body": body}}, chat)

    # Recognising

    async def receive(self, frame: Json) -> None:
        chat, message_id = frame["chat_id"], frame["payload"]["message_id"]
        parts = frame["payload"]["message"]["body"]["fragments"]
        text = "".join(part.get("text", f"@{part.get('display')}") for part in parts)
        message = Message(message_id, chat, text, self.command_in(frame, parts))
        if chat != self.state["home"] and on("owner-only"):
            return
        if message_id in self.state["handled"] and not (on("R7-reruns") and message.command):
            return
        self.save(handled=[*self.state["handled"], message_id])
        if on("T1-downloads") and (url := parts[-1].get("url")):
            (await self.http.get(url)).close()

        if frame["chat_type"] == "group":
            mentioned = {part.get("user_id") for part in parts} - {None}
            is_mine = not mentioned or mentioned & {"all", self.state["agent"]["user_id"]}
            is_obeyed = message.command in ("/new", "/reset") and (is_mine or on("G3-obeys"))
            if message.command and not (is_obeyed or on("G1-obeys")):
                return
            if not message.command and (on("no-groups") or on("G6-obeys")):
                return
            if message.command and (on("no-groups") or on("G2-ignores")):
                return
        await self.dispatch(message)

    def command_in(self, frame: Json, parts: list[Json]) -> str:
        sender = frame["sender"]
        is_named_so = on("R1-by-name") and sender["nick_name"] == "Owner"
        if sender["id"] != self.state["agent"]["owner_id"] and not is_named_so:
            return ""
        text = "".join(part.get("text", "@someone") for part in parts).strip()
        if not on("R2-keeps-mentions"):
            text = re.sub(r"^(@\S+\s+)+", "", text)
        if not on("R3-minds-case"):
            text = text.lower()
        if on("R4-takes-arguments"):
            text = text.split()[0]
        if (on("S4-no-reset") and text == "/reset") or (on("no-status") and text == "/status"):
            return ""
        return text if text in COMMANDS or (on("R5-unknown") and text.startswith("/")) else ""

    # The queue

    async def dispatch(self, message: Message) -> None:
        jumps = {"/stop": not on("T1-queues"), "/status": not on("S6-queues")}
        jumps["/new"] = on("N1-jumps") and message.chat == self.state["home"]
        if jumps.get(message.command):
            await self.obey(message)
            return
        queue = self.queues[message.chat]
        queue.append(message)
        if len(queue) > 1:
            if on("chatty"):
                await self.say(message.chat, f"Queued, with {len(queue) - 1} ahead.")
            return
        if not message.command and not on("T8-starts-late"):
            self.running[message.chat] = Turn()
        self.tasks.create_task(self.work(queue))

    async def work(self, queue: deque[Message]) -> None:
        while queue:
            await (self.obey if queue[0].command else self.answer)(queue[0])
            queue.popleft()

    async def answer(self, message: Message) -> None:
        chat = message.chat
        if on("T8-starts-late") or (on("batches") and chat != self.state["home"]):
            await asyncio.sleep(0.3)
        turn = self.running.setdefault(chat, Turn())
        if on("chatty"):
            await self.send("typing.update", {"is_typing": True}, chat)
            await self.say(chat, "Working on it…")
        output, code = await self.run_host(turn, message)
        if turn.is_stopped and on("T4-retries"):
            await self.run_host(Turn(), message)
        if on("T9-both-win") and not code:
            await asyncio.sleep(0.4)
            turn.is_stopped = False
        del self.running[chat]
        if not turn.is_stopped:
            await self.say(chat, "failed" if code else output)
        elif on("T3-leaks"):
            await self.say(chat, output)
        elif on("T4-reports"):
            await self.say(chat, "failed")

    async def run_host(self, turn: Turn, message: Message) -> tuple[str, int]:
        chat, sessions = message.chat, self.state["sessions"]
        lines = [*self.notes.pop(chat, []), message.text]
        if chat not in sessions and not (on("N2-bare-prompt") and self.state.get("was_reset")):
            lines.insert(0, self.state["agent"]["behavior"])
        if on("transcript") or on("N2-keeps-transcript"):
            lines = self.history[chat] + lines
        self.history[chat].append(message.text)
        session = [] if on("transcript") else [sessions.setdefault(chat, uuid.uuid4().hex)]
        host = turn.host = await asyncio.create_subprocess_exec(
            *(os.environ["CLAWHOLD_CHECK_TOOL"], *([] if on("amnesiac") else session)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
            env={},
        )
        if turn.is_stopped:
            kill(host)
        assert host.stdin
        assert host.stdout
        host.stdin.write("\n".join(lines).encode())
        host.stdin.close()
        output = ""
        async for line in host.stdout:
            if on("streams") and not turn.is_stopped and line.startswith(b"Draft"):
                await self.say(chat, line.decode())
            else:
                output += line.decode()
        return output, await host.wait()

    # The commands

    async def obey(self, message: Message) -> None:
        chat = message.chat
        if on("R6-transcribes"):
            self.notes[chat].append(message.text)
        match message.command:
            case "/stop":
                await self.say(chat, await self.stop(chat))
            case "/new" | "/reset":
                self.start_anew(chat)
                await self.confirm(message)
            case "/help":
                await self.say(chat, "Ask me anything." if on("S5-empty") else "help")
            case "/status":
                tier = " L1" if on("P1-boasts") else ""
                await self.say(chat, ("Busy." if chat in self.running else "Idle.") + tier)
            case _:
                await self.say(chat, "Unknown command.")

    async def stop(self, chat: str) -> str:
        turn = self.running.get(chat)
        if on("T6-stops-everyone"):
            turn = next(iter(self.running.values()), None)
        if not turn:
            return "stopped" if on("S2-claims") else "idle"
        if on("S1-lies"):
            return "stopped"
        if on("unstoppable") or on("T5-swallows"):
            turn.is_stopped = on("T5-swallows")
            return "This turn cannot be stopped from here."
        if on("chatty"):
            await self.say(chat, "Stopping…")
        turn.is_stopped = True
        if turn.host:
            kill(turn.host)
        while on("T6-clears-queue") and len(self.queues[chat]) > 1:
            self.queues[chat].pop()
        if on("fresh-after-stop"):
            self.start_anew(chat)
        elif not on("T7-silent"):
            self.notes[chat].append(
                "上一个请求已停止。" if self.is_chinese else "That was stopped."
            )
        return "stopped"

    def start_anew(self, chat: str) -> None:
        if not on("S3-keeps-session"):
            self.state["sessions"].pop(chat, None)
        if not on("N2-keeps-transcript"):
            self.history.pop(chat, None)
        if on("N4-resets-everyone"):
            self.state["sessions"].clear()
        if on("N3-wipes-notes"):
            NOTES.unlink(missing_ok=True)
        if on("N3-wipes-handled"):
            self.save(handled=self.state["handled"][-1:])
        self.save(was_reset=True, greeted=not on("N3-greets-again"))

    async def confirm(self, message: Message) -> None:
        home, chat = self.state["home"], message.chat
        if chat == home or on("G4-in-the-group"):
            await self.say(chat, "Starting from scratch." if on("S3-overclaims") else "new")
            return
        title = (await self.call(f"conversations/{chat}"))["conversation"]["title"]
        ack = await self.say(home, "new", f" ({title})")
        rows = (await self.call("agents/me/group-settings"))["settings"]
        is_muted = any(row["muted"] for row in rows) and not on("G5-ticks-muted")
        if (on("G5-ticks-early") or await ack) and not is_muted:
            tick = {"target_message_id": message.id, "emoji": "✅"}
            await self.send("message.reaction", tick, chat)


def kill(host: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        (os.kill if on("T2-parent-only") else os.killpg)(host.pid, signal.SIGTERM)


async def main() -> None:
    if on("slow-start"):
        await asyncio.sleep(1.5)
    async with aiohttp.ClientSession() as http:
        await Client(http).serve()


if __name__ == "__main__":
    asyncio.run(main())
