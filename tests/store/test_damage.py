"""Stray files and damaged rows in the state folder."""

import os
import time

import pytest

MAKERS = {
    "folder": lambda path: (path / "inside").mkdir(parents=True),
    "file": lambda path: path.write_bytes(b"\xff junk"),
    "pipe": os.mkfifo,
    "dead link": lambda path: path.symlink_to("nowhere"),
    "looping link": lambda path: path.symlink_to(path.name),
}
NAMES = ["lock", "control.sock", "tools.sock", "state.db-wal", "state.db-shm", "state.db-journal"]


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("where", ["attachments", "attachments/stray"])
async def test_strays_do_not_stop_a_start(rig, hub, kind, where):
    for name in (*NAMES, where):
        path = rig.agent.home.folder / name
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        MAKERS[kind](path)
    await rig.start()
    played = await rig.exchange("look", hub.attachment("a.txt", b"a"))
    assert len(played.turn.files) == 1
    assert (await rig.agent.status())["connected"]


@pytest.mark.parametrize("junk", ["'{'", "7", "x'ff'", "'[[]]'", "CAST(x'ff' AS TEXT)"])
async def test_damaged_rows_do_not_stop_a_start(rig, hub, puppet, junk, caplog):
    await rig.exchange("hello")
    await rig.stop()
    rig.rows(f"UPDATE facts SET value = {junk} WHERE name NOT IN ('identity', 'greeted')")
    rig.rows(f"UPDATE sessions SET session = {junk}")
    rig.rows(f"UPDATE transcript SET entry = {junk}")
    rig.rows(f"INSERT INTO outbox (message_id, letter) VALUES ('m', {junk})")
    columns = "message_id, chat_id, state, message"
    rig.rows(f"INSERT INTO inbox ({columns}) VALUES ('m', 'c', 'waiting', {junk})")
    assert (await rig.agent.status())["paired"]
    await rig.start()
    await rig.exchange("again")
    assert "a received message in" in caplog.text


async def test_a_damaged_horizon_lets_nothing_from_before_the_pairing_run(rig, hub):
    rig.rows("UPDATE facts SET value = '{' WHERE name = 'horizon'")
    hub.deliver(hub.message(["old"]) | {"emitted_at": int(time.time() - 60) * 1000})
    await rig.start()
    assert (await rig.exchange("new")).text == "new"


async def test_a_broken_agent_does_not_hide_the_others(clawhold, hub):
    await clawhold.pair()
    agents = clawhold.home / "agents"
    for number, make in enumerate(MAKERS.values()):
        make(agents / f"stray{number}")
        (agents / f"broken{number}").mkdir()
        make(agents / f"broken{number}/state.db")
    status = await clawhold("status")
    assert "default: Claw" in status.out
    assert "broken1/state.db" in status.err
    await clawhold.run("--all", "--host", "command", "--", "cat")
