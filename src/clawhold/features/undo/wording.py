"""Changes and plans as lists that fit a phone."""

import itertools
import re
import stat
from collections.abc import Iterable, Sequence

from clawhold.commands.phrasebook import Phrasebook
from clawhold.features.undo.patch import Patch, total
from clawhold.features.undo.record import Why
from clawhold.features.undo.restore import Plan
from clawhold.features.undo.snapshot import Change, parents
from clawhold.protocol.masking import MASK, masked
from clawhold.protocol.outgoing import code_block, code_span

MOST_LISTED = 20
_LONGEST_PATH = 60
_LONGEST_INLINE = 2000
_MOST_LINES_INLINE = 60
_NOISE = re.compile(rb"^index .*\n(--- .*\n\+\+\+ .*\n)?", re.MULTILINE)
"""A line of a file never matches, since it begins with its sign or a space."""


def as_text(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def shown(path: bytes) -> str:
    """Of a long path, the end says the most."""
    text = as_text(path)
    return code_span(text if len(text) <= _LONGEST_PATH else f"…{text[-_LONGEST_PATH:]}")


def worth_naming(changes: Sequence[Change]) -> list[Change]:
    """Without the folders that only came or went with what is in them."""
    implied = {parent for change in changes for parent in parents(change.path)}
    return [c for c in changes if not (c.is_folder and c.path in implied) or (c.old and c.new)]


class Lists:
    """The lists of one message, each cut to what a phone can show."""

    def __init__(self, phrases: Phrasebook) -> None:
        self.parts: list[str] = []
        self._phrases = phrases
        self._whole: list[tuple[str, Sequence[bytes]]] = []

    @property
    def in_full(self) -> bytes:
        """The text of a file that names every path, or nothing if the message does so itself."""
        if all(_fits(paths) for _, paths in self._whole):
            return b""
        lists = ("\n".join([heading, *map(_on_one_line, paths)]) for heading, paths in self._whole)
        return "\n\n".join(lists).encode() + b"\n"

    def add_changes(self, changes: Sequence[Change], patch: Patch) -> None:
        named = worth_naming(changes)
        added, removed = total(patch.counts)
        heading = self._phrases.say("diff.total", count=len(named), added=added, removed=removed)
        lines = (f"{shown(_name(c))} {_details(c, patch, self._phrases)}" for c in named)
        self._add(heading, [_name(change) for change in named], lines)

    def add_patch(self, patch: Patch) -> bytes:
        """Returns the text of a file to send, if it is too long for the message."""
        plain = _NOISE.sub(b"", patch.text)
        text = masked(plain.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        is_short = len(text) <= _LONGEST_INLINE and text.count(b"\n") <= _MOST_LINES_INLINE
        if text and is_short:
            self.parts.append(code_block(as_text(text).removesuffix("\n"), "diff"))
        if text != plain:
            self.parts.append(self._phrases.say("approval.masked", mask=MASK))
        if patch.is_cut:
            self.parts.append(self._phrases.say("diff.cut"))
        return b"" if is_short else text

    def add_steps(self, plan: Plan) -> None:
        named = worth_naming(plan.steps)
        self.add_paths("undo.restore", [_name(change) for change in named if change.new])
        self.add_paths("undo.delete", [_name(change) for change in named if not change.new])

    def add_left(self, plan: Plan) -> None:
        for why in Why:
            self.add_paths(f"undo.{why}", [path for path in plan.left if plan.left[path] is why])
        if plan.failed:
            lines = (f"{shown(path)} {code_span(why)}" for path, why in plan.failed.items())
            self._add(self._phrases.say("undo.failed"), list(plan.failed), lines)

    def add_paths(self, key: str, paths: Sequence[bytes]) -> None:
        if paths:
            self._add(self._phrases.say(key), paths, map(shown, paths))

    def _add(self, heading: str, paths: Sequence[bytes], lines: Iterable[str]) -> None:
        listed = list(itertools.islice(lines, MOST_LISTED))
        if len(paths) > MOST_LISTED:
            listed.append(self._phrases.say("diff.more", count=len(paths) - MOST_LISTED))
        self.parts.append("\n- ".join([heading, *listed]))
        self._whole.append((heading, paths))


def _fits(paths: Sequence[bytes]) -> bool:
    return len(paths) <= MOST_LISTED and all(len(as_text(p)) <= _LONGEST_PATH for p in paths)


def _on_one_line(path: bytes) -> str:
    return text if (text := as_text(path)).isprintable() else repr(text)


def _name(change: Change) -> bytes:
    return change.path + b"/" * change.is_folder


def _details(change: Change, patch: Patch, phrases: Phrasebook) -> str:
    old, new, details = change.old, change.new, []
    if not (old and new):
        details.append(phrases.say("diff.new" if new else "diff.deleted"))
    if not change.has_copies:
        details.append(phrases.say("diff.without_copy"))
    elif old and new and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
        details.append(phrases.say("diff.replaced"))
    elif old and new and old.mode != new.mode:
        details.append(f"{stat.S_IMODE(old.mode):o} → {stat.S_IMODE(new.mode):o}")
    if change.path in patch.counts:
        count = patch.counts[change.path]
        details.append(f"+{count[0]} −{count[1]}" if count else phrases.say("diff.binary"))
    return ", ".join(details)
