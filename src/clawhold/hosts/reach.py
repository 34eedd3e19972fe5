"""What a command may see without asking: the project, the system, and what a build needs.

Both lists name what is allowed. Whatever they miss costs a question, and never a secret.
Finding the paths reads folders, so do that in a thread.
"""

import contextlib
import functools
import glob
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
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
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include")
_TOOLCHAIN_MARKERS = (
    *("pyvenv.cfg", "conda-meta", "Cellar", "shims", "bin/m2.conf", "lib/jvm.cfg", "lib/rustlib"),
    *("lib/node_modules", "lib/python3*", "lib/ruby", "lib/gcc", "share/cmake*", "share/man"),
)
_IN_TOOLCHAIN = (
    *("bin", "share", "pyvenv.cfg", "conda-meta", "pkg", "version", "versions", "installs"),
    *("plugins", "Cellar", "opt", "conf", "release", "tools"),
)
"""Opened only beside a marker, since a project with a `bin` keeps its secrets under such names."""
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
_CREDENTIAL = re.compile(
    r"https?://[^/\s]*@|://[^/\s:]*:[^/\s]*@|authorization|extraheader|PRIVATE KEY"
    r"|(token|secret|pass|(?<!signing)key|credentials)(word|wd)?\s*=|\b(gh[opsu]_|github_pat_|glpat-)",
    re.IGNORECASE,
)
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")

_HARMLESS_NAME = re.compile(
    r"(\w*_)?(PATH|HOME|ROOT|DIR|PREFIX|ENV|VERSION|TOOLCHAIN|PAGER|EDITOR)|\w*FLAGS"
    r"|USER|LOGNAME|SHELL|PWD|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|\w*TERM|CC|CXX|NODE_OPTIONS"
    r"|PYTHON[A-Z]+|GO(PATH|ROOT|BIN|CACHE|MODCACHE|OS|ARCH)|GIT_CONFIG_GLOBAL|SDKROOT|CLASSPATH|CLAWHOLD_TURN"
    r"|\w+_(SETTINGS_MODULE|OPTS|CA_BUNDLE|CA_CERTS)|_?JAVA_(TOOL_)?OPTIONS|PYTEST_ADDOPTS|RUBYOPT"
    r"|GO(TOOLCHAIN|WORK|EXPERIMENT|PRIVATE|111MODULE)|SSL_CERT_FILE|GIT_(AUTHOR|COMMITTER)_\w+"
    r"|RUST_(LOG|BACKTRACE)|CARGO_BUILD_\w+|CMAKE_\w+|(PERL5|RUBY)LIB|R_LIBS\w*|FLASK_APP|AR|LD|FC"
)
_SECRET_NAME = re.compile("KEY|SECRET|TOKEN|PASS|AUTH(?!OR_)|CREDENTIAL", re.IGNORECASE)
_SWITCH = re.compile(r"\d{0,3}|true|false|yes|no|on|off", re.IGNORECASE)


def hidden_variables(env: Mapping[str, str]) -> dict[str, str]:
    """All but those that say how to build: a name alone does not show that a value is secret."""

    def is_harmless(name: str, value: str) -> bool:
        if _SECRET_NAME.search(name) or _CREDENTIAL.search(value):
            return False
        return bool(_HARMLESS_NAME.fullmatch(name) or _SWITCH.fullmatch(value))

    return {name: value for name, value in env.items() if not is_harmless(name, value)}


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def readable_paths(turn: Turn, env: Mapping[str, str], program: str) -> list[Path]:
    """Those that exist, beyond `SYSTEM`. `program` is the host's, which its sandbox runs again."""
    home, workdir = real_path(home_of(env)), real_path(turn.workdir)
    found = [*_repository(workdir, home), *_toolchains(workdir, env, home), *_settings(env, home)]
    found += _libraries(env)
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
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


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
    system = list(map(Path, SYSTEM))
    for folder in folders:
        if not is_within(real_path(folder), system):
            yield from _with_siblings(folder, home)
    programs = _programs_behind(workdir / name / "bin/python" for name in (".venv", "venv"))
    for folder in set(map(real_path, folders)):
        with contextlib.suppress(OSError):
            programs |= _programs_linked_in(folder, folder.stat().st_mtime_ns)
    # One program stands for its folder, which may hold hundreds.
    installed = {}
    for program, link in programs.items():
        if program.parent.name in _PROGRAM_FOLDERS or "node_modules" in program.parts:
            installed[program.parent] = program
        elif not link.is_relative_to(workdir):  # The project chooses where its own links lead.
            yield program
    for program in installed.values():
        yield from _installation(program, home)


