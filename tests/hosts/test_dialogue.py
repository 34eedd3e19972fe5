"""The events of a turn on Claude Code and Codex.

Each test runs on the real program, and on a recording of that run. `make recordings` renews them.
"""

import asyncio
import contextlib
import json
import os
import tempfile
from pathlib import Path

import pytest

from clawhold import ClaudeHost, CodexHost
from clawhold.errors import SetupError
from clawhold.hosts.asking import Owner
from clawhold.hosts.codex.output import Output
from clawhold.hosts.host import (
    Answer,
    File,
    FollowUp,
    HostError,
    Said,
    SessionLostError,
    Setup,
    TakenUp,
    ToolEnded,
    ToolStarted,
    Turn,
)
from clawhold.hosts.process.process import Process
from tests.kit.processes import eventually
from tests.kit.recordings import Recorder, player
from tests.kit.samples import PNG
from tests.kit.scripted_model import (
    Bash,
    Call,
    Delegate,
    Hold,
    Refusal,
    ScriptedModel,
    Step,
    Text,
    tool_names,
)
from tests.kit.specimens import PINNED, make_specimen

TOOL = "tool", "returned"


class Stage(Owner):
    """One turn on a host, with its scripted model and its owner, who approves everything."""

    def __init__(self, kind, host, home, model, specimen=None, recorder=None):
        self.kind, self.host, self.home, self.model = kind, host, home, model
        self.real, self.recorder = specimen, recorder
        """None while a recording plays."""
        self.workdir = home / "work"
        self.workdir.mkdir()
        self.follow_ups = asyncio.Queue()
        self.story = []

    async def approve(self, action):
        return True

    async def steer(self, *files):
        """Send a follow-up, and wait until the adapter has passed it on."""
        self.follow_ups.put_nowait(FollowUp("m2", "Use tabs.", files))
        await eventually(self.follow_ups.empty)

    def hook(self, event, command):
        hooks = {event: [{"hooks": [{"type": "command", "command": command}]}]}
        if self.real:
            (self.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))

    def use_default_model(self):
        if self.real:
            config = self.home / ".codex/config.toml"
            config.write_text(config.read_text().replace('model = "scripted"\n', ""))

    async def play(self, *steps, **given):
        """Run the turn. Returns its text, receipts and tool calls, in order."""
        await self.host.prepare(Setup(self.workdir, self.home))
        given = {"workdir": self.workdir, "owner": self, "follow_ups": self.follow_ups} | given
        turn = Turn(text="", prompt=self.model.script(*steps), **given)
        tasks, open_calls = asyncio.all_tasks(), set()
        async with asyncio.timeout(60), contextlib.aclosing(self.host.run(turn)) as events:
            async for event in events:
                match event:
                    case ToolStarted(call):
                        open_calls.add(call)
                        self.story.append("tool")
                    case ToolEnded(call):
                        open_calls.remove(call)
                        self.story.append("returned")
                    case Said() | TakenUp() | Answer():
                        self.story.append(event)
        assert asyncio.all_tasks() <= tasks
        return self.story


@pytest.fixture
async def stage(request, monkeypatch):
    kind, _, is_recorded = request.param.partition(" ")
    name = f"{kind}-{request.node.originalname.removeprefix('test_')}"
    # Codex will not put its helper programs under /tmp.
    scratch = tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
    with scratch as folder, ScriptedModel() as model:
        home = Path(folder)
        if is_recorded:
            host = {"claude": ClaudeHost, "codex": CodexHost}[kind](player(name, home))
            yield Stage(kind, host, home, model)
            return
        specimen, recorder = make_specimen(kind, home, model), Recorder(monkeypatch)
        yield Stage(kind, specimen.host, home, model, specimen, recorder)
        if os.environ.get("RECORD"):
            recorder.save(name, {"home": home, "hosts": PINNED.parent.resolve()})


def on(*kinds):
    real = [pytest.param(kind, marks=pytest.mark.real_hosts) for kind in kinds]
    return pytest.mark.parametrize(
        "stage", [*real, *(f"{k} recorded" for k in kinds)], indirect=True
    )


@on("claude", "codex")
async def test_text_before_a_tool_call(stage):
    story = await stage.play(
        Step("The cache is never cleared.", Bash("touch note")),
        Step("Now the tests.", Bash("touch tested")),
        Step("Noted."),
    )
    finding, narration = Said("The cache is never cleared."), Said("Now the tests.")
    assert story == [finding, *TOOL, narration, *TOOL, Answer("Noted.")]


@on("claude", "codex")
async def test_an_empty_ending_repeats_nothing(stage):
    story = await stage.play(Step("All is well.", Bash("touch note")), Step(), Step())
    assert story == [Said("All is well."), *TOOL, Answer("")]


