"""Snapshots and undos that are cut short, and what is kept for how long."""

import os
import shutil
import sys
import time
import zlib
from types import SimpleNamespace

import psutil
import pytest
from msgspec import msgpack

from clawhold.features.undo import limits, record
from tests.kit.processes import eventually

KILLED_UNDO = """
import itertools, os, signal, sys
from pathlib import Path
from clawhold import Phrasebook
from clawhold.features.undo.history import History
from clawhold.features.undo.offers import carry_out, make_offer

history, phrases, writes = History(Path(sys.argv[1]), []), Phrasebook("en"), itertools.count()
offer = make_offer(history, os.getcwdb(), phrases, is_undo=True)

def die(event, arguments):
    is_write = event in ("os.rename", "os.mkdir", "os.rmdir")
    if is_write and sys.argv[1] not in str(arguments[0]) and next(writes) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
carry_out(history, offer, phrases)
"""


@pytest.fixture
def hanging_git(tmp_path, monkeypatch):
    """Waits until git has been started, and returns its process."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").write_text(f"#!/bin/sh\necho $$ > {folder}/pid\nexec sleep 60\n")
    (folder / "git").chmod(0o755)

    async def started():
        await eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
        return psutil.Process(int((folder / "pid").read_text()))

    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return started


async def test_a_stop_does_not_wait_for_the_snapshot(project, rig, hub, hanging_git):
    hub.say("work")
    git = await hanging_git()
    assert (await hub.ask("/stop")).startswith("Stopped")
    await eventually(lambda: not git.is_running())
    assert rig.host.played == []


async def test_a_snapshot_that_hangs_is_given_up(project, hub, hanging_git, monkeypatch):
    monkeypatch.setattr(limits, "PATIENCE", 0.3)
    await project.turn("echo 2 > a")
    assert "took too long" in await hub.ask("/diff")


async def test_a_store_that_cannot_be_written_fails_no_turn(project, hub):
    project.store.write_text("in the way")
    await project.turn("echo 2 > a")
    assert "no snapshot of the last turn. It failed" in await hub.ask("/diff")


async def test_a_failure_after_the_turn_is_told_and_does_not_last(project, hub, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILES", 10)
    await project.turn("echo 2 > a; touch $(seq 20)")
    assert "no snapshot of the last turn" in await hub.ask("/diff")
    project.sh("rm $(seq 20)")
    await project.turn("echo 2 > b")
    assert "Changed: 1 (+1 −1)\n- `b`" in await hub.ask("/diff")


async def test_what_a_cut_snapshot_leaves_in_the_store_does_no_harm(project):
    await project.turn("echo 2 > a")
    project.sh(f"cd {project.store}; touch turns/unfinished turns/5; : > $(ls folders/*)")
    await project.turn("echo 3 > a")
    await project.approved()
    await project.approved()
    assert project.sh("cat a") == "one\n"


async def test_a_turn_cut_by_the_bridges_end_is_undone_but_not_later_work(
    project, rig, hub, monkeypatch
):
    monkeypatch.setattr(record, "_OUTLIVES_BRIDGE", 0)
    await rig.begin("work")
    project.sh("echo turn > a; echo turn > b")
    await rig.stop()
    ended = time.time()
    await eventually(lambda: time.time() > ended + record.SIGN_OF_LIFE_EVERY + 0.1)
    project.sh("echo mine > b; echo mine > c")
    await rig.start()
    await hub.reply()  # The notice that the turn was interrupted.
    question, _ = await project.approved()
    assert "went down during that turn" in question
    assert "changed since:\n- `b`\n- `c`" in question
    assert project.sh("cat a b c") == "one\nmine\nmine\n"


@pytest.mark.parametrize("writes", range(5))
async def test_an_undo_that_was_killed_is_finished_by_the_next(project, tmp_path, writes):
    project.sh("mkdir -m 750 d; echo 1 > d/f")
    old = project.state()
    await project.turn("echo 2 > a; rm -r b d; mkdir b; echo 2 > b/f; echo 2 > d; echo 2 > e")
    new = project.state()
    (script := tmp_path / "undo.py").write_text(KILLED_UNDO)
    status = project.sh(f"{sys.executable} -B {script} {project.store} {writes} || echo $?")
    assert status == "137\n"
    await project.approved()
    assert project.state() == old
    await project.approved("/redo")
    assert project.state() == new


async def test_a_file_that_cannot_be_restored_is_named_and_bars_no_earlier_turn(project, hub):
    await project.turn("echo 2 > b")
    blob = project.sh("git hash-object a").strip()
    await project.turn("echo 2 > a")
    (project.store / "objects" / blob[:2] / blob[2:]).write_text("junk")
    _, reply = await project.approved()
    assert reply.startswith("Nothing was changed.\n\nThese failed:\n- `a`")
    assert reply.endswith("once more.")
    assert "once more" not in (await project.approved())[1]
    await project.approved()
    assert project.sh("cat a b") == "2\ntwo\n"


@pytest.mark.parametrize("is_after_turn", [False, True])
async def test_a_snapshot_leaves_a_reserve_on_the_disk_and_frees_what_it_took(
    project, hub, monkeypatch, is_after_turn
):
    def small_disk(_):
        used = sum(file.stat().st_size for file in project.store.rglob("*") if file.is_file())
        return SimpleNamespace(total=400_000, free=400_000 - used)

    await project.turn("echo 2 > a")
    monkeypatch.setattr(shutil, "disk_usage", small_disk)
    fill = "for n in $(seq 9); do head -c 50000 /dev/urandom > fill$n; done"
    project.sh("" if is_after_turn else fill)
    await project.turn(fill if is_after_turn else "true")
    assert "disk is nearly full" in await hub.ask("/diff")
    assert objects(project) == 3
    project.sh("rm fill*")
    await project.turn("echo 3 > b")
    assert "+3" in await hub.ask("/diff")


async def test_the_bridge_itself_does_not_go_through_the_files(project, rig, hanging_git):
    rig.hub.say("work")
    worker = (await hanging_git()).parent()
    assert worker.pid != os.getpid()
    await rig.stop()
    await eventually(lambda: not worker.is_running())


def objects(project):
    """The copies of files. A comparison adds trees, which go at the next pruning."""
    contents = (zlib.decompress(file.read_bytes()) for file in project.store.glob("objects/??/*"))
    return sum(content.startswith(b"blob") for content in contents)


async def test_old_turns_go_with_their_copies(project, rig, hub):
    await project.turn("echo 2 > a")
    long_ago = time.time() - limits.KEPT_FOR - 60
    for file in project.store.glob("turns/*"):
        os.utime(file, (long_ago, long_ago))
    await project.turn("echo 3 > a")
    assert objects(project) == 4
    await rig.restart()
    await project.approved()
    assert await hub.ask("/undo") == "There is no turn left to undo."
    assert (project.sh("cat a"), objects(project)) == ("2\n", 3)


@pytest.mark.parametrize(("limit", "value"), [("LARGEST_STORE", 250_000), ("MOST_TURNS", 1)])
async def test_the_oldest_turns_make_room(project, rig, hub, monkeypatch, limit, value):
    for _ in range(3):
        old = project.state()
        await project.turn("head -c 100000 /dev/urandom > a")
    monkeypatch.setattr(limits, limit, value)
    await rig.restart()
    await project.approved()
    assert await hub.ask("/undo") == "There is no turn left to undo."
    assert (project.state(), objects(project)) == (old, 3)


async def test_a_store_in_the_first_format_still_opens(project, hub):
    await project.turn("echo 2 > a")
    fields = {"number", "folder", "began", "changes", "is_open", "later", "entries", "unseen"}
    for file in [*project.store.glob("turns/*"), *project.store.glob("folders/*")]:
        old = {name: v for name, v in msgpack.decode(file.read_bytes()).items() if name in fields}
        sides = [side for change in old.get("changes", []) for side in change[1:]]
        for entry in [*sides, *old.get("entries", {}).values()]:
            del entry[4:]
        file.write_bytes(msgpack.encode(old))
    await project.turn("mv b c")
    await project.approved()
    await project.approved()
    assert project.sh("ls; cat a b") == "a\nb\none\ntwo\n"
