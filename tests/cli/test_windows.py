"""On Windows, where much that clawhold imports does not exist."""

import sys

import pytest

ON_WINDOWS = """
import sys, click
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios", "pty"]))
from clawhold.cli.main import main
sys.platform = "win32"
main()
"""


@pytest.mark.parametrize("command", ["run -- tool --help", "pair CODE", "service install"])
async def test_a_command_says_in_one_line_to_use_wsl(clawhold, command):
    result = await clawhold.execute(sys.executable, "-c", ON_WINDOWS, *command.split())
    [line] = result.err.splitlines()
    assert (result.code, result.out, "WSL" in line) == (1, "", True)


@pytest.mark.parametrize("command", ["--help", "service install --help"])
async def test_help_works(clawhold, command):
    result = await clawhold.execute(sys.executable, "-c", ON_WINDOWS, *command.split())
    assert (result.code, result.out.startswith("Usage: clawhold")) == (0, True)
