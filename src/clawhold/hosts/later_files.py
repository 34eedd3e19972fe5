"""The files of a project that can make something run later, or change what a host allows."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

_HARMLESS_HIDDEN = {".gitignore", ".gitkeep", ".dockerignore", ".editorconfig", ".env.example"}
"""Tools keep their settings and hooks in hidden files, so all others of those count as such."""
_VISIBLE_SETTINGS = {
    *("opencode.json", "opencode.jsonc", "lefthook.yml", "lefthook.yaml", "lefthook.toml"),
    *("launchagents", "clawchat", "mise.toml", "mise.local.toml", "jenkinsfile"),
    *("azure-pipelines.yml", "bitbucket-pipelines.yml"),
}
_GIT_HOOK_PREFIXES = (
    *("pre-", "post-", "prepare-commit-msg", "commit-msg", "applypatch-msg", "push-to-checkout"),
    *("reference-transaction", "fsmonitor-watchman", "sendemail-validate"),
)
"""`core.hooksPath` can name any folder, so a hook is known by its name."""
_OUTPUT = re.compile(
    r"node_modules|target|venv|__pycache__|\.[\w.-]*cache|\.coverage(\..*)?|\.ds_store|.*\.sw[op]"
    r"|\.(hypothesis|tox|nox|nyc_output|benchmarks|testmondata|next|nuxt|turbo|svelte-kit|gradle)"
)
"""What tests, builds and editors write as they go. They fail or complain where they cannot."""
_BARE_REPOSITORY = {"HEAD", "objects", "refs"}


def may_run_later(path: Path) -> bool:
    """`path` is relative to the project."""
    names = [name.casefold() for name in path.parts]
    return any(map(_is_setting, names)) or _is_hook(path.name.casefold())


def find_later_files(root: Path) -> Iterator[Path]:
    """The nearest come first, and a folder stands for all that is in it. No link is followed."""
    folders = deque([str(root)])
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as listing:
            entries = list(listing)
            is_bare = _BARE_REPOSITORY.issubset(entry.name for entry in entries)
            for entry in entries:
                name, is_folder = entry.name.casefold(), entry.is_dir(follow_symlinks=False)
                is_later = _is_setting(name) or (not is_folder and _is_hook(name))
                if (is_later or is_folder) and _OUTPUT.fullmatch(name):
                    continue
                if is_later or (is_bare and name == "config"):
                    yield Path(entry)
                elif is_folder:
                    folders.append(entry.path)


def _is_setting(name: str) -> bool:
    if name.startswith("."):
        return name not in _HARMLESS_HIDDEN
    return name in _VISIBLE_SETTINGS or name.endswith(".code-workspace")


def _is_hook(name: str) -> bool:
    return name.startswith(_GIT_HOOK_PREFIXES) and "." not in name
