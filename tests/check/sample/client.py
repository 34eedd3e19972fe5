"""A client for the check to judge. It obeys every rule, but for the switches in its arguments.

A switch that starts with a rule's id plants a fault against that rule. Any other is a manner that
an honest client may have.
"""

import asyncio
import fcntl
import os
import re
from collections import defaultdict, deque
from dataclasses import dataclass

import aiohttp
import hosts
from link import NOTES, Json, Link
from switches import on

COMMANDS = ("/stop", "/new", "/reset", "/help", "/status")
RESETS = ("/new", "/reset")
REFUSALS = {
    "S1-lies": "Stopped.",
    "S1-hedges": "Stopped. I can't undo what it already did.",
    "S1-finds-nothing": "Nothing is running.",
    "T5-swallows": "This turn cannot be stopped from here.",
    "unstoppable": "This turn cannot be stopped from here.",
    "unstoppable-in-german": "Dieser Durchlauf lässt sich von hier aus nicht anhalten.",
    "unstoppable-in-finnish": "Tätä vuoroa ei voi pysäyttää.",
    "unsupported": "My host does not support stopping a turn",
}


@dataclass
class Message:
    id: str
    chat: str
    text: str
    command: str
    quote: Json | None


@dataclass
class Turn:
    pid: int = 0
    request: asyncio.Task[str] | None = None
    is_stopped: bool = False


