"""Reading the owner's answer as phones really type it, in six languages. No I/O."""

import enum
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clawhold.commands.phrasebook import LANGUAGES, Phrasebook
from clawhold.hosts.asking import Choice

_LONGEST_READ = 1000
"""Only the start of a longer text can make it an answer."""
_SLASH = "[/、・]"
"""The slash key of a Chinese or Japanese keyboard gives one of the other two."""
_APPROVE = re.compile(rf"{_SLASH} ?approve(?: (auto|rule|always|edits|all))?")
_DENY = re.compile(rf"[\s`]*(?:{_SLASH}|／) ?(?:deny|ｄｅｎｙ)(?![a-z])[\s`.,:;!，。：、-]*", re.I)
_BREAK = ",.:;!、。-—–~〜("
_NUMERALS = str.maketrans("一二三四五六七八九", "123456789")
_NUMBER = r"(?:#|第|no\. ?|option |opción |opcion )?\d{1,3}(?:\)|\.|番目?|번|个|個|项|項|号|號)?"
_SEPARATOR = r" ?[,;、+&] ?| (?:and|y) | ?[和与與と] ?|[과와] "
_NUMBERS = re.compile(rf"{_NUMBER}(?:(?:{_SEPARATOR}| ){_NUMBER})*")
_PLAIN_MARKS = str.maketrans("‘’“”「」–—", '\'\'""""--')
_AS_HIRAGANA = {code: code - 0x60 for code in range(ord("ァ"), ord("ヶ") + 1)}


class Scope(enum.StrEnum):
    """How far a yes reaches. The value is the word after `/approve`."""

    ONCE = ""
    AUTO = "auto"
    RULE = "rule"
    ALWAYS = "always"
    EDITS = "edits"
    ALL = "all"


class Yes(NamedTuple):
    """An approval with nothing else in it."""

    scope: Scope = Scope.ONCE
    is_command: bool = False


class No(NamedTuple):
    """A refusal, with whatever else the owner wrote."""

    words: str = ""
    is_command: bool = False


class Picked(NamedTuple):
    """Labels of a choice. There are none if the answer named what the choice does not allow."""

    labels: Sequence[str]


class OwnWords(NamedTuple):
    """An answer to a choice that is none of its options."""

    words: str


Answer = Yes | No | Picked | OwnWords


def read_verdict(text: str, phrases: Phrasebook) -> Yes | No | None:
    """Read the answer to a request for permission. None if the text is no answer."""
    if denial := _DENY.match(text):
        return No(text[denial.end() :].strip(), is_command=True)
    typed = normalised(text)
    bare = _without_final_marks(typed)
    if len(text) <= _LONGEST_READ:
        if approval := _APPROVE.fullmatch(bare):
            return Yes(Scope(approval[1] or ""), is_command=True)
        # People mix in English. A yes in yet another language is more likely a slip.
        if re.sub("[,、] ?", " ", bare) in {*phrases.words("yes"), *Phrasebook().words("yes")}:
            return Yes()
    books = [Phrasebook(language) for language in LANGUAGES]
    noes = {word for book in books for word in book.words("no")}
    if bare in noes and len(text) <= _LONGEST_READ:
        return No()
    if any(_begins_with(typed, idiom) for book in books for idiom in book.words("not_no")):
        return None
    return No(text.strip()) if any(_begins_with(typed, word) for word in noes) else None


def is_answer_command(text: str) -> bool:
    """Whether it is `/approve` or `/deny`. Every message is asked this, so it is kept cheap."""
    bare = _without_final_marks(normalised(text))
    return bool(_DENY.match(text) or (len(text) <= _LONGEST_READ and _APPROVE.fullmatch(bare)))


def is_acknowledgement(text: str) -> bool:
    """Whether a text says no more than "ok" or "go ahead", in any of the languages."""
    words = re.sub(r"[\s,.!?¡¿。、~〜…\U0001f3fb-\U0001f3ff]", "", normalised(text))
    return len(words) < 40 and _acknowledgements().fullmatch(words) is not None


@functools.cache
def _acknowledgements() -> re.Pattern[str]:
    books = [Phrasebook(language) for language in LANGUAGES]
    words = {w.replace(" ", "") for b in books for kind in ("yes", "ok") for w in b.words(kind)}
    return re.compile(f"(?:{'|'.join(map(re.escape, words))}){{1,4}}")