@functools.lru_cache(maxsize=100)
def _programs_linked_in(folder: Path, _changed_at: int) -> dict[Path, Path]:
    """Kept until the folder changes, since /usr/bin alone has hundreds of links."""
    with os.scandir(folder) as entries:
        return _programs_behind(Path(entry) for entry in entries if entry.is_symlink())


def _programs_behind(links: Iterable[Path]) -> dict[Path, Path]:
    """Each program outside the system, with the link that leads to it."""
    system = tuple(f"{folder}/" for folder in SYSTEM)
    programs = {real_path(link): link for link in links if shutil.which(link)}
    return {real: link for real, link in programs.items() if not str(real).startswith(system)}


def _libraries(env: Mapping[str, str]) -> Iterator[Path]:
    """Such a folder may be another project. Nothing is imported from its hidden files."""
    for variable in ("PYTHONPATH", "NODE_PATH"):
        for folder in map(Path, env.get(variable, "").split(os.pathsep)):
            if folder.is_absolute() and not real_path(home_of(env)).is_relative_to(
                real_path(folder)
            ):
                yield from _only(folder, lambda path: not path.name.startswith("."))


def _only(folder: Path, is_wanted: Callable[[Path], bool]) -> list[Path]:
    """The folder itself if all in it is wanted, since each path is a mount of the sandbox."""
    try:
        entries = list(folder.iterdir())
    except OSError:
        return []
    wanted = list(filter(is_wanted, entries))
    return [folder] if wanted == entries else wanted


def _is_program(path: Path) -> bool:
    return not path.name.startswith(".") and bool(shutil.which(path))


def _installation(program: Path, home: Path) -> list[Path]:
    packages = [folder for folder in program.parents if folder.name == "node_modules"]
    if packages or program.parent.name not in _PROGRAM_FOLDERS:
        return packages[-1:] or [program]
    return _with_siblings(program.parent, home)


def _with_siblings(folder: Path, home: Path) -> list[Path]:
    prefix = folder.parent
    if folder.name not in _PROGRAM_FOLDERS or real_path(prefix) == home:
        return _only(folder, _is_program)
    if real_path(prefix) == home / ".local":  # Its `share` holds every program's data.
        return [*_only(folder, _is_program), prefix / "lib"]
    if os.path.isfile(prefix / "go.env"):  # noqa: PTH113 (it never raises)
        return [prefix]
    libraries = [prefix / name for name in _BESIDE_PROGRAMS]
    if any(glob.glob(marker, root_dir=prefix) for marker in _TOOLCHAIN_MARKERS):  # noqa: PTH207
        return [folder, *libraries, *(prefix / name for name in _IN_TOOLCHAIN)]
    return [*_only(folder, _is_program), *libraries]


def _settings(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    paths = [home / name for name in _IN_HOME]
    for (variable, usual), names in _BY_VARIABLE.items():
        paths += ((home / (env.get(variable) or usual)) / name for name in names)
    own = home / (env.get("GIT_CONFIG_GLOBAL") or ".gitconfig")
    for config in [path for path in paths if path == own or path.name in (".gitconfig", "config")]:
        for name in _GIT_INCLUDE.findall(text_of(config) or ""):
            paths.append(home / name[2:] if name.startswith("~/") else config.parent / name)
    paths.append(home / (env.get("CARGO_HOME") or ".cargo") / "config.toml")
    paths += (home / env[name] for name in _CERTIFICATES if env.get(name))
    for path in paths:
        text = text_of(path)
        if os.path.isdir(path) or (text is not None and not _CREDENTIAL.search(text)):  # noqa: PTH112
            yield path
