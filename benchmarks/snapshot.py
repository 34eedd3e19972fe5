"""What the snapshot before a turn costs in a repository of 10,000 files."""

import asyncio
import os
import subprocess
import time
from statistics import median

from benchmarks.figures import Figure, ratio
from clawhold.features.undo.child import in_child
from clawhold.features.undo.history import History

ROUNDS = 21
EDITED = 10


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


async def snapshot_seconds(history, number, repository):
    began = time.perf_counter()
    await in_child(lambda: history.begin(number, repository))
    return time.perf_counter() - began


def git(repository, *arguments):
    settings = "-c", "user.name=n", "-c", "user.email=n@example.org", "-c", "gc.auto=0"
    env, command = {"PATH": os.environ["PATH"]}, ["git", *settings, *arguments]
    subprocess.run(command, cwd=repository, env=env, check=True, capture_output=True)


async def make_repository(repository):
    """Returns its files."""
    files = [repository / f"part{n // 500}/module{n // 20}/file{n}.py" for n in range(10_000)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# {file.name}\n" * 200)
    (repository / ".gitignore").write_text("*.pyc\n")
    await asyncio.sleep(2.1)  # Until then, both sides distrust the files' timestamps.
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "All files")
    return files


async def measure(hub, folder):
    files = await make_repository(repository := folder / "repository")
    history = History(folder / "snapshots", [])
    first = await snapshot_seconds(history, 0, repository)
    yield Figure("The first snapshot of 10,000 files", f"{first:.2f} s")

    ours, theirs = [], []
    for number in range(1, ROUNDS + 1):
        for file in files[:: len(files) // EDITED]:
            file.write_text(f"# {file.name}, edit {number}\n" * 200)
        theirs.append(seconds(git, repository, "status"))
        ours.append(await snapshot_seconds(history, number, repository))
    what = f"A later one, with {EDITED} files edited, to git status"
    yield ratio(what, median(ours), median(theirs), 3)
