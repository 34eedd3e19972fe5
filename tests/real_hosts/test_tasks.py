"""Background tasks and leftovers on the real programs."""

import json
import re

from tests.kit.scripted_model import Call, Step, tool_names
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
