"""Running in the background: a systemd user unit, or on macOS a launchd agent."""

import os
import plistlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import platformdirs

from clawhold.daemon import supervision
from clawhold.errors import SetupError
from clawhold.hosts.process.keeper import MARKER
from clawhold.hosts.program import ProgramHost

_PATHS = (
    *("CLAWHOLD_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"),
    *("PIP_CERT", "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO", "DENO_CERT", "NIX_SSL_CERT_FILE"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"),
)
_SETTINGS = ("NODE_USE_SYSTEM_CA", "CLAUDE_CODE_CERT_STORE", "UV_NATIVE_TLS", "TZ")
_RECORDED = (*_PATHS, *_SETTINGS)
"""What the service's file carries over from the shell. None of it is a secret."""
_ENDS_WITHIN = 20
"""Seconds for the bridge to end its turns and send its last words."""
_LABEL_IS_FREE_WITHIN = 10
_LABEL_IS_BUSY = (5, 37)
"""`bootstrap`'s exit codes while launchd is still unloading: EIO and EALREADY."""
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


@dataclass(frozen=True)
class Launch:
    """How the service starts the bridge."""

    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str]

    @classmethod
    def like_this_shell(cls, arguments: Sequence[str]) -> "Launch":
        named = {name: os.path.expanduser(os.getenv(name, "")) for name in _PATHS}
        paths = {name: str(Path(path).absolute()) for name, path in named.items() if path}
        search = dict.fromkeys(str(Path(folder).absolute()) for folder in os.get_exec_path())
        settings = {name: os.environ[name] for name in _SETTINGS if name in os.environ}
        variables = {"PATH": os.pathsep.join(search), **paths, **settings}
        return cls([sys.executable, "-P", "-m", "clawhold", *arguments], Path.cwd(), variables)


def variables_left_out(hosts: Sequence[ProgramHost], env_file: Path) -> list[str]:
    """The names of what this shell has set, a host may need, and the service will not get."""
    prefixes = tuple(prefix for host in hosts for prefix in host.variables())
    given = {*_RECORDED, *supervision.read_variables(env_file)}
    return sorted(
        name
        for name in os.environ
        if name not in given and (name.startswith(prefixes) or name.upper() in _PROXIES)
    )


class Manager(Protocol):
    """The system's service manager, as far as one agent's service needs it."""

    file: Path
    env_file: Path
    afterword: str

    def text(self, launch: Launch) -> str: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def restart_command(self) -> list[str]: ...

    def status_command(self) -> list[str]: ...

    def logs_command(self, *, follow: bool) -> list[str]: ...


class Systemd(Manager):
    """A user unit, on Linux."""

    afterword = "To keep it running while you are logged out: loginctl enable-linger"

    def __init__(self, name: str, state: Path) -> None:
        self._unit = supervision.unit_name(name)
        self.env_file = supervision.env_file(name, state)
        self.file = platformdirs.user_config_path("systemd") / "user" / self._unit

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
            f"EnvironmentFile=-{_bare(self.env_file)}",
            "Restart=always",
            "RestartSec=5",
            f"RestartPreventExitStatus={supervision.EXIT_PAIRING_LOST}",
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
        for order in (["daemon-reload"], ["enable", self._unit], ["restart", self._unit]):
            _must("systemctl", "--user", *order)

    def stop(self) -> None:
        _must("systemctl", "--user", "disable", "--now", self._unit)

    def restart_command(self) -> list[str]:
        return ["systemctl", "--user", "restart", self._unit]

    def status_command(self) -> list[str]:
        return ["systemctl", "--user", "--no-pager", "status", self._unit]

    def logs_command(self, *, follow: bool) -> list[str]:
        argv = ["journalctl", "--user", "--no-pager", "--lines=200", f"--unit={self._unit}"]
        return [*argv, "--follow"] if follow else argv


class Launchd(Manager):
    """A launch agent, on macOS."""

    afterword = ""

    def __init__(self, name: str, state: Path) -> None:
        self._label = f"clawhold.{name}"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._label}"
        self.env_file = supervision.env_file(name, state)
        self._log = state / f"{name}.log"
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

    def stop(self) -> None:
        """`bootout` returns at once, while the job may take a while to end."""
        run_tool(["launchctl", "bootout", self._target], capture=True)
        if all(self._is_loaded() for _ in _attempts(2 * _ENDS_WITHIN)):
            raise SetupError(f"launchd has not unloaded {self._target}. Try again in a minute.")

    def _is_loaded(self) -> bool:
        return run_tool(self.status_command(), capture=True).returncode == 0

    def restart_command(self) -> list[str]:
        return ["launchctl", "kickstart", "-k", self._target]

    def status_command(self) -> list[str]:
        return ["launchctl", "print", self._target]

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
        raise _failure(result)


def _failure(result: subprocess.CompletedProcess[str]) -> SetupError:
    return SetupError(
        f"`{' '.join(result.args)}` failed: {result.stderr.strip()}\nA user service needs a login"
        " session of your own: log in directly, without su or sudo, and try again."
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
