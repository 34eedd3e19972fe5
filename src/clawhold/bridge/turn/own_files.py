"""The persona and the notes, which the agent and its owner keep in the workdir."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

from clawhold.hosts.host import Role

_LONGEST_FILE = 16_000


@dataclass(frozen=True)
class OwnFiles:
    """Their texts. Only the persona is for guests' eyes too."""

    persona: str
    notes: list[str]


def own_files(workdir: Path) -> tuple[Path, list[Path]]:
    """The persona, and the notes."""
    return workdir / "clawchat/agent.md", sorted(notes_folder(workdir).glob("*.md"))


def notes_folder(workdir: Path) -> Path:
    return workdir / "clawchat/memory"


def hide_notes_from_git(workdir: Path) -> None:
    """Make the folder, if there is one, ignore itself. A `.gitignore` of the owner's stays."""
    with contextlib.suppress(OSError), (notes_folder(workdir) / ".gitignore").open("x") as file:
        file.write("*\n")


def read_own_files(workdir: Path, role: Role, log: logging.Logger) -> OwnFiles:
    persona, notes = own_files(workdir)
    return OwnFiles(_read(persona, log), [_read(file, log) for file in notes if role == "owner"])


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… (cut here)"


def _read(file: Path, log: logging.Logger) -> str:
    try:
        return clipped(file.read_text("utf-8-sig").strip(), _LONGEST_FILE)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, UnicodeError) as error:
        log.warning("cannot read %s (%s); save it as UTF-8 text", file, type(error).__name__)
        return f"(The file {file.name} could not be read. It must be saved as UTF-8 text.)"
