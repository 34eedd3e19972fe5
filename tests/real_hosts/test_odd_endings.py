"""Turns that the host calls a success, though the owner must hear something else."""

import json

from clawhold.hosts.codex import sessions
from tests.kit.processes import Sleepers
from tests.kit.scripted_model import Bash, Call, Delegate, Hold, Step
from tests.kit.specimens import on


async def ask_codex(host, method, params):
    async with host._server_with_no_thread() as server:
        await sessions._greet(server)
        return (await sessions._ask(server, method, params))["result"]


def hooks(event, command):
    return json.dumps({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})


@on("codex")
async def test_a_command_that_ends_with_the_turn_is_named(rig, specimen, say):
    await rig.start(specimen.host, permissions="full")
    sleepers = Sleepers()
    call = Call("exec_command", {"cmd": sleepers.sleep, "yield_time_ms": 300})
    reply = await say(specimen.model.script(Step(call), Step("It runs in the background.")))
    assert reply.endswith(f"ended with the turn: `{sleepers.sleep}`")
    assert await say(specimen.model.script(Step(Bash("true")), Step("Done."))) == "Done."
    assert "was ended with it" in specimen.seen
    assert not sleepers.alive()


@on("codex")
async def test_a_sub_agent_that_ends_with_the_turn_is_named(rig, specimen, say):
    await rig.start(specimen.host, permissions="full")
    script, begun = specimen.model.script, rig.agent.home.root / "begun"
    helper = Delegate(script(Step(Bash(f"touch {begun}")), Step(Hold(), "Never said.")))
    wait = Bash(f"until [ -e {begun} ]; do sleep 0.05; done")
    reply = await say(script(Step(helper), Step(wait), Step("A helper is on it.")))
    assert "ended with the turn: `sub-agent`" in reply


@on("codex")
async def test_a_prompt_that_a_hook_refuses_gets_the_reason(rig, specimen, say):
    home = specimen.home / ".codex"
    (home / "hooks.json").write_text(hooks("UserPromptSubmit", "echo It holds a key. >&2; exit 2"))
    await rig.start(specimen.host)
    listed = await ask_codex(specimen.host, "hooks/list", {"cwds": [str(rig.workdir)]})
    [hook] = listed["data"][0]["hooks"]
    with (home / "config.toml").open("a") as config:
        config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    assert await say("DO:say ready") == "A hook stopped this turn. It holds a key."


@on("codex")
async def test_a_session_that_was_archived_at_the_desk_gets_a_fresh_start(rig, hub, specimen, say):
    await rig.start(specimen.host)
    await say("DO:say one")
    await hub.ask("/help")  # It waits until Codex is gone.
    [(row,)] = rig.rows("SELECT session FROM sessions")
    await ask_codex(specimen.host, "thread/archive", {"threadId": json.loads(row)["id"]})
    assert "started a fresh one" in await say("DO:say two")
    assert (await hub.reply(timeout=60)).text == "two"


@on("claude")
async def test_a_turn_that_a_hook_halts_says_so(rig, specimen, say):
    halt = hooks("PostToolUse", """echo '{"continue": false}'""")
    (specimen.home / ".claude/settings.json").write_text(halt)
    await rig.start(specimen.host, permissions="full")
    reply = await say(specimen.model.script(Step(Bash("true")), Step("Never said.")))
    assert reply == "A hook stopped this turn."


@on("claude")
async def test_text_that_the_host_takes_back_is_not_sent(rig, specimen, say):
    await rig.start(specimen.host)
    steps = Step("I'll push this now.", botched=True), Step("I will not push.")
    assert await say(specimen.model.script(*steps)) == "I will not push."
