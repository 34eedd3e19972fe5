"""Telling whether the code on disk is still the code that a bridge runs."""

import functools
import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


@functools.cache
def code_digest() -> str:
    """Of clawhold's files as this process first saw them. Two commits may share a version."""
    digest = hashlib.sha256()
    for file in sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.toml")]):
        if file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()
