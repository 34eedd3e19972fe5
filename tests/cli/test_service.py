import plistlib
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from clawhold.daemon.service import Launch, Launchd
from tests.kit.shell import SOURCE

ODD = '50% "of" $HOME'
INSTALL = ("service", "install", "--friends", "--unconfined-guests", "--host", "command")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="systemd")


@pytest.fixture
def tools(clawhold, tmp_path):
    """A folder that only this shell has on its PATH, with a tool and a recording systemctl."""
    folder = tmp_path / "my 100% tools"
    folder.mkdir()
    recording = f'echo "$*" >> {tmp_path}/calls'
    for name, line in (("tool", 'echo "$1"'), ("systemctl", recording), ("journalctl", "echo $*")):
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o700)
    clawhold.env["PATH"] = f"{folder}:{clawhold.env['PATH']}"
    clawhold.cwd = tmp_path / "a 5% project"
    clawhold.cwd.mkdir()
    return folder


def values(unit, key):
    lines = (line.partition("=") for line in unit.splitlines())
    return [value.replace("%%", "%") for name, _, value in lines if name == key]


@on_linux
async def test_the_units_command_line_works_in_an_empty_environment(clawhold, hub, tools):
    await clawhold.pair()
    unit = (await clawhold(*INSTALL, "--print", "--", "tool", ODD)).out
    assert not Path(clawhold.env["HOME"]).exists()
    [line], [folder] = values(unit, "ExecStart"), values(unit, "WorkingDirectory")
    assert (str(tools / "tool") in line, folder) == (True, str(clawhold.cwd))
    assert values(unit, "RestartPreventExitStatus") == ["78"]
    assert values(unit, "Restart") + values(unit, "OOMPolicy") == ["always", "continue"]

    clawhold.env = dict(shlex.split(each)[0].split("=", 1) for each in values(unit, "Environment"))
    assert set(clawhold.env) == {"PATH", "CLAWHOLD_HOME"}
    clawhold.env["PYTHONPATH"] = SOURCE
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
async def test_install_status_logs_and_uninstall(clawhold, tools, tmp_path):
    file = Path(clawhold.env["HOME"], ".config/systemd/user/clawhold-default.service")
    assert "Pair first" in (await clawhold(*INSTALL, "--", "tool")).err
    assert "service install" in (await clawhold("service", "status")).err
    await clawhold.pair()
    result = await clawhold(*INSTALL, "--", "tool")
    assert (
        result.code,
        "runs with --host command --friends --unconfined-guests --" in result.out,
    ) == (0, True)
    assert "--friends" in file.read_text()
    assert (await clawhold("service", "status")).code == 0
    assert f"--unit={file.name}" in (await clawhold("service", "logs")).out
    assert (await clawhold("service", "uninstall")).code == 0
    assert not file.exists()
    calls = (tmp_path / "calls").read_text().replace(file.name, "").replace("--user", "").split()
    assert calls == [
        "daemon-reload",
        "enable",
        "restart",
        "--no-pager",
        "status",
        "disable",
        "--now",
    ]


async def test_the_launchd_agent_ends_with_success_on_a_lost_pairing(clawhold, tmp_path):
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
async def test_doctor_finds_the_unit_and_an_open_env_file(clawhold, tools):
    await clawhold.pair()
    await clawhold(*INSTALL, "--", "tool")
    unit = Path(clawhold.env["HOME"], ".config/systemd/user/clawhold-default.service")
    (secrets := clawhold.home / "agents/default.env").touch()
    secrets.chmod(0o644)
    report = (await clawhold("doctor", "--host", "command", "--", "tool")).out
    assert ["ok", "service", str(unit)] in map(str.split, report.splitlines())
    assert f"chmod 600 {secrets}" in report
