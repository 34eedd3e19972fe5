"""The bridge under its service managers, which stand-ins play."""

import os
import re
import sys

import pytest
from msgspec.structs import replace

from clawhold.daemon import fleet, notice, service
from clawhold.daemon.home import Home
from clawhold.daemon.service import Launch, Launchd
from clawhold.errors import NeedsPersonError, SetupError
from tests.kit.shell import CLAWHOLD
from tests.kit.systemctl import AS_MAIN_PROCESS

RUN = (*CLAWHOLD, "run", "--host", "command", "--", "sh", "-c", 'echo "[$A_KEY] [$B_KEY]"')
CAT = ("--host", "command", "--", "cat")
STARTED_BY = {
    "a shell": (),
    "launchd": ("env", "CLAWHOLD_LOST_PAIRING_EXIT=0"),
    "systemd": AS_MAIN_PROCESS,
}
LAUNCHCTL = """
import pathlib, sys, time
job, order = pathlib.Path(sys.argv[0]).with_name("job"), sys.argv[1]
state = job.read_text() if job.exists() else "0"
# After a bootout the job is listed for a while, and its label stays busy a little longer.
since = -1 if state == "loaded" else time.time() - float(state)
if order == "bootout" and state == "loaded":
    job.write_text(str(time.time()))
elif order == "bootout":
    sys.exit(3)
elif order == "print":
    print("pid = 4242" if since < 0 else "")
    sys.exit(0 if since < 0.7 else 113)
elif since < 1.4 or job.with_name("broken").exists():
    print("Bootstrap failed: 5: Input/output error", file=sys.stderr)
    sys.exit(5)
else:
    job.write_text("loaded")
"""


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o700)


@pytest.mark.parametrize(
    ("starter", "reply"),
    [("launchd", "[a $b #c] [é]"), ("systemd", "[a $b #c] [é]"), ("a shell", "[] []")],
)
async def test_a_service_reads_the_agents_env_file(clawhold, hub, starter, reply):
    write_program(clawhold.cwd / "systemctl", "#!/bin/sh\n")
    clawhold.env["PATH"] = f"{clawhold.cwd}:{os.defpath}"
    await clawhold.pair()
    text = 'A_KEY="a $b #c"\r\n# A note\r\n\r\nexport B_KEY=é'
    (clawhold.home / "agents/default.env").write_bytes(text.encode("utf-8-sig"))
    await clawhold.start(*STARTED_BY[starter], *RUN)
    await hub.reply()
    assert await hub.ask("hello") == reply


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
async def test_an_env_file_that_cannot_be_read_is_named(clawhold, encoding):
    (clawhold.home / "agents").mkdir(parents=True)
    (clawhold.home / "agents/default.env").write_text("A_KEY=hunter2", encoding)
    result = await clawhold.execute(*STARTED_BY["launchd"], *RUN)
    assert (result.code, "default.env" in result.err, "UTF-8" in result.err) == (0, True, True)


@pytest.mark.parametrize(
    ("starter", "unit_state", "code"),
    [
        ("a shell", "active", 0),
        ("systemd", "active", 75),
        ("systemd", "deactivating", 0),
        ("launchd", "", 75),
    ],
)
async def test_only_a_stray_sigterm_asks_for_a_restart(clawhold, starter, unit_state, code):
    answer = f"echo MainPID=$PPID; echo ActiveState={unit_state}"
    write_program(clawhold.cwd / "systemctl", f"#!/bin/sh\n{answer}\n")
    clawhold.env["PATH"] = f"{clawhold.cwd}:{os.defpath}"
    await clawhold.pair()
    bridge = await clawhold.start(*STARTED_BY[starter], *RUN)
    bridge.terminate()
    assert await bridge.wait() == code


@pytest.mark.parametrize(
    ("starter", "config", "who", "code", "cause"),
    [
        ("systemd", "freinds = true", (), 78, "Did you mean 'friends'?"),
        ("systemd", 'workdir = "gone"', ("--all",), 78, "is not a folder"),
        ("launchd", "host = claude", (), 0, "not valid TOML"),
    ],
)
async def test_with_a_wrong_setup_it_tells_the_owner_stays_down_and_loses_nothing(
    clawhold, hub, starter, config, who, code, cause
):
    hub.switches.grant_reliable = False
    await clawhold.pair()
    (clawhold.home / "config.toml").write_text(config)
    hub.say("are you there?")
    result = await clawhold.execute(*STARTED_BY[starter], *CLAWHOLD, "run", *who, *CAT)
    assert (result.code, cause in result.err) == (code, True)
    [notice] = hub.sent
    assert cause in notice.text
    assert f"`{' '.join(['clawhold service restart', *who])}`" in notice.text

    (clawhold.home / "config.toml").unlink()
    await clawhold.run(*CAT)
    await hub.until(lambda: any("are you there?" in sent.text for sent in hub.sent))


async def test_in_a_shell_a_wrong_setup_is_only_printed(clawhold, hub):
    await clawhold.pair()
    (clawhold.home / "config.toml").write_text("freinds = true")
    assert ((await clawhold("run", *CAT)).code, hub.gateway.connections) == (1, 0)


