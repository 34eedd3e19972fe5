"""A fork's checkout: making it, what work it holds, and saving, merging or removing that."""

import asyncio
import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from clawhold.features.threads.git import GitError, git, names, tree_of_files
from clawhold.hosts.later_files import may_run_later
from clawhold.hosts.repository import Repository
from clawhold.store.threads import Worktree

_NOBODY = ("-c", "user.name=clawhold", "-c", "user.email=clawhold@localhost")
_SUBMODULE = "160000 "


class Work(NamedTuple):
    """What is in a fork, and not where it came from."""

    branch: str
    """The one that is checked out, which the agent may have changed. Empty if there is none."""
    files: list[str]
    """Changed since the fork, committed or not."""
    commits: list[str]
    """Those that no other branch has."""
    unsaved: list[str]
    """What no commit would hold: ignored files, and repositories inside this one."""


async def make(worktree: Worktree) -> tuple[Worktree, list[str]]:
    """Returns it as made, and the uncommitted files that came along."""
    source, root = _checkout_around(worktree.origin), worktree.root
    start = await git(source, "rev-parse", "HEAD")
    new = await names(source, "ls-files", "--others", "--exclude-standard")
    base = await tree_of_files(source, without=await asyncio.to_thread(_mount_points, source, new))
    # A try that a crash cut short has had no turn, so it holds no work.
    await asyncio.to_thread(shutil.rmtree, root, ignore_errors=True)
    if await git(source, "branch", "--list", worktree.branch):
        with contextlib.suppress(GitError):
            await git(source, "worktree", "remove", "--force", "--force", root)
        await git(source, "branch", "--delete", worktree.branch)
    await git(source, "worktree", "add", "--no-checkout", "-b", worktree.branch, root, start)
    await git(root, "read-tree", "-u", "--reset", base)
    await git(root, "reset", "--quiet")
    await git(root, "update-ref", _base_ref(worktree), base)  # Or git would prune it in time.
    return replace(worktree, start=start, base=base), await _changed(root, start, base)


def exists(worktree: Worktree) -> bool:
    """With its `.git` gone or replaced, git would work on some other repository."""
    own, origins = Repository.around(Path(worktree.root)), Repository.around(Path(worktree.origin))
    is_linked = bool(own and origins and own.git_folder == origins.git_folder)
    return is_linked and bool(worktree.start and own and own.root == Path(worktree.root))


async def work_in(worktree: Worktree) -> Work:
    root, tree = worktree.root, await tree_of_files(worktree.root)
    own = f"refs/heads/{worktree.branch}"
    elsewhere = ("--not", f"--exclude={worktree.branch}", "--branches", "--remotes")
    ignored = await names(
        root, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    ignored = await asyncio.to_thread(lambda: [n for n in ignored if _holds_files(Path(root, n))])
    entries = await names(root, "ls-tree", "-r", tree)
    inner = [entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE)]
    inner = [name for name in [*inner, ".claude/worktrees"] if any(Path(root, name).glob("*"))]
    return Work(
        await git(root, "branch", "--show-current"),
        await _changed(root, worktree.base, tree),
        await names(root, "log", "--format=%s", "HEAD", "--ignore-missing", own, *elsewhere),
        ignored + inner,
    )


async def save(worktree: Worktree, message: str) -> str:
    """Commit what is left, and return the branch that now has all the work."""
    root, tree = worktree.root, await tree_of_files(worktree.root)
    if not (branch := await git(root, "branch", "--show-current")):
        await git(root, "switch", "--create", branch := f"{worktree.branch}-detached")
    if tree != await git(root, "rev-parse", "HEAD^{tree}"):
        author = await _author(root)
        commit = await git(root, *author, "commit-tree", "-p", "HEAD", tree, stdin=message)
        await git(root, "reset", "--quiet", commit)
    return branch


async def merge(worktree: Worktree, branch: str) -> bool:
    """True for a merge, and False if the changes went in uncommitted. An error changes nothing.

    Git refuses a merge that touches uncommitted work, and the work that came along is just that.
    """
    target, ref = _checkout_around(worktree.origin), f"refs/heads/{branch}"
    if await _changed(target, worktree.start, worktree.base):
        if patch := await git(target, "diff-tree", "-p", "--binary", worktree.base, ref):
            await git(target, "apply", "--whitespace=nowarn", stdin=f"{patch}\n")
        return False
    if await _is_merging(target):
        raise GitError("Another merge is under way there.")
    try:
        await git(target, *await _author(target), "merge", "--no-edit", "--no-autostash", ref)
    except GitError:
        if await _is_merging(target):
            await git(target, "merge", "--abort")
        raise
    return True


async def remove(worktree: Worktree, *, with_branch: bool) -> None:
    source = _checkout_around(worktree.origin)
    await git(source, "worktree", "remove", "--force", worktree.root)
    await git(source, "update-ref", "-d", _base_ref(worktree))
    if with_branch and await git(source, "branch", "--list", worktree.branch):
        await git(source, "branch", "--delete", "--force", worktree.branch)


def _mount_points(checkout: Path, new_files: list[str]) -> list[str]:
    """While a sandbox runs, it covers each missing settings file with an empty one."""
    suspects = (name for name in new_files if may_run_later(Path(name)))
    return [name for name in suspects if not _has_content(checkout / name)]


def _holds_files(path: Path) -> bool:
    """A sandbox leaves empty folders behind, which are no loss."""
    try:
        return path.is_symlink() or any(map(_holds_files, path.iterdir()))
    except OSError:  # It is a file, or may hold some.
        return True


def _has_content(file: Path) -> bool:
    try:
        return file.lstat().st_size > 0
    except FileNotFoundError:
        return False


def _checkout_around(folder: str) -> Path:
    if not (Path(folder).is_dir() and (repository := Repository.around(Path(folder)))):
        raise GitError(f"{folder} is no longer in a git repository.")
    return repository.root


def _base_ref(worktree: Worktree) -> str:
    return f"refs/clawhold/{worktree.branch}"


async def _changed(folder: Path | str, old: str, new: str) -> list[str]:
    return await names(folder, "diff-tree", "-r", "--name-only", old, new)


async def _is_merging(checkout: Path) -> bool:
    mark = await git(checkout, "rev-parse", "--path-format=absolute", "--git-path", "MERGE_HEAD")
    return await asyncio.to_thread(Path(mark).exists)


async def _author(folder: Path | str) -> tuple[str, ...]:
    """Settings for a computer on which git has not been told who the owner is."""
    try:
        await git(folder, "var", "GIT_COMMITTER_IDENT")
    except GitError:
        return _NOBODY
    return ()
