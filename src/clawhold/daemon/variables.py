"""Which of a shell's variables a service gets, and how.

Any variable may be one that the agent's work needs, so none is dropped unnamed, except those that
only describe the login or the terminal. Any may also be a secret, so the service's file takes only
what is known to be none: paths, plain addresses, and the settings listed here.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from clawhold.errors import SetupError

_OF_THE_SESSION = """
    _ __* _CE_* _OLD_* _P9K_* HOME USER USERNAME LOGNAME SHELL PWD OLDPWD SHLVL HOSTNAME MAIL TMPDIR
    MOTD_SHOWN SUDO_* PS[0-4] PROMPT PROMPT_COMMAND HIST*SIZE HISTFILE HISTCONTROL HISTTIMEFORMAT
    COLUMNS LINES *COLOR *COLORS COLORTERM COLORFGBG LESS* PAGER *_PAGER EDITOR VISUAL *_EDITOR
    BROWSER MANPATH INFOPATH FPATH ZSH ZSH_* STARSHIP_* ATUIN_* DIRENV_* WINDOWID WINDOWPATH
    TERM TERM_* TERMINFO* TERMINAL_* LC_TERMINAL* TMUX* STY WINDOW ITERM_* KITTY_* WEZTERM_*
    ALACRITTY_* GHOSTTY_* KONSOLE_* VTE_* WT_* VSCODE_* SSH_ASKPASS* GPG_TTY
    SSH_TTY SSH_CLIENT SSH_CONNECTION SSH_AGENT_* GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
    DISPLAY WAYLAND_* XAUTHORITY XMODIFIERS DBUS_* DESKTOP_* SESSION_MANAGER GDM* GNOME_* GTK* KDE_*
    QT_* XCURSOR_* XDG_SESSION_* XDG_SEAT* XDG_VTNR XDG_RUNTIME_DIR XDG_CURRENT_DESKTOP XDG_MENU_*
    INVOCATION_ID JOURNAL_STREAM MANAGERPID SYSTEMD_* MEMORY_PRESSURE_* WSL_INTEROP WSLENV
    XPC_* COMMAND_MODE SECURITYSESSIONID LaunchInstanceID CLAUDECODE CLAUDE_CODE_ENTRYPOINT
    CLAWCHAT_* CLAWHOLD_*
""".split()  # noqa: SIM905
_PATHS = """
    CLAWHOLD_HOME CLAUDE_CONFIG_DIR CODEX_HOME XDG_*_HOME SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE
    NODE_EXTRA_CA_CERTS CODEX_CA_CERTIFICATE GIT_SSL_CAINFO GIT_SSL_CAPATH PIP_CERT DENO_CERT
    NPM_CONFIG_CAFILE CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE CLAUDE_CODE_CLIENT_CERT
    CLAUDE_CODE_CLIENT_KEY GOPATH GOBIN CARGO_HOME PNPM_HOME
""".split()  # noqa: SIM905
"""Each is one path, which may be relative or not exist yet."""
_SETTINGS = """
    TZ LANG LANGUAGE LC_* NO_PROXY NODE_USE_SYSTEM_CA CLAUDE_CODE_CERT_STORE UV_NATIVE_TLS
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GH_HOST GITLAB_HOST
    CC CXX NODE_ENV GOPRIVATE GONOPROXY GONOSUMDB GOTOOLCHAIN RUSTUP_TOOLCHAIN PYENV_VERSION
    RBENV_VERSION ASDF_*_VERSION CONDA_DEFAULT_ENV CONDA_SHLVL VIRTUAL_ENV_PROMPT DOCKER_CONTEXT
    DOCKER_TLS_VERIFY AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION CLOUDSDK_CORE_PROJECT TF_WORKSPACE
    CLOUDSDK_ACTIVE_CONFIG_NAME GOOGLE_CLOUD_PROJECT AZURE_SUBSCRIPTION_ID
""".split()  # noqa: SIM905
_ADDRESSES = """
    HTTP_PROXY HTTPS_PROXY ALL_PROXY PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX NPM_CONFIG_REGISTRY
    GOPROXY DOCKER_HOST
""".split()  # noqa: SIM905
_PLAIN_ADDRESS = re.compile(r"(\w+://)?[\w.-]*(:\d+)?(/([a-z.-]{0,12}|\d{1,5}))*")
"""With no login, no query, and no part of its path that could be a token."""
_SSH_AGENT_OF_A_LOGIN = re.compile(r"/agent\.\d+$|/\.ssh/agent/|/auth-agent\d+/|/vscode-ssh-auth")
_SSH_AGENT_OF_LAUNCHD = "/com.apple.launchd."
"""Its path is new at each login, and launchd tells its agents."""


@dataclass
class Variables:
    """A shell's variables, sorted by what becomes of them."""

    recorded: dict[str, str] = field(default_factory=dict)
    """For the service's file."""
    withheld: dict[str, str] = field(default_factory=dict, repr=False)
    """These may be secrets, and belong in the env file."""
    loses_ssh_agent: bool = False
    """The shell's agent ends with this login."""


def sort_variables(shell: Mapping[str, str]) -> Variables:
    search = dict.fromkeys(str(Path(folder).absolute()) for folder in os.get_exec_path(shell))
    found = Variables({"PATH": os.pathsep.join(search)})
    for name, value in sorted(shell.items()):
        if name == "PATH" or not value or not name.isidentifier():
            continue
        if _is_among(name, _PATHS):
            found.recorded[name] = str(Path(os.path.expanduser(value)).absolute())
        elif _is_among(name, _OF_THE_SESSION) or _SSH_AGENT_OF_LAUNCHD in value:
            continue
        elif name == "GIT_ASKPASS" and "VSCODE_GIT_ASKPASS_MAIN" in shell:
            continue  # It asks in the editor's window.
        elif name == "SSH_AUTH_SOCK" and _SSH_AGENT_OF_A_LOGIN.search(value):
            found.loses_ssh_agent = True
        else:
            (found.recorded if _is_no_secret(name, value) else found.withheld)[name] = value
    return found


def save_variables(variables: Mapping[str, str], file: Path) -> None:
    """Set them in a private env file, quoted so that systemd and dotenv read the same."""
    import dotenv

    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(0o600)
    file.chmod(0o600)
    for name, value in variables.items():
        quoted = '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        try:
            dotenv.set_key(file, name, quoted, quote_mode="never")
        except UnicodeError:
            raise SetupError(f"{name} is not UTF-8 text. Unset it, and try again.") from None


def _is_no_secret(name: str, value: str) -> bool:
    if not value.isprintable():
        return False
    if _is_among(name.upper(), _ADDRESSES):
        return all(map(_PLAIN_ADDRESS.fullmatch, value.split(",")))
    paths = [path for path in value.split(os.pathsep) if path]
    is_paths = all(map(os.path.isabs, paths)) and any(map(os.path.exists, paths))
    return is_paths or _is_among(name.upper(), _SETTINGS)


def _is_among(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
