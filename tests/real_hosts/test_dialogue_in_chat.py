"""A turn as a dialogue, from the chat through the real programs to a model of several steps."""

import asyncio
import json

import psutil
import pytest

from clawhold.hosts.process.process import Process
from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Call, Hold, Step, tool_names
from tests.kit.specimens import on

every_host = on("claude", "codex", "opencode")
coding_agents = on("claude", "codex")

FINDING = "The cache is never cleared.\n\nEach request adds an entry, and nothing removes one."
AWAIT_GO = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def passed_on(monkeypatch, hub, specimen):
    """Waits until a text has been written to a host. Nothing in the chat shows that moment."""
    if specimen.kind == "codex":  # It is given nothing during a tool, for it gives nothing back.
        return lambda _: hub.until(lambda: hub.reactions)
    lines, send = [], Process.send

    def noted_send(process, message):
        send(process, message)
        lines.append(json.dumps(message))

    monkeypatch.setattr(Process, "send", noted_send)
    return lambda text: eventually(lambda: any(text in line for line in lines))


def reactions(hub):
    return [(reaction.message_id, reaction.emoji) for reaction in hub.reactions]


async def begin_long_step(rig, hub, specimen, *later_steps):
    """Start a turn that reports a finding and then works until `go` exists. Returns the report."""
    await rig.start(specimen.host, permissions="full")
    hub.say(specimen.model.script(Step(FINDING, Bash(f"touch busy; {AWAIT_GO}")), *later_steps))
    report = await hub.reply(timeout=60)
    assert report.text == FINDING
    await eventually((rig.workdir / "busy").exists)
    return report


@coding_agents
async def test_a_long_turn_reports_is_corrected_and_ends_as_one(rig, hub, specimen, passed_on):
    steps = Step("Now the fix.", Bash("touch fixed")), Step("The cache now has a limit.")
    report = await begin_long_step(rig, hub, specimen, *steps)

    correction = hub.say("Do not clear it, give it a limit.", quote=report)
    await passed_on("give it a limit")
    await hub.sync()
    assert reactions(hub) == [(correction, "📥")]
    (rig.workdir / "go").touch()

    assert (await hub.reply()).text == "The cache now has a limit."
    await rig.assert_quiet()
    assert reactions(hub) == [(correction, "📥"), (correction, "👀")]
    assert specimen.seen.count("give it a limit") == 1
    assert (rig.workdir / "fixed").exists()


@coding_agents
async def test_a_correction_not_yet_taken_up_runs_once_after_a_stop(rig, hub, specimen, passed_on):
    report = await begin_long_step(rig, hub, specimen)
    hub.say("DO:sh echo ran >> runs", quote=report)
    await passed_on("echo ran")

    assert await hub.ask("/stop") == "Stopped. 1 message is waiting."
    assert (await hub.reply(timeout=60)).text == "done"
    await rig.assert_quiet()
    assert (rig.workdir / "runs").read_text() == "ran\n"
    assert specimen.seen.count("DO:sh echo ran") == 1
    assert [emoji for _, emoji in reactions(hub)] == ["📥"]


@every_host
async def test_findings_before_a_tool_call_arrive(rig, hub, specimen):
    await rig.start(specimen.host, permissions="full")
    hub.say(specimen.model.script(Step(FINDING, Bash("touch note")), Step("Noted.")))
    assert [(await hub.reply(timeout=60)).text for _ in range(2)] == [FINDING, "Noted."]
    await rig.assert_quiet()


@every_host
async def test_twelve_narrated_steps_are_at_most_two_messages(rig, hub, specimen):
    await rig.start(specimen.host, permissions="full")
    steps = [Step(f"Now step {number}.", Bash("echo >> steps")) for number in range(12)]
    answer, before = "All twelve steps went well.", len(hub.sent)
    hub.say(specimen.model.script(*steps, Step(answer)))
    while (await hub.reply(timeout=60)).text != answer:
        pass
    assert len(hub.sent) - before <= 2
    await rig.assert_quiet()
    assert (rig.workdir / "steps").read_text() == "\n" * 12


