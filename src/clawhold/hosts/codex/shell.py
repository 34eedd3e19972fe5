"""What the shell of Codex's commands has."""

import contextlib
import os
import pwd
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from clawhold.hosts.codex.guests import codex_home
from clawhold.hosts.policy import real_path
from clawhold.hosts.shell import Shell, exports, find_shell
from clawhold.lenient import Json, as_object

_FIXED = {"TERM": "dumb", "NO_COLOR": "1"} | dict.fromkeys(("LANG", "LC_ALL"), "C.UTF-8")
_NOT_FROM_FILE = ("CODEX_", "CLAWCHAT_")
_OWN_PROGRAMS = ("", "../codex-*/vendor/*/", "node_modules/@openai/codex-*/vendor/*/")
"""From its package to the folder that holds `codex-path`, in each way of installing it."""


def agents_shell(program: str, env: Mapping[str, str], configs: Sequence[Json]) -> Shell:
    """It is the account's shell, whatever SHELL says, with the variables of a login.

    `configs` go from the weakest to the strongest.
    """
    from dotenv import dotenv_values

    in_file = dotenv_values(codex_home(env) / ".env")
    env = {**env, **{k: v for k, v in in_file.items() if v and not k.startswith(_NOT_FROM_FILE)}}
    package = real_path(Path(program)).parent.parent
    own = [path for way in _OWN_PROGRAMS for path in package.glob(f"{way}codex-path")]
    set_up = [f'PATH={shlex.quote(str(folder))}:"$PATH"' for folder in own[:1]]
    # A login may replace PATH, which should take no program away from a task.
    set_up.append(f'PATH="$PATH":{shlex.quote(env.get("PATH", os.defpath))}')
    set_up += exports(_FIXED)
    for config in configs:
        set_up += exports(as_object(as_object(config.get("shell_environment_policy")).get("set")))
    return Shell(find_shell(env, _accounts_shell()), env, "variables", set_up)


def _accounts_shell() -> str | None:
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(os.getuid()).pw_shell
    return None
