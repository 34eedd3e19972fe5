"""Hosts that flood, stall, fork or leave things behind."""

import asyncio
import os
import sys
from pathlib import Path

import psutil
import pytest

from clawhold import ClaudeHost, CommandHost
from clawhold.daemon.drill import survivors_of_a_stop
from clawhold.hosts.acp import AcpHost
from clawhold.hosts.process.pool import POOLS, Pool
from tests.kit.processes import eventually, shell_host


@pytest.fixture
async def shell(rig):
    await rig.start(shell_host())


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        ("head -c 9000000 /dev/zero >&2; echo fine", "fine"),
        (r"printf 'caf\351 \033[31mred\033[0m'", "caf\ufffd red"),
        ("true", "The turn ended without a reply."),
        (
            "echo why >&2; exit 3",
            "sh failed before it could answer.\n```\nwhy\n(exit code 3)\n```",
        ),
        ("kill -9 $$", "sh failed before it could answer.\n```\n(killed by signal 9)\n```"),
        ("yes", "sh failed before it could answer.\n```\nIt wrote more than 32 MiB.\n```"),
    ],
)
async def test_odd_output_gets_one_true_reply(rig, hub, shell, line, reply):
    assert await hub.ask(line) == reply
    assert await hub.ask("echo next") == "next"


async def test_what_a_command_printed_before_it_failed_is_not_lost(hub, shell):
    assert await hub.ask("echo Not logged in.; exit 1") == "Not logged in."
    assert (await hub.reply()).text.endswith("(exit code 1)\n```")


async def test_a_20_mb_line_is_cut_with_a_notice(hub, shell):
    hub.say("head -c 20000000 /dev/zero | tr '\\0' x")
    assert (await hub.reply()).text == "x" * 4000
    file = hub.media[(await hub.reply()).fragments[0]["url"]].decode()
    assert file.startswith("x" * 2_000_000 + "\n")
    assert file.endswith("was cut.")


@pytest.mark.parametrize(("size", "reply"), [(20_000_000, "fine"), (40_000_000, "32 MiB")])
async def test_a_json_host_may_write_junk_and_huge_lines(rig, hub, tmp_path, size, reply):
    (program := tmp_path / "claude").write_text(
        f"#!{sys.executable}\nimport sys\n"
        f"sys.stdout.buffer.write(b'\\xff junk\\n[]\\n' + b'x' * {size} + b'\\n')\n"
        """print('{"type":"result","result":"fine"}')"""
    )
    program.chmod(0o700)
    await rig.start(ClaudeHost(str(program)))
    assert reply in await hub.ask("hello")


async def test_a_host_that_never_reads_its_prompt_answers_and_can_be_stopped(rig, hub, sleepers):
    await rig.start(CommandHost(["echo", "fine"]))
    assert await hub.ask("x" * 900_000) == "fine"
    await rig.restart(CommandHost(sleepers.sleep.split()))
    hub.say("x" * 900_000)
    await sleepers.until(1)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_t2_a_host_that_forks_without_pause_is_ended(hub, shell, sleepers):
    hub.say(f"trap '' TERM; for i in $(seq 600); do (setsid {sleepers.sleep} &); done; sleep 600")
    await eventually(lambda: len(sleepers.alive()) > 10)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_what_a_finished_turn_left_stays_and_may_go_on_printing(rig, hub, shell, sleepers):
    server = f"until [ -e go ]; do sleep 0.01; done; head -c 999999 /dev/zero && {sleepers.sleep}"
    assert await hub.ask(f"({server}) & echo started") == "started"
    hub.say("touch go; sleep 600")
    await sleepers.until(1)
    assert await hub.ask("/stop") == "Stopped."
    await rig.stop()
    assert len(sleepers.alive()) == 1


