"""Running in the background: a systemd user unit, or on macOS a launchd agent."""

import contextlib
import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol
from xml.parsers.expat import ExpatError

import platformdirs

from clawhold.daemon import supervision
from clawhold.daemon.config import load_config
from clawhold.daemon.home import Home
from clawhold.daemon.variables import sort_variables
from clawhold.errors import SetupError
from clawhold.hosts.process.keeper import MARKER

_ENDS_WITHIN = 20
"""Seconds for the bridge to end its turns and send its last words."""
_LABEL_IS_FREE_WITHIN = 10
_LABEL_IS_BUSY = (5, 37)
"""`bootstrap`'s exit codes while launchd is still unloading: EIO and EALREADY."""
_GUARDED_BY_MACOS = (
    *("~/Documents", "~/Desktop", "~/Downloads"),
    *("~/Library/Mobile Documents", "~/Library/CloudStorage", "/Volumes"),
)


@dataclass(frozen=True)
class Launch:
    """How the service starts the bridge."""

    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str]

    @classmethod
    def like_this_shell(cls, arguments: Sequence[str]) -> "Launch":
        argv = [sys.executable, "-P", "-m", "clawhold", *arguments]
        return cls(argv, Path.cwd(), sort_variables(os.environ).recorded)


class Obstacle(NamedTuple):
    """Something about the system that would fail the service, and its fix."""

    text: str
    is_certain: bool


class Manager(Protocol):
    """The system's service manager, as far as one agent's service needs it."""

    name: str
    file: Path
    env_file: Path

    def text(self, launch: Launch) -> str: ...

    def start(self) -> None: ...

    def restart(self) -> None: ...

    def stop(self) -> None: ...

    def pid(self) -> int | None:
        """Of the service's bridge, while one runs."""

    def obstacles(self, agents: Sequence[Home]) -> Iterator[Obstacle]: ...

    def status_command(self) -> list[str]: ...

    def logs_command(self, lines: int, *, follow: bool) -> list[str]: ...


class Systemd(Manager):
    """A user unit, on Linux."""

    def __init__(self, name: str, state: Path) -> None:
        self.name = name
        self._unit = supervision.unit_name(name)
        self.env_file = supervision.env_file(name, state)
        self.file = platformdirs.user_config_path("systemd") / "user" / self._unit

    def text(self, launch: Launch) -> str:
        program, *arguments = launch.arguments
        # Variables are expanded in the arguments, but not in the program's path.
        words = [_quoted(program), *(_quoted(word).replace("$", "$$") for word in arguments)]
        variables = {**launch.variables, supervision.FOLDER_VARIABLE: launch.folder}
        lines = [
            "[Unit]",
            "Description=clawhold, a ClawChat bridge",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(words)}",
            "# Without its folder the bridge still starts, and can tell the owner.",
            f"WorkingDirectory=-{_bare(launch.folder)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            f"EnvironmentFile=-{_bare(self.env_file)}",
            "Restart=always",
            "RestartSec=5",
            f"RestartPreventExitStatus={supervision.EXIT_NEEDS_PERSON}",
            "# A tool that runs out of memory ends alone, and the bridge goes on.",
            "OOMPolicy=continue",
            "# The bridge gets the signal alone, and ends its turns in order.",
            "KillMode=mixed",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def start(self) -> None:
        _must("systemctl", "--user", "daemon-reload")
        _must("systemctl", "--user", "enable", self._unit)
        self.restart()

    def restart(self) -> None:
        _must("systemctl", "--user", "restart", self._unit)

    def stop(self) -> None:
        _must("systemctl", "--user", "disable", "--now", self._unit)

    def pid(self) -> int | None:
        question = ["systemctl", "--user", "show", "--property=MainPID", self._unit]
        return _number_in(_must(*question), r"MainPID=(\d+)")

    def obstacles(self, agents: Sequence[Home]) -> Iterator[Obstacle]:
        if not shutil.which("loginctl"):
            return
        question = ["loginctl", "show-user", str(os.getuid()), "--property=Linger"]
        if "Linger=yes" not in run_tool(question, capture=True).stdout:
            yield Obstacle(
                "The service ends when you log out, and after a reboot it waits for you to log in."
                " Run: loginctl enable-linger",
                is_certain=True,
            )

    def status_command(self) -> list[str]:
        return ["systemctl", "--user", "--no-pager", "status", self._unit]

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        argv = ["journalctl", "--user", "--no-pager", f"--lines={lines}", f"--unit={self._unit}"]
        return [*argv, "--follow"] if follow else argv


