"""Codex's threads, as an app-server lists them without loading any."""

from collections.abc import Sequence
from pathlib import Path

from clawhold._version import __version__
from clawhold.hosts.host import HostError
from clawhold.hosts.listing import LATEST, Listed
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json, as_object, as_objects, as_text

_SOURCES = ("cli", "vscode", "exec", "appServer")
"""Unless these are named, the threads of `codex exec` are left out."""


async def latest_sessions(server: Process, folders: Sequence[Path]) -> list[Listed]:
    query = {"limit": LATEST, "sortKey": "updated_at", "sourceKinds": _SOURCES}
    found: list[Listed] = []
    await _greet(server)
    for folder in folders:
        answer = await _ask(server, "thread/list", {**query, "cwd": str(folder)})
        if "error" in answer:
            raise HostError(as_text(as_object(answer["error"]).get("message")))
        found += map(_describe, as_objects(as_object(answer.get("result")).get("data")))
    return found


async def folder_of(server: Process, session: str) -> Path | None:
    await _greet(server)
    match await _ask(server, "thread/read", {"threadId": session}):
        case {"result": {"thread": {"cwd": str(folder)}}}:
            return Path(folder)
    return None


def _describe(thread: Json) -> Listed:
    used_at = thread.get("updatedAt")
    return Listed(
        as_text(thread.get("id")),
        Path(as_text(thread.get("cwd"))),
        used_at if isinstance(used_at, int | float) else 0,
        as_text(thread.get("name")),
        as_text(thread.get("preview")),
    )


async def _greet(server: Process) -> None:
    await _ask(server, "initialize", {"clientInfo": {"name": "clawhold", "version": __version__}})
    server.send({"method": "initialized"})


async def _ask(server: Process, method: str, params: Json) -> Json:
    server.send({"id": method, "method": method, "params": params})
    async for message in server.messages():
        if message.get("id") == method:
            return message
    raise await server.failure()
