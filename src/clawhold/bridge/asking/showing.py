"""A question as the owner reads it on a phone: all that would happen, and nothing hidden."""

import functools
import re
import time
import unicodedata
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clawhold.bridge.asking.answers import Scope, first_number
from clawhold.bridge.asking.grants import Offer
from clawhold.bridge.folders import from_home
from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts.asking import Action, Choice
from clawhold.protocol.masking import MASK, masked
from clawhold.protocol.outgoing import (
    LONGEST_TEXT,
    bounded,
    code_block,
    code_span,
    quote_block,
    tidied,
    units,
)

_LONGEST_INLINE = {"change": 3000, "keep": 3000, "plan": 12_000}
_DIFFS = ("change", "keep")
_LONGEST_OTHER = 12_000
_BEGINNING_SHOWN = 1000
_FILES_SHOWN = 10
_MOST_OPTIONS = 100
_LONGEST_CHOICE = 40_000
_SPELLED_AT_ONCE = 256
_FILE_NAMES = {"change": "change.diff", "keep": "files.diff", "plan": "plan.md"}
_LONG_BLANKS = re.compile(r"[ \t]{60,}|\n(?:[ \t]{0,59}\n){5,}+")
"""These would push what follows them out of sight."""
_INVISIBLE_MARKS = re.compile("[\u034f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_BLANK_BY_NAME = re.compile(r"\b(BLANK|FILLER|SPACE|NULL|OBJECT REPLACEMENT)\b")


class TooLongToShowError(Exception):
    """Not even a file could show this question whole."""


class Shown(NamedTuple):
    """A question's text. If that is only a summary, the whole goes with it as a file."""

    text: str
    file_name: str = ""
    file_text: str = ""


def show_action(action: Action, phrases: Phrasebook, *, may_use_file: bool = True) -> Shown:
    if len(action.detail) > LONGEST_TEXT:
        raise TooLongToShowError
    is_plan = action.kind == "plan"
    detail = masked(action.detail, is_command=action.kind in ("run", "use"))
    whole = tidied(detail) if is_plan else spelled_out(detail)
    is_long = may_use_file and units(whole) > _LONGEST_INLINE.get(action.kind, _LONGEST_OTHER)
    lines = [phrases.say(f"approval.{action.kind}")]
    if action.description:
        lines += [quote_block(action.description, 300), ""]
    if is_long:
        lines += [_summary(action, whole), phrases.say("approval.in_file")]
    elif is_plan:
        lines += ["", _closed(whole), ""]
    else:
        lines.append(code_block(whole, "diff" if action.kind in _DIFFS else ""))
    if not action.is_folder_known:
        lines.append(phrases.say("approval.folder_unknown"))
    elif action.folder:
        lines.append(phrases.say("approval.folder", folder=_exact_path(action.folder)))
    if action.keeps_running:
        lines.append(phrases.say("approval.keeps_running"))
    elif action.sandbox == "outside" and action.could_stay_inside:
        lines.append(phrases.say("approval.outside"))
    if action.links:
        links = code_block(spelled_out("\n".join(action.links)))
        lines += [phrases.say("approval.links"), links]
    if detail != action.detail:
        lines.append(phrases.say("approval.masked", mask=MASK))
    if not is_plan and whole != detail:
        lines.append(phrases.say("approval.spelled_out"))
    file = (_FILE_NAMES.get(action.kind, "action.txt"), whole) if is_long else ()
    return Shown("\n".join(lines), *file)


def show_in_brief(action: Action, phrases: Phrasebook) -> str:
    """For a question that can come with no file. One that is too long has only its summary."""
    action = replace(action, detail=action.detail[: LONGEST_TEXT // 10])
    if units(whole := show_action(action, phrases, may_use_file=False).text) <= _LONGEST_OTHER:
        return whole
    return (
        f"{phrases.say(f'approval.{action.kind}')}\n{_summary(action, spelled_out(action.detail))}"
    )


def show_choice(choice: Choice) -> Shown:
    length = len(choice.question) + sum(len(text or "") for each in choice.options for text in each)
    if length > _LONGEST_CHOICE or len(choice.options) > _MOST_OPTIONS:
        raise TooLongToShowError
    # Each answer is compared with the labels in this form, which can be 18 times as long.
    if (
        sum(len(unicodedata.normalize("NFKC", each)) for each, _ in choice.options)
        > _LONGEST_CHOICE
    ):
        raise TooLongToShowError
    first = first_number([label for label, _ in choice.options])
    lines = [
        " ".join(f"{number}. {label}{f': {description}' if description else ''}".split())
        for number, (label, description) in enumerate(choice.options, first)
    ]
    return Shown(_closed(bounded(spelled_out("\n".join([choice.question, *lines])))) + "\n")


def how_to_approve(phrases: Phrasebook, offer: Offer, explained: Container[str] = ()) -> str:
    """Each answer is explained once, and from then on only named, all in one line.

    The answers are in backticks, which the app is thought to make tappable.
    """
    rules = ", ".join(map(code_span, offer.rules))
    named = ["`/approve` · `/deny`" if Scope.ONCE in explained else phrases.say("approval.how")]
    lines = []
    for scope in offer.scopes:
        if scope in explained:
            named.append(f"`/approve {scope}`" + (f" ({rules})" if scope is Scope.RULE else ""))
        else:
            lines.append(f"- `/approve {scope}`: {phrases.say(f'scope.{scope}', rules=rules)}")
    return "\n".join([" · ".join(named), *lines])


def _exact_path(path: Path) -> str:
    """Whole, and with nothing hidden, since a yes depends on it."""
    return code_span(spelled_out(from_home(path)).replace("\n", r"\n").replace("`", r"\x60"), 4096)


def spelled_out(text: str) -> str:
    """Escape whatever looks blank or like nothing, or would reorder what is around it."""
    pieces, length = [], 0
    for start in range(0, len(text), _SPELLED_AT_ONCE):
        piece = text[start : start + _SPELLED_AT_ONCE]
        strange = set(piece) - set("\n\t")
        escapes = {ord(c): c.encode("unicode_escape").decode() for c in strange if _is_hidden(c)}
        pieces.append(piece.translate(escapes))
        if (length := length + len(pieces[-1])) > LONGEST_TEXT:
            raise TooLongToShowError
        time.sleep(0)  # In a thread, this hands the GIL to the loop, which would wait 5 ms for it.
    return _LONG_BLANKS.sub(_counted, "".join(pieces))


@functools.lru_cache(maxsize=4096)
def _is_hidden(character: str) -> bool:
    if not character.isprintable() or _INVISIBLE_MARKS.match(character):
        return True
    return bool(_BLANK_BY_NAME.search(unicodedata.name(character, "")))


def _counted(blanks: re.Match[str]) -> str:
    lines = blanks[0].count("\n")
    return f"\n\\n{{{lines - 2}}}\n" if lines else f" \\s{{{len(blanks[0]) - 2}}} "


def _closed(markdown: str) -> str:
    """A code block that the model left open would swallow the lines on how to answer."""
    fence = ""
    for found in re.finditer(r"^ {0,3}(`{3,}|~{3,})(.*)", markdown, re.MULTILINE):
        if not fence and "`" not in found[2]:
            fence = found[1]
        elif found[1].startswith(fence) and not found[2].strip():
            fence = ""
    return f"{markdown}\n{fence}".rstrip()


def _summary(action: Action, whole: str) -> str:
    if action.kind == "plan":
        return f"\n{_closed(whole[:_BEGINNING_SHOWN])}\n\n…\n"
    if action.kind not in _DIFFS:
        return code_block(f"{whole[:_BEGINNING_SHOWN]}\n…")
    # In a change, each line that is no part of a hunk names a file.
    names = re.findall(r"^[^-+ @\\\n].{0,200}", whole, re.MULTILINE)
    more = [f"… +{len(names) - _FILES_SHOWN}"] if names[_FILES_SHOWN:] else []
    added, removed = (f"\n{whole}".count(f"\n{sign}") for sign in "+-")
    return code_block("\n".join([*names[:_FILES_SHOWN], *more, f"+{added} -{removed}"]))