class Launchd(Manager):
    """A launch agent, on macOS."""

    def __init__(self, name: str, state: Path) -> None:
        self.name = name
        self._label = f"clawhold.{name}"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._label}"
        self.env_file = supervision.env_file(name, state)
        self._log = supervision.log_file(name, state)
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    def text(self, launch: Launch) -> str:
        description = {
            "Label": self._label,
            "ProgramArguments": list(launch.arguments),
            "WorkingDirectory": str(launch.folder),
            "EnvironmentVariables": {**launch.variables, supervision.LAUNCHD_VARIABLE: "0"},
            "KeepAlive": {"SuccessfulExit": False},
            "RunAtLoad": True,
            # Any other type has its processor time and its disk throttled, and so has each build.
            "ProcessType": "Interactive",
            "ExitTimeOut": _ENDS_WITHIN,
            "StandardErrorPath": str(self._log),
        }
        return plistlib.dumps(description).decode()

    def start(self) -> None:
        if supervision.is_under_launchd() and MARKER in os.environ and self._is_loaded():
            raise SetupError(
                "Unloading the service may end this very command, which runs in one of the agent's"
                " turns, and leave the service down. Run it in a terminal."
            )
        self.stop()
        bootstrap = ["launchctl", "bootstrap", self._domain, str(self.file)]
        for _ in _attempts(_LABEL_IS_FREE_WITHIN):
            if (result := run_tool(bootstrap, capture=True)).returncode not in _LABEL_IS_BUSY:
                break
        if result.returncode:
            raise _failure(result)

    def restart(self) -> None:
        if self._is_loaded():
            _must("launchctl", "kickstart", "-k", self._target)
        else:
            self.start()

    def stop(self) -> None:
        """`bootout` returns at once, while the job may take a while to end."""
        run_tool(["launchctl", "bootout", self._target], capture=True)
        if all(self._is_loaded() for _ in _attempts(2 * _ENDS_WITHIN)):
            raise SetupError(f"launchd has not unloaded {self._target}. Try again in a minute.")

    def _is_loaded(self) -> bool:
        return run_tool(self.status_command(), capture=True).returncode == 0

    def pid(self) -> int | None:
        return _number_in(run_tool(self.status_command(), capture=True).stdout, r"\bpid = (\d+)")

    def obstacles(self, agents: Sequence[Home]) -> Iterator[Obstacle]:
        """Whether the permission was given cannot be seen from here."""
        guarded = [Path(os.path.expanduser(each)).resolve() for each in _GUARDED_BY_MACOS]
        for folder in sorted({folder.resolve() for folder in self._folders(agents)}):
            if any(folder.is_relative_to(each) for each in guarded):
                yield Obstacle(
                    f"macOS guards {folder}, and a service cannot ask for access to it. Move the"
                    f" folder, say to ~/code, or give {Path(sys.executable).resolve()} Full Disk"
                    " Access in System Settings, under Privacy & Security.",
                    is_certain=False,
                )

    def _folders(self, agents: Sequence[Home]) -> Iterator[Path]:
        try:
            description = plistlib.loads(self.file.read_bytes())
            folder, argv = Path(description["WorkingDirectory"]), description["ProgramArguments"]
        except (ValueError, KeyError, ExpatError):
            raise SetupError(f"{self.file} is damaged. Install the service again.") from None
        yield folder
        pinned = {"workdir": Path(argv[argv.index("--workdir") + 1])} if "--workdir" in argv else {}
        for home in agents:
            with contextlib.suppress(SetupError):  # A wrong config is a finding of its own.
                config = load_config(home, pinned, folder)
                yield from (config.workdir, *config.projects.values())

    def status_command(self) -> list[str]:
        return ["launchctl", "print", self._target]

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        return ["tail", "-n", str(lines), *(["-F"] if follow else []), str(self._log)]


def manager(name: str, state: Path) -> Manager:
    return (Launchd if sys.platform == "darwin" else Systemd)(name, state)


def install(manager: Manager, launch: Launch) -> None:
    text = manager.text(launch)
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    manager.file.write_text(text, encoding="utf-8")
    try:
        manager.start()
    except SetupError as error:
        raise SetupError(f"{manager.file} is written, but did not start. {error}") from error


def run_tool(argv: Sequence[str], *, capture: bool = False) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(argv, capture_output=capture, text=True, check=False)
    except FileNotFoundError:
        raise SetupError(
            f"There is no {argv[0]} here. Start `clawhold run` from another supervisor instead."
        ) from None


def _must(*argv: str) -> str:
    if (result := run_tool(argv, capture=True)).returncode:
        raise _failure(result)
    return result.stdout


def _number_in(answer: str, pattern: str) -> int | None:
    found = re.search(pattern, answer)
    return (int(found[1]) or None) if found else None


def _failure(result: subprocess.CompletedProcess[str]) -> SetupError:
    return SetupError(
        f"`{' '.join(result.args)}` failed: {result.stderr.strip()}\nA user service needs a login"
        " session of your own: log in directly, without su or sudo. Where there is none, use"
        " `clawhold run`."
    )


def _attempts(seconds: float) -> Iterator[None]:
    """Yield at once, and then five times a second until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(0.2)
        yield


def _quoted(word: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda c: f"\\x{ord(c[0]):02x}", escaped) + '"'


def _bare(path: Path) -> str:
    """For the settings that take no quotes."""
    text = str(path)
    if not text.isprintable() or text.endswith((" ", "\\")):
        raise SetupError(
            f"A unit file cannot name the path {text!r}. Use a folder with a plainer name."
        )
    return text.replace("%", "%%")
