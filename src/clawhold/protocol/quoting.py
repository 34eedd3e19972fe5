"""Others' words as the model reads them."""

import json
import re
from collections.abc import Mapping

_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def quoted(fields: Mapping[str, object]) -> str:
    """JSON on one line, in which nothing can pass for the platform's or the owner's words."""
    line = json.dumps(fields, ensure_ascii=False)
    return _LINE_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
