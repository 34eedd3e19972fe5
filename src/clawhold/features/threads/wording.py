"""Naming a fork's branch, and listing names where a phone has room for few. No I/O."""

import re
import secrets
import unicodedata
from collections.abc import Sequence

from clawhold.protocol.outgoing import code_span

_WORDS_IN_A_BRANCH = 4


def branch_for(request: str) -> str:
    """The end makes it one that no other agent, nor an earlier pairing, has used."""
    plain = unicodedata.normalize("NFKD", request[:200]).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]{1,15}", plain.lower())[:_WORDS_IN_A_BRANCH]
    return "fork/" + "-".join([*words, secrets.token_hex(2)])


def listed(names: Sequence[str], most: int) -> str:
    more = [f"+{len(names) - most}"] if names[most:] else []
    return ", ".join([*(code_span(name, 60) for name in names[:most]), *more])