@on("claude")
async def test_a_hook_that_allows_closes_the_question(rig, hub, specimen):
    allow = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    command = f"{AWAIT_GO}; echo '{json.dumps({'hookSpecificOutput': allow})}'"
    hooks = {"PermissionRequest": [{"hooks": [{"type": "command", "command": command}]}]}
    (specimen.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    await rig.start(specimen.host, permissions="ask")
    script = specimen.model.script(Step(Bash("touch made")), Step(hold := Hold(), "Made."))
    assert "touch made" in await hub.ask(script)

    (rig.workdir / "go").touch()
    assert "withdrawn" in (await hub.reply()).text
    hold.release()
    assert (await hub.reply()).text == "Made."
    await rig.assert_quiet()
    assert (rig.workdir / "made").exists()


@on("codex")
async def test_a_plain_message_answers_an_async_question(rig, hub, specimen, passed_on):
    config = specimen.home / ".codex/config.toml"  # Only the default model has this tool.
    config.write_text(config.read_text().replace('model = "scripted"\n', ""))
    await rig.start(specimen.host, permissions="full")
    question = {"title": "Which store?", "options": ["pg", "sqlite"]}
    script = specimen.model.script(
        Step(Call("functions.request_user_input_async", {"questions": [question]})),
        Step(Bash(f"touch busy; {AWAIT_GO}")),
        Step("It uses SQLite now."),
    )
    assert await hub.ask(script) == "Which store?\n- pg\n- sqlite"
    await eventually((rig.workdir / "busy").exists)

    answer = hub.say("The second, please.")
    await passed_on("The second, please.")
    (rig.workdir / "go").touch()
    assert (await hub.reply()).text == "It uses SQLite now."
    await rig.assert_quiet()
    assert reactions(hub) == [(answer, "📥"), (answer, "👀")]
    assert specimen.seen.count("The second, please.") == 1


@every_host
async def test_our_tools_speak_in_order_with_the_model(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("hello")
    name = next(name for name in tool_names(specimen.request) if name.endswith("send_message"))
    steps = Step(FINDING, Call(name, {"text": "Halfway."})), Step(hold := Hold(), "Finished.")
    hub.say(specimen.model.script(*steps))
    assert [(await hub.reply()).text for _ in range(2)] == [FINDING, "Halfway."]

    await hold.reached()
    assert has_relay() == (specimen.kind != "claude")
    hold.release()
    assert (await hub.reply()).text == "Finished."
    await rig.assert_quiet()


def has_relay():
    children = (child.as_dict(["cmdline"]) for child in psutil.Process().children(recursive=True))
    arguments = (argument for child in children for argument in child["cmdline"] or ())
    return any(argument.endswith(("tools.relay", "relay.py")) for argument in arguments)


@on("claude")
async def test_attach_after_a_background_command_gets_the_real_answer(rig, hub, specimen):
    session, host = "00000000-0000-4000-8000-000000000001", specimen.host
    background = Call("Bash", {"command": "sleep 600", "run_in_background": True})
    prompt = specimen.model.script(Step(background), Step(hold := Hold()))
    argv = [*host.argv, "-p", prompt, "--session-id", session, "--allowedTools", "Bash"]
    async with asyncio.timeout(60), Process(argv, cwd=rig.workdir, env=host.env) as desk:
        desk.stdin.close()
        await hold.reached()
        transcript = await eventually(lambda: next(specimen.home.rglob(f"{session}.jsonl"), None))
        await eventually(lambda: "backgroundTaskId" in transcript.read_text())
        desk.grace = 0

    await rig.start(host)
    await rig.agent.attach(session)
    assert "Last request" in (await hub.reply()).text
    assert await hub.ask(specimen.model.script(Step("Hello from the phone."))) == (
        "Hello from the phone."
    )
    await rig.assert_quiet()
    assert "sleep 600" in specimen.seen


@on("codex")
async def test_status_names_a_command_without_its_shell(rig, hub, specimen):
    await begin_long_step(rig, hub, specimen)
    assert "Now: `touch busy; until" in await hub.ask("/status")


@on("claude", "codex")
async def test_a_recalled_follow_up_does_not_reach_the_model(rig, hub, specimen):
    await rig.start(specimen.host, permissions="full", follow_ups="steer")
    work = Bash("until [ -e go ]; do sleep 0.05; done")
    hub.say(specimen.model.script(Step(work), Step("Done."), Step("Done.")))
    while "Now:" not in await hub.ask("/status"):
        await asyncio.sleep(0.05)
    regret = hub.say("regretted words")
    await hub.sync()
    await hub.ask("/status")
    hub.recall(regret)
    hub.say("kept words")
    await hub.ask("/status")
    (rig.workdir / "go").touch()
    assert (await hub.reply(timeout=60)).text == "Done."
    await rig.assert_quiet()
    assert "kept words" in specimen.seen
    assert "regretted" not in str(specimen.model.requests)


@on("claude", "codex")
async def test_no_reply_ends_in_a_silence_token(rig, hub, specimen):
    await rig.start(specimen.host, permissions="full")
    finding = Step("One test fails.\nIt is flaky.\n\nNO_REPLY", Bash("true"))
    hub.say(specimen.model.script(finding, Step("All pass now.\n\n<clawchat:no-reply/>")))
    assert (await hub.reply(timeout=60)).text == "One test fails.\nIt is flaky."
    assert (await hub.reply(timeout=60)).text == "All pass now."