async def test_a_stop_ends_nothing_of_another_conversation(rig, hub, sleepers):
    await rig.start(CommandHost(sleepers.sleep.split()), friends=True, unconfined_guests=True)
    hub.say("mine")
    hub.say("theirs", chat=hub.add_friend("Sam"))
    await sleepers.until(2)
    await hub.ask("/stop")
    assert [process.environ()["CLAWHOLD_ROLE"] for process in sleepers.alive()] == ["guest"]


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="No autogroups here.")
async def test_only_guests_yield_the_processor_also_among_sessions(rig, hub, sleepers):
    def niceness():
        return {
            host.environ()["CLAWHOLD_ROLE"]: (
                host.nice(),
                int(Path(f"/proc/{host.pid}/autogroup").read_text().split()[-1]),
            )
            for host in sleepers.alive()
        }

    await rig.start(CommandHost(sleepers.sleep.split()), friends=True, unconfined_guests=True)
    hub.say("mine")
    hub.say("theirs", chat=hub.add_friend("Sam"))
    await sleepers.until(2)
    await eventually(lambda: niceness() == {"owner": (os.nice(0), 0), "guest": (19, 10)})


async def test_if_the_keeper_is_killed_the_turn_fails_and_is_still_swept(hub, shell, sleepers):
    hub.say(f"setsid {sleepers.sleep} & {sleepers.sleep}")
    await sleepers.until(2)
    ancestors = sleepers.alive()[0].parents()
    next(p for p in ancestors if "clawhold.hosts.process.keeper" in p.cmdline()).kill()
    assert "keeper process was killed" in (await hub.reply()).text
    assert sleepers.alive() == []
    assert await hub.ask("echo next") == "next"


@pytest.fixture
def altered_python(monkeypatch, tmp_path):
    """Have each keeper from now on run a line of Python as it starts."""

    def alter(line):
        (tmp_path / "sitecustomize.py").write_text(
            f"import os, sys\nif 'clawhold.hosts.process.keeper' in sys.orig_argv: {line}"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setitem(POOLS, "owner", Pool(size=0))

    return alter


async def test_a_python_with_no_usable_posix_spawn_runs_and_stops_a_tool(altered_python):
    altered_python("os.posix_spawn = os.posix_spawnp = None")
    assert await survivors_of_a_stop() == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sys.modules['ctypes'] = None", "ModuleNotFoundError: import of ctypes halted"),
        ("os.set_inheritable = None", "TypeError: 'NoneType' object is not"),
        ("os.waitpid = None", "TypeError: 'NoneType' object is not"),
    ],
)
async def test_an_error_in_the_keeper_reaches_the_owner_and_doctor_in_its_own_words(
    rig, hub, altered_python, line, words
):
    altered_python(line)
    await rig.start(shell_host())
    assert f"keeper process failed: {words}" in await hub.ask("echo hello")
    doctor = [sys.executable, "-m", "clawhold", "doctor", "--host", "claude", "--", "cat"]
    process = await asyncio.create_subprocess_exec(*doctor, stdout=asyncio.subprocess.PIPE)
    report = (await process.communicate())[0].decode()
    assert report.count(f"keeper process failed: {words}") == 2  # For the host and for the drill.
    assert "Install it again" not in report


async def test_p1_the_drill_finds_the_gap_of_a_keeper_that_is_no_subreaper(monkeypatch):
    assert await survivors_of_a_stop() == []
    monkeypatch.setitem(POOLS, "owner", Pool(size=1, method="search"))
    assert await survivors_of_a_stop() == ["an orphan that also cleared its environment"]


async def test_turns_leak_no_file_descriptors(hub, shell):
    await hub.ask("echo warm")
    before = psutil.Process().num_fds()
    for _ in range(30):
        await hub.ask("echo again")
    assert psutil.Process().num_fds() < before + 10


@pytest.mark.parametrize("line", ["echo broken >&2; exit 1", "exec >&-; sleep 600"])
async def test_an_acp_agent_that_hangs_up_is_a_failure(rig, hub, line):
    await rig.start(AcpHost(["sh", "-c", line]))
    assert (await hub.ask("hello")).startswith("sh failed before it could answer.")


async def test_a_program_that_never_speaks_acp_is_ended_and_named(rig, hub):
    await rig.start(AcpHost(["sleep", "600"], starts_within=0.2))
    assert "did not speak ACP" in await hub.ask("hello")


async def test_a_program_that_is_there_but_cannot_start_is_not_called_missing(rig, hub):
    (program := rig.workdir / "tool").write_text("#!/bin/sh\n")
    program.chmod(0o700)
    await rig.start(CommandHost([str(program)]))
    program.chmod(0o600)
    reply = await hub.ask("hello")
    assert ("Permission denied" in reply, "missing" in reply) == (True, False)
