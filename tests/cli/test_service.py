import os
import plistlib
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from clawhold import Agent
from clawhold.daemon import readiness
from clawhold.daemon.service import Launch, Launchd, Systemd
from clawhold.errors import SetupError
from tests.kit import systemctl
from tests.kit.processes import eventually
from tests.kit.systemctl import values

ODD = '50% "of" $HOME'
INSTALL = ("service", "install", "--friends", "--unconfined-guests", "--host", "command")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="systemd")


@pytest.fixture
def tools(clawhold, tmp_path):
    """A folder that only this shell has on its PATH, with a tool and systemd's stand-ins."""
    folder = tmp_path / "my 100% tools"
    folder.mkdir()
    lines = {"tool": 'echo "$1"'} | {
        name: shlex.join(["exec", sys.executable, "-I", systemctl.__file__, str(folder), name])
        + ' "$@"'
        for name in ("systemctl", "journalctl", "loginctl")
    }
    for name, line in lines.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o700)
    clawhold.env["PATH"] = f"{folder}:{clawhold.env['PATH']}"
    clawhold.cwd = tmp_path / "a 5% project"
    clawhold.cwd.mkdir()
    yield folder
    systemctl.stop(folder)


@on_linux
async def test_the_units_command_line_works_in_an_empty_environment(clawhold, hub, tools):
    await clawhold.pair()
    clawhold.env["LANG"] = "C.UTF-8"
    unit = (await clawhold(*INSTALL, "--print", "--", "tool", ODD)).out
    assert not Path(clawhold.env["HOME"]).exists()
    [line], [folder] = values(unit, "ExecStart"), values(unit, "WorkingDirectory")
    assert (str(tools / "tool") in line, folder) == (True, f"-{clawhold.cwd}")
    assert values(unit, "RestartPreventExitStatus") == ["78"]
    assert values(unit, "Restart") + values(unit, "OOMPolicy") == ["always", "continue"]

    clawhold.env = systemctl.variables(unit)
    expected = {"PATH", "PYTHONPATH", "LANG", "CLAWHOLD_HOME", "CLAWHOLD_SERVICE_FOLDER"}
    assert set(clawhold.env) == expected
    await clawhold.start(*shlex.split(line.replace("$$", "$")))
    await hub.reply()
    assert await hub.ask("hello") == ODD


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
async def test_systemd_accepts_the_unit(clawhold, tools, tmp_path):
    file = tmp_path / "clawhold.service"
    file.write_text((await clawhold(*INSTALL, "--print", "--", "tool", ODD, "two\nlines")).out)
    result = await clawhold.execute(shutil.which("systemd-analyze"), "verify", file)
    assert result.code == 0
    assert "clawhold" not in result.err


async def test_a_secret_stays_out_of_the_file_and_is_named(clawhold, tools):
    clawhold.env |= {"TOOL_API_KEY": "hunter2", "HTTPS_PROXY": "http://me:hunter2@127.0.0.1:1"}
    result = await clawhold(*INSTALL, "--print", "--", "tool")
    assert "HTTPS_PROXY, TOOL_API_KEY" in result.err
    assert "hunter2" not in result.out + result.err


@on_linux
async def test_install_status_logs_and_uninstall(clawhold, hub, tools):
    file = Path(clawhold.env["HOME"], ".config/systemd/user/clawhold-default.service")
    assert "Pair first" in (await clawhold(*INSTALL, "--", "tool")).err
    assert "service install" in (await clawhold("service", "status")).err
    await clawhold.pair()
    result = await clawhold(*INSTALL, "--", "tool")
    assert (result.code, hub.is_connected) == (0, True)
    assert "runs with --host command --friends --unconfined-guests --" in result.out
    assert "loginctl enable-linger" in result.err
    assert "--friends" in file.read_text()
    assert (await clawhold("service", "status")).code == 0
    assert "connected to" in (await clawhold("service", "logs")).out
    assert (await clawhold("service", "uninstall")).code == 0
    assert not file.exists()
    calls = (tools / "calls").read_text().replace(f" {file.name}", "").splitlines()
    assert calls == ["daemon-reload", "enable", "restart", "--no-pager status", "disable --now"]


@on_linux
async def test_install_does_not_take_another_holder_for_its_service(clawhold, hub, tools):
    await clawhold.pair()
    rival = await clawhold.run("--host", "command", "--", "cat")
    result = await clawhold(*INSTALL, "--", "tool", "from the service")
    assert (result.code, "connected" in result.out) == (1, False)
    assert f"Another clawhold (process {rival.pid})" in result.err
    await hub.reply()
    rival.terminate()
    await rival.wait()
    assert "connected" in (await clawhold("service", "restart")).out
    assert await hub.ask("hello") == "from the service"


@on_linux
async def test_install_shows_why_the_service_ended(clawhold, hub, tools):
    await clawhold.pair()
    hub.revoke()
    result = await clawhold(*INSTALL, "--", "tool")
    assert (result.code, "has ended" in result.err, "has revoked" in result.err) == (1, True, True)
    assert "is not running" in (await clawhold("doctor", "--host", "command", "--", "tool")).out


