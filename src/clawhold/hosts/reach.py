"""What a command may see without asking: the project, the system, and what a build needs.

Both lists name what is allowed. Whatever they miss costs a question, and never a secret.
Finding the paths reads folders, so do that in a thread.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from clawhold.hosts.host import Turn
from clawhold.hosts.policy import real_path
from clawhold.hosts.repository import Repository
from clawhold.hosts.showing import text_of

SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/sys", "/nix/store", "/snap"),
    *("/run/current-system", "/System", "/Library", "/Applications", "/private/etc"),
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_BESIDE_PROGRAMS = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "conda-meta", "pkg"),
    *("version", "versions", "installs", "plugins", "Cellar", "opt", "conf", "release", "tools"),
)
"""The rest of a toolchain. Not its whole folder: `~/.cargo`, for one, also holds a login."""
_IN_HOME = (
    *(".gitconfig", ".gitignore", ".gitignore_global", ".tool-versions", ".pyenv/version"),
    *(".m2/repository", "go/pkg/mod", ".agents/skills"),
)
_BY_VARIABLE = {
    ("XDG_CONFIG_HOME", ".config"): ("git/config", "git/ignore", "git/attributes"),
    ("XDG_DATA_HOME", ".local/share"): ("uv/python", "mise/installs", "virtualenvs", "pnpm"),
    ("XDG_CACHE_HOME", ".cache"): ("pypoetry/virtualenvs", "node/corepack", "ms-playwright"),
    ("RUSTUP_HOME", ".rustup"): ("",),
    ("CARGO_HOME", ".cargo"): ("registry", "git"),
    ("CODEX_HOME", ".codex"): ("skills", "plugins"),
    ("CLAUDE_CONFIG_DIR", ".claude"): ("skills", "plugins/cache"),
    ("GIT_CONFIG_GLOBAL", ".gitconfig"): ("",),
}
"""Under the folder that a variable names, or else under its usual place in the home folder."""
_GIT_INCLUDE = re.compile(r'^\s*(?:path|excludesfile)\s*=\s*"?([^"\n]+?)"?\s*$', re.I | re.M)

_HARMLESS_NAME = re.compile(
    r"(\w*_)?(PATH|HOME|ROOT|DIR|PREFIX|ENV|VERSION|TOOLCHAIN|PAGER|EDITOR)|\w*FLAGS"
    r"|USER|LOGNAME|SHELL|PWD|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|\w*TERM|CC|CXX|NODE_OPTIONS"
    r"|PYTHON[A-Z]+|GO(PATH|ROOT|BIN|CACHE|MODCACHE|OS|ARCH)|GIT_CONFIG_GLOBAL|SDKROOT|CLASSPATH|CLAWHOLD_TURN"
)
_SECRET_NAME = re.compile("KEY|SECRET|TOKEN|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_SWITCH = re.compile(r"\d{0,3}|true|false|yes|no|on|off", re.IGNORECASE)


def hidden_variables(env: Mapping[str, str]) -> dict[str, str]:
    """All but those that say how to build: a name alone does not show that a value is secret."""

    def is_harmless(name: str, value: str) -> bool:
        if _SECRET_NAME.search(name):
            return False
        return bool(_HARMLESS_NAME.fullmatch(name) or _SWITCH.fullmatch(value))

    return {name: value for name, value in env.items() if not is_harmless(name, value)}


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def readable_paths(turn: Turn, env: Mapping[str, str], program: str) -> list[Path]:
    """Those that exist, beyond `SYSTEM`. `program` is the host's, which its sandbox runs again."""
    home, workdir = real_path(home_of(env)), real_path(turn.workdir)
    found = [*_repository(workdir, home), *_toolchains(workdir, env, home), *_settings(env, home)]
    found += _installation(real_path(Path(program)), home)
    private = [home, *map(real_path, turn.private_folders)]
    # A link is listed under both names, since either may be the one that is opened.
    paths = {
        name
        for path in found
        if os.path.exists(path)  # noqa: PTH110 (it never raises)
        if not any(folder.is_relative_to(real_path(path)) for folder in private)
        for name in (path, real_path(path))
    }
    paths |= {workdir, *filter(None, [turn.attachments_folder])}
    paths |= {file.path.parent for file in turn.files}
    if turn.notes_folder and real_path(turn.notes_folder) == turn.notes_folder:
        paths.add(turn.notes_folder)
    return sorted(path for path in paths if not is_within(path, paths - {path}))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _repository(workdir: Path, home: Path) -> list[Path]:
    """A repository of dotfiles has the whole home folder in it, and is no project."""
    repository = Repository.around(workdir)
    if not repository or home.is_relative_to(repository.main_root):
        return []
    is_link = repository.git_folder.is_symlink()
    return [repository.root] if is_link else [repository.root, repository.git_folder]


def _toolchains(workdir: Path, env: Mapping[str, str], home: Path) -> Iterator[Path]:
    folders = [Path(folder) for folder in os.get_exec_path(env) if os.path.isabs(folder)]  # noqa: PTH117
    links = [workdir / name / "bin/python" for name in (".venv", "venv")]
    for folder in folders:
        if not is_within(real_path(folder), map(Path, SYSTEM)):
            yield from _with_siblings(folder, home)
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                links += (Path(entry) for entry in entries if entry.is_symlink())
    for program in {real_path(link) for link in links if shutil.which(link)}:
        # The project chooses where its own links lead, so only a folder of programs is opened.
        if program.parent.name in _PROGRAM_FOLDERS or "node_modules" in program.parts:
            yield from _installation(program, home)


def _installation(program: Path, home: Path) -> list[Path]:
    packages = [folder for folder in program.parents if folder.name == "node_modules"]
    if packages or program.parent.name not in _PROGRAM_FOLDERS:
        return packages[-1:] or [program]
    return _with_siblings(program.parent, home)


def _with_siblings(folder: Path, home: Path) -> list[Path]:
    prefix = folder.parent
    if folder.name not in _PROGRAM_FOLDERS or real_path(prefix) == home:
        return [folder]
    if real_path(prefix) == home / ".local":  # Its `share` holds every program's data.
        return [folder, prefix / "lib"]
    if (prefix / "go.env").is_file():
        return [prefix]
    return [folder, *(prefix / name for name in _BESIDE_PROGRAMS)]


def _settings(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    paths = [home / name for name in _IN_HOME]
    for (variable, usual), names in _BY_VARIABLE.items():
        paths += ((home / (env.get(variable) or usual)) / name for name in names)
    yield from paths
    for config in (path for path in paths if path.name in (".gitconfig", "config")):
        for name in _GIT_INCLUDE.findall(text_of(config) or ""):
            yield home / name[2:] if name.startswith("~/") else config.parent / name
    cargo = home / (env.get("CARGO_HOME") or ".cargo") / "config.toml"
    if "token" not in (text_of(cargo) or ""):
        yield cargo
