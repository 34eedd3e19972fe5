"""What the shell of Claude Code's Bash tool has."""

import os
import shlex
from collections.abc import Mapping

from clawhold.hosts.claude.sandbox import native_binary
from clawhold.hosts.claude.settings import config_folder
from clawhold.hosts.shell import Shell, exports, find_shell, kind_of

_PLAIN_PATTERNS = {
    "bash": "shopt -u extglob failglob",
    "zsh": "unsetopt extendedglob bareglobqual braceccl magicequalsubst rcquotes equals",
}


def agents_shell(
    program: str, env: Mapping[str, str], from_settings: Mapping[str, str], session: str
) -> Shell:
    """It has the owner's functions and aliases, but keeps the PATH that it was started with."""
    given = {**env, **from_settings}
    shell = find_shell(given, given.get("CLAUDE_CODE_SHELL"), given.get("SHELL"), "zsh")
    fixed = {"PATH": given.get("PATH", os.defpath), "GIT_EDITOR": "true"}
    set_up = exports({**fixed, **from_settings})
    set_up.append(_PLAIN_PATTERNS.get(kind_of(shell), ""))
    if binary := native_binary(program):
        set_up.append(f'command -v rg || rg() (exec -a rg {shlex.quote(str(binary))} "$@")')
    from_hooks = sorted((config_folder(env) / "session-env" / session).glob("*.sh"))
    files = filter(None, [given.get("CLAUDE_ENV_FILE"), *map(str, from_hooks)])
    return Shell(shell, env, "everything", [*set_up, *(f". {shlex.quote(f)}" for f in files)])
