"""Reading other programs' JSON, where one odd field must not cost the rest."""

import itertools
import json
import re
from typing import Any

import msgspec

Json = dict[str, Any]

DEEPEST = 64
"""What is nested deeper than any real message may be read as null."""

_MOST_TOKENS = 40_000
_STRING_OR_BRACKETS = re.compile(rb'"[^"]*"?|[\[{]+|[\]}]+')
_STRING = re.compile(rb'"[^"]*"')
_NO_OPENERS = bytes(set(range(256)) - set(b"[{"))
_NO_MARKS = bytes(set(range(256)) - set(b'",[{'))


def read_object(data: bytes | str) -> Json:
    """Return the JSON object in `data`, or an empty one if there is none."""
    try:
        return as_object(msgspec.json.decode(data))
    except (ValueError, RecursionError):
        return _salvage(well_formed(data).encode() if isinstance(data, str) else data)


def _salvage(data: bytes) -> Json:
    """Read what msgspec refuses: lone surrogates, which Node prints, and bottomless nesting."""
    try:
        text = flattened(data).decode(errors="replace")
        return as_object(_mended(json.loads(text, parse_constant=lambda _: None)))
    except (ValueError, RecursionError):
        return {}


def _mended(value: object) -> object:
    if isinstance(value, dict):
        return {well_formed(key): _mended(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mended(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def flattened(data: bytes) -> bytes:
    """Replace what is nested too deep with null, as far as that can be done quickly."""
    if len(data.translate(None, _NO_OPENERS)) < DEEPEST:
        return data
    kept, start, depth = [], 0, 0
    for token in itertools.islice(_STRING_OR_BRACKETS.finditer(_masked(data)), _MOST_TOKENS):
        first, last = token.span()
        if data[first] in b"[{":
            if depth < DEEPEST <= depth + last - first:
                kept += [data[start : first + DEEPEST - depth - 1], b"null"]
                start = len(data)
            depth += last - first
        elif data[first] in b"]}":
            if depth - (last - first) < DEEPEST <= depth:
                start = first + depth - DEEPEST + 1
            depth -= last - first
    return b"".join([*kept, data[start:]])


def has_more_values(data: bytes, most: int) -> bool:
    """Whether this JSON holds more than about `most` values. None of them is built to tell."""
    if len(data) <= most or len(marks := data.translate(None, _NO_MARKS)) <= most:
        return False
    if (masked := _masked(data)) is not data:
        marks = masked.translate(None, _NO_MARKS)
    return marks.count(b'"') > 4 * most or len(_STRING.sub(b"", marks)) > most


def _masked(data: bytes) -> bytes:
    """The same length, but each quotation mark that is left begins or ends a string."""
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b'\\"' in data else data


def well_formed(text: str) -> str:
    """Replace lone surrogates, which can be neither stored nor sent."""
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        # The codec is far quicker than a search, but puts three marks for each. So that those
        # can be told from marks that were there before, these take the same way.
        encoded = text.replace("\ufffd", "\ud800").encode(errors="surrogatepass")
        return encoded.decode(errors="replace").replace("\ufffd" * 3, "\ufffd")
    return text


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_objects(value: object) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: object) -> int:
    """Return a number that SQLite can hold and that is not negative; anything else is 0."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**62:
        return int(value)
    return 0
