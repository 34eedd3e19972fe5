"""Making a typed `@name` a real mention. Typed, it notifies nobody and wakes no agent."""

import re
from collections.abc import Mapping

from clawhold.lenient import Json
from clawhold.protocol.frames import text_fragment
from clawhold.protocol.messages import EVERYONE

_LETTERS = r"A-Za-z0-9_\u00c0-\u052f\u1e00-\u1eff"
"""Of the scripts that put a space after a word: Latin, Greek and Cyrillic."""
_LETTER = re.compile(f"[{_LETTERS}]")
_GOES_ON = re.compile(f"/?[{_LETTERS}]")
"""With the slash, it is a package's name, such as `@sam/utils`."""
_CODE = r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|^ *~~~.*?(?:^ *~~~|\Z)"
_AT_OR_PASSED_OVER = re.compile(
    rf"{_CODE}|https?://[!-~]+|(?<![{_LETTERS}.%+-])@", re.DOTALL | re.MULTILINE
)
"""Code and links are passed over, and so is the @ of an e-mail address."""


def with_mentions(text: str, names: Mapping[str, str], own_id: str) -> list[Json]:
    """The fragments of one message. `names` has each member's name by their id."""
    ids_by_name: dict[str, list[str]] = {}
    for user_id, name in names.items():
        ids_by_name.setdefault(name.strip().lower(), []).append(user_id)
    lengths = sorted({len(name) for name in ids_by_name if name}, reverse=True)

    def longest_name_at(start: int) -> str:
        candidates = (text[start : start + length] for length in lengths)
        return next((c for c in candidates if c.lower() in ids_by_name and ends_word(c, start)), "")

    def ends_word(name: str, start: int) -> bool:
        """Other scripts put no space after a name."""
        return not (_LETTER.match(name[-1:]) and _GOES_ON.match(text, start + len(name)))

    fragments: list[Json] = []
    done = 0
    for found in _AT_OR_PASSED_OVER.finditer(text):
        if found[0] != "@" or found.start() < done or not (typed := longest_name_at(found.end())):
            continue
        user_id, *namesakes = ids_by_name[typed.lower()]
        if not namesakes and user_id != own_id and typed.lower() != EVERYONE:
            fragments += [text_fragment(text[done : found.start()])] * (done < found.start())
            fragments.append({"kind": "mention", "user_id": user_id, "display": names[user_id]})
            done = found.end() + len(typed)
    return [*fragments, text_fragment(text[done:])] if text[done:] or not done else fragments
