import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from clawhold import Hub
from tests.kit.processes import Sleepers
from tests.kit.rig import Rig
from tests.kit.scripted_model import ScriptedModel
from tests.kit.shell import NO_BUS, Shell
from tests.kit.specimens import make_specimen

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_world(monkeypatch, tmp_path):
    """A test that forgets to name a server or a home must not fall back on the real ones."""
    for name in list(os.environ):
        if name.startswith("CLAWCHAT_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CLAWCHAT_BASE_URL", "no server was named")
    for name, address in NO_BUS.items():
        monkeypatch.setenv(name, address)
    monkeypatch.setenv("CLAWHOLD_HOME", str(tmp_path / "home"))


@pytest.fixture
async def hub():
    async with Hub() as hub:
        yield hub


@pytest.fixture
async def unpaired(hub, tmp_path):
    rig = Rig(hub, tmp_path)
    yield rig
    await rig.stop()


@pytest.fixture
async def rig(unpaired):
    await unpaired.pair()
    return unpaired


@pytest.fixture
async def puppet(rig):
    """The host of a running bridge."""
    return await rig.start()


@pytest.fixture
async def clawhold(hub, tmp_path):
    shell = Shell(hub, tmp_path)
    yield shell
    await shell.close()


@pytest.fixture
def sleepers():
    sleepers = Sleepers()
    yield sleepers
    sleepers.kill()


@pytest.fixture
async def specimen(request, rig):
    """Parametrised by the host's kind. Codex will not put its helper programs under /tmp."""
    scratch = tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
    with scratch as home, ScriptedModel() as model:
        yield make_specimen(request.param, Path(home), model)
        await rig.stop()
