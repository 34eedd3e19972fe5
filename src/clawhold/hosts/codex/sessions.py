"""Codex's threads, as an app-server lists them without loading any."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import psutil

from clawhold._version import __version__
from clawhold.hosts.desk import Holder, holder
from clawhold.hosts.host import HostError
from clawhold.hosts.listing import LATEST, LATEST_ANYWHERE, Exchange, Listed
from clawhold.hosts.policy import real_path
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json, as_object, as_objects, as_text

_SOURCES = ("cli", "vscode", "exec", "appServer")
"""Unless these are named, the threads of `codex exec` are left out."""


async def latest_sessions(server: Process, folders: Sequence[Path]) -> list[Listed]:
    found: list[Listed] = []
    await _greet(server)
    for folder in folders:
        found += await _list(server, {"limit": LATEST, "cwd": str(folder)})
    return found


async def latest_anywhere(server: Process) -> list[Listed]:
    await _greet(server)
    return await _list(server, {"limit": LATEST_ANYWHERE})


async def folder_of(server: Process, session: str) -> Path | None:
    await _greet(server)
    match await _ask(server, "thread/read", {"threadId": session}):
        case {"result": {"thread": {"cwd": str(folder)}}}:
            return Path(folder)
    return None


async def last_exchange(server: Process, session: str) -> Exchange:
    await _greet(server)
    turns = await _entries(server, "thread/turns/list", {"threadId": session, "limit": 1})
    exchange = Exchange()
    for item in (item for turn in turns for item in as_objects(turn.get("items"))):
        if item.get("type") == "userMessage":
            parts = (as_text(part.get("text")) for part in as_objects(item.get("content")))
            exchange = Exchange("\n".join(filter(None, parts)))
        elif item.get("type") == "agentMessage":
            exchange = exchange._replace(answer=as_text(item.get("text")))
    return exchange


def holders(codex_home: Path, session: str) -> list[Holder]:
    """A Codex keeps a lock open for each thread that it has loaded. Call this in a thread.

    By default that is not the one in the terminal, but a server which all terminals share.
    """
    locks, found = real_path(codex_home / "thread-writer-locks"), []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name().startswith("codex"):
                files = (Path(file.path) for file in process.open_files())
                held = {file.stem for file in files if file.parent == locks} - {".coordination"}
                if session in held:
                    found.append(holder(process, holds_only_this=len(held) == 1))
    return found


async def _list(server: Process, query: Json) -> list[Listed]:
    query = {**query, "sortKey": "updated_at", "sourceKinds": _SOURCES}
    return list(map(_describe, await _entries(server, "thread/list", query)))


async def _entries(server: Process, method: str, params: Json) -> list[Json]:
    answer = await _ask(server, method, params)
    if "error" in answer:
        raise HostError(as_text(as_object(answer["error"]).get("message")))
    return as_objects(as_object(answer.get("result")).get("data"))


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
