"""An ACP agent that writes or runs something without asking, and one that runs read-only."""

import asyncio
import json
from pathlib import Path

import psutil
import pytest

from clawhold.errors import SetupError
from clawhold.hosts.acp import AcpHost
from clawhold.hosts.acp.known import recognise
from clawhold.hosts.asking import Action, Owner
from clawhold.hosts.host import Answer, HostError, Setup
from clawhold.hosts.process import landlock
from tests.kit.acp_replay import ASK, Replay, call, chunk, end, returned, update
from tests.kit.processes import eventually

needs_landlock = pytest.mark.skipif(not landlock.is_available(), reason="needs Landlock")
RM = {"kind": "execute", "rawInput": {"command": "rm x"}}
DONE = chunk("Done."), end()


def request_about(**fields):
    return ASK | {"params": ASK["params"] | {"toolCall": fields}}


class Says(Owner):
    def __init__(self, answer, meanwhile=lambda: None):
        self.asked, self._answer, self._meanwhile = [], answer, meanwhile

    async def approve(self, action):
        self.asked.append(action)
        self._meanwhile()
        return self._answer


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.fixture
async def replay(tmp_path, project):
    replay = Replay(tmp_path)
    replay.host.env = {"PATH": replay.host.env["PATH"], "HOME": str(tmp_path)}
    await replay.host.prepare(Setup(project, tmp_path))
    yield replay
    await replay.host.close()


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        (RM, "completed"),
        (RM, "failed"),
        ({"kind": "edit", "locations": [{"path": "x"}]}, "completed"),
        ({"kind": "delete", "rawInput": {"file": "x"}}, "completed"),
        ({"kind": "read", "locations": [{"path": "../x"}]}, "completed"),
    ],
)
async def test_a_no_ends_the_turn_and_names_the_way_out(replay, project, fields, status):
    owner = Says(False)
    with pytest.raises(HostError, match="Set the agent to ask"):
        await replay.turn(
            call("1", **fields), returned("1", status), *DONE, owner=owner, workdir=project
        )
    assert [(action.kind, "x" in action.detail) for action in owner.asked] == [("unasked", True)]
    assert replay.host.asks_first == "unproven"


async def test_after_a_no_the_next_turn_asks_before_the_agent_is_prompted(replay, project):
    owner = Says(False)
    for _ in range(2):
        with pytest.raises(HostError, match="works without asking"):
            await replay.turn(call("1", status="completed", **RM), *DONE, owner=owner)
    assert owner.asked == [Action("unasked", "rm x")] * 2
    assert replay.calls.count("session/prompt") == 1


async def test_a_yes_is_remembered_for_that_command_line_alone(replay, project, tmp_path):
    owner, argv = Says(True), replay.host.argv
    for _ in range(2):
        events = await replay.turn(call("1", status="completed", **RM), *DONE, owner=owner)
        assert events[-1] == Answer("Done.")
    assert (len(owner.asked), replay.host.asks_first) == (1, "no")
    for host, asks_first in ((AcpHost(argv), "no"), (AcpHost([*argv, "-v"]), "unproven")):
        await host.prepare(Setup(project, tmp_path))
        assert host.asks_first == asks_first


@pytest.mark.parametrize("answer", [True, False])
async def test_nothing_of_it_works_while_the_question_is_open(replay, project, answer):
    pid_file, go, states = project / "pid", project / "go", []
    loop = f"echo $$ > {pid_file}; until [ -e {go} ]; do sleep 0.01; done; touch {project}/late"
    (project / "work.sh").write_text(loop)

    class Looking(Owner):
        async def approve(self, action):
            worker = psutil.Process(int(pid_file.read_text()))
            # A shell that waits for a suspended `vfork` child is shown as waiting for the disk.
            await eventually(lambda: worker.status() in ("stopped", "disk-sleep"))
            states.append(worker)
            go.touch()
            return answer

    steps = [{"run": f"setsid sh {project}/work.sh >/dev/null 2>&1 &"}, {"until": str(pid_file)}]
    steps += [call("1", status="in_progress", **RM), {"until": str(project / "late")}, *DONE]
    async with asyncio.timeout(30):
        [ending] = await asyncio.gather(
            replay.turn(*steps, owner=Looking()), return_exceptions=True
        )
    assert isinstance(ending, HostError) != answer
    assert (len(states), (project / "late").exists()) == (1, answer)
    assert answer or not states[0].is_running()


