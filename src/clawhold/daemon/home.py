"""Where an agent's files are, and the lock that gives it one holder."""

import contextlib
import logging
import os
import re
import secrets
import socket
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import platformdirs

from clawhold.errors import HeldError, SetupError

DEFAULT_AGENT = "default"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_JOURNALS = ("state.db-wal", "state.db-shm", "state.db-journal")


def _is_plain_file(path: Path) -> bool:
    """Looks only once, for a running bridge may make or remove the file at any moment."""
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except FileNotFoundError:
        return True


_KINDS: dict[str, Callable[[Path], bool]] = {
    "lock": _is_plain_file,
    **dict.fromkeys(_JOURNALS, _is_plain_file),
    **dict.fromkeys(["control.sock", "tools.sock"], Path.is_socket),
    **dict.fromkeys(["attachments", "claude-guests", "codex-guests", "codex-shells"], Path.is_dir),
}
"""What clawhold makes anew in an agent's folder when it is missing, and what each must be."""


class Home:
    """The paths of one agent's config and state."""

    def __init__(self, name: str = DEFAULT_AGENT, root: Path | None = None) -> None:
        if not _NAME.fullmatch(name):
            raise SetupError(
                f"{name!r} cannot name an agent. Use up to 40 of A-Z, 0-9, - and _, with a letter"
                " or digit first."
            )
        if not root and (named := os.environ.get("CLAWHOLD_HOME")):
            root = Path(named)
        self.root = root = Path(os.path.expanduser(root)).absolute() if root else None
        config = root or platformdirs.user_config_path("clawhold")
        self.name = name
        self.agents = (root or platformdirs.user_state_path("clawhold")) / "agents"
        self.folder = self.agents / name
        self.database = self.folder / "state.db"
        self.control = self.folder / "control.sock"
        self.unasked_agents = self.folder / "acp-unasked.json"
        self.configs = (config / "config.toml", config / "agents" / name / "config.toml")
        """The file for all agents, then the one for this agent, which wins."""

    def all_names(self) -> list[str]:
        """Every agent that has state here."""
        names = (
            database.parent.name
            for database in self.agents.glob("*/state.db")
            if database.is_file()
        )
        return sorted(filter(_NAME.fullmatch, names))

    @property
    def flag(self) -> str:
        """What a command line needs in order to mean this agent."""
        return "" if self.name == DEFAULT_AGENT else f" --agent {self.name}"

    @property
    def place(self) -> str:
        """Differs for a copy of the state, on this machine or on another."""
        return f"{socket.gethostname()} {self.folder.resolve()} {self.database.stat().st_ino}"

    def clear_way_to_database(self) -> None:
        """SQLite would wait for ever on a pipe that has a journal's name."""
        self._move_strays_aside(*_JOURNALS)

    def _move_strays_aside(self, *names: str) -> None:
        for name in names:
            path = self.folder / name
            if os.path.lexists(path) and not _KINDS[name](path):
                aside = path.rename(path.with_name(f"stray-{secrets.token_hex(3)}-{name}"))
                logging.getLogger("clawhold").warning(
                    "%s was in the way; it is now %s", path, aside
                )

    @contextlib.contextmanager
    def held(self, *, make_private: bool = True) -> Iterator[None]:
        lock = filelock.FileLock(self.folder / "lock", mode=0o600, blocking=False)
        try:
            if make_private:
                self.folder.mkdir(parents=True, exist_ok=True)
                self.folder.chmod(0o700)
            self._move_strays_aside("lock")
            lock.acquire()
        except filelock.Timeout:
            raise HeldError(
                f"Another clawhold is already running as the agent {self.name!r}, and an agent can"
                " have only one holder. End that one first (it may be the service)."
            ) from None
        except OSError as error:
            raise SetupError(
                f"Cannot keep state in {self.folder}: {error.strerror} ({error.filename})."
                " Move that away, or set CLAWHOLD_HOME to a folder that you can write to."
            ) from error
        try:
            self._move_strays_aside(*_KINDS)
            yield
        finally:
            lock.release()
