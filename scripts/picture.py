"""Play `clawhold try` on a real pseudo-terminal, and save the screen as SVG.

The host is the pinned Claude Code, and its model is scripted.

Usage: python -m scripts.picture FILE
"""

import asyncio
import io
import itertools
import re
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.text import Text

from tests.kit.files import commit_all
from tests.kit.processes import eventually
from tests.kit.screen import Screen
from tests.kit.scripted_model import Call, Hold, ScriptedModel, Step, claude_env
from tests.kit.shell import CLAWHOLD, NO_BUS
from tests.kit.specimens import PINNED

COLUMNS = 88
PROJECT = {
    "login.py": "MAX_AGE = 30\n",
    "Makefile": "test:\n\t@touch testing.log; sleep 600\n",
    ".gitignore": "*.log\n",
}


def steps(project):
    """`/approve auto` cuts the first edit short. The last two steps are other threads'."""
    file = {"file_path": str(project / "login.py")}
    edit = Call("Edit", file | {"old_string": "30", "new_string": "30 * 60"})
    return [
        Step(Call("Read", file)),
        Step("A login lasts 30 seconds, not 30 minutes.", edit),
        Step(edit),
        Step(Call("Bash", {"command": "make test"})),
        Step("Only login.py uses it."),
        Step(Hold()),
    ]


def make_project(folder):
    folder.mkdir()
    for name, text in PROJECT.items():
        (folder / name).write_text(text)
    commit_all(folder)
    return folder


async def converse(screen, project):
    async def say(line, until):
        screen.type(f"{line}\r")
        await screen.shows(until)

    await screen.shows("you  ›")
    await say("Why do I keep getting logged out?", until="/approve auto")
    await say("/approve auto", until="is on for this project")
    await eventually((project / "testing.log").exists, timeout=60)
    await say("/btw where else is MAX_AGE used?", until="Only login.py")
    await say("/fork write the release notes", until="came along")
    await say("/stop", until="Stopped:")


def styled(row):
    line, cells = Text(), [row[column] for column in range(COLUMNS)]
    for (colour, bold), run in itertools.groupby(cells, lambda cell: (cell.fg, cell.bold)):
        style = Style(color=re.sub("^(?=[0-9a-f]{6}$)", "#", colour), bold=bold)
        # Some viewers drop the spaces that a piece begins with, so those are a piece of their own.
        for piece in re.split("^( +)", "".join(cell.data for cell in run)):
            line.append(piece, style)
    return line


async def main(file, home, model):
    project, env = make_project(home / "shop"), claude_env(home, model.port) | NO_BUS
    (home / ".claude/CLAUDE.md").write_text(model.script(*steps(project)))
    screen = Screen(COLUMNS, rows=60)
    command = *CLAWHOLD, "try", "--host", "claude", "--", PINNED / "claude"
    async with screen.running(*command, env=env, cwd=project):
        await converse(screen, project)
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

with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as scripted:
    asyncio.run(main(sys.argv[1], Path(scratch), scripted))
