"""The persona and the notes, which the agent and its owner keep in the workdir."""

import contextlib
import json
import logging
import math
import os
from dataclasses import dataclass
from pathlib import Path

from clawhold.errors import ClawholdError
from clawhold.hosts.host import Role
from clawhold.lenient import well_formed
from clawhold.protocol.clipping import clipped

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
    with contextlib.suppress(OSError), (notes_folder(workdir) / ".gitignore").open("x") as file:
        file.write("*\n")


def read_own_files(workdir: Path, role: Role, log: logging.Logger) -> OwnFiles:
    """This waits for the disk, so call it in a thread."""
    if role == "owner":
        return OwnFiles(_text_or_problem(_persona(workdir), log), _read_notes(workdir, log))
    if is_persona_private(workdir):
        log.warning("guests get no persona: %s is a link to a private file", _persona(workdir))
        return OwnFiles()
    return OwnFiles(_text_or_problem(_persona(workdir), log))


def is_persona_private(workdir: Path) -> bool:
    """Whether it is a link to anything but a visible Markdown file in the workdir that is no note.

    A cloned repository can bring such a link along, and guests can have the persona read out.
    """
    real, root = Path(os.path.realpath(_persona(workdir))), Path(os.path.realpath(workdir))
    try:
        if not real.is_file():
            return False
        has_other_names = real.stat().st_nlink > 1
    except OSError:
        return False  # Nor can it be read.
    return (
        has_other_names
        or real.suffix != ".md"
        or not real.is_relative_to(root)
        or real.is_relative_to(os.path.realpath(notes_folder(workdir)))
        or any(part.startswith(".") for part in real.relative_to(root).parts)
    )


def read_start(file: Path) -> str:
    """As much of a file as a turn can use. One that is not there is empty."""
    try:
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
    changed_at: dict[str, float] = {}
    with contextlib.suppress(OSError), os.scandir(notes_folder(workdir)) as entries:
        for entry in entries:
            if entry.name.endswith(".md"):
                changed_at[entry.name] = 0
                with contextlib.suppress(OSError):
                    is_first = entry.name == "owner.md"
                    changed_at[entry.name] = math.inf if is_first else entry.stat().st_mtime
    return sorted(changed_at, key=changed_at.__getitem__, reverse=True)


def _read_notes(workdir: Path, log: logging.Logger) -> tuple[str, ...]:
    notes, room = _note_names(workdir), _ALL_NOTES
    texts: dict[str, str] = {}
    for note in notes[:_MOST_NOTES]:
        if len(text := _text_or_problem(notes_folder(workdir) / note, log)) <= room:
            texts[note] = text
            room -= len(text)
    # By name, so that merely saving a note again does not change the instructions.
    shown = [texts[note] for note in sorted(texts)]
    if left_out := [note for note in notes if note not in texts]:
        names = well_formed(json.dumps(left_out[:_MOST_NAMED], ensure_ascii=False))
        shown.append(
            f"(Notes left out for lack of room: {len(left_out)}. The newest are {names}."
            " Read them if you need them, and merge or shorten your notes.)"
        )
    return tuple(shown)


def _text_or_problem(file: Path, log: logging.Logger) -> str:
    try:
        return read_start(file)
    except UnreadableError as error:
        log.warning("%s %s", file, error)
        name = well_formed(file.name)
        return f"(The file {name} could not be read. It must be saved as UTF-8 text.)"
