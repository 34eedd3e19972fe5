"""A reply's text before it is sent: its length, its end, and quoting as code."""

import re

from clawhold.lenient import well_formed
from clawhold.protocol.masking import masked
from clawhold.protocol.silence import without_silence

LONGEST_MESSAGE = 4000
"""In UTF-16 units, which is how the apps count."""

LONGEST_TEXT = 2_000_000
"""Characters of one reply, even as a file."""

_MOST_SHOWN = 21 * LONGEST_MESSAGE
"""What comes later in a text reaches the chat only in a file, where nothing can be tapped."""
_ERROR_SHOWN = 600
_LONG_RUN = re.compile("`{100,}")
"""Shown by its count, since a longer fence could not be repeated in each part of a long text."""
_WIDE_SLASH = "／"
"""The app is thought to make `/word` in backticks tappable. With this, it is only text."""
_TAPPABLE_ANSWER = re.compile(r"(`\s{0,8})/(?=approve\b|deny\b)", re.IGNORECASE)
_TAPPABLE_SPAN = re.compile(r"^/(?![^\s/]*/)|(?<![\w/.])/(?=approve\b|deny\b)", re.IGNORECASE)


def tidied(text: str) -> str:
    """A model's text as it can be stored and sent, which never ends in a silence token."""
    return without_silence(bounded(text))


def bounded(text: str) -> str:
    """The same, with any token still there. Beyond the limit, only the excess is seen."""
    kept = well_formed(text.lstrip("\n").rstrip()[: LONGEST_TEXT + 1])
    shown, changes = _TAPPABLE_ANSWER.subn(rf"\1{_WIDE_SLASH}", kept[:_MOST_SHOWN])
    return shown + kept[_MOST_SHOWN:] if changes else kept


def quote_block(text: str, length: int = 2000) -> str:
    """Show words as a quotation, in which nothing renders as Markdown or can be tapped."""
    line = " ".join(text[:length].replace("`", "'").split()) + ("…" if text[length:] else "")
    return "> " + re.sub(r"[\\*_\[\]<>~#|]", r"\\\g<0>", line)


def units(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def code_block(text: str, language: str = "") -> str:
    """Fence `text` so that nothing in it can close the fence or render as Markdown."""
    text = _LONG_RUN.sub(lambda run: f"`{{{len(run[0])}}}", text)
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def error_block(error: BaseException) -> str:
    """The end of an error's own words, where the cause usually stands. Empty if it has none."""
    words = masked(well_formed(str(error).strip()[-2 * _ERROR_SHOWN :]))[-_ERROR_SHOWN:]
    return code_block(words) if words else ""


def code_span(text: str, length: int = 100) -> str:
    """Show someone else's words on one line, where they cannot render or be a command."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * length]).split())
    line = line if len(line) <= length else line[: length - 1] + "…"
    return "`" + _TAPPABLE_SPAN.sub(_WIDE_SLASH, line.replace("`", "'")) + "`"


def activity_span(command: str, length: int) -> str:
    """The start of what a host is doing, which may have a key on its command line."""
    return code_span(masked(command[: length + _ERROR_SHOWN], is_command=True), length)