@on("claude")
async def test_a_cut_answer_is_joined(stage):
    story = await stage.play(
        Step("One, ", "two, thr", cut=True), Step("ee, ", cut=True), Step("go.")
    )
    assert story == [Answer("One, two, three, go.")]


@on("claude", "codex")
async def test_text_before_a_failure(stage):
    with pytest.raises(HostError, match=r"scripted 400|max_output_tokens"):
        await stage.play(Step("The first half", cut=True), *[Refusal(400)] * 9)
    assert stage.story == [Said("The first half", "answer")]


@on("claude")
async def test_an_answer_that_a_hook_sends_back(stage):
    stage.hook("Stop", "[ -e again ] || { touch again; echo Say more. >&2; exit 2; }")
    assert await stage.play(Step("Yes."), Step("More.")) == [
        Said("Yes.", "answer"),
        Answer("More."),
    ]


@on("claude")
async def test_a_prompt_that_a_hook_refuses(stage):
    stage.hook("UserPromptSubmit", "echo Not today. >&2; exit 2")
    (answer,) = await stage.play()
    assert "Not today." in answer.text


@on("claude", "codex")
async def test_a_sub_agent_is_not_heard(stage):
    errand = stage.model.script(Step("Looking.", Bash("touch errand")), Step("Found it."))
    wait = Bash("until [ -e errand ]; do sleep 0.05; done")
    # Codex asks its model once more if the sub-agent ends during the answer.
    steps = Step(Delegate(errand)), Step(wait), Step("Done."), Step()
    story = await stage.play(*steps, permissions="full")
    assert story == [*TOOL, *TOOL, Answer("Done.")]


@on("codex")
async def test_phases_and_async_messages(stage):
    stage.use_default_model()
    tell = Call("functions.send_message_to_user_async", {"message": "The disk is full."})
    question = {"title": "Which?", "options": ["pg", "sqlite"]}
    story = await stage.play(
        Step(Text("Looking.", "commentary"), tell),
        Step(Call("functions.request_user_input_async", {"questions": [question]})),
        Step(Text("Half.", "partial_answer"), Call("clock.sleep", {"duration_ms": 1})),
        Step(Text("One.", "final_answer"), Text("Two.", "final_answer")),
    )
    assert story == [
        Said("Looking."),
        Said("The disk is full.", "message"),
        Said("Which?\n- pg\n- sqlite", "question"),
        Said("Half.", "answer"),
        *TOOL,
        Answer("One.\n\nTwo."),
    ]


@on("claude", "codex")
async def test_a_follow_up_during_a_tool_call(stage):
    (photo := stage.home / "photo.png").write_bytes(PNG)

    async def approve(action):
        await stage.steer(File(photo, "image/png"))
        return True

    stage.approve = approve
    story = await stage.play(Step(Bash("touch made")), Step("With tabs."))
    assert story == [*TOOL, TakenUp("m2"), Answer("With tabs.")]
    if stage.real:
        assert stage.real.seen.count("Use tabs.") == 1
        assert "image/png" in stage.real.seen


async def steer_at(hold, stage):
    if stage.real:
        await hold.reached()
    if stage.real and stage.kind == "codex":  # It drops what it has not read of the response.
        await eventually(lambda: stage.recorder.has_written("item/completed", "agentMessage"))
    await stage.steer()
    if stage.kind == "claude":  # Codex abandons the response by itself.
        hold.release()


@on("claude", "codex")
async def test_a_follow_up_during_the_answer(stage):
    steering = asyncio.create_task(steer_at(hold := Hold(), stage))
    story = await stage.play(Step("With spaces.", hold), Step("With tabs."))
    await steering
    assert story == [Said("With spaces.", "answer"), TakenUp("m2"), Answer("With tabs.")]


@on("claude")
async def test_a_follow_up_as_the_turn_ends(stage):
    """A Stop hook keeps the turn open after the model's last word."""
    stage.hook("Stop", "touch ending; until [ -e steered ]; do sleep 0.05; done")

    async def steer():
        await eventually(lambda: not stage.real or (stage.workdir / "ending").exists())
        await stage.steer()
        (stage.workdir / "steered").touch()

    steering = asyncio.create_task(steer())
    story = await stage.play(Step("With spaces."), Step("With tabs."))
    await steering
    assert story == [Said("With spaces.", "answer"), TakenUp("m2"), Answer("With tabs.")]


@on("claude")
async def test_a_follow_up_that_outlives_a_failure(stage):
    steering = asyncio.create_task(steer_at(hold := Hold(), stage))
    story = await stage.play(Step("Half", hold, cut=True), *[Step(cut=True)] * 3, Step("Tabs."))
    await steering
    assert story == [Said("Half", "answer"), TakenUp("m2"), Answer("Tabs.")]


