"""Running in the background: a systemd user unit, or on macOS a launchd agent."""

import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import platformdirs

from clawhold.errors import SetupError
from clawhold.hosts.program import ProgramHost

EXIT_PAIRING_LOST = 78
"""`EX_CONFIG`. Restarting cannot help, so the service is told not to."""

_RECORDED = (
    *("CLAWHOLD_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
"""Paths, so none of them is a secret."""
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


@dataclass(frozen=True)
class Launch:
    """How the service starts the bridge."""

    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str]

    @classmethod
    def like_this_shell(cls, arguments: Sequence[str]) -> "Launch":
        named = {name: os.path.expanduser(os.getenv(name, "")) for name in _RECORDED}
        paths = {name: str(Path(path).absolute()) for name, path in named.items() if path}
        search = dict.fromkeys(str(Path(folder).absolute()) for folder in os.get_exec_path())
        variables = {"PATH": os.pathsep.join(search), **paths}
        return cls([sys.executable, "-P", "-m", "clawhold", *arguments], Path.cwd(), variables)


def variables_left_out(hosts: Sequence[ProgramHost]) -> list[str]:
    """The names of what this shell has set, a host may need, and the service will not get."""
    prefixes = tuple(prefix for host in hosts for prefix in host.variables())
    return sorted(
        name
        for name in os.environ
        if name not in _RECORDED and (name.startswith(prefixes) or name.upper() in _PROXIES)
    )


class Manager(Protocol):
    """The system's service manager, as far as one agent's service needs it."""

    file: Path
    how_to_add_variables: str
    afterword: str

    def text(self, launch: Launch) -> str: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def status_command(self) -> list[str]: ...

    def logs_command(self, *, follow: bool) -> list[str]: ...


class Systemd(Manager):
    """A user unit, on Linux."""

    afterword = "To keep it running while you are logged out: loginctl enable-linger"

    def __init__(self, name: str, state: Path) -> None:
        self._unit = f"clawhold-{name}.service"
        self._secrets = state / f"{name}.env"
        self.file = platformdirs.user_config_path("systemd") / "user" / self._unit
        self.how_to_add_variables = f"Put NAME=value lines into {self._secrets}, with mode 600."

    def text(self, launch: Launch) -> str:
        program, *arguments = launch.arguments
        # Variables are expanded in the arguments, but not in the program's path.
        words = [_quoted(program), *(_quoted(word).replace("$", "$$") for word in arguments)]
        variables = (f"Environment={_quoted(f'{k}={v}')}" for k, v in launch.variables.items())
        lines = [
            "[Unit]",
            "Description=clawhold, a ClawChat bridge",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(words)}",
            f"WorkingDirectory={_bare(launch.folder)}",
            *variables,
            f"EnvironmentFile=-{_bare(self._secrets)}",
            "Restart=on-failure",
            "RestartSec=5",
            f"RestartPreventExitStatus={EXIT_PAIRING_LOST}",
            "# The bridge gets the signal alone, and ends its turns in order.",
            "KillMode=mixed",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def start(self) -> None:
        for order in (["daemon-reload"], ["enable", self._unit], ["restart", self._unit]):
            _must("systemctl", "--user", *order)

    def stop(self) -> None:
        _must("systemctl", "--user", "disable", "--now", self._unit)

    def status_command(self) -> list[str]:
        return ["systemctl", "--user", "--no-pager", "status", self._unit]

    def logs_command(self, *, follow: bool) -> list[str]:
        argv = ["journalctl", "--user", "--no-pager", "--lines=200", f"--unit={self._unit}"]
        return [*argv, "--follow"] if follow else argv


class Launchd(Manager):
    """A launch agent, on macOS."""

    afterword = ""
    how_to_add_variables = "Set each with: launchctl setenv NAME value"

    def __init__(self, name: str, state: Path) -> None:
        self._label = f"clawhold.{name}"
        self._domain = f"gui/{os.getuid()}"
        self._log = state / f"{name}.log"
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    def text(self, launch: Launch) -> str:
        description = {
            "Label": self._label,
            "ProgramArguments": list(launch.arguments),
            "WorkingDirectory": str(launch.folder),
            # launchd can only tell success from failure, so a lost pairing must look like success.
            "EnvironmentVariables": {**launch.variables, "CLAWHOLD_LOST_PAIRING_EXIT": "0"},
            "KeepAlive": {"SuccessfulExit": False},
            "RunAtLoad": True,
            "StandardErrorPath": str(self._log),
        }
        return plistlib.dumps(description).decode()

    def start(self) -> None:
        self.stop()
        _must("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        run_tool(["launchctl", "bootout", f"{self._domain}/{self._label}"], capture=True)

    def status_command(self) -> list[str]:
        return ["launchctl", "print", f"{self._domain}/{self._label}"]

    def logs_command(self, *, follow: bool) -> list[str]:
        return ["tail", "-n", "200", *(["-F"] if follow else []), str(self._log)]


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


def _must(*argv: str) -> None:
    if (result := run_tool(argv, capture=True)).returncode:
        raise SetupError(
            f"`{' '.join(argv)}` failed: {result.stderr.strip()}\nA user service needs a login"
            " session of your own: log in directly, without su or sudo, and try again."
        )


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