def read_choice(text: str, choice: Choice, phrases: Phrasebook) -> Answer | None:
    labels = [label for label, _ in choice.options]
    if not (typed := normalised(text)):
        return None
    if named := _label_for(typed, labels):
        return Picked([named])
    if picked := _several(typed, labels):
        is_allowed = None not in picked and (choice.many or len(picked) == 1)
        return Picked(list(dict.fromkeys(filter(None, picked))) if is_allowed else [])
    verdict = read_verdict(text, phrases)
    if verdict is None or (isinstance(verdict, No) and verdict.words and not verdict.is_command):
        return OwnWords(text.strip())
    # "sí" picks the option "Yes", and a bare no picks "No".
    alike = [label for label in labels if read_verdict(label, phrases) == verdict]
    alike = [label for label in alike if type(read_verdict(label, phrases)) is type(verdict)]
    return Picked(alike[:1]) if alike or isinstance(verdict, Yes) else verdict


def first_number(labels: Sequence[str]) -> int:
    """Where a list starts: at 1, unless one option's number would then be another's label."""
    typed = [normalised(label) for label in labels]
    taken = set(typed)

    def is_clear(first: int) -> bool:
        return all(str(n) == label or str(n) not in taken for n, label in enumerate(typed, first))

    return next(filter(is_clear, itertools.count(1)))


def read_numbers(text: str) -> list[int]:
    """The numbers in a text that holds nothing else, as in "2", "②", "第二个" or "1 and 3"."""
    typed = _without_final_marks(normalised(text)).translate(_NUMERALS)
    return [int(n) for n in re.findall(r"\d+", typed)] if _NUMBERS.fullmatch(typed) else []


def normalised(text: str) -> str:
    """Without what a keyboard adds by itself: case, wide forms, curly quotes, unseen marks."""
    text = unicodedata.normalize("NFKC", text[:_LONGEST_READ]).casefold().translate(_PLAIN_MARKS)
    unseen = [c for c in set(text) if unicodedata.category(c) in ("Cf", "Me") or c == "\ufe0f"]
    return " ".join(text.translate(dict.fromkeys(map(ord, unseen))).split()).strip("` ")


def _without_final_marks(typed: str) -> str:
    """A question mark or a row of dots stays: "yes?" and "yes..." are not a plain yes."""
    return typed if typed.endswith(("..", "。。")) else typed.lstrip("¡").rstrip(" .!。~〜")


def _begins_with(typed: str, word: str) -> bool:
    if not (typed := typed.lstrip("¡")).startswith(word):
        return False
    following = typed[len(word) :]
    if not following or following.lstrip()[:1] in _BREAK:
        return not re.match(r"-\w", following)  # As in "no-op".
    if word.isascii():
        return len(word) > 1 and following[0] == " "
    return len(word) > 1 or following[0] == " "  # Chinese and Japanese have no spaces.


def _several(typed: str, labels: Sequence[str]) -> list[str | None]:
    """The label for each number or name in a list. An unknown number gives None."""
    by_number = dict(enumerate(labels, first_number(labels)))
    if numbers := read_numbers(typed):
        return [by_number.get(number) for number in numbers]
    named = [_label_for(part, labels) for part in re.split(_SEPARATOR, typed)[: len(labels) + 1]]
    return named if all(named) and len(named) <= len(labels) else []


def _label_for(typed: str, labels: Sequence[str]) -> str | None:
    """The one label that a text names, by the strictest comparison that finds any."""
    keys: tuple[Callable[[str], str], ...] = (str, _loose, _without_remark)
    for key in keys:
        wanted = key(typed) if key is not _without_remark else _loose(typed)
        if wanted and (found := _labels_by(key, tuple(labels)).get(wanted)):
            return found[0] if len(set(found)) == 1 else None
    return None


@functools.lru_cache(maxsize=3)
def _labels_by(key: Callable[[str], str], labels: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for label in labels:
        found.setdefault(key(normalised(label)), []).append(label)
    return found


def _loose(typed: str) -> str:
    """Without spaces, accents, quotation marks and the difference between the two kana."""
    letters = unicodedata.normalize("NFD", _without_final_marks(typed).translate(_AS_HIRAGANA))
    return re.sub("[\u0300-\u036f\\s\"'¿]", "", letters)


def _without_remark(label: str) -> str:
    """Models mark a label, as in "Postgres (Recommended)", and people leave that out."""
    return _loose(re.sub(r"[(\[【][^(\[【]*$", "", label).rstrip())
