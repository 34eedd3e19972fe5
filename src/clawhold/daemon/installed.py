"""Telling whether the code on disk is still the code that a bridge runs."""

import asyncio
import functools
import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_LOOKS_EVERY = 60


@functools.cache
def code_digest() -> str | None:
    """Of clawhold's files as this process first saw them. Two commits may share a version."""
    return _digest_on_disk()


async def until_replaced() -> None:
    """Two looks in a row must agree, since an installer takes a while."""
    running = seen = code_digest()
    while True:
        await asyncio.sleep(_LOOKS_EVERY)
        before, seen = seen, await asyncio.to_thread(_digest_on_disk)
        if seen == before and seen not in (running, None):
            return


def _digest_on_disk() -> str | None:
    """None while the files are gone, or going."""
    files = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.toml")])
    digest = hashlib.sha256()
    try:
        for file in filter(Path.is_file, files):
            digest.update(file.read_bytes())
    except OSError:
        return None
    return digest.hexdigest() if files else None