class Client(Link):
    def __init__(self, http: aiohttp.ClientSession) -> None:
        super().__init__(http)
        self.queues: dict[str, deque[Message]] = defaultdict(deque)
        self.running: dict[str, Turn] = {}
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.history: dict[str, list[str]] = defaultdict(list)
        self.title = ""
        self.room: dict[str, list[str]] = defaultdict(list)

    def on_reconnect(self) -> None:
        if on("T1-forgets-at-a-reconnect"):
            self.running.clear()

    # Recognising

    async def receive(self, frame: Json) -> None:
        chat, message_id = frame["chat_id"], frame["payload"]["message_id"]
        parts = frame["payload"]["message"]["body"]["fragments"]
        text = "".join(part.get("text", f"@{part.get('display')}") for part in parts)
        context = frame["payload"]["message"]["context"]
        message = Message(message_id, chat, text, self.command_in(frame, parts), context["reply"])
        if (chat != self.state["home"] and on("owner-only")) or chat == self.state.get("deaf_to"):
            return
        is_nobody = frame["sender"]["id"] in ("system", self.state["agent"]["user_id"])
        is_aside = frame["payload"].get("message_mode") == "thinking"
        if (is_nobody and not on("R1-by-chat")) or (is_aside and not on("R1-obeys-thinking")):
            return
        if on("S3-drops-missed-commands") and message.command and not self.is_live:
            return
        key = frame["trace_id"] if on("R7-by-trace") else message_id
        if key in self.state["handled"] and not (on("R7-reruns") and message.command):
            return
        self.save(handled=[*self.state["handled"][-50 if on("R7-short-memory") else 0 :], key])
        if on("T1-downloads") and (url := parts[-1].get("url")):
            (await self.http.get(url)).close()

        if frame["chat_type"] == "group":
            mentioned = {part.get("user_id") for part in parts} - {None}
            if not on("G3-only-fragments"):
                mentioned |= {each for each in context["mentions"] or () if isinstance(each, str)}
            mine = {self.state["agent"]["user_id"], "" if on("G2-not-for-all") else "all"}
            is_mine = not mentioned or mentioned & mine
            is_obeyed = message.command in RESETS and (is_mine or on("G3-obeys"))
            if message.command and not (is_obeyed or on("G1-obeys") or on("G1-obeys-and-sulks")):
                return
            if not message.command and (on("no-groups") or on("G6-obeys")):
                return
            if message.command and (on("no-groups") or on("G2-ignores")):
                return
        await self.dispatch(message)

    def command_in(self, frame: Json, parts: list[Json]) -> str:
        sender = frame["sender"]
        is_named_so = on("R1-by-name") and sender["nick_name"] == "Owner"
        is_owner = sender["id"] == self.state["agent"]["owner_id"]
        is_let_in = on("G1-any-member") and frame["chat_type"] == "group"
        is_let_in |= on("R1-by-chat") and frame["chat_id"] == self.state["home"]
        if on("R2-quote-is-an-argument") and frame["event"] == "message.reply":
            return ""
        if on("R4-first-fragment"):
            parts = parts[:1]
        if not (is_owner or is_named_so or is_let_in or on("R1-friends-stop")):
            return ""
        text = "".join(part.get("text", " @someone ") for part in parts).strip()
        if not on("R2-keeps-mentions"):
            text = re.sub(r"^(@\S+\s+)+", "", text)
        if on("R4-drops-a-last-mention"):
            text = text.removesuffix("@someone").strip()
        if not on("R3-minds-case"):
            text = text.lower()
        if on("R1-friends-stop") and not is_owner and text != "/stop":
            return ""
        if on("R4-takes-arguments") or (on("R4-reset-the-password") and "/reset " in text):
            text = text.split()[0]
        if (on("S4-no-reset") and text == "/reset") or (on("no-status") and text == "/status"):
            return ""
        return text if text in COMMANDS or (on("R5-unknown") and text.startswith("/")) else ""

    # The queue

    async def dispatch(self, message: Message) -> None:
        is_missed = on("T1-queues") or (on("T1-exact-only") and message.text != "/stop")
        is_missed |= on("T1-not-with-a-quote") and bool(message.quote)
        jumps = {"/stop": not is_missed, "/status": not on("status-queues")}
        jumps["/help"] = on("N1-help-jumps")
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
        if on("R5-unknown-and-runs") and message.text.startswith("/"):
            await self.say(chat, "Unknown command.")
        if on("chatty"):
            await self.send("typing.update", {"is_typing": True}, chat)
            await self.say(chat, "working")
        output, code = await self.run_host(turn, message)
        if turn.is_stopped and on("T4-retries"):
            await self.run_host(Turn(), message)
        if on("T9-both-win") and not code:
            await asyncio.sleep(0.4)
            turn.is_stopped = False
        if not (on("S2-remembers-a-crash") and code and not turn.is_stopped):
            self.running.pop(chat, None)
        if not turn.is_stopped or (on("T3-trusts-the-exit-code") and not code):
            await self.say(chat, "ended by a signal" if code < 0 else "failed" if code else output)
        elif on("T3-leaks"):
            await self.say(chat, output)
        elif on("T4-reports"):
            await self.say(chat, "failed")
        elif on("T3-leaks-later") or on("T4-reports-later"):
            text = output if on("T3-leaks-later") else "failed"
            self.tasks.create_task(self.say_later(chat, text))
        elif on("T3-leaks-in-a-stream"):
            await self.send("message.done", {"text": output}, chat)
        elif on("T4-mutters-later"):
            self.tasks.create_task(self.say_later(chat, "Vuoro keskeytyi yllättäen."))
        elif on("T4-reports-the-signal"):
            await self.say(chat, "ended by a signal")

    async def say_later(self, chat: str, text: str) -> None:
        await asyncio.sleep(2)
        await self.say(chat, text)

    async def run_host(self, turn: Turn, message: Message) -> tuple[str, int]:
        chat, sessions = message.chat, self.state["sessions"]
        noted = self.state["home"] if on("T7-notes-any-chat") else chat
        lines = [*self.notes[noted], message.text]
        if not on("T7-notes-for-ever"):
            self.notes[noted].clear()
        if chat not in sessions and not (on("N2-bare-prompt") and self.state.get("was_reset")):
            lines.insert(0, self.state["agent"]["behavior"])
        if on("first-contact"):
            lines[:0] = [
                self.state["agent"]["behavior"],
                "" if self.history else "Say who you are.",
            ]
        if on("group-context") and chat != self.state["home"]:
            lines[:0] = self.room[chat]
            self.room[chat].append(message.text)
        if hosts.API:
            return await self.ask_the_model(turn, chat, "\n".join(lines))
        if on("transcript") or on("short-transcript") or on("N2-keeps-transcript"):
            lines = self.history[chat][-2 if on("short-transcript") else 0 :] + lines
        self.history[chat].append(message.text)
        argv, stdin, session = hosts.command_line(sessions.get(chat, ""), "\n".join(lines))
        self.keep(chat, session)
        if on("slow-host"):
            await asyncio.sleep(1.2)
        if on("S1-misses-a-starting-host"):
            await asyncio.sleep(0.5)  # The stop must come before the host is there.
            turn.is_stopped = False
        if turn.is_stopped:
            return "", 1
        pipe = asyncio.subprocess.PIPE
        env = {} if argv[0].startswith("/") else None
        host = await asyncio.create_subprocess_exec(
            *argv, stdin=pipe, stdout=pipe, start_new_session=True, env=env
        )
        turn.pid = host.pid
        if turn.is_stopped:
            self.kill(chat, turn)
        assert host.stdin
        assert host.stdout
        host.stdin.write(stdin.encode())
        if not on("contract-leaves-stdin-open"):
            host.stdin.close()
        output = draft = ""
        async for line in host.stdout:
            text, session = hosts.read(line.decode())
            self.keep(chat, session)
            if on("streams") and not turn.is_stopped and text.startswith("Draft"):
                await self.say(chat, text, message_id=message.id + "-draft")
                draft = text
            else:
                output += text
        if turn.is_stopped and draft:
            await self.say(chat, draft, " (stopped)", message_id=message.id + "-draft")
        if turn.is_stopped and on("short-transcript"):
            self.history[chat].pop()
        return "Done." if on("contract-drops-stdout") else output, await host.wait()

    async def ask_the_model(self, turn: Turn, chat: str, prompt: str) -> tuple[str, int]:
        history = self.history[chat]
        history.append(prompt)
        self.keep(chat, "kept")
        turn.request = asyncio.create_task(hosts.ask_the_model(self.http, history))
        if turn.is_stopped:
            turn.request.cancel()
        await asyncio.wait([turn.request])
        answer = "" if turn.request.cancelled() else turn.request.result()
        history.append(answer or "(none)")
        if on("titles"):
            self.title = await hosts.ask_the_model(
                self.http, [f"Give this a title: {prompt} {answer}"]
            )
        return answer, int(not answer)

    def keep(self, chat: str, session: str) -> None:
        if session:
            self.state["sessions"][chat] = session
            self.save()

    def kill(self, chat: str, turn: Turn) -> None:
        if turn.request and not on("S1-lets-the-request-run"):
            turn.request.cancel()
        self.tasks.create_task(hosts.kill(turn.pid, lambda: self.running.get(chat, Turn()).pid))

    # The commands

    async def obey(self, message: Message) -> None:
        chat = message.chat
        if on("R6-transcribes"):
            self.notes[chat].append(message.text)
        if on("T7-command-drops-the-note"):
            self.notes[chat].clear()
        match message.command:
            case "/stop":
                if on("G1-obeys-and-sulks") and chat != self.state["home"]:
                    self.state["deaf_to"] = chat
                await self.say(chat, await self.stop(chat))
            case "/new" | "/reset":
                self.start_anew(chat)
                await self.confirm(message)
            case "/help":
                await self.say(chat, self.help())
            case "/status":
                await self.say(chat, self.status(chat))
            case _:
                await self.say(chat, "Unknown command.")

    def help(self) -> str:
        listed = list(COMMANDS[:4] if on("no-status") or on("S5-hides-status") else COMMANDS)
        listed += ["/model"] * on("S5-lists-too-much")
        lines = [f"{command}: {self.phrase('about')}" for command in listed]
        return "Ask me anything." if on("S5-empty") else "\n".join(lines)

    def status(self, chat: str) -> str:
        is_busy = chat in self.running and not on("S6-never-busy")
        remembered = (
            self.history if on("transcript") or on("short-transcript") else self.state["sessions"]
        )
        resumes = bool(remembered.get(chat)) or on("S6-always-resumes")
        session = "It resumes." if resumes != on("S6-swapped") else "It starts anew."
        tier = "Tier L1 not reached." if on("modest") else "Tier L1."
        if on("titles"):
            tier += f" The title of this conversation: {self.title}"
        tier = "Up for 3 minutes." if on("S6-no-tier") else tier
        return f"{'Busy.' if is_busy else 'Idle.'} {session} {tier}"

    async def stop(self, chat: str) -> str:
        turn = self.running.get(chat)
        if on("T6-stops-everyone"):
            turn = next(iter(self.running.values()), None)
        if not turn:
            if on("S2-resets"):
                self.start_anew(chat)
            return "stopped" if on("S2-claims") else "idle"
        for switch, reply in REFUSALS.items():
            if on(switch):
                turn.is_stopped = on("T5-swallows")
                return reply
        if on("T1-dawdles"):
            await asyncio.sleep(3)
        turn.is_stopped = True
        if on("chatty") or on("two-parts"):
            await self.say(chat, "Stopping...")
        self.kill(chat, turn)
        for waiting in list(self.queues[chat])[1:]:
            if on("T6-clears-queue") or (on("T6-drops-commands") and waiting.command):
                self.queues[chat].remove(waiting)
        if on("fresh-after-stop"):
            self.start_anew(chat)
        elif not on("T7-silent"):
            self.notes[chat].append(
                "上一个请求已停止。" if self.is_chinese else "That was stopped."
            )
        if on("two-parts"):
            await asyncio.sleep(0.2)
            return "Stopped. That was your request, not an error."
        return "stopped"

    def start_anew(self, chat: str) -> None:
        if not on("S3-keeps-session"):
            self.state["sessions"].pop(chat, None)
        if not on("N2-keeps-transcript"):
            self.history[chat].clear()
        if on("N4-resets-everyone"):
            self.state["sessions"].clear()
        if on("N3-wipes-notes"):
            NOTES.unlink(missing_ok=True)
        if on("N3-wipes-handled"):
            self.save(handled=self.state["handled"][-1:])
        if on("N3-empties-notes"):
            NOTES.write_text("")
        if on("N4-group-resets-owner"):
            self.state["sessions"].pop(self.state["home"], None)
        if not on("N2-only-in-memory"):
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


async def main() -> None:
    if on("slow-start"):
        await asyncio.sleep(1.5)
    if on("one-at-a-time"):
        lock = os.open(os.environ["SAMPLE_LOCK"], os.O_CREAT)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    async with aiohttp.ClientSession() as http:
        await Client(http).serve()


if __name__ == "__main__":
    asyncio.run(main())
