"""The released commits, taken from the repository's history, beside today's code."""

import contextlib
import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.kit.shell import SOURCE

RELEASES = ("14157de", "42ca9bb")


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder with a release's code, examples and docs, named after its commit."""
    parts = "src", "examples", "docs", "README.md"
    git = ["git", "-C", Path(__file__).parents[2], "archive", request.param, *parts]
    if not shutil.which("git") or (archive := subprocess.run(git, capture_output=True)).returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp(request.param, numbered=False)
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
        clawhold.env["PYTHONPATH"] = SOURCE

    return switched
