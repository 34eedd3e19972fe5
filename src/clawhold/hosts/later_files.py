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
_CACHE = re.compile(
    r"node_modules|\.?venv|__pycache__|\.[\w.-]*cache|\.coverage(\..*)?|\.ds_store|.*\.sw[op]"
    r"|\.(hypothesis|tox|nox|nyc_output|benchmarks|testmondata|next|nuxt|turbo|svelte-kit|gradle)"
)
"""What tests, installers and editors write. It holds others' settings, so only its top is read."""
_OUTPUT = {"dist", "build", "_build", "out", "target", "coverage", "htmlcov", "_site", ".output"}
_KNOWN_TO_RUN = {
    *(".envrc", ".git", ".githooks", ".husky", ".pre-commit-config.yaml", ".lefthook.yml"),
    *(".github", ".gitlab-ci.yml", ".circleci", ".vscode", ".idea", ".devcontainer", ".zed"),
    *(".claude", ".codex", ".agents", ".cursor", ".gemini", ".opencode", ".mcp.json"),
    *(".cargo", ".npmrc", ".yarnrc.yml", ".pnpmfile.cjs", ".mise.toml", ".nvim.lua", ".exrc"),
}
"""Builds write hidden files of their own, so these are the only ones that count in their output."""
_BARE_REPOSITORY = {"HEAD", "objects", "refs"}


def may_run_later(path: Path) -> bool:
    """`path` is relative to the project."""
    names = [name.casefold() for name in path.parts]
    return any(map(_is_setting, names)) or _is_hook(path.name.casefold())


def find_later_files(root: Path, *, with_output: bool = True) -> Iterator[Path]:
    """The nearest come first, and a folder stands for all that is in it. No link is followed.

    Those in output folders come last, since there may be very many files to go through.
    """
    folders, output = deque([str(root)]), []
    while folders:
        entries = _entries(folders.popleft())
        yield from _bare_config(entries)
        for entry in entries:
            name, is_folder = entry.name.casefold(), entry.is_dir(follow_symlinks=False)
            is_later = _is_setting(name) or (not is_folder and _is_hook(name))
            if (is_later or is_folder) and (name in _OUTPUT or _CACHE.fullmatch(name)):
                output += [entry] if is_folder else []
            elif is_later:
                yield Path(entry)
            elif is_folder:
                folders.append(entry.path)
    if with_output:
        yield from _in_output(output)


def _in_output(folders: list[os.DirEntry[str]]) -> Iterator[Path]:
    names = _KNOWN_TO_RUN | _VISIBLE_SETTINGS
    while folders:
        entries = _entries((folder := folders.pop()).path)
        is_cache = _CACHE.fullmatch(folder.name.casefold())
        yield from _bare_config(entries)
        for entry in entries:
            name, is_folder = entry.name.casefold(), entry.is_dir(follow_symlinks=False)
            if name in names or (not is_folder and _is_hook(name)):
                yield Path(entry)
            elif is_folder and not is_cache:
                folders.append(entry)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        return list(listing)
    return []


def _bare_config(entries: list[os.DirEntry[str]]) -> list[Path]:
    is_bare = _BARE_REPOSITORY.issubset(entry.name for entry in entries)
    return [Path(each) for each in entries if each.name.casefold() == "config"] if is_bare else []


def _is_setting(name: str) -> bool:
    if name.startswith("."):
        return name not in _HARMLESS_HIDDEN
    return name in _VISIBLE_SETTINGS or name.endswith(".code-workspace")


def _is_hook(name: str) -> bool:
    return name.startswith(_GIT_HOOK_PREFIXES) and "." not in name
