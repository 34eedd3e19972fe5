"""Reading other programs' JSON, where one odd field must not cost the rest."""

import json
import re
from typing import Any

import msgspec

Json = dict[str, Any]

_DEEPEST = 64
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_object(data: bytes | str) -> Json:
    """Return the JSON object in `data`, or an empty one if there is none."""
    try:
        return as_object(msgspec.json.decode(data))
    except (ValueError, RecursionError):
        return _salvage(data.decode(errors="replace") if isinstance(data, bytes) else data)


def _salvage(text: str) -> Json:
    """Read what msgspec refuses: lone surrogates, which Node prints, and bottomless nesting."""
    try:
        value = json.loads(_flattened(text), parse_constant=lambda _: None)
    except ValueError:
        return {}
    return as_object(json.loads(well_formed(json.dumps(value, ensure_ascii=False))))


def _flattened(text: str) -> str:
    """Replace everything nested deeper than any real message with null."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in "[{":
            depth += 1
            if depth == _DEEPEST:
                kept += [text[start : token.start()], "null"]
                start = len(text)
        elif token[0] in "]}":
            if depth == _DEEPEST:
                start = token.end()
            depth -= 1
    return "".join([*kept, text[start:]])


def well_formed(text: str) -> str:
    """Replace lone surrogates, which can be neither stored nor sent."""
    return _SURROGATE.sub("\ufffd", text)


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
