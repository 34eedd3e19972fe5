"""Undoing what a phone's keyboard does to a typed command."""

import re

_AS_TYPED = str.maketrans(
    {
        **dict.fromkeys("“”„«»", '"'),
        **dict.fromkeys("‘’‚", "'"),
        "—": "--",
        "–": "-",
        "…": "...",
        "\u00a0": " ",
    }
)
_PIECE = re.compile(r"""(?P<meant>'[^']*'|"[^"]*"|\\.)|[^'"\\]+""", re.DOTALL)


def as_typed(text: str) -> str:
    """With plain quotes and dashes. Inside plain quotes, or after a backslash, they are meant."""
    return _PIECE.sub(lambda piece: piece["meant"] or piece[0].translate(_AS_TYPED), text)
