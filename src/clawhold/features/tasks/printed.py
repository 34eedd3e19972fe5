"""What a command printed, made fit for a chat."""

import asyncio
import re
from typing import NamedTuple

from clawhold.features.tasks.output import MOST_BYTES, Output
from clawhold.protocol.masking import masked
from clawhold.protocol.outgoing import code_block, tidied

KEPT = MOST_BYTES // 2
"""In bytes. A log always has this much of the end."""
_LINES_SHOWN = 40
_SHOWN = 2500
_MARGIN = 8000
"""Is masked along with what is shown, since a key may begin before that."""
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x1b]")


class Printed(NamedTuple):
    """A log with no terminal codes, and with what looks like a secret masked."""

    text: str
    lacks_beginning: bool

    @property
    def end(self) -> str:
        """As much as suits a message."""
        return "\n".join(self.text[-_SHOWN:].split("\n")[-_LINES_SHOWN:])

    @property
    def block(self) -> str:
        return tidied(code_block(self.end)) if self.text else ""


def read_printed(output: Output, size: int) -> Printed:
    """Its last `size` bytes. Call this in a thread."""
    raw = output.tail(size)
    lines = _TERMINAL_CODE.sub("", raw).split("\n")
    # A progress bar writes its line over and over.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return Printed(masked(text.rstrip()), lacks_beginning=len(raw.encode()) >= size)


async def read_end(output: Output) -> str:
    """The end of a log as a code block. Empty if nothing was printed."""
    return (await asyncio.to_thread(read_printed, output, _SHOWN + _MARGIN)).block
