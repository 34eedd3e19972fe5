"""The released commit, taken from the repository's history, beside today's code."""

import contextlib
import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASE = "14157de"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the release's `src` and `examples`."""
    git = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE, "src", "examples"]
    if not shutil.which("git") or (archive := subprocess.run(git, capture_output=True)).returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    return folder


@pytest.fixture
def as_released(clawhold, release):
    """Inside `with as_released():`, what the shell starts runs the release's code."""

    @contextlib.contextmanager
    def switched():
        clawhold.env["PYTHONPATH"] = str(release / "src")
        yield
        del clawhold.env["PYTHONPATH"]

    return switched
