"""Background tasks and leftovers on the real programs."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Call, Step, tool_names
from tests.kit.specimens import on


@on("claude", "codex")
async def test_a_task_outlasts_its_turn_and_its_end_gives_another(rig, hub, specimen):
    await rig.start(specimen.host, permissions="full", progress="off")
    await hub.ask("DO:say hello")
    offered = tool_names(specimen.model.requests[-1]["body"])
    switched_off = r"CronCreate|ScheduleWakeup|Workflow|/loop|run_in_background|create_goal"
    assert not re.findall(switched_off, json.dumps(specimen.model.requests[-1]["body"]))
    [tool] = (name for name in offered if name.endswith("start_task"))
    command = "until test -e go; do sleep 0.05; done; echo $((6 * 7))x; exit 3"
    call = Call(tool, {"command": command, "name": "build"})
    assert await hub.ask(specimen.model.script(Step(call), Step("Begun."))) == "Begun."
    (rig.workdir / "go").touch()
    assert (await hub.reply(timeout=90)).text.startswith("The task `build` has ended.")
    assert "42x" in json.dumps(specimen.model.requests[-1]["body"])


@on("claude", "codex")
async def test_a_server_that_a_turn_detached_is_listed_and_ended(rig, hub, specimen, sleepers):
    await rig.start(specimen.host, permissions="full", progress="off")
    await hub.ask(f"DO:sh setsid nohup {sleepers.sleep} >/dev/null 2>&1 & sleep 0.3")
    await rig.assert_quiet()
    assert f"1. `{sleepers.sleep}`: left by a turn" in await hub.ask("/tasks")
    await hub.ask("1")
    await hub.ask("yes")
    assert not sleepers.alive()


PROBE = """{
echo "shell ${BASH_VERSION:+bash}${ZSH_VERSION:+zsh}"; tool; in_profile; in_rc; short
echo "own $OWN"; echo "folder $OF_FOLDER"; echo "extra $EXTRA"; rg -l needle haystack
} 2>/dev/null | grep -v ' $' >"""


def furnish(specimen, workdir):
    """Set something in every place from which a host's shell may take it."""
    home, env = specimen.home, specimen.host.env
    (home / "bin").mkdir()
    (home / "bin/tool").write_text("#!/bin/sh\necho tool\n")
    (home / "bin/tool").chmod(0o755)
    (workdir / "haystack").write_text("needle")
    for name in (".bash_profile", ".zprofile"):
        (home / name).write_text("echo Welcome; PATH=~/bin:$PATH; in_profile() { echo profile; }")
    for name in (".bashrc", ".zshrc"):
        rc = "in_rc() { echo rc; }; alias short='echo alias'; export CLAWCHAT_TOKEN=secret"
        (home / name).write_text(rc)
    (workdir / f".{specimen.kind}").mkdir()
    if specimen.kind == "claude":
        hook = {"type": "command", "command": 'echo export EXTRA=1 >> "$CLAUDE_ENV_FILE"'}
        own = {"env": {"OWN": "a b"}, "hooks": {"SessionStart": [{"hooks": [hook]}]}}
        (home / ".claude/settings.json").write_text(json.dumps(own))
        (workdir / ".claude/settings.json").write_text(json.dumps({"env": {"OF_FOLDER": "1"}}))
    elif specimen.kind == "codex":
        Path(env["CODEX_HOME"], ".env").write_text("EXTRA=1")
        with (home / ".codex/config.toml").open("a") as config:
            config.write('[shell_environment_policy.set]\nOWN = "a b"\n')
        config = 'notify = ["true"]\n[shell_environment_policy.set]\nOF_FOLDER = "1"'
        (workdir / ".codex/config.toml").write_text(config)


async def probe_as_task(rig, specimen):
    [tool] = (name for name in tool_names(specimen.request) if name.endswith("start_task"))
    command = f"{PROBE} in_task; echo $CLAWCHAT_TOKEN > token; touch over"
    rig.hub.say(specimen.model.script(Step(Call(tool, {"command": command, "notify": False}))))


@on("claude", "codex", "opencode")
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
async def test_a_task_has_what_the_agents_own_shell_has(rig, hub, specimen, shell):
    specimen.host.env["SHELL"] = shutil.which(shell) or f"/missing/{shell}"
    furnish(specimen, rig.workdir)
    await rig.start(specimen.host, permissions="full", progress="off")
    hub.say(specimen.model.script(Step(Bash(f"{PROBE} in_own"))))
    await hub.reply(timeout=90)
    await probe_as_task(rig, specimen)
    await eventually((rig.workdir / "over").exists, timeout=60)
    own, task = ((rig.workdir / name).read_text().splitlines() for name in ("in_own", "in_task"))
    assert task == own
    assert specimen.kind == "opencode" or {"own a b", "folder 1", "extra 1", "haystack"} < set(own)
    assert (rig.workdir / "token").read_text() == "\n"


@on("claude", "codex")
async def test_a_task_gets_nothing_from_a_folder_that_is_not_trusted(rig, hub, specimen):
    furnish(specimen, rig.workdir)
    await rig.start(specimen.host, progress="off")
    assert "OF_FOLDER" in await hub.ask("hello")
    await hub.ask("no")
    await probe_as_task(rig, specimen)
    while "in_task" not in (await hub.reply(timeout=60)).text:
        hub.say("no")
    hub.say("yes")
    await eventually((rig.workdir / "over").exists, timeout=60)
    lines = (rig.workdir / "in_task").read_text().splitlines()
    assert ("own a b" in lines, "folder 1" in lines) == (True, False)
