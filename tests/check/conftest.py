import sys
from collections.abc import Callable
from pathlib import Path

import pytest


@pytest.fixture
def sample_client() -> Callable[..., list[str]]:
    """The command line of the sample client, with some of its switches on."""
    program = Path(__file__).with_name("sample_client.py")
    source = program.read_text(encoding="utf-8")

    def argv(*switches: str) -> list[str]:
        for switch in switches:
            assert f'on("{switch}")' in source, f"The sample client has no switch {switch}."
        return [sys.executable, str(program), *switches]

    return argv
