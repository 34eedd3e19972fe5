"""Where a conversation stands, told without a model: its last exchange, its branch and changes."""

import asyncio
import os
from pathlib import Path

from clawhold.bridge.plugin import OwnerSessions
from clawhold.commands.phrasebook import Phrasebook
from clawhold.errors import ClawholdError
from clawhold.features.undo.git import in_repository
from clawhold.hosts.listing import Exchange
from clawhold.lenient import well_formed
from clawhold.protocol.masking import masked
from clawhold.protocol.outgoing import code_span, quote_block
from clawhold.protocol.silence import is_silence, without_silence

_WORDS_SHOWN = 280
_MASKED = 4000
"""More than is shown, so that a secret which the cut would run through is still seen whole."""
_FILES_SHOWN = 6
_ANSWERS_WITHIN = 15
_STATUS = (
    *("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"),
    *("--untracked-files=normal", "--ignore-submodules=dirty", "--", "."),
)


async def recap(sessions: OwnerSessions, phrases: Phrasebook) -> str:
    """Of the session in use. What cannot be found out is left out, so this may be empty."""
    session_id, folder = sessions.in_use.id, sessions.folder_in_use
    said, checkout = await asyncio.gather(
        _last_exchange(sessions, session_id, folder, phrases), _checkout(folder, phrases)
    )
    return "\n\n".join(filter(None, [*said, checkout]))


async def _last_exchange(
    sessions: OwnerSessions, session_id: str, folder: Path, phrases: Phrasebook
) -> list[str]:
    try:
        async with asyncio.timeout(_ANSWERS_WITHIN):
            exchange = await sessions.last_exchange(session_id, folder)
    except (ClawholdError, OSError):
        exchange = Exchange()
    return [
        f"{phrases.say(f'recap.{part}')}\n{_quoted(text)}"
        for part, text in exchange._asdict().items()
        if text.strip() and not is_silence(text, in_owner_chat=True)
    ]


def _quoted(text: str) -> str:
    return quote_block(masked(well_formed(without_silence(text).strip()[:_MASKED])), _WORDS_SHOWN)


async def _checkout(folder: Path, phrases: Phrasebook) -> str:
    try:
        async with asyncio.timeout(_ANSWERS_WITHIN):
            branch, count, first = await asyncio.to_thread(_ask_git, os.fsencode(folder))
    except (ClawholdError, OSError):
        return ""
    names = ", ".join(code_span(name, 60) for name in first) + (", …" if count > len(first) else "")
    where = phrases.say("recap.branch" if branch else "recap.no_branch", branch=code_span(branch))
    changes = phrases.say("recap.changed" if count else "recap.clean", count=count, files=names)
    return f"{where}\n{changes}"


def _ask_git(folder: bytes) -> tuple[str, int, list[str]]:
    """The branch, how many files differ from its last commit, and the first of them."""
    branch = in_repository(folder, ["branch", "--show-current"]).strip()
    status = in_repository(folder, [*_without_filters(folder), *_STATUS])
    first = status.split(b"\0", _FILES_SHOWN)[:-1]
    names = [entry[3:].decode(errors="replace") for entry in first]
    return branch.decode(errors="replace"), status.count(b"\0"), names


def _without_filters(folder: bytes) -> list[bytes]:
    """`git status` would pass changed files through any program that the repository names."""
    keys = in_repository(folder, ["config", "--list", "--name-only", "-z"]).split(b"\0")
    filters = [key for key in keys if key.startswith(b"filter.")]
    if any(b"=" in key for key in filters):
        raise ClawholdError("A filter with such a name cannot be switched off.")
    return [word for key in filters for word in (b"-c", key + b"=")]
