"""`config.toml` and the flags that override it, and the host that they name."""

import dataclasses
import difflib
import os
import shlex
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from clawhold.bridge.options import Options
from clawhold.daemon.home import Home
from clawhold.errors import SetupError
from clawhold.hosts.acp import AcpHost
from clawhold.hosts.claude import ClaudeHost
from clawhold.hosts.codex import CodexHost
from clawhold.hosts.command import CommandHost
from clawhold.hosts.program import ProgramHost
from clawhold.lenient import as_object

_CODING_AGENTS = {"claude": ClaudeHost, "codex": CodexHost}
_ABOUT_THE_HOST = ("command", "unstoppable", "unconfined_guests")
_PLATFORMS = {"claude": "claudecode", "codex": "codex"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The options, and the host that the command line makes for them."""

    host: Literal["claude", "codex", "acp", "command"] | None = None
    command: Sequence[str] = ()
    unstoppable: bool = False

    def host_kind(self) -> str:
        if self.host:
            return self.host
        if self.command:
            raise SetupError("Say what kind of program that is: add --host command or --host acp.")
        if found := next(filter(shutil.which, _CODING_AGENTS), None):
            return found
        raise SetupError(
            "Neither claude nor codex is on PATH. Install one of them, or name another program:"
            " --host command -- PROGRAM"
        )

    def make_host(self) -> ProgramHost:
        kind = self.host_kind()
        if self.unstoppable and kind != "command":
            raise SetupError("Only --host command can be declared unstoppable.")
        if kind in _CODING_AGENTS:
            if len(self.command) > 1:
                raise SetupError(f"--host {kind} takes only the program's path, and no arguments.")
            return _CODING_AGENTS[kind](*self.command)
        if not self.command:
            raise SetupError(f"--host {kind} needs a program: --host {kind} -- PROGRAM [ARGUMENTS]")
        if kind == "command":
            return CommandHost(self.command, stoppable=not self.unstoppable)
        return AcpHost(self.command)

    def other_hosts(self) -> list[ProgramHost]:
        """What `/model` may change to. Nothing is looked for until the owner sends that."""
        kind = self.host_kind()
        if kind not in _CODING_AGENTS:
            return []
        return [make() for other, make in _CODING_AGENTS.items() if other != kind]


_TYPES: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(Config)}


def load_config(home: Home, flags: Mapping[str, Any]) -> Config:
    values: dict[str, Any] = {}
    for layer in (*map(read_file, home.configs), flags):
        if "host" in layer and values.get("host", layer["host"]) != layer["host"]:
            values = {k: v for k, v in values.items() if k not in _ABOUT_THE_HOST}
        values |= layer
    return Config(**values)


def platform_label(home: Home, flags: Mapping[str, Any]) -> str | None:
    """What the app should call this agent's host. None if the host is not known yet."""
    try:
        return _PLATFORMS.get(load_config(home, flags).host_kind(), "clawhold")
    except SetupError:
        return None


def read_file(file: Path) -> dict[str, Any]:
    try:
        if file.is_fifo():  # Reading one would wait for ever.
            raise SetupError(f"{file} is a pipe and not a file. Remove it.")
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeError:
        raise SetupError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise SetupError(
            f"{file} is not valid TOML: {error}. Text needs straight quotes around it, and single"
            " ones if it holds a backslash; true and false are in lower case."
        ) from error
    for key, value in as_object(table.get("projects")).items():
        if key.replace("-", "_") in _TYPES and not _folder(file, str(value)).is_dir():
            raise SetupError(f"{file} has {key} among its projects. Move it above [projects].")
    return dict(_read_entry(file, key, value) for key, value in table.items())


def _folder(file: Path, written: str) -> Path:
    return file.parent / os.path.expanduser(written)


def _with_home(word: str) -> str:
    """Expand `~` as a shell would, unless no such file is here: it may be meant for `ssh`."""
    expanded = os.path.expanduser(word)
    return expanded if os.path.lexists(expanded) else word


def _read_entry(file: Path, key: str, value: object) -> tuple[str, Any]:
    name = key.replace("-", "_")
    if name not in _TYPES:
        likely = difflib.get_close_matches(name.lower(), _TYPES, n=1)
        hint = f"Did you mean {likely[0]!r}?" if likely else f"The keys are: {', '.join(_TYPES)}."
        raise SetupError(f"{file} has an unknown key {key!r}. {hint}")

    def folder(_: type, written: str) -> Path:
        if not written:
            raise ValueError("Name a folder, or leave the key out")
        return _folder(file, written)

    kind = _TYPES[name]
    if name == "voice_model" and isinstance(value, str) and value.startswith("."):
        value = str(_folder(file, value).absolute())
    try:
        if isinstance(value, str) and kind == Sequence[str]:
            value = list(map(_with_home, shlex.split(value)))
        elif isinstance(value, list) and kind == Sequence[str]:
            value = [_with_home(word) if isinstance(word, str) else word for word in value]
        return name, msgspec.convert(value, kind, strict=False, dec_hook=folder)
    except (ValueError, RuntimeError) as error:
        fix = _how_to_write(kind) or error
        raise SetupError(f"{file} has a wrong value for {key}: {value!r}. {fix}.") from error


def _how_to_write(kind: Any) -> str | None:
    if literal := next((t for t in (kind, *get_args(kind)) if get_origin(t) is Literal), None):
        return f"Use one of: {', '.join(get_args(literal))}"
    return {bool: "Use true or false", float: "Use a number of seconds"}.get(kind)
