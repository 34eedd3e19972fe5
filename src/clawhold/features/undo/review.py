"""`/diff all`, `/diff branch` and `/diff FILE`. These ask git, and need no snapshot."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from clawhold.bridge.plugin import show_folder
from clawhold.commands.phrasebook import Phrasebook
from clawhold.errors import SetupError
from clawhold.features.undo import checkout, git, wording
from clawhold.hosts.policy import real_path
from clawhold.protocol.outgoing import code_span


def review(
    folder: Path, text: str, private: Sequence[Path], phrases: Phrasebook
) -> tuple[str, bytes]:
    """The reply, and the patch if that must come as a file. `text` follows the command's word."""
    scope, name = _read(text)
    root, shown = bytes(folder), show_folder(folder)
    if not _is_in_work_tree(root):
        return phrases.say("review.no_repository", folder=shown), b""
    if not (wanted := _pathspec(folder, name)):
        return phrases.say("review.outside", folder=shown), b""
    branch, commit = b"", checkout.head(root)
    if scope == "branch":
        if not (point := checkout.branch_point(root)):
            return phrases.say("review.no_default"), b""
        branch, commit = point
    ours = (path.relative_to(folder) for path in map(real_path, private) if folder in path.parents)
    left_out = [b":(exclude,literal)%b" % bytes(path) for path in ours]
    changes, patch, repositories = checkout.compare(root, commit, [wanted, *left_out])

    lists = wording.Lists(phrases)
    if changes:
        lists.add_changes(changes, patch)
    else:
        lists.parts.append(phrases.say("review.no_file" if name else "review.nothing"))
    lists.add_paths("undo.made", repositories)
    attachment = lists.add_patch(patch)
    where = f"{shown}, {code_span(name, 200)}" if name else shown
    heading = phrases.say(f"review.{scope}", folder=where, branch=wording.shown(branch))
    return "\n\n".join([heading, *lists.parts]), attachment


def _read(text: str) -> tuple[str, str]:
    """The scope, and the file that it is narrowed to, if any."""
    word, rest = [*text.split(maxsplit=1), ""][:2]
    scope, name = (word.lower(), rest) if word.lower() in ("all", "branch") else ("all", text)
    return scope, name.strip().strip("`")


def _is_in_work_tree(folder: bytes) -> bool:
    try:
        return git.in_repository(folder, ["rev-parse", "--is-inside-work-tree"]) == b"true\n"
    except SetupError as error:
        if "not a git repository" in str(error):
            return False
        raise


def _pathspec(folder: Path, name: str) -> bytes | None:
    """A name that is not at the top is looked for below, which spares typing its path."""
    path = Path(os.path.normpath(folder / name))
    if "\0" in name or not path.is_relative_to(folder):
        return None
    inner = bytes(path.relative_to(folder))
    if os.path.lexists(path) or "/" in name:
        return b":(literal)" + inner
    return b":(glob)**/" + re.sub(rb"[][*?\\]", rb"\\\g<0>", inner)
