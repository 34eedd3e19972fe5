"""Cutting a text to a length, so that the model can tell that it was cut."""


def clipped(text: str, length: int) -> str:
    """Clipping the result again, to the same length, changes nothing."""
    return text if len(text) <= length else f"{text[:length]}… (cut here)"