async def test_a_service_outwaits_another_holder(clawhold, hub):
    await clawhold.pair()
    await clawhold.run(*CAT)
    result = await clawhold.execute(*STARTED_BY["systemd"], *RUN)
    assert (result.code, hub.gateway.connections) == (1, 1)


@pytest.fixture
def broken_service(rig, monkeypatch):
    monkeypatch.setenv("CLAWHOLD_HOME", str(rig.agent.home.root))
    monkeypatch.setenv("SYSTEMD_EXEC_PID", str(os.getpid()))
    monkeypatch.setattr(notice, "_SENDS_WITHIN", 1)
    rig.agent.home.configs[0].write_text("freinds = true")
    flags = {"host": "command", "command": ["cat"], "workdir": rig.workdir}
    return lambda: fleet.run_one(rig.agent.name, flags)


async def test_the_notice_is_repeated_under_one_id_until_the_hub_has_it(hub, broken_service):
    hub.switches.send_errors.append({"code": "send_rate_limited", "retryable": True})
    with pytest.raises(NeedsPersonError, match="freinds"):
        await broken_service()
    ids = [f["payload"]["message_id"] for f in hub.frames if f["event"] == "message.send"]
    assert len(ids) > 1
    assert set(ids) == {sent.id for sent in hub.sent} == {ids[0]}


async def test_tokens_renewed_for_the_notice_are_kept_for_the_bridge(rig, hub, broken_service):
    with rig.agent.stored() as store:
        before = store.identity.value
        store.save_identity(replace(before, access_token="expired"))
    with pytest.raises(NeedsPersonError):
        await broken_service()
    assert "freinds" in (await hub.reply()).text
    with rig.agent.stored() as store:
        assert store.identity.value.refresh_token != before.refresh_token
        assert store.identity.value.device_id == before.device_id


async def test_a_launchd_log_is_rotated_and_still_gets_the_last_error(clawhold, hub):
    await clawhold.pair()
    clawhold.log = clawhold.home / "agents/default.log"
    clawhold.log.write_text("x" * (2 * 2**20 - 10))
    bridge = await clawhold.start(*STARTED_BY["launchd"], *RUN)
    await hub.reply()
    hub.close_sockets(4010)
    await bridge.wait()
    assert clawhold.log.with_suffix(".log.1").stat().st_size == 2 * 2**20 - 10
    assert re.fullmatch(
        r"(?s)[^x].*connected to.*\nError: Another inst.*", clawhold.log.read_text()
    )


@pytest.fixture
def launchd(tmp_path, monkeypatch):
    write_program(tmp_path / "launchctl", f"#!{sys.executable} -IS{LAUNCHCTL}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    return Launchd("default", tmp_path)


def test_a_reinstall_waits_for_launchd_to_let_go(launchd, tmp_path):
    for _ in range(2):
        service.install(launchd, Launch.like_this_shell(["run"]))
        assert (tmp_path / "job").read_text() == "loaded"
    assert launchd.pid() == 4242
    launchd.stop()
    assert launchd.pid() is None
    assert service.run_tool(launchd.status_command()).returncode == 113


def test_a_bootstrap_that_keeps_failing_is_reported(launchd, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_LABEL_IS_FREE_WITHIN", 0.3)
    (tmp_path / "broken").touch()
    with pytest.raises(SetupError, match=r"did not start.*Input/output error"):
        service.install(launchd, Launch.like_this_shell(["run"]))


def test_the_agent_cannot_leave_its_own_service_down(launchd, tmp_path, monkeypatch):
    (tmp_path / "job").write_text("loaded")
    monkeypatch.setenv("CLAWHOLD_LOST_PAIRING_EXIT", "0")
    monkeypatch.setenv("CLAWHOLD_TURN", "1")
    with pytest.raises(SetupError, match="in a terminal"):
        service.install(launchd, Launch.like_this_shell(["run"]))
    assert (tmp_path / "job").read_text() == "loaded"


@pytest.mark.parametrize(
    ("folder", "arguments", "config", "named"),
    [
        ("code", [], "", None),
        ("Documents-old", [], "", None),
        ("Documents/app", [], "", "Documents/app"),
        ("code", ["--workdir", "{home}/Desktop"], "", "Desktop"),
        ("code", [], 'workdir = "~/Desktop/app"', "Desktop/app"),
        ("code", [], '[projects]\nsite = "~/Downloads/site"', "Downloads/site"),
    ],
)
def test_a_folder_that_macos_guards_is_named(launchd, tmp_path, folder, arguments, config, named):
    (tmp_path / "config.toml").write_text(config)
    argv = [word.format(home=tmp_path) for word in arguments]
    launchd.file.parent.mkdir(parents=True)
    launchd.file.write_text(launchd.text(Launch(argv, tmp_path / folder, {})))
    found = [each.text.partition(",")[0] for each in launchd.obstacles([Home(root=tmp_path)])]
    assert found == ([f"macOS guards {tmp_path / named}"] if named else [])
