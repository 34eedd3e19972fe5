"""Claude Code's sessions, read from its files: it has no request that lists them.

All of this waits for the disk, so call it in a thread.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from clawhold.hosts.desk import Holder, holder
from clawhold.hosts.listing import LATEST, LATEST_ANYWHERE, Exchange, Listed
from clawhold.hosts.process.strays import is_alive
from clawhold.lenient import Json, as_object, as_objects, as_text, read_object

_LONGEST_NAME = 200
"""Claude Code cuts a folder's name here, and adds a hash."""
_END_READ = 2**18
"""Bytes at each end of a transcript. The first prompt is at its start, and titles at its end."""
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
_MOST_READ_BACK = 32 * 2**20
_ITS_OWN = ("<", "[Request interrupted")
_CLOCK_SLACK = 5


def latest_sessions(config: Path, folders: Sequence[Path]) -> list[Listed]:
    found: list[Listed] = []
    for folder in folders:
        # Several folders can share a name, so only a transcript says whose it is.
        name = re.sub(r"[^A-Za-z0-9]", lambda c: "--" if c[0] > "\uffff" else "-", str(folder))
        name = name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "*"
        files = sorted(config.glob(f"projects/{name}/*.jsonl"), key=_changed_at, reverse=True)
        sessions = (_describe(file, folder) for file in files[: 10 * LATEST])
        found += itertools.islice((s for s in sessions if s and s.folder == folder), LATEST)
    return found


def latest_anywhere(config: Path) -> list[Listed]:
    """The latest of each folder."""
    by_folder = (list(project.glob("*.jsonl")) for project in config.glob("projects/*"))
    latest = [max(files, key=_changed_at) for files in by_folder if files]
    latest.sort(key=_changed_at, reverse=True)
    return list(filter(None, map(_describe, latest[:LATEST_ANYWHERE])))


def folder_of(config: Path, session: str) -> Path | None:
    return next((each.folder for each in map(_describe, _files_of(config, session)) if each), None)


def last_exchange(config: Path, session: str) -> Exchange:
    answer = ""
    for file in _files_of(config, session)[:1]:
        for record in _records_from_end(file):
            if record.get("isSidechain"):
                continue
            if record.get("type") == "assistant":
                answer = answer or "\n".join(_texts(record))
            elif typed := _typed(record):
                return Exchange(typed[-1], answer)
    return Exchange("", answer)


def holders(config: Path, session: str) -> list[Holder]:
    """Each running Claude Code leaves a file that names the session which it has loaded."""
    found = []
    for file in config.glob("sessions/*.json"):
        with contextlib.suppress(OSError, psutil.Error):
            match record := read_object(file.read_bytes()):
                case {"sessionId": id, "pid": int(pid), "startedAt": int(at)} if id == session:
                    # A killed one leaves its file behind, and its pid may since have been reused.
                    process = psutil.Process(pid)
                    if is_alive(process) and process.create_time() < at / 1000 + _CLOCK_SLACK:
                        found.append(holder(process, holds_only_this=_wrote(process, record)))
    return found


def _wrote(process: psutil.Process, record: Json) -> bool:
    """One in a container that shares the config folder names a pid which is another's out here."""
    if not (stat := Path(f"/proc/{process.pid}/stat")).exists():
        return any("claude" in word for word in process.cmdline()[:2])
    started = stat.read_text(errors="replace").rpartition(")")[2].split()[19]
    return record.get("procStart") == started


def _files_of(config: Path, session: str) -> list[Path]:
    files = (project / f"{session}.jsonl" for project in config.glob("projects/*"))
    return sorted(filter(os.path.isfile, files), key=_changed_at, reverse=True)


def _describe(file: Path, likely_folder: Path | None = None) -> Listed | None:
    """None for a file that holds no conversation of its own."""
    records = list(_records(file))
    said = [r for r in records if r.get("type") in ("user", "assistant") and r.get("cwd")]
    if not (said := [record for record in said if not record.get("isSidechain")]):
        return None
    # An earlier clawhold took sessions from folder to folder, and a command can `cd`.
    folders = [Path(as_text(record["cwd"])) for record in said]
    folder = likely_folder if likely_folder in folders else None
    named = {as_text(record.get("type")): record for record in records}
    titles = (as_text(named.get(kind, {}).get(key)) for kind, key in _TITLES.items())
    prompts = (text for record in said for text in _typed(record))
    return Listed(
        file.stem,
        folder or folders[0],
        _changed_at(file),
        next(filter(None, titles), ""),
        next(prompts, ""),
    )


def _typed(record: Json) -> list[str]:
    """The texts that a person wrote. Claude Code puts its own into tags."""
    if record.get("type") != "user" or record.get("isMeta") or record.get("isCompactSummary"):
        return []
    return [text for text in _texts(record) if not text.lstrip().startswith(_ITS_OWN)]


def _texts(record: Json) -> list[str]:
    content = as_object(record.get("message")).get("content")
    texts = [as_text(content), *(as_text(block.get("text")) for block in as_objects(content))]
    return [text for text in texts if text.strip()]


def _records_from_end(file: Path) -> Iterator[Json]:
    """A line that is far longer than `_END_READ` is cut, and reads as an empty record."""
    with contextlib.suppress(OSError), file.open("rb") as transcript:
        size, cut = file.stat().st_size, b""
        for end in range(size, max(0, size - _MOST_READ_BACK), -_END_READ):
            start = transcript.seek(max(0, end - _END_READ))
            lines = (transcript.read(end - start) + cut[:_END_READ]).split(b"\n")
            cut = lines.pop(0) if start else b""
            yield from map(read_object, reversed(lines))


def _records(file: Path) -> Iterator[Json]:
    """A line that is cut in two reads as an empty record."""
    with contextlib.suppress(OSError), file.open("rb") as transcript:
        yield from map(read_object, transcript.read(_END_READ).splitlines())
        transcript.seek(max(transcript.tell(), file.stat().st_size - _END_READ))
        yield from map(read_object, transcript.read(_END_READ).splitlines())


def _changed_at(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0
