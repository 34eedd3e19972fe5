"""Masking what looks like a secret, in text that is quoted from files and output. No I/O.

The rules are those of detect-secrets, with a few more. A mask covers no space and no substitution,
and keeps the secret's start, so that what a line does stays plain to see.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MASK = "•••"
_WINDOW, _OVERLAP = 400, 100
"""Some rules take quadratic time, so a long line is searched in pieces that overlap."""
_WORD = re.compile(r"[^\s'\"`;|&<>(){}\[\]\\,]{6,}")
_QUOTED_VALUE = re.compile(r"""(?:(?!\$[({])[^\s'"`]){6,500}(?=['"])""")
_ENV_VALUE = re.compile(r"""(?:(?!\$[({]|&(?:[a-z]+\b|[&./~]))[^\s'"`;|<>]){6,500}""")
"""A script has such lines too, so this ends where a shell might start another command."""
_NUMBER_OR_CALL = re.compile(r"[\d_.]+(?![^\s'\",;])|[A-Za-z_][\w.]*[(\[]")
_DECODES = re.compile(r"base64 +(-[dD]|--decode)|b64decode|atob\(")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{20,}")
_PLAIN_WORDS = re.compile("[a-z]{4,}")
_NO_VALUE = re.compile(r"[$/~.%]|https?://|\w+://[^@]*$")
_ALSO_SECRET = re.compile(r"token(?!iz)|(?<=[_-])key(?![a-z])|passphrase|credential|_pass\b", re.I)
_MAY_NAME_A_SECRET = re.compile("key|pass|pwd|secret|contrase|token|credential", re.I)
_AS_IN_ENV_FILE = re.compile(r"[-+ ]?\s*(- |export |ENV )?[A-Z0-9_]+=|[-+ ]?\s*ENV \w+ ")
_AS_IN_YAML = re.compile(r"[-+ ]?\s*[A-Z0-9_]+: +(?!([A-Z][a-z]+)+\s*$)[^\s,;]+\s*$")
"""Not a constant with its type, as in `SECRET_KEY: SecretStr`."""
_MORE_FORMATS = (
    r"\bsk-(?:ant|proj|svcacct|admin|live|or)-[\w-]{20,}|\bAIza[\w-]{35}",
    r"\b(?:Bearer|Authorization: (?:Basic|[Tt]oken)) (?=[\w.+/-]{0,40}\d)(\w[\w.+/=-]{15,})",
    r"://:([^\s/@$]+)@",
)
_MORE_ASSIGNMENTS = (r"""NAME(?:: *\w+ *=|['"],) *['"](\w)""", r"""\bENV \w*NAME +['"]?(\w)""")
"""With a type, as a default, and in a Dockerfile. The last group is where the value starts."""
_KEY_BEGINS = re.compile(r"BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File")

_Span = tuple[int, int]


class _Rules(NamedTuple):
    """Known formats of tokens, and assignments to names such as `password`."""

    formats: Sequence[re.Pattern[str]]
    assignments: Sequence[tuple[re.Pattern[str], int]]


def masked(text: str, *, is_command: bool = False) -> str:
    """In a command only known formats are masked: any other word may say what is acted on.

    This takes about a second for each megabyte.
    """
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if len(line) > _WINDOW or _WORD.search(line):
            lines[number] = _masked_line(line, is_command)
    return "\n".join(lines)


def holds_secret(text: str) -> bool:
    """A random-looking word alone does not count: a lock file or a web page is full of those."""
    return bool(_KEY_BEGINS.search(text)) or any(
        next(_in_known_format(line), None) or next(_assigned(line), None)
        for line in text.split("\n")
    )


def _masked_line(line: str, is_command: bool) -> str:
    spans = set(_in_known_format(line))
    if not is_command:
        spans.update(_assigned(line), _random_words(line))
    pieces: list[str] = []
    shown_from = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= shown_from:
            pieces += line[shown_from : start + min(4, (end - start) // 5)], MASK
        shown_from = max(shown_from, end)
    return "".join([*pieces, line[shown_from:]])


def _windows(line: str) -> Iterator[tuple[int, str]]:
    return ((at, line[at : at + _WINDOW + _OVERLAP]) for at in range(0, len(line), _WINDOW))


def _in_known_format(line: str) -> Iterator[_Span]:
    for (at, text), pattern in itertools.product(_windows(line), _rules().formats):
        for found in pattern.finditer(text):
            # A group is either the secret itself, or a short prefix that tells its kind.
            groups = range(1, pattern.groups + 1)
            group = max(groups, key=lambda number: len(found[number] or ""), default=0)
            is_secret = found[0].endswith("@") or len(found[group] or "") > 8
            start, end = found.span(group if is_secret else 0)
            yield from (word.span() for word in _WORD.finditer(line, at + start, at + end))


def _assigned(line: str) -> Iterator[_Span]:
    named = [(at, text) for at, text in _windows(line) if _MAY_NAME_A_SECRET.search(text)]
    is_setting = bool(named and (_AS_IN_ENV_FILE.match(line) or _AS_IN_YAML.match(line)))
    for at, text in named:
        # The rules know "pwd". The padding keeps each value in its place.
        renamed = _ALSO_SECRET.sub(lambda name: "pwd".rjust(len(name[0]), "_"), text)
        for variant, (pattern, group) in itertools.product({text, renamed}, _rules().assignments):
            for found in pattern.finditer(variant):
                if not (value := _value_at(line, at + found.start(group), is_setting)):
                    continue
                is_named = variant == text
                is_literal = found[group] == value[0] and found[group - 1] in ("'", '"')
                is_certain = is_setting or (is_literal and is_named)
                if is_certain or _has_digits_and_letters(value[0], 8 if is_named else 16):
                    yield value.span()


def _value_at(line: str, start: int, is_setting: bool) -> re.Match[str] | None:
    is_quoted = line[start - 1 : start] in ("'", '"')
    whole = _QUOTED_VALUE if is_quoted else _ENV_VALUE if is_setting else _WORD
    value = whole.match(line, start) or _WORD.match(line, start)
    if not value or _NO_VALUE.match(value[0]):
        return None
    return None if not is_quoted and _NUMBER_OR_CALL.match(line, start) else value


def _random_words(line: str) -> Iterator[_Span]:
    # What is decoded may be run.
    if any(_DECODES.search(text) for _, text in _windows(line)):
        return
    for word in _BASE64.finditer(line):
        # No one alphabet of base64 has both "/" and these, so that is a path.
        is_path = "/" in word[0] and re.search("[_-]", word[0][1:])
        parts = re.compile("[^/]{20,}").finditer(line, *word.span()) if is_path else [word]
        yield from (part.span() for part in parts if _looks_random(part[0]))


def _has_digits_and_letters(word: str, shortest: int) -> bool:
    """What tells a value from a name in code, such as `settings.password`."""
    return len(word) >= shortest and bool(re.search(r"\d", word) and re.search("[A-Za-z]", word))


def _looks_random(word: str) -> bool:
    """Paths and long names can be as varied as a key, but they are made of words."""
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString

    if sum(map(len, _PLAIN_WORDS.findall(word))) > 0.4 * len(word):
        return False
    detector = Base64HighEntropyString()
    return detector.calculate_shannon_entropy(word) > detector.entropy_limit


@functools.cache
def _rules() -> _Rules:
    """Loaded on first use, for they take 6 MiB. None of their checks over the network is used."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins import base, ip_public, keyword, private_key

    no_secrets = (ip_public.IPPublicDetector, private_key.PrivateKeyDetector)
    kinds: list[type] = list(get_mapping_from_secret_type_to_class().values())
    formats = [
        pattern
        for kind in kinds
        if issubclass(kind, base.RegexBasedDetector) and kind not in no_secrets
        for pattern in kind().denylist
    ]
    assignments = keyword.CONFIG_DENYLIST_REGEX_TO_GROUP | keyword.GOLANG_DENYLIST_REGEX_TO_GROUP
    for rule in _MORE_ASSIGNMENTS:
        pattern = re.compile(rule.replace("NAME", keyword.DENYLIST_REGEX), re.IGNORECASE)
        assignments[pattern] = pattern.groups
    return _Rules([*formats, *map(re.compile, _MORE_FORMATS)], list(assignments.items()))
