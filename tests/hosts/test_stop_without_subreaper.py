"""`/stop` as on macOS: the keeper searches, and the system's own tools show no environment."""

import asyncio
import os

import psutil
import pytest

from clawhold.hosts.process.pool import POOLS, Pool
from clawhold.hosts.process.process import Process
from tests.kit.processes import eventually, shell_host
from tests.kit.specimens import on

HIDDEN = "env -u CLAWHOLD_TURN"
QUIET = ">/dev/null 2>&1"


@pytest.fixture(autouse=True)
def searching(monkeypatch):
    monkeypatch.setitem(POOLS, "owner", Pool(size=1, method="search"))


def keeper_of(process):
    return next(p for p in process.parents() if "search" in p.cmdline())


@pytest.mark.parametrize(
    "tool",
    [
        "setsid sh -c 'nohup {0} & wait'",
        "setsid sh -c 'nohup {0} & sleep 0.5'",
        "setsid sh -c 'sleep 0.5; nohup {0} &'",
        "setsid sh -c 'sleep 0.5; (nohup {0} &)'",
        "sh -c 'setsid {0} & sleep 0.5'",
        "sh -c 'nohup {0} &'",
    ],
)
async def test_t2_a_job_of_a_tools_shell_is_ended(rig, hub, sleepers, tool):
    await rig.start(shell_host())
    line = tool.format(f"{sleepers.sleep} {QUIET}")
    hub.say(f"{HIDDEN} {line} & sleep 0.7; touch ready; sleep 600")
    await sleepers.until(1)
    await eventually((rig.workdir / "ready").exists)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_t2_what_a_host_starts_as_it_is_told_to_end_is_ended(rig, hub, sleepers):
    await rig.start(shell_host())
    last_act = f"{HIDDEN} setsid {sleepers.sleep} & sleep 600"
    hub.say(f"trap '{last_act}' TERM; touch ready; sleep 600 & wait")
    await eventually((rig.workdir / "ready").exists)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_what_others_start_meanwhile_and_what_a_finished_turn_left_stay(rig, hub, sleepers):
    await rig.start(shell_host())
    assert await hub.ask(f"{HIDDEN} nohup {sleepers.sleep} {QUIET} & echo left") == "left"
    hub.say("touch ready; sleep 600")
    await eventually((rig.workdir / "ready").exists)
    other = await asyncio.create_subprocess_exec(
        *sleepers.sleep.split(), cwd=rig.workdir, start_new_session=True
    )
    assert await hub.ask("/stop") == "Stopped."
    assert len(sleepers.alive()) == 2
    other.kill()
    await other.wait()


async def test_a_job_whose_shell_was_never_seen_is_owned_up_to(rig, hub, sleepers):
    await rig.start(shell_host())
    tool = f"{HIDDEN} setsid sh -c 'nohup {sleepers.sleep} {QUIET} &'"
    hub.say(f"kill -STOP $PPID; {tool}; kill -CONT $PPID; touch ready; sleep 600")
    await sleepers.until(1)
    await eventually((rig.workdir / "ready").exists)
    assert "may still be running" in await hub.ask("/stop")


async def test_a_host_that_stays_is_watched_only_during_its_turns(tmp_path, sleepers):
    async def leave_a_job(host):
        line = f"{HIDDEN} setsid sh -c 'nohup {sleepers.sleep} {QUIET} & sleep 0.5'; echo $$\n"
        host.stdin.write(line.encode())
        return psutil.Process(int(await host.stdout.readline()))

    async def rests(keeper):
        before = keeper.num_ctx_switches()
        await asyncio.sleep(0.3)
        return keeper.num_ctx_switches() == before

    async with Process(["/bin/sh"], cwd=tmp_path, env=os.environ) as host:
        keeper = keeper_of(await leave_a_job(host))
        [first] = sleepers.alive()
        assert not await rests(keeper)
        host.spare_leftovers()
        assert any([await rests(keeper) for _ in range(3)])
        host.begin_turn()
        await leave_a_job(host)
    assert sleepers.alive() == [first]


@on("acp", "claude", "codex", "opencode")
async def test_t2_a_nohup_job_of_each_hosts_shell_tool_is_ended(rig, hub, specimen, sleepers):
    await rig.start(specimen.host, permissions="full")
    assert await hub.ask("DO:say first") == "first"
    job = f"{HIDDEN} nohup {sleepers.sleep} {QUIET}"
    hub.say(f"DO:sh ({job} &); touch ready; sleep 600")
    await sleepers.until(1, timeout=60)
    await eventually((rig.workdir / "ready").exists)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []
