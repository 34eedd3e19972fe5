"""An action as text, for the owner who is asked to approve it.

A diff reads files and takes time, so make it in a thread.
"""

import difflib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from clawhold.hosts.policy import real_path

_LARGEST_FILE = 1_000_000
_MOST_COMPARISONS = 1_000_000
_MOST_LINES = 200_000


def short_path(path: Path | str, workdir: Path) -> str:
    """The file that a path leads to, on one line that cannot pass for a part of a hunk."""
    real, root = real_path(workdir / str(path).replace("\0", r"\0")), real_path(workdir)
    shown = str(real.relative_to(root) if real.is_relative_to(root) else real)
    if shown.startswith(("+", "-", " ", "@", "\\", "~")):
        shown = f"./{shown}"
    return shown.replace("\n", r"\n")


def text_of(file: Path) -> str | None:
    """None for anything but an ordinary file of text that is small enough to compare."""
    try:
        if os.path.isfile(file) and file.stat().st_size <= _LARGEST_FILE:  # noqa: PTH113
            return file.read_bytes().decode()
    except (OSError, ValueError):
        pass
    return None


def as_diff(title: str, old: str, new: str) -> str:
    if old.count("\n") + new.count("\n") > _MOST_LINES:
        return "\n".join([title, *_replaced_whole(old, new)])
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if all(lines[-1] == "" for lines in (before, after) if lines):
        before, after = before[:-1], after[:-1]  # A last line end begins no further line.
    return "\n".join([title, *_hunks(before, after)])


def as_rewrite(title: str, file: Path, new: str) -> str:
    """A file's new content, against what it holds now."""
    old = text_of(file)
    if old is None and os.path.lexists(file):
        title += " (the whole file)"
    return as_diff(title, old or "", new)


def as_edit(title: str, file: Path, old: str, new: str, *, everywhere: bool = False) -> str:
    """One text replaced by another, with the lines around it if the file shows where that is."""
    text = text_of(file) or ""
    if old not in text:
        text = text.replace("\r\n", "\n")
    count = text.count(old)
    if (count == 1 or (count and everywhere)) and count * len(new) <= _LARGEST_FILE:
        return as_diff(title, text, text.replace(old, new))
    return as_diff(f"{title} (every occurrence)" if everywhere else title, old, new)


def as_fields(title: str, fields: object) -> str:
    return f"{title}\n{json.dumps(fields, indent=2, ensure_ascii=False)}"


def _hunks(before: list[str], after: list[str]) -> Iterator[str]:
    for group in _BoundedMatcher(before, after).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            sign = " " if tag == "equal" else "-"
            yield from (sign + line for line in before[old_start:old_end])
            if tag != "equal":
                yield from (f"+{line}" for line in after[new_start:new_end])


def _replaced_whole(old: str, new: str) -> list[str]:
    """One hunk, made without taking the texts apart into lines."""
    signed = [
        sign + text.removesuffix("\n").replace("\n", f"\n{sign}") if text else ""
        for sign, text in (("-", old), ("+", new))
    ]
    removed, added = (_span(0, lines.count("\n") + 1 if lines else 0) for lines in signed)
    return [f"@@ -{removed} +{added} @@", *filter(None, signed)]


def _span(start: int, end: int) -> str:
    return f"{min(start + 1, end)},{end - start}"


class _BoundedMatcher(difflib.SequenceMatcher[str]):
    """Many like lines cost difflib seconds. Past a limit, the rest is shown as replaced whole."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(a=before, b=after)
        self._before, self._after = before, after
        self._comparisons = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if self._comparisons < _MOST_COMPARISONS:
            before, after = self._before[alo:ahi], self._after[blo:bhi]
            self._comparisons += len(before) + len(after)
            if size := _common_start(before, after):
                return difflib.Match(alo, blo, size)
            if size := _common_start(before[::-1], after[::-1]):
                return difflib.Match(alo + len(before) - size, blo + len(after) - size, size)
            places = vars(self)["b2j"]  # Documented, but missing from the type stubs.
            self._comparisons += sum(len(places.get(line, ())) for line in before)
        if self._comparisons < _MOST_COMPARISONS:
            return super().find_longest_match(alo, ahi, blo, bhi)
        return difflib.Match(alo, blo, 0)


def _common_start(one: list[str], other: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
