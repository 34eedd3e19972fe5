"""What a running bridge does for `clawhold status`, `stop`, `send`, `ask` and `attach`."""

import asyncio
import re
from pathlib import Path

from clawhold.bridge.asking.questions import Kind
from clawhold.bridge.bridge import Bridge
from clawhold.bridge.queue.job import Stop
from clawhold.daemon.installed import code_digest
from clawhold.daemon.status import describe
from clawhold.errors import ToolError
from clawhold.features.recap import recap
from clawhold.lenient import Json
from clawhold.protocol import frames
from clawhold.protocol.outgoing import LONGEST_MESSAGE, quote_block
from clawhold.protocol.splitting import split_markdown
from clawhold.store.inbox import Origin

_SESSION_ID = re.compile(r"[A-Za-z0-9][\w.:-]{0,199}", re.ASCII)
_TOO_LONG = "That text is too long for the chat. Send it with --file."


class Control:
    """Answers the requests that come over the control socket."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._owner, self._settings, self._line = bridge.owner, bridge.settings, bridge.line
        self._owner_chat = bridge.line.chat_id
        self._code = code_digest()

    async def answer(self, request: Json) -> Json:
        match request:
            case {"order": "status"}:
                return self._status()
            case {"order": "code"}:
                return {"digest": self._code}
            case {"order": "stop", "chat": str(chat_id)}:
                return {"stopped": await self._stop(chat_id or self._owner_chat)}
            case {"order": "send", "text": str(text), "file": str(file)}:
                return {"confirmed": await self._send(text, file)}
            case {"order": "ask", "text": str(text)}:
                self._ask(text)
            case {"order": "attach", "session": str(session_id)}:
                return await self._attach(session_id.strip())
            case {"order": "attach latest", "folder": str(folder)}:
                return await self._attach(await self._latest_in(Path(folder)))
            case _:
                for feature in self._bridge.features:
                    if (answer := await feature.answer_order(request)) is not None:
                        return answer
                raise ToolError("The running bridge does not know that request. Restart it.")
        return {}

    def _status(self) -> Json:
        bridge, threads = self._bridge, self._owner.threads
        status = describe(bridge.store)
        for entry in status["conversations"]:
            if entry["is_owner_chat"]:
                times = filter(None, (thread.queue.running_for for thread in threads))
                entry |= {"running_for": max(times, default=None), "waiting": threads.waiting}
                entry["asking_owner"] = any(question.job for question in bridge.questions.open)
            else:
                entry["running_for"] = bridge.guests.queue(entry["chat_id"]).running_for
                entry["waiting"] = bridge.guests.waiting(entry["chat_id"])
        host, connected = self._settings.hosts.current.name, bridge.link.online.is_set()
        return status | {"running": True, "connected": connected, "host": host}

    async def _stop(self, chat_id: str) -> bool:
        if not chat_id.startswith("cnv_"):
            raise ToolError(f"{chat_id!r} is not a chat's id. `clawhold status` lists them.")
        result = await asyncio.shield(
            self._owner.stop() if chat_id == self._owner_chat else self._bridge.guests.stop(chat_id)
        )
        if result is Stop.IMPOSSIBLE:
            raise ToolError("This turn cannot be stopped from here: its host is unstoppable.")
        if result is Stop.SURVIVORS:
            raise ToolError("The turn was ended, but some of its processes may still be running.")
        return result is Stop.DONE

    async def _send(self, text: str, file: str) -> bool:
        fragments = await self._split(text)
        if file:
            uploads = self._bridge.uploads
            fragments.append(
                await uploads.fragment(Path(file).name, await uploads.read(Path(file)))
            )
        if not fragments:
            raise ToolError("There is nothing to send. Give a text, or a file with --file.")
        acceptance = self._line.say(fragments).acceptance
        await asyncio.wait([acceptance], timeout=self._bridge.link.pace.fetch_within)
        if acceptance.done() and acceptance.result() is None:
            raise ToolError("The hub refused the message. The bridge's log says why.")
        return acceptance.done()

    async def _split(self, text: str) -> list[Json]:
        most, fragments = self._bridge.limits.reply_parts, []
        if len(text.strip()) > most * LONGEST_MESSAGE:
            raise ToolError(_TOO_LONG)
        for part in split_markdown(text):
            fragments.append(frames.text_fragment(part))
            if len(fragments) > most:
                raise ToolError(_TOO_LONG)
            await asyncio.sleep(0)
        return fragments

    def _ask(self, text: str) -> None:
        if not text.strip():
            raise ToolError("There is nothing to ask. Give a text.")
        if self._owner.threads.waiting >= self._bridge.limits.waiting:
            raise ToolError("The owner chat's queue is full. Try again later.")
        heading = f"{self._line.phrase('turn.asked_at_desk')}\n{quote_block(text, 300)}"
        self._owner.threads.request(Origin.DESK, text, self._settings.place, heading=heading)
        self._bridge.pause.lift()

    async def _latest_in(self, asked_from: Path) -> str:
        """From inside the workdir or a project, that one's. From elsewhere, the present one's."""
        settings, sessions = self._settings, self._bridge.sessions
        around = (f for f in [asked_from, *asked_from.parents] if f in settings.folders)
        folder = next(around, settings.workdir)
        if asked_from not in settings.folders and await sessions.ask_host([asked_from]):
            raise self._out_of_bounds(asked_from)
        if not (latest := sessions.merged(await sessions.ask_host([folder]), [folder])):
            raise ToolError(
                f"{settings.hosts.current.name} lists no session in {folder}."
                " Begin one there, or give a session's id."
            )
        return latest[0].id

    async def _attach(self, session_id: str) -> Json:
        host = self._settings.hosts.current
        if not host.remembers:
            raise ToolError(
                f"{host.name} keeps no sessions. Put {{session}} into its command line."
            )
        if not _SESSION_ID.fullmatch(session_id):
            raise ToolError(f"{session_id!r} is not a session id. Copy it from {host.name}.")
        sessions = self._bridge.sessions
        if session_id in sessions.of_other_threads():
            raise ToolError(
                "That session belongs to a side question, a fork or a scheduled run."
                " Make it the main one with /threads in the chat."
            )
        folder = await sessions.folder_of(session_id) or self._settings.workdir
        if folder not in self._settings.folders:
            raise self._out_of_bounds(folder)
        if not folder.is_dir():
            raise ToolError(f"That session's folder is gone: {folder}. Create it again first.")
        if self._owner.threads.main.queue.current:
            raise ToolError("A turn is running in the owner chat. Wait for it, or: clawhold stop")
        replaced = sessions.in_use.id
        self._bridge.questions.close(Kind.LIST, Kind.CONFIRMATION)
        await sessions.switch(folder, session_id)
        if summary := await recap(sessions, self._line.phrases):
            heading = self._line.phrase(
                "resume.attached", folder=self._settings.folder_name(folder)
            )
            self._line.say(f"{heading}\n\n{summary}")
        return {"session": session_id, "folder": str(folder), "replaced": replaced or None}

    def _out_of_bounds(self, folder: Path) -> ToolError:
        return ToolError(
            f"That session belongs to {folder}, which is neither the workdir nor a project."
            " Open it with /cd in the chat, or add it under [projects] in the config and restart."
        )
