"""An action as text, for the owner who is asked to approve it."""

import difflib
import json


def as_diff(title: str, old: str, new: str) -> str:
    before, after = (text.split("\n") if text else [] for text in (old, new))
    hunks = list(difflib.unified_diff(before, after, lineterm=""))[2:]  # Past the two file names.
    return "\n".join([title, *hunks])


def as_fields(title: str, fields: object) -> str:
    return f"{title}\n{json.dumps(fields, indent=2, ensure_ascii=False)}"
