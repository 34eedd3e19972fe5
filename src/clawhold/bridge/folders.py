"""A folder as the owner reads it in the chat."""

from pathlib import Path

from clawhold.protocol.outgoing import code_span

_LONGEST = 200


def from_home(path: Path) -> str:
    """With `~` for the home folder."""
    home = Path.home()
    return str(Path("~", path.relative_to(home)) if path.is_relative_to(home) else path)


def show_folder(folder: Path) -> str:
    return code_span(from_home(folder), _LONGEST)
