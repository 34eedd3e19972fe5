"""Where an agent's files are, and the lock that gives it one holder."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs

from clawhold.errors import SetupError

DEFAULT_AGENT = "default"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")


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
        self.configs = (config / "config.toml", config / "agents" / name / "config.toml")
        """The file for all agents, then the one for this agent, which wins."""

    def all_names(self) -> list[str]:
        """Every agent that has state here."""
        names = (database.parent.name for database in self.agents.glob("*/state.db"))
        return sorted(filter(_NAME.fullmatch, names))

    @property
    def flag(self) -> str:
        """What a command line needs in order to mean this agent."""
        return "" if self.name == DEFAULT_AGENT else f" --agent {self.name}"

    @contextlib.contextmanager
    def held(self, *, make_private: bool = True) -> Iterator[None]:
        lock = filelock.FileLock(self.folder / "lock", mode=0o600, blocking=False)
        try:
            if make_private:
                self.folder.mkdir(parents=True, exist_ok=True)
                self.folder.chmod(0o700)
            lock.acquire()
        except filelock.Timeout:
            raise SetupError(
                f"Another clawhold is already running as the agent {self.name!r}, and an agent can"
                " have only one holder. End that one first (it may be the service)."
            ) from None
        except OSError as error:
            raise SetupError(
                f"Cannot keep state in {self.folder}: {error.strerror}."
                " Set CLAWHOLD_HOME to a folder that you can write to."
            ) from error
        try:
            yield
        finally:
            lock.release()
