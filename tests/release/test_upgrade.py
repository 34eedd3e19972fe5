"""A running bridge whose installed files are replaced."""

import shutil
from pathlib import Path

import pytest

import clawhold as package
from tests.kit.processes import SHELL_TOOL

CURRENT = Path(package.__file__).parent
HOST = ("--host", "command", "--", *SHELL_TOOL)
KEPT_STABLE = (
    *("__init__.py", "_version.py", "allowance.py", "tools/relay.py", "hosts/__init__.py"),
    *(f"hosts/process/{name}.py" for name in ("__init__", "keeper", "descendants", "strays")),
)


@pytest.fixture
def installed(clawhold, tmp_path):
    """The package's folder in a scratch install, which this shell's `clawhold` runs from."""
    clawhold.env["PYTHONPATH"] = str(tmp_path / "src")
    return tmp_path / "src" / "clawhold"


async def goes_on(hub, sleepers):
    for _ in range(3):  # Each of these uses up a keeper, so new ones have to start.
        assert await hub.ask("sleep 1 & echo fine") == "fine"
    hub.say(sleepers.escaping)
    await sleepers.until(6)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_a_bridge_needs_nothing_late_that_an_upgrade_may_change(
    clawhold, hub, installed, sleepers
):
    shutil.copytree(CURRENT, installed)
    await clawhold.pair()
    await clawhold.run(*HOST)
    await hub.reply()
    assert "old code" not in (await clawhold("doctor", *HOST)).out

    shutil.rmtree(installed)
    for name in KEPT_STABLE:
        (installed / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CURRENT / name, installed / name)
    await goes_on(hub, sleepers)
    assert "/stop" in await hub.ask("/help")

    shutil.copytree(CURRENT, installed, dirs_exist_ok=True)
    with (installed / "errors.py").open("a") as file:
        file.write("# The same version, but another commit.\n")
    assert "runs old code" in (await clawhold("doctor", *HOST)).out
