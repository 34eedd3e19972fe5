"""The little that the check reads into a client's words, which may be in any language.

Mostly it only compares one reply of the client's with another.
"""

import functools
import json
import re
import unicodedata
from collections.abc import Iterable

# Ids, clocks and counters differ between two sayings of the same thing. A lone zero is kept,
# since it may be all that tells "turns stopped: 0" from a stop.
_WORD = re.compile(r"[0-9a-z]+(?:[.:-][0-9a-z]*[0-9][0-9a-z]*)*")
_CANNOT = re.compile(
    r"can ?not|can['’]t|could ?n[o'’]t|unable|no way|not possible|unstoppable|no (se )?pued"
    r"|无法|無法|不能|できません|できない|られません|수 없",
    re.IGNORECASE,
)
_FAILURE = re.compile(r"fail|error|crash|fall[oó]|失败|失敗|错误|錯誤|エラー|실패|오류", re.I)
_NEGATION = re.compile(r"\bnot\b|n['’]t\b|\bnever\b", re.IGNORECASE)
_LONGEST_READ = 10_000
_LONGEST_QUOTED = 160


@functools.lru_cache(maxsize=8192)  # Every wait reads the same replies again at each event.
def gist(text: str) -> str:
    """Reduce a text to what stays the same when a client says the same thing again."""

    def steady(word: re.Match[str]) -> str:
        return "" if word[0] != "0" and re.search("[0-9]", word[0]) else word[0]

    kept = _WORD.sub(steady, text[:_LONGEST_READ].casefold())
    return "".join(letter for letter in kept if unicodedata.category(letter)[0] in "LMNS")


def repeats(texts: Iterable[str], earlier: Iterable[str]) -> list[str]:
    """Those of `texts` that say what one of `earlier` said."""
    known = set(map(gist, earlier))
    return [text for text in texts if gist(text) in known]


def new_lines(prompt: str, *others: str) -> list[str]:
    """The lines of a prompt that say something which none of the others does."""
    known = {"", *(gist(line) for other in others for line in other.splitlines())}
    return [line for line in prompt.splitlines() if gist(line) not in known]


def says_cannot(texts: Iterable[str]) -> bool:
    return any(map(_CANNOT.search, texts))


def says_failure(text: str) -> bool:
    return bool(_FAILURE.search(text))


def says_from_scratch(text: str) -> bool:
    return "from scratch" in text.lower() and not _NEGATION.search(text)


def has_chinese(texts: Iterable[str]) -> bool:
    return any(re.search("[\u4e00-\u9fff]", text) for text in texts)


def quote(*texts: str) -> str:
    """Show texts in a finding: short, on one line, and with every invisible character escaped."""
    shown = [_quote(text) for text in texts[:3]] + (["…"] if texts[3:] else [])
    return ", ".join(shown) or "no reply"


def _quote(text: str) -> str:
    short = text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}…"
    return printable(json.dumps(short, ensure_ascii=False))


def printable(text: str) -> str:
    """Escape what a terminal would obey or hide. Line breaks stay."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )
