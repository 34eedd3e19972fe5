"""The shell that a host gives its agent, described so that clawhold can start one like it."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_HIDE_TOKENS = {"bash": 'unset "${!CLAWCHAT_@}"', "zsh": "unset -m 'CLAWCHAT_*'"}
"""They are not inherited, but a start-up file or a host's settings may set them."""
_READ_RC = {"bash": ". ~/.bashrc", "zsh": '. "${ZDOTDIR:-$HOME}/.zshrc"'}
_PRINT_DEFINITIONS = {
    "bash": "shopt -p; declare -f; alias -p; echo shopt -s expand_aliases",
    "zsh": r"printf 'setopt %s\n' $(setopt); typeset -f; alias -L",
}
_OF_ONE_PROCESS = "PWD OLDPWD SHLVL CLAWHOLD_TURN"


@dataclass(frozen=True)
class Shell:
    """Which shell, and what it is given before a command."""

    program: str
    env: Mapping[str, str]
    from_profile: Literal["nothing", "variables", "everything"] = "nothing"
    """What it takes from the owner's start-up files. The last adds functions and aliases."""
    set_up: Sequence[str] = ()
    """Lines of shell that come after those files."""

    @property
    def kind(self) -> str:
        return kind_of(self.program)

    def profile_reader(self) -> list[str] | None:
        """A login shell that prints what is taken from it, as a script between two NULs.

        The command does not run in that shell, whose files may change folder, exit or `exec`.
        """
        if self.from_profile == "nothing" or not self.kind:
            return None
        more = _PRINT_DEFINITIONS[self.kind] if self.from_profile == "everything" else ":"
        printing = rf"unset {_OF_ONE_PROCESS}; printf '\0'; export -p; {more}; printf '\0'"
        return [self.program, "-l", "-c", f"{_READ_RC[self.kind]}; {printing}"]

    def script(self, command: str, printed_profile: str = "") -> str:
        """Each part has an `eval` of its own, so that a fault in one spoils no other."""
        profile = printed_profile.split("\0")[-2:-1] if printed_profile.count("\0") > 1 else []
        parts = filter(None, [*profile, *self.set_up, _HIDE_TOKENS.get(self.kind)])
        lines = [f"eval {shlex.quote(part)} >/dev/null 2>&1" for part in parts]
        # Given an empty pipe, a program such as `rg` would search that and not the folder.
        return "\n".join(["exec </dev/null", *lines, f"eval {shlex.quote(command)}"])


def find_shell(env: Mapping[str, str], *wanted: str | None) -> str:
    """The first of these that is an installed bash or zsh. Failing that, bash or `sh`."""
    names = (name for name in (*wanted, "bash", "/bin/bash") if name and kind_of(name))
    found = filter(None, (shutil.which(name, path=env.get("PATH")) for name in names))
    return str(Path(next(found, "/bin/sh")).absolute())


def exports(variables: Mapping[str, object]) -> list[str]:
    return [
        f"export {name}={shlex.quote(str(value))}"
        for name, value in variables.items()
        if name.isascii() and name.isidentifier() and not name.startswith("CLAWCHAT_")
    ]


def kind_of(program: str) -> str:
    """Empty for any shell but bash and zsh."""
    return next((kind for kind in _READ_RC if kind in Path(program).name), "")