@on("claude")
async def test_a_withdrawn_question(stage):
    asked, withdrawn = stage.workdir / "asked", asyncio.Event()
    allow = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    verdict = json.dumps({"hookSpecificOutput": allow})
    stage.hook("PermissionRequest", f"until [ -e asked ]; do sleep 0.05; done; echo '{verdict}'")

    async def approve(action):
        asked.touch()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    async def watch():
        await withdrawn.wait()
        hold.release()

    # The answer comes only once the question is withdrawn, so the turn's end cannot be the cause.
    stage.approve, hold = approve, Hold()
    watching = asyncio.create_task(watch())
    story = await stage.play(Step(Bash("touch made")), Step(hold, "Made."))
    await watching
    assert story == [*TOOL, Answer("Made.")]


@on("claude", "codex")
async def test_a_request_that_cannot_be_answered(stage):
    async def approve(action):
        raise ValueError("no owner")

    stage.approve = approve
    with pytest.raises(HostError, match="no owner"):
        await stage.play(Step(Bash("touch made")))


@on("claude", "codex")
async def test_a_lost_session(stage):
    stage.follow_ups.put_nowait(FollowUp("m2", "Use tabs."))
    with pytest.raises(SessionLostError):
        await stage.play(session="00000000-0000-4000-8000-000000000000")
    assert stage.follow_ups.qsize() == 1


@on("claude")
async def test_tools_are_served_in_process(stage):
    calls = []

    async def answer_mcp(message):
        server = {"serverInfo": {"name": "t", "version": "1"}, "capabilities": {"tools": {}}}
        result = {
            "initialize": server | {"protocolVersion": "2025-11-25"},
            "tools/list": {"tools": [{"name": "wave", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "waved"}]},
        }.get(message["method"])
        calls.append(message.get("params", {}).get("arguments"))
        return result and {"jsonrpc": "2.0", "id": message["id"], "result": result}

    wave = Call("mcp__clawhold__wave", {"hand": "left"})
    story = await stage.play(Step(wave), Step("Done."), answer_mcp=answer_mcp)
    assert (story, calls[-1]) == ([*TOOL, Answer("Done.")], {"hand": "left"})
    if stage.real:
        assert "waved" in stage.real.seen
        assert "Workflow" not in tool_names(stage.real.request)


@on("claude")
async def test_a_result_for_the_desks_background_command(stage):
    session = "00000000-0000-4000-8000-000000000001"
    if stage.real:
        background = Call("Bash", {"command": "sleep 600", "run_in_background": True})
        prompt = stage.model.script(Step(background), Step(hold := Hold()))
        argv = [*stage.host.argv, "-p", prompt, "--session-id", session, "--allowedTools", "Bash"]
        async with Process(argv, cwd=stage.workdir, env=stage.host.env) as desk:
            desk.stdin.close()
            await hold.reached()
            transcript = await eventually(lambda: next(stage.home.rglob(f"{session}.jsonl"), None))
            await eventually(lambda: "backgroundTaskId" in transcript.read_text())
            desk.grace = 0
    assert await stage.play(Step("Hello."), session=session) == [Answer("Hello.")]


def test_a_codex_plan_keeps_the_turn_open_and_survives_a_crash():
    output = Output(resumes=False, is_planning=True)
    output.thread = "t"
    notices = [
        ("item/completed", {"item": {"type": "agentMessage", "id": "1", "text": "My plan:"}}),
        ("item/completed", {"item": {"type": "plan", "id": "2", "text": "# Plan\n1. do\n"}}),
        ("turn/completed", {"turn": {"status": "completed"}}),
    ]
    lines = [{"method": method, "params": {"threadId": "t", **rest}} for method, rest in notices]
    events = [event for line in lines for event in output.translate(line)]
    assert events == [Said("My plan:", "answer")]
    assert list(output.release_all()) == [Said("# Plan\n1. do", "answer")]


@pytest.mark.parametrize("version", ["2.1.247", "2.0.999", "1.9.300"])
async def test_an_old_claude_code_is_refused_with_the_fix(tmp_path, version):
    (program := tmp_path / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    program.chmod(0o700)
    with pytest.raises(SetupError, match=rf"{version} is too old.*2\.1\.248.*claude update"):
        await ClaudeHost(str(program)).prepare(Setup(tmp_path, tmp_path))
    for good in ("2.1.248", "2.1.1000", "10.0.0", ""):
        program.write_text(f"#!/bin/sh\necho '{good}'\n")
        assert await ClaudeHost(str(program)).prepare(Setup(tmp_path, tmp_path)) == ()
