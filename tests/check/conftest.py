import re
import sys
from collections.abc import Callable
from pathlib import Path

import pytest


@pytest.fixture
def sample_client() -> Callable[..., list[str]]:
    """The command line of the sample client, with some of its switches on."""
    program = Path(__file__).with_name("sample") / "client.py"
    source = "".join(file.read_text(encoding="utf-8") for file in program.parent.glob("*.py"))

    def argv(*switches: str) -> list[str]:
        for switch in switches:
            assert re.search(f"[\"']{switch}[\"']", source), (
                f"The sample client has no switch {switch}."
            )
        return [sys.executable, str(program), *switches]

    return argv
