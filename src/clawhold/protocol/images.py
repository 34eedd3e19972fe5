"""Telling an image by its first bytes."""

import re

SIGNATURE_LENGTH = 12
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def image_type(head: bytes) -> str | None:
    """By content, not by name: a model refuses a false image, and then the whole session."""
    return next((t for t, sign in _SIGNATURES.items() if re.match(sign, head, re.S)), None)
