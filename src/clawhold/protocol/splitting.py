"""Cutting a long Markdown text into messages that each read well alone.

Only one message's worth of the text is looked at at a time. What is open at a cut, a code block or
a table, is opened again at the head of the next message, and that is all that is carried over.
"""

import functools
import io
import itertools
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from clawhold.protocol.fences import Fence, Surveyor
from clawhold.protocol.outgoing import LONGEST_MESSAGE, units

_LOOK_AHEAD = 200
"""Characters past the limit that are read, to see what the line after a cut is."""
_JOINER = "\u200d"
_NOT_BLANK = re.compile(r"\S")
_TABLE = re.compile(
    r"^(?P<header>(?=.*\|).*\n(?=.*\|)(?=.*-)[-|:> \t]+\n)(?:(?=.*\|).*\n?)+", re.MULTILINE
)


def split_markdown(text: str, limit: int = LONGEST_MESSAGE) -> Iterator[str]:
    """Yield messages of at most `limit` units, each worked out only when it is asked for.

    A code block that is cut is closed and reopened, and a table repeats its header.
    """
    text = text.lstrip("\r\n").rstrip()
    head, rest, read, surveyor = "", "", 0, Surveyor()
    while True:
        while len(rest) < limit + _LOOK_AHEAD and read < len(text):
            end = read + limit + _LOOK_AHEAD - len(rest)
            end += text[end - 1 : end + 1] == "\r\n"
            rest += text[read:end].replace("\r\n", "\n").replace("\r", "\n")
            read = end
        if units(head + rest) <= limit:
            yield from [head + rest] if rest else []
            return
        part, head, rest = _Window(head, rest, limit, surveyor).split()
        if part:
            yield part
        elif not rest.strip() and (words := _NOT_BLANK.search(text, read)):
            read = max(read, words.start() - _LOOK_AHEAD)  # Blank messages are not sent anyway.


class _Block(NamedTuple):
    """A code block or a table, with offsets into its window."""

    start: int
    body_start: int
    body_end: int
    end: int
    opener: str
    """The lines that begin it again."""
    margin: str = ""
    """What each of its lines starts with, inside a list or a quote."""
    closer: str = ""


class _Window:
    """A little more text than fits into one message, and the blocks in it."""

    def __init__(self, head: str, rest: str, limit: int, surveyor: Surveyor) -> None:
        self._text = text = head + rest
        self._start = len(head)
        self._limit = limit
        self._lines = [0, *itertools.accumulate(map(len, io.StringIO(text + "\n")))]
        """The offset of each line."""
        self._structure = surveyor.survey(text)
        self._tables = list(self._find_tables())

    def split(self) -> tuple[str, str, str]:
        """Return the message (empty if it would be blank), the next one's head, and the rest."""
        cut, resume = self._best_cut()
        part, head = self._text[:cut], ""
        if block := self._block_at(cut):
            part += block.closer
            if resume == block.body_end and block.end <= len(self._text):
                resume = block.end  # Only its closing line was left.
            else:
                head = block.opener + (block.margin if cut == resume else "")
        rest = self._text[resume:]
        if not block or not head:
            rest = rest.lstrip("\n")
            if self._continues_list_item(len(self._text) - len(rest)):
                rest = _with_list_markers(rest)
        return part if self._text[self._start : cut].strip() else "", head, rest

    def _code_block(self, fence: Fence) -> _Block | None:
        """None if its opening line is too long to repeat."""
        lines, (first, body_end, end, markup, info) = self._lines, fence
        start, body_start = lines[first : first + 2]
        margin, opener = _reopening(self._text[start:body_start].partition(markup)[0], markup)
        if units(opener + info) < self._limit // 4:
            opener += info
        if len(opener) >= self._limit // 4:
            return None
        closer = "\n" + margin + markup
        return _Block(start, body_start, lines[body_end], lines[end], opener + "\n", margin, closer)

    def _longest_closer(self) -> int:
        """There may be hundreds of fences, but those that open alike also close alike."""
        text, lines = self._text, self._lines
        unlike = {text[lines[f.first] : lines[f.first + 1]]: f for f in self._structure.fences}
        blocks = filter(None, map(self._code_block, unlike.values()))
        return max((len(block.closer) for block in blocks), default=0)

    def _find_tables(self) -> Iterator[_Block]:
        # markdown-it pads short rows with cells, which takes time by rows times columns.
        for table in _TABLE.finditer(self._text) if "|" in self._text else ():
            if units(header := table["header"]) <= self._limit // 2:
                if header[0] in " \t>" and self._continues_list_item(table.start()):
                    header = _with_list_markers(header)
                end = table.end()
                yield _Block(table.start(), table.end("header"), end, end, header)

    def _block_at(self, offset: int) -> _Block | None:
        """The block around `offset`. Code comes first, so a table inside code is only code."""
        fences, line = self._structure.fences, bisect(self._lines, offset) - 1
        begun = bisect(fences, line, key=lambda fence: fence.first)
        blocks = filter(None, [*map(self._code_block, fences[:begun][-1:]), *self._tables])
        return next((block for block in blocks if block.start <= offset < block.end - 1), None)

    def _continues_list_item(self, offset: int) -> bool:
        is_line_start = self._text[offset - 1 : offset] == "\n"
        return is_line_start and self._structure.is_in_list_item(bisect(self._lines, offset) - 1)

    def _best_cut(self) -> tuple[int, int]:
        """Return where this message ends and where the next one begins."""
        text, start = self._text, self._start
        room = self._limit - self._longest_closer()
        fitting = text.encode("utf-16-le", errors="replace")[: 2 * room]
        end = max(start + 1, len(fitting.decode("utf-16-le", errors="ignore")))
        middle = (start + end) // 2

        paragraph = text.rfind("\n\n", middle, end + 2)
        if paragraph > start and not self._block_at(paragraph):
            return paragraph, paragraph + 1

        line = text.rfind("\n", start, end + 1)
        if (block := self._block_at(line)) and line < block.body_start:
            line = block.start - 1  # That cut would leave an empty block behind.
        if line > start:
            return line, line + 1

        # A cut in mid-line must not make a fence out of what follows it.
        places = [at for at in range(min(end, len(text) - 1), middle, -1) if text[at] not in "`~ "]
        cut = next((at for at in places if text[at - 1] == " "), 0)
        cut = cut or next((at for at in places if _between_characters(text, at)), end)
        return cut, cut


@functools.lru_cache(maxsize=32)
def _reopening(before: str, markup: str) -> tuple[str, str]:
    """For a fence that stands behind `before`: its lines' margin, and the same fence again."""
    margin = re.sub(r"[^>]", " ", before.expandtabs(4))
    return margin, _with_list_markers(margin + markup)


def _with_list_markers(text: str) -> str:
    """Put the first line back into a list. Outside one, four spaces would make it literal text."""
    words = text.lstrip("> \t")
    margin = text[: len(text) - len(words)].replace("\t", "    ")
    return re.sub(r"(?<!>) {4}(?=(?: {4})*(?! ))", "-   ", margin) + words


def _between_characters(text: str, at: int) -> bool:
    """False inside what a reader sees as one character: an accent, a joined emoji, a flag."""
    before, after = text[at - 1], text[at]
    is_skin_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    if _JOINER in (before, after) or is_skin_tone or unicodedata.category(after).startswith("M"):
        return False
    flag_halves = 0
    while flag_halves <= at and "\U0001f1e6" <= text[at - flag_halves] <= "\U0001f1ff":
        flag_halves += 1
    return flag_halves == 0 or flag_halves % 2 == 1
