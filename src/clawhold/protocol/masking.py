"""Masking what looks like a secret, in text that is quoted from files and output. No I/O.

The rules are those of detect-secrets. Only a single word is ever masked, and its start is kept, so
a mask cannot hide a command or change what a line does.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MASK = "•••"
_WINDOW, _OVERLAP = 400, 100
"""Some rules take quadratic time, so a long line is searched in pieces that overlap."""
_WORD = re.compile(r"[^\s'\"`;|&<>(){}\[\]\\,]{6,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{20,}")
_PLAIN_WORDS = re.compile("[a-z]{4,}")
_NO_VALUE = re.compile(r"[$/~.%]|https?://|\w+://[^@]*$")
_ALSO_SECRET = re.compile(r"token|(?<=[_-])key(?![a-z])|passphrase|credential|_pass\b", re.I)
_MAY_NAME_A_SECRET = re.compile("key|pass|pwd|secret|contrase|token|credential", re.I)
_AS_IN_ENV_FILE = re.compile(r"[-+ ]?\s*(export )?[A-Z0-9_]+=")
_KEY_BEGINS = re.compile(r"BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File")


class _Rules(NamedTuple):
    """Known formats of tokens, and assignments to names such as `password`."""

    formats: Sequence[re.Pattern[str]]
    assignments: Sequence[tuple[re.Pattern[str], int]]


def masked(text: str, *, is_command: bool = False) -> str:
    """In a command, a value is not masked for its name alone: it may say what is acted on.

    This takes about a second for each megabyte.
    """
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if len(line) > _WINDOW or _WORD.search(line):
            lines[number] = _masked_line(line, is_command)
    return "\n".join(lines)


def holds_secret(text: str) -> bool:
    """A random-looking word alone does not count: a lock file or a web page is full of those."""
    windows = (window for line in text.split("\n") for window in _windows(line))
    return bool(_KEY_BEGINS.search(text)) or any(
        next(_in_known_format(window), None) or next(_assigned(window), None) for window in windows
    )


def _masked_line(line: str, is_command: bool) -> str:
    secrets = set(filter(_looks_random, _BASE64.findall(line)))
    for window in _windows(line):
        secrets.update(_in_known_format(window), () if is_command else _assigned(window))
    for secret in sorted(secrets, key=len, reverse=True):
        line = line.replace(secret, secret[: min(4, len(secret) // 5)] + MASK)
    return line


def _windows(line: str) -> Iterator[str]:
    return (line[at : at + _WINDOW + _OVERLAP] for at in range(0, len(line), _WINDOW))


def _in_known_format(text: str) -> Iterator[str]:
    for pattern in _rules().formats:
        for found in pattern.finditer(text):
            # A group is either the secret itself, or a short prefix that tells its kind.
            value = max(filter(None, found.groups()), key=len, default="")
            is_password = found[0].endswith("@")
            yield from _WORD.findall(value if is_password or len(value) > 8 else found[0])


def _assigned(text: str) -> Iterator[str]:
    if not _MAY_NAME_A_SECRET.search(text):
        return
    for variant in dict.fromkeys([text, _ALSO_SECRET.sub("secret", text)]):
        for pattern, group in _rules().assignments:
            for found in pattern.finditer(variant):
                word = _WORD.match(found[group])
                if not word or _NO_VALUE.match(word[0]) or word[0] not in text:
                    continue
                is_literal = found[group] == word[0] and found[group - 1] in ("'", '"')
                is_certain = (is_literal and variant is text) or _AS_IN_ENV_FILE.match(text)
                if is_certain or _has_digits_and_letters(word[0], 8 if variant is text else 16):
                    yield word[0]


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
    return _Rules(formats, list(assignments.items()))
