"""The bridge under its service managers, which stand-ins play."""

import os
import sys

import pytest

from clawhold.daemon import service
from clawhold.daemon.service import Launch, Launchd
from clawhold.errors import SetupError
from tests.kit.shell import CLAWHOLD

RUN = (*CLAWHOLD, "run", "--host", "command", "--", "sh", "-c", 'echo "[$A_KEY] [$B_KEY]"')
STARTED_BY = {
    "a shell": (),
    "launchd": ("env", "CLAWHOLD_LOST_PAIRING_EXIT=0"),
    "systemd": ("sh", "-c", 'export SYSTEMD_EXEC_PID=$$; exec "$@"', "sh"),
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
    assert (result.code, "default.env" in result.err, "UTF-8" in result.err) == (1, True, True)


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
    launchd.stop()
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