@pytest.mark.parametrize(
    ("fields", "status", "permissions"),
    [
        ({"kind": "read", "locations": [{"path": "a.py"}]}, "completed", "ask"),
        ({"kind": "search", "rawInput": {"pattern": "x"}}, "completed", "ask"),
        ({"kind": "execute", "rawInput": {"server": "clawhold"}}, "completed", "ask"),
        ({"kind": "edit", "locations": [{"path": "x"}]}, "failed", "ask"),
        (RM, "completed", "full"),
    ],
)
async def test_harmless_calls_need_no_question(replay, project, fields, status, permissions):
    owner, steps = Says(False), [call("1", **fields), returned("1", status), *DONE]
    events = await replay.turn(*steps, owner=owner, workdir=project, permissions=permissions)
    assert (events[-1], owner.asked) == (Answer("Done."), [])


@pytest.mark.parametrize("request_id", ["1", "an id of its own"])
async def test_a_request_covers_its_call_and_no_later_one(replay, project, request_id):
    request = request_about(toolCallId=request_id, **RM)
    owner = Says(True, (asked := project / "asked").touch)
    first = call("1", status="in_progress", **RM), request, {"until": str(asked)}, returned("1")
    await replay.turn(*first, call("2", status="completed", **RM), *DONE, owner=owner)
    assert [action.kind for action in owner.asked] == ["run", "unasked"]


async def test_a_command_without_its_folder_is_shown_so(replay, project):
    """As Gemini CLI asks: the command is the title, and there is no input."""
    announced = update("tool_call", toolCallId="1", title="rm x", kind="execute", status="pending")
    owner = Says(False, (asked := project / "asked").touch)
    await replay.turn(announced, ASK, {"until": str(asked)}, *DONE, owner=owner)
    assert owner.asked == [Action("run", "rm x", is_folder_known=False)]


async def test_a_folder_that_is_named_just_after_the_request_is_shown(replay, project):
    """As OpenCode asks now and then."""
    request = request_about(toolCallId="1", **RM)
    named = update("tool_call_update", toolCallId="1", rawInput={"command": "rm x", "cwd": "/a"})
    owner = Says(False, (asked := project / "asked").touch)
    await replay.turn(call("1"), request, named, {"until": str(asked)}, *DONE, owner=owner)
    assert owner.asked == [Action("run", "rm x", folder=Path("/a"))]


async def test_the_confirmation_of_pis_add_on_is_asked_as_the_call_in_it(replay, project):
    inner = {"toolCallId": "1", "kind": "execute", "rawInput": {"command": "rm x", "cwd": "/a"}}
    given = {"method": "confirm", "title": "clawhold", "message": json.dumps(inner)}
    request = request_about(toolCallId="pi-ui-7", kind="other", rawInput=given)
    owner = Says(True, (asked := project / "asked").touch)
    announced = call("1", kind="execute", status="in_progress")
    await replay.turn(announced, request, {"until": str(asked)}, returned("1"), *DONE, owner=owner)
    assert owner.asked == [Action("run", "rm x", folder=Path("/a"))]


@needs_landlock
async def test_read_only_leaves_it_its_own_state_and_a_scratch_folder(replay, project, tmp_path):
    replay.script["initialize"][0]["result"]["agentInfo"] = {"name": "Acme", "version": "1"}
    for name in (".acme", ".gemini"):
        (tmp_path / name).mkdir()
    (project / "kept").write_text("text")
    harm = "rm kept; : > kept; mv kept moved; mkdir new; touch ~/.gemini/x; ln kept ~/.acme/link"
    work = "cp kept $TMPDIR/copy && echo > /dev/null && mv $TMPDIR/copy ~/.acme/state"
    await replay.turn({"run": harm}, {"run": work}, *DONE, workdir=project, permissions="read-only")
    assert {file.name: file.read_text() for file in project.iterdir()} == {"kept": "text"}
    assert list(tmp_path.glob(".*/*")) == [tmp_path / ".acme" / "state"]


async def test_read_only_is_refused_where_the_kernel_cannot_enforce_it(
    replay, project, tmp_path, monkeypatch
):
    monkeypatch.setattr(landlock, "is_available", lambda: False)
    with pytest.raises(SetupError, match="Use --permissions ask"):
        await replay.host.prepare(Setup(project, tmp_path, permissions="read-only"))


@needs_landlock
async def test_read_only_is_refused_for_a_project_in_the_agents_state(replay, tmp_path):
    (inside := tmp_path / ".gemini" / "project").mkdir(parents=True)
    with pytest.raises(SetupError, match="Choose another folder"):
        await replay.host.prepare(Setup(inside, tmp_path, permissions="read-only"))


@pytest.mark.parametrize(
    ("line", "agent"),
    [
        ("/usr/bin/opencode acp", "opencode"),
        ("npx -y opencode-ai@latest acp", "opencode"),
        ("npx @google/gemini-cli --acp", "gemini"),
        ("env A=1 pi-acp", "pi"),
        ("/src/opencode/my-agent", ""),
    ],
)
def test_an_agent_is_known_by_its_command_line(line, agent):
    assert recognise(line.split()) == agent
