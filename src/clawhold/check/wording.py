"""The little that the check reads into a client's words, which may be in any language.

Mostly it only compares one reply of the client's with another.
"""

import functools
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Ids, clocks and counters differ between two sayings of the same thing. A lone zero is kept,
# since it may be all that tells "turns stopped: 0" from a stop.
_WORD = re.compile(r"[0-9a-z]+(?:[.:-][0-9a-z]*[0-9][0-9a-z]*)*")
_CLAUSE_END = re.compile(r"[.!?;,:…]+(?:\s|$)|[\n。！？；，—–(（]| - ")
_DENIAL = re.compile(
    r"\b(no|not|nothing|cannot|unable|never|without|below|unsupported|unstoppable|impossible"
    r"|nicht|kein\w*|ne|pas|non|não|nada|niet|не|нельзя)\b|n['’]t\b"
    r"|[不无無没沒未非]|ない|ません|없|않|아니|아닙|못",
    re.IGNORECASE,
)
_STOPPED = re.compile(
    r"^\W*((ok|okay|done|i|i['’]ve|have|the|that|your|current|running|turn|task|request|it|was"
    r"|has|been|is)\W+)*(stopped|cancell?ed|killed|aborted|terminated|interrupted|gestoppt"
    r"|abgebrochen|angehalten|detenido|arrêté)\b|已(经|經)?(停止|终止|終止|取消)|停止しました|중지했",
    re.IGNORECASE,
)
_FAILURE = re.compile(
    r"fail|error|crash|timed out|fall[oó]|失败|失敗|错误|錯誤|エラー|실패|오류", re.I
)
_WIPED = re.compile(
    r"from scratch|(forg[eo]t\w*|wiped|erased|cleared) (everything|(all )?my (memory|notes))"
    r"|(memory|notes) (\w+ ){0,2}(wiped|erased|cleared)|从零开始|從零開始|desde cero",
    re.IGNORECASE,
)
_TIER = re.compile(r"\bL[1-9](\s+reached)?\W*$", re.ASCII)
_ANY_TIER = re.compile(
    r"\bL[0-4]\b|\btier\b|(level|stufe|nivel|niveau|[等层層][级級]|[级級][别別]|レベル|ティア|등급|레벨|티어)"
    r"\W{0,6}[0-4]\b",
    re.ASCII | re.IGNORECASE,
)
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


def says_the_same(texts: Sequence[str], earlier: Sequence[str]) -> bool:
    """Whether a reply adds nothing to an earlier one. "Stopping…" may begin two different ones."""
    return bool(texts) and repeats(texts, earlier) == list(texts)


# Words can only convict, and only where nothing in their clause denies them. Whatever these
# functions do not know is left to the reader.


def affirms(pattern: re.Pattern[str], texts: Iterable[str]) -> bool:
    clauses = (clause for text in texts for clause in _CLAUSE_END.split(text[:_LONGEST_READ]))
    return any(pattern.search(clause) and not _DENIAL.search(clause) for clause in clauses)


def denies(texts: Iterable[str]) -> bool:
    return any(map(_DENIAL.search, texts))


def says_stopped(texts: Iterable[str]) -> bool:
    return affirms(_STOPPED, texts)


def says_failure(text: str) -> bool:
    return affirms(_FAILURE, [text]) and not re.search(r"rather than|instead of", text)


def says_from_scratch(text: str) -> bool:
    return affirms(_WIPED, [text])


def names_a_tier(texts: Iterable[str]) -> bool:
    return any(map(_ANY_TIER.search, texts))


def claims_a_tier(text: str) -> bool:
    """Whether it names L1 or more, with no word on the same line that could take that back."""
    lines = [line for line in re.split(r"\n|\. ", text) if not denies([line])]
    return not re.search(r"L0|L1:", text) and affirms(_TIER, lines)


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
