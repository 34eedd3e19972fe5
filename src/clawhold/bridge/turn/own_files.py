"""The persona and the notes, which the agent and its owner keep in the workdir."""

import contextlib
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from clawhold.errors import ClawholdError
from clawhold.hosts.policy import real_path
from clawhold.lenient import well_formed
from clawhold.protocol.clipping import clipped
from clawhold.protocol.quoting import quoted

_LONGEST_FILE = 16_000
_ALL_NOTES = 48_000
_MOST_NOTES = 200
_MOST_NAMED = 20


class UnreadableError(ClawholdError):
    """The message says what is wrong with a file, in words that follow its name."""


@dataclass(frozen=True)
class OwnFiles:
    """Their texts. Only the persona is for guests' eyes too."""

    persona: str = ""
    notes: tuple[str, ...] = ()


def own_files(workdir: Path) -> tuple[Path, list[Path]]:
    """The persona, and the notes."""
    return _persona(workdir), [notes_folder(workdir) / name for name in _note_names(workdir)]


def notes_folder(workdir: Path) -> Path:
    return workdir / "clawchat/memory"


def hide_notes_from_git(workdir: Path) -> None:
    """Make the folder, if there is one, ignore itself. A `.gitignore` of the owner's stays."""
    if (folder := notes_folder(workdir)).is_dir() and not _leads_away(folder, workdir):
        with contextlib.suppress(OSError), (folder / ".gitignore").open("x") as file:
            file.write("*\n")


def read_own_files(workdir: Path, log: logging.Logger) -> OwnFiles:
    """This waits for the disk, so call it in a thread. So does the next."""
    return OwnFiles(_text_or_problem(_persona(workdir), workdir, log), _read_notes(workdir, log))


def read_public_persona(workdir: Path, log: logging.Logger) -> OwnFiles:
    if is_persona_private(workdir):
        log.warning("guests get no persona: %s is a link to a private file", _persona(workdir))
        return OwnFiles()
    return OwnFiles(_text_or_problem(_persona(workdir), workdir, log))


def is_persona_private(workdir: Path) -> bool:
    """Whether it is a link to anything but a visible Markdown file in the workdir that is no note.

    A cloned repository can bring such a link along, and guests can have the persona read out.
    """
    real = real_path(_persona(workdir))
    try:
        if not real.is_file():
            return False
        has_other_names = real.stat().st_nlink > 1
    except OSError:
        return False  # Nor can it be read.
    return (
        has_other_names
        or real.suffix != ".md"
        or real.is_relative_to(real_path(notes_folder(workdir)))
        or _leads_away(real, workdir)
    )


def _leads_away(path: Path, workdir: Path) -> bool:
    """A cloned repository can bring a link to a key, or to a hidden file such as `.env`."""
    real, root = real_path(path), real_path(workdir)
    return not real.is_relative_to(root) or any(n[0] == "." for n in real.relative_to(root).parts)


def note_stamps(workdir: Path) -> dict[str, tuple[float, int]]:
    """When each note was last changed, and its size, by its name."""
    stamps: dict[str, tuple[float, int]] = {}
    if _leads_away(folder := notes_folder(workdir), workdir):
        return stamps
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".md") and not entry.name.startswith("."):
                stamps[entry.name] = 0, 0
                with contextlib.suppress(OSError):
                    stamps[entry.name] = entry.stat().st_mtime, entry.stat().st_size
    return stamps


def read_start(file: Path, workdir: Path) -> str:
    """As much of a file as a turn can use. One that is not there is empty."""
    try:
        if file.exists() and _leads_away(file, workdir):
            raise UnreadableError("is a link out of the project or to a hidden file. Use a copy.")
        if file.exists() and not file.is_file():
            raise UnreadableError("is not an ordinary file. Move it away.")
        with open(file, encoding="utf-8-sig", opener=_open_without_waiting) as text:
            return clipped(text.read(_LONGEST_FILE + 1), _LONGEST_FILE).strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeError as error:
        raise UnreadableError("is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}.") from error


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def _persona(workdir: Path) -> Path:
    return workdir / "clawchat/agent.md"


def _note_names(workdir: Path) -> list[str]:
    """In the order in which they get room: `owner.md`, then the newest.

    Names, not paths: thousands of those keep the garbage collector, and so the loop, busy.
    """
    stamps = note_stamps(workdir)
    return sorted(stamps, key=lambda name: (name == "owner.md", stamps[name]), reverse=True)


def _read_notes(workdir: Path, log: logging.Logger) -> tuple[str, ...]:
    notes, room = _note_names(workdir), _ALL_NOTES
    texts: dict[str, str] = {}
    for note in notes[:_MOST_NOTES]:
        if len(text := _text_or_problem(notes_folder(workdir) / note, workdir, log)) <= room:
            texts[note] = text
            room -= len(text)
    # By name, so that merely saving a note again does not change the instructions.
    shown = [quoted({"note": well_formed(note), "text": texts[note]}) for note in sorted(texts)]
    if left_out := [note for note in notes if note not in texts]:
        names = well_formed(json.dumps(left_out[:_MOST_NAMED], ensure_ascii=False))
        shown.append(
            f"(Notes left out for lack of room: {len(left_out)}. The newest are {names}."
            " Read them if you need them, and merge or shorten your notes.)"
        )
    return tuple(shown)


def _text_or_problem(file: Path, workdir: Path, log: logging.Logger) -> str:
    try:
        return read_start(file, workdir)
    except UnreadableError as error:
        log.warning("%s %s", file, error)
        return f"(This file could not be read: it {error})"