@on_linux
async def test_a_service_that_cannot_connect_is_not_called_connected(
    clawhold, hub, tools, monkeypatch
):
    await clawhold.pair()
    await clawhold(*INSTALL, "--", "tool")
    hub.switches.auth_outage = True
    hub.drop()
    await eventually(lambda: "unavailable" in (tools / "journal").read_text())
    monkeypatch.setenv("PATH", clawhold.env["PATH"])
    monkeypatch.setattr(readiness, "_CONNECTS_WITHIN", 0)
    agent = Agent(home=clawhold.home)
    with pytest.raises(SetupError, match=r"(?s)has not connected.*auth service unavailable"):
        await readiness.until_connected(Systemd("default", agent.home.agents), [agent])


@on_linux
async def test_secrets_are_copied_only_when_asked_and_only_to_the_private_file(
    clawhold, hub, tools
):
    await clawhold.pair()
    clawhold.env |= {"GH_TOKEN": "hunter2", "AWS_PROFILE": "work"}
    result = await clawhold(*INSTALL, "--copy-secrets", "--", "printenv", "GH_TOKEN", "AWS_PROFILE")
    unit = Path(clawhold.env["HOME"], ".config/systemd/user/clawhold-default.service")
    assert "hunter2" not in unit.read_text() + result.out + result.err
    assert ("GH_TOKEN" in result.out, "GH_TOKEN" in result.err) == (True, False)
    assert (clawhold.home / "agents/default.env").stat().st_mode & 0o777 == 0o600
    await hub.reply()
    assert await hub.ask("hello") == "hunter2\nwork"


@on_linux
async def test_a_service_whose_folder_is_gone_says_so_and_runs_nothing_elsewhere(
    clawhold, hub, tools, tmp_path
):
    await clawhold.pair()
    await clawhold(*INSTALL, "--", "pwd")
    await hub.reply()
    project, clawhold.cwd = clawhold.cwd, tmp_path
    project.rmdir()
    assert (await clawhold("service", "restart")).code == 0
    assert "a 5% project" in await hub.ask("hello")
    project.mkdir()
    assert await hub.ask("hello") == str(project)


async def test_the_launchd_agent_ends_with_success_on_a_lost_pairing(
    clawhold, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "environ", clawhold.env)
    launch = Launch.like_this_shell(["run", "--host", "command", "--", "echo", "<a & b>"])
    plist = plistlib.loads(Launchd("default", tmp_path).text(launch).encode())
    assert plist["ProgramArguments"][-1] == "<a & b>"
    assert plist["KeepAlive"] == {"SuccessfulExit": False}
    assert plist["ProcessType"] == "Interactive"
    clawhold.env = plist["EnvironmentVariables"]
    result = await clawhold.execute(*plist["ProgramArguments"])
    assert (result.code, "is not paired" in result.err) == (0, True)


async def test_a_host_that_the_config_names_is_not_pinned(clawhold, tools):
    (tools / "tool").rename(tools / "codex")
    unit = (await clawhold("service", "install", "--print")).out
    assert "tools/codex" in unit
    clawhold.home.mkdir()
    (clawhold.home / "config.toml").write_text('host = "codex"')
    result = await clawhold("service", "install", "--print")
    assert (result.code, "codex" in result.out) == (0, False)


@on_linux
async def test_certificates_are_carried_and_what_the_env_file_has_is_not_missed(clawhold, tools):
    clawhold.env |= {"NODE_EXTRA_CA_CERTS": "ca.pem", "NODE_USE_SYSTEM_CA": "1", "A_TOKEN": "x"}
    await clawhold.pair()
    (clawhold.home / "agents/default.env").write_text("A_TOKEN=x")
    result = await clawhold(*INSTALL, "--print", "--", "tool")
    carried = {f'"NODE_EXTRA_CA_CERTS={clawhold.cwd}/ca.pem"', '"NODE_USE_SYSTEM_CA=1"'}
    assert carried < set(values(result.out, "Environment"))
    assert result.err == ""


@on_linux
async def test_doctor_finds_the_unit_an_open_env_file_and_that_linger_is_off(clawhold, tools):
    await clawhold.pair()
    await clawhold(*INSTALL, "--", "tool")
    unit = Path(clawhold.env["HOME"], ".config/systemd/user/clawhold-default.service")
    (secrets := clawhold.home / "agents/default.env").touch()
    secrets.chmod(0o644)
    report = (await clawhold("doctor", "--host", "command", "--", "tool")).out
    assert ["ok", "service", str(unit)] in map(str.split, report.splitlines())
    assert f"chmod 600 {secrets}" in report
    assert re.search("PROBLEM +service.*log out.*loginctl enable-linger", report)
    (tools / "linger").touch()
    secrets.chmod(0o600)
    assert (await clawhold("doctor", "--host", "command", "--", "tool")).code == 0


@on_linux
async def test_with_no_user_session_doctor_says_so_and_not_to_restart(clawhold, tools):
    await clawhold.pair()
    (tools / "systemctl").write_text("#!/bin/sh\necho Failed to connect to bus >&2; exit 1\n")
    assert "did not start" in (await clawhold(*INSTALL, "--", "tool")).err
    findings = (await clawhold("doctor", "--host", "command", "--", "tool")).out
    assert "use `clawhold run`" in findings
    assert "Restart it" not in findings
