"""What the agent's tools do. The MCP server only passes each call on to here."""

import asyncio
import json
import os
from pathlib import Path

from clawhold import localsocket
from clawhold.bridge.services import Services
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.lenient import Json, as_text
from clawhold.link.media import LARGEST_FILE, upload
from clawhold.protocol import frames
from clawhold.protocol.outgoing import LONGEST_MESSAGE, is_silence
from clawhold.tools.nursery import NURSERY

_ACCEPTED_WITHIN = 60
_LONGEST_EMOJI = 64


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links.


async def upload_file(services: Services, file: Path) -> Json:
    """Upload a file that is not clawhold's own, and return its fragment."""
    path = _real(file)
    if any(path.is_relative_to(folder.resolve()) for folder in services.private):
        raise ToolError(f"{file} belongs to clawhold's own state, which is never sent.")
    if not path.is_file():
        raise ToolError(f"{file} is not a file.")
    if not 0 < path.stat().st_size <= LARGEST_FILE:
        raise ToolError(f"{file} is empty or larger than 100 MiB, so the chat cannot take it.")
    try:
        return await upload(services.account, file.name, await asyncio.to_thread(path.read_bytes))
    except (OSError, RefusedError, UnreachableError) as error:
        raise ToolError(f"{file} could not be uploaded: {error}") from error


class Toolbox:
    """The tools of one owner turn. Before `open` and after `close`, no call gets through."""

    def __init__(self, services: Services, message_id: str) -> None:
        self._services = services
        self._chat_id = services.me.owner_chat
        self._message_id = message_id
        self._workdir = services.settings.workdir
        # The address never changes, because an ACP agent keeps its server between turns.
        self._server = localsocket.Server(services.folder / "tools.sock", self._call)
        self.close = self._server.close

    async def open(self) -> list[str]:
        """Return the command line that a host mounts."""
        self._server.open()
        return await NURSERY.command(self._server.path)

    async def _call(self, request: Json) -> Json:
        self._services.log.info("owner chat: tool %r", as_text(request.get("tool"))[:20])
        match request:
            case {"tool": "send_file", "path": str(path)}:
                file = self._workdir / path
                if "\0" in path or not _real(file).is_relative_to(self._workdir.resolve()):
                    raise ToolError(f"Only files inside {self._workdir} can be sent.")
                return await self._send([await upload_file(self._services, file)])
            case {"tool": "send_message", "text": str(text)}:
                if not text.strip() or is_silence(text) or len(text) > 5 * LONGEST_MESSAGE:
                    raise ToolError("Nothing was sent: the text is empty or too long.")
                return await self._send(text)
            case {"tool": "react", "emoji": str(emoji)}:
                if not 0 < len(emoji.encode()) <= _LONGEST_EMOJI:
                    raise ToolError("A reaction is one emoji.")
                reaction = frames.reaction(self._chat_id, self._message_id, emoji)
                if not self._services.link.send(reaction):
                    raise ToolError("The chat is not connected now.")
                return {"text": "The reaction is on its way."}
            case {"tool": "settings", "changes": dict(changes)}:
                self._services.settings.change({k: as_text(v) for k, v in changes.items()})
                now = {k: v or "default" for k, v in self._services.settings.current().items()}
                later = " A new model or project applies from the next message." if changes else ""
                return {"text": f"The settings are now {json.dumps(now)}.{later}"}
        raise ToolError("There is no such tool.")

    async def _send(self, content: str | list[Json]) -> Json:
        acceptance = self._services.outbox.post(self._chat_id, content, fleeting=True)
        await asyncio.wait([acceptance], timeout=_ACCEPTED_WITHIN)
        if not acceptance.done():
            raise ToolError("The chat has not confirmed it, so it may not arrive.")
        if acceptance.result() is None:
            raise ToolError("The chat refused it.")
        return {"text": "Sent."}
