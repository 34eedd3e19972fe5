"""Carrying out changes in the owner's folder, without overwriting anything unexpected.

A path is touched only while it holds exactly a change's `old` side, of which the store has a copy.
Each file is replaced in one step. So a kill loses nothing, and a second run does the rest.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from clawhold.errors import SetupError
from clawhold.features.undo.objects import Objects, blob_id
from clawhold.features.undo.record import Why
from clawhold.features.undo.snapshot import Change, Entry, are_same, is_folder, read_entry

_UNFINISHED = b".clawhold-restoring"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@dataclass
class Plan:
    """Changes, sorted by what becomes of them."""

    steps: list[Change] = field(default_factory=list)
    needless: list[Change] = field(default_factory=list)
    """The path is as it should be already."""
    left: dict[bytes, Why] = field(default_factory=dict)
    failed: dict[bytes, str] = field(default_factory=dict)

    def leave(self, paths: dict[bytes, Why]) -> None:
        self.steps = [change for change in self.steps if change.path not in paths]
        self.left |= paths


class Restorer:
    """Works in one folder, and never through a link."""

    def __init__(self, root: bytes, objects: Objects) -> None:
        self._root = root
        self._objects = objects

    def plan(self, changes: Sequence[Change]) -> Plan:
        """`changes` are sorted by path, so a folder comes before what is in it."""
        plan, coming_folders = Plan(), set[bytes]()
        paths = {change.path for change in changes}
        for change in changes:
            if not change.has_copies:
                plan.left[change.path] = Why.WITHOUT_COPY
                continue
            try:
                with self._parent_of(change.path) as (folder, name):
                    now = _look(folder, name, blob_id)
                is_possible = _may_replace(now, change)
            except OSError:
                if (parent := change.path.rpartition(b"/")[0]) not in paths:
                    plan.left[change.path] = Why.CHANGED_SINCE
                    continue
                now, is_possible = None, parent in coming_folders
            if are_same(now, change.new):
                plan.needless.append(change)
            elif not is_possible:
                plan.left[change.path] = Why.CHANGED_SINCE
            else:
                plan.steps.append(change)
                if is_folder(change.new):
                    coming_folders.add(change.path)
        self._spare_occupied_folders(plan)
        return plan

    def carry_out(self, plan: Plan) -> Plan:
        """Each path is looked at once more. The result's `steps` are those that were done."""
        result = Plan(left=dict(plan.left))
        deletions = [change for change in reversed(plan.steps) if not change.new]
        # These come first, in case the turn made a folder read-only.
        modes = [change for change in plan.steps if _is_folders_mode(change)]
        others = [change for change in plan.steps if change.new and not _is_folders_mode(change)]
        # Where names ignore case, `A` seems to be back already until `a` has been deleted.
        renamed = {change.path.lower() for change in deletions}
        others += [c for c in plan.needless if not c.old and c.path.lower() in renamed]
        for change in [*modes, *deletions, *others]:
            try:
                if self._carry_out(change):
                    result.steps.append(change)
                else:
                    result.left[change.path] = Why.CHANGED_SINCE
            except (OSError, SetupError) as error:
                result.failed[change.path] = getattr(error, "strerror", None) or str(error)
        # Last, since a folder's mode may forbid writing to it.
        for change in reversed(result.steps):
            if change.new and change.new.is_folder:
                with self._parent_of(change.path + b"/.") as (folder, _):
                    os.fchmod(folder, stat.S_IMODE(change.new.mode))
        return result

    def _spare_occupied_folders(self, plan: Plan) -> None:
        """A folder goes only if all that is in it goes."""
        going: set[bytes] = set()
        steps = []
        for change in reversed(plan.steps):
            removes_folder = is_folder(change.old) and not is_folder(change.new)
            if not removes_folder or going.issuperset(self._paths_in(change.path)):
                going.add(change.path)
                steps.append(change)
            elif change.new:
                plan.left[change.path] = Why.CHANGED_SINCE
        plan.steps = steps[::-1]

    def _paths_in(self, path: bytes) -> list[bytes]:
        with contextlib.suppress(OSError), self._parent_of(path + b"/.") as (folder, _):
            return [path + b"/" + os.fsencode(name) for name in os.listdir(folder)]  # noqa: PTH208
        return []

    def _carry_out(self, change: Change) -> bool:
        new = change.new
        with self._parent_of(change.path) as (folder, name):
            try:
                if new and not new.is_folder:
                    self._prepare(folder, new)
                now = _look(folder, name, self._objects.add)
                if are_same(now, new):
                    return True
                if not _may_replace(now, change):
                    return False
                if is_folder(now) and not is_folder(new) and self._paths_in(change.path):
                    return False
                if now and (not new or now.is_folder != new.is_folder):
                    (os.rmdir if now.is_folder else os.unlink)(name, dir_fd=folder)
                if new and not new.is_folder:
                    os.rename(_UNFINISHED, name, src_dir_fd=folder, dst_dir_fd=folder)
                elif new:
                    if not is_folder(now):
                        os.mkdir(name, dir_fd=folder)
                    os.chmod(name, stat.S_IMODE(new.mode) | stat.S_IRWXU, dir_fd=folder)
                return True
            finally:
                _remove_unfinished(folder)

    def _prepare(self, folder: int, entry: Entry) -> None:
        content = self._objects.read(entry.blob)
        _remove_unfinished(folder)
        if stat.S_ISLNK(entry.mode):
            os.symlink(content, _UNFINISHED, dir_fd=folder)
            return
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(_UNFINISHED, flags, 0o600, dir_fd=folder), "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))

    @contextlib.contextmanager
    def _parent_of(self, path: bytes) -> Iterator[tuple[int, bytes]]:
        """The open folder that holds a path, and its name there."""
        *folders, name = path.split(b"/")
        with contextlib.ExitStack() as stack:
            folder = os.open(self._root, _FOLDER)
            stack.callback(os.close, folder)
            for inner in folders:
                folder = os.open(inner, _FOLDER, dir_fd=folder)
                stack.callback(os.close, folder)
            yield folder, name


def _look(folder: int, name: bytes, keep: Callable[[bytes], str]) -> Entry | None:
    try:
        return read_entry(name, os.lstat(name, dir_fd=folder), keep, folder)
    except FileNotFoundError:
        return None


def _may_replace(now: Entry | None, change: Change) -> bool:
    # Swapping a file and a folder takes two steps, and a kill may have come between them.
    is_half_swapped = now is None and is_folder(change.old) != is_folder(change.new)
    return are_same(now, change.old) or is_half_swapped


def _is_folders_mode(change: Change) -> bool:
    return is_folder(change.old) and is_folder(change.new)


def _remove_unfinished(folder: int) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_UNFINISHED, dir_fd=folder)
