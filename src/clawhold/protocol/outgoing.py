"""What happens to a reply's text before it is sent: silence tokens and splitting."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_MESSAGE = 4000
"""In UTF-16 units, which is how the apps count."""

SILENCE_TOKEN = "<clawchat:no-reply/>"

_SILENCE = re.compile(r"clawchat:(no-reply|silent)", re.IGNORECASE)
_SILENT_REPLIES = ("NO_REPLY", "NO REPLY", "SILENT", "[SILENT]")
_JOINER = "\u200d"


def is_silence(text: str) -> bool:
    """Whether the model chose not to speak."""
    return text.strip().upper() in _SILENT_REPLIES or _SILENCE.search(text) is not None


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def code_block(text: str, language: str = "") -> str:
    """Fence `text` so that nothing in it can close the fence or render as Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def code_span(text: str, length: int = 100) -> str:
    """Show someone else's words on one line, where they cannot render as Markdown."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * length]).split())
    line = line if len(line) <= length else line[: length - 1] + "…"
    return "`" + line.replace("`", "'") + "`"


class _Fence(NamedTuple):
    """A fenced code block, with offsets into the whole text."""

    start: int
    body_start: int
    body_end: int
    opener: str
    closer: str


def split_markdown(text: str, limit: int = LONGEST_MESSAGE) -> Iterator[str]:
    """Yield messages of at most `limit` units. A code block that is cut is closed and reopened."""
    text = re.sub(r"\r\n?", "\n", text).lstrip("\n").rstrip()
    if units(text) <= limit:
        yield from filter(None, [text])
        return
    fences = [fence for fence in _fences(text) if units(fence.opener) <= limit // 4]
    reserve = max((units(fence.closer) for fence in fences), default=0)
    position, head = 0, ""
    while position < len(text):
        room = limit - units(head)
        if units(text[position : position + room + 1]) <= room:
            cut = resume = len(text)
        else:
            cut, resume = _best_cut(text, position, room - reserve, fences)
        inside = _fence_at(cut, fences) if cut < len(text) else None
        if (body := text[position:cut]).strip():
            yield head + body + (inside.closer if inside else "")
        position, head = resume, inside.opener if inside else ""


def _fences(text: str) -> Iterator[_Fence]:
    from markdown_it import MarkdownIt  # Only long replies pay for the parser.

    lines = text.split("\n")
    offsets = [0, *(newline.end() for newline in re.finditer("\n", text)), len(text) + 1]
    for token in MarkdownIt().disable("inline").parse(text):
        if token.type == "fence" and token.map:
            first = token.map[0]
            indent = re.sub(r"[^>\s]", " ", lines[first].partition(token.markup)[0])
            body_lines = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            yield _Fence(
                start=offsets[first],
                body_start=offsets[first + 1],
                body_end=offsets[first + 1 + body_lines],
                opener=lines[first] + "\n",
                closer="\n" + indent + token.markup,
            )


def _fence_at(offset: int, fences: list[_Fence]) -> _Fence | None:
    return next((f for f in fences if f.body_start - 1 <= offset < f.body_end), None)


def _best_cut(text: str, start: int, room: int, fences: list[_Fence]) -> tuple[int, int]:
    """Return where this message ends and where the next one begins."""
    fitting = text[start : start + room].encode("utf-16-le")[: 2 * room]
    end = start + len(fitting.decode("utf-16-le", errors="ignore"))
    middle = (start + end) // 2

    paragraph = text.rfind("\n\n", middle, end + 2)
    if paragraph > start and not _fence_at(paragraph, fences):
        return paragraph, paragraph + 2

    line = text.rfind("\n", start, end + 1)
    if (fence := _fence_at(line, fences)) and line == fence.body_start - 1:
        line = fence.start - 1  # That cut would leave an empty block behind.
    if line > start:
        return line, line + 1

    if (space := text.rfind(" ", middle, end)) > start:
        return space + 1, space + 1
    cut = next((at for at in range(end, middle, -1) if _between_characters(text, at)), end)
    return cut, cut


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
