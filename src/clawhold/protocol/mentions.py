"""Making a typed `@name` a real mention. Typed, it notifies nobody and wakes no agent."""

import re
from collections.abc import Mapping

from clawhold.lenient import Json
from clawhold.protocol.frames import text_fragment
from clawhold.protocol.messages import EVERYONE

_CODE_OR_AT = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|(?<![A-Za-z0-9._%+-])@", re.DOTALL)
"""Code is passed over, and so is the @ of an e-mail address."""
_ASCII_WORD = re.compile(r"\w", re.ASCII)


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
        return not (_ASCII_WORD.match(name[-1:]) and _ASCII_WORD.match(text, start + len(name)))

    fragments: list[Json] = []
    done = 0
    for found in _CODE_OR_AT.finditer(text):
        if found[1] or found.start() < done or not (typed := longest_name_at(found.end())):
            continue
        user_id, *namesakes = ids_by_name[typed.lower()]
        if not namesakes and user_id != own_id and typed.lower() != EVERYONE:
            fragments += [text_fragment(text[done : found.start()])] * (done < found.start())
            fragments.append({"kind": "mention", "user_id": user_id, "display": names[user_id]})
            done = found.end() + len(typed)
    return [*fragments, text_fragment(text[done:])] if text[done:] or not done else fragments
