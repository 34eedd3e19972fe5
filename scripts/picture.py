"""Play a short `clawhold try` on a real pseudo-terminal, and save the screen as SVG.

Usage: python -m scripts.picture FILE
"""

import asyncio
import io
import itertools
import os
import sys

from rich.console import Console
from rich.style import Style
from rich.text import Text

from tests.kit.screen import Screen
from tests.kit.shell import CLAWHOLD

COLUMNS = 88
DIALOGUE = {
    "hello": "I am a demo",
    "work 60": "is typing",
    "and then this": "and then this",
    "/status": "Tier",
    "/stop": "I remember",
    "/new": "new conversation",
}
"""Each line to type, and what to wait for before the next."""


def styled(row):
    line, cells = Text(), [row[column] for column in range(COLUMNS)]
    for (colour, bold), run in itertools.groupby(cells, lambda cell: (cell.fg, cell.bold)):
        line.append("".join(cell.data for cell in run), Style(color=colour, bold=bold))
    return line


async def main(file):
    screen = Screen(COLUMNS, rows=40)
    async with screen.running(*CLAWHOLD, "try", env={"PATH": os.defpath}):
        await screen.shows("you  ›")
        for line, sign in DIALOGUE.items():
            screen.type(f"{line}\r")
            await screen.shows(sign)
        rows = [screen.terminal.buffer[row] for row in range(len(screen.text.splitlines()))]
        console = Console(record=True, width=COLUMNS, file=io.StringIO())
        console.print(*map(styled, rows), sep="\n")
    console.save_svg(file, title="clawhold try", code_format=FRAME)


FRAME = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""
"""rich's own frame would load a font from the web."""

asyncio.run(main(sys.argv[1]))
