"""Stopping an ACP agent, and getting past one that does not answer or cannot load its session."""

import asyncio

import psutil
import pytest

from clawhold.hosts.host import Answer, HostError, SessionLostError
from tests.kit.acp_replay import ASK, Replay, call, chunk, end, hello, listing, refusal
from tests.kit.processes import eventually

RM = {"kind": "execute", "rawInput": {"command": "rm x", "cwd": "/"}}
DONE = chunk("Done."), end()
SILENCE = []
GEMINI_HAS_NO_SESSION = {
    "code": -32603,
    "message": "Internal error",
    "data": {"details": "No previous sessions found for this project."},
}
"""As Gemini CLI 0.61.0 answers `session/load`. It has no `session/list`."""
MODELS = {
    "id": "model",
    "name": "Model",
    "category": "model",
    "type": "select",
    "currentValue": "a",
    "options": [{"value": name, "name": name} for name in "ab"],
}


@pytest.fixture
async def replay(tmp_path):
    replay = Replay(tmp_path, starts_within=2)
    yield replay
    await replay.host.close()


def note_pid(file):
    return {"run": f"echo $PPID > {file}.part; mv {file}.part {file}"}


async def agent_of(pid_file):
    await eventually(pid_file.exists)
    return psutil.Process(int(pid_file.read_text()))


@pytest.mark.parametrize("ending", [[end("cancelled")], SILENCE], ids=["obeys", "ignores"])
async def test_a_stop_lets_the_agent_save_and_then_kills_it(rig, hub, replay, tmp_path, ending):
    replay.script["session/cancel"] = [{"run": f"touch {tmp_path}/saved"}, chunk("Late."), *ending]
    replay.write_script(note_pid(tmp_path / "pid"))
    await rig.start(replay.host)
    hub.say("work")
    agent = await agent_of(tmp_path / "pid")
    assert await hub.ask("/stop") == "Stopped."
    assert ((tmp_path / "saved").exists(), agent.is_running()) == (True, False)
    cancel = {"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": "s"}}
    assert cancel in replay.received
    await rig.assert_quiet()


async def test_a_stop_cancels_the_prompt_and_then_the_open_request(rig, hub, replay):
    replay.script["response"] = [end("cancelled")]
    replay.write_script(call("1", **RM), ASK)
    await rig.start(replay.host)
    assert "rm x" in await hub.ask("work")
    assert await hub.ask("/stop") == "Stopped."
    cancel, response = replay.received[-2:]
    assert cancel.get("method") == "session/cancel"
    assert (response["id"], response["result"]) == ("q", {"outcome": {"outcome": "cancelled"}})


async def test_a_stop_does_not_wake_a_suspended_agent(rig, hub, replay, tmp_path):
    go, late = tmp_path / "go", tmp_path / "late"
    work = {"until": str(go)}, {"run": f"touch {late}"}
    replay.write_script(note_pid(tmp_path / "pid"), call("1", status="completed", **RM), *work)
    await rig.start(replay.host)
    assert "rm x" in await hub.ask("work")
    agent = await agent_of(tmp_path / "pid")
    go.touch()
    assert await hub.ask("/stop") == "Stopped."
    assert (late.exists(), agent.is_running()) == (False, False)


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("session/new", {}),
        ("session/load", {"session": "s"}),
        ("session/resume", {"session": "s"}),
        ("session/set_config_option", {"model": "b"}),
        ("session/list", None),
    ],
)
async def test_a_request_that_is_not_answered_is_named(replay, tmp_path, method, fields):
    offers = {"list": {}, "resume": {}}
    replay.script |= {
        "initialize": hello(loadSession=method == "session/load", sessionCapabilities=offers),
        "session/new": [{"result": {"sessionId": "s", "configOptions": [MODELS]}}],
    }
    replay.script[method] = [note_pid(tmp_path / "pid")]
    replay.write_script()
    work = replay.host.latest_sessions([tmp_path]) if fields is None else replay.turn(**fields)
    with pytest.raises(HostError, match=f"did not answer {method} within 2 s"):
        await asyncio.wait_for(work, 10)
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


async def lose_session(rig, hub, replay, load):
    replay.script["session/load"] = load
    replay.write_script(*DONE)
    await rig.start(replay.host)
    assert await hub.ask("hello") == "Done."
    await rig.restart()


async def assert_answered_afresh(hub):
    assert "started a fresh one" in await hub.ask("again")
    assert (await hub.reply()).text == "Done."


async def test_a_session_that_gemini_has_lost_is_replaced_at_once(rig, hub, replay):
    await lose_session(rig, hub, replay, [{"error": GEMINI_HAS_NO_SESSION}])
    await assert_answered_afresh(hub)


@pytest.mark.parametrize(
    ("load", "listed"),
    [
        (refusal("Internal error"), None),
        (refusal("Internal error"), listing("s")),
        (refusal("Internal error"), SILENCE),
        ([{"exit": 1}], None),
        (SILENCE, None),
    ],
    ids=["no list", "still listed", "silent list", "crash", "silence"],
)
async def test_a_session_that_twice_does_not_load_is_replaced(rig, hub, replay, load, listed):
    offers = {} if listed is None else {"list": {}}
    replay.script["initialize"] = hello(loadSession=True, sessionCapabilities=offers)
    replay.script["session/list"] = listed
    await lose_session(rig, hub, replay, load)
    assert "could not load the session" in await hub.ask("are you there?")
    await assert_answered_afresh(hub)


async def test_a_session_outlasts_faults_that_are_not_its_own(replay):
    locked, works = refusal("database is locked"), replay.script["session/new"]
    for new, failures in ((locked, 3), (works, 1)):
        replay.script |= {"session/load": locked, "session/new": new}
        for _ in range(failures):
            with pytest.raises(HostError, match="locked") as failure:
                await replay.turn(session="s")
            assert not isinstance(failure.value, SessionLostError)
        replay.script["session/load"] = [{"result": {}}]
        assert (await replay.turn(*DONE, session="s"))[-1] == Answer("Done.")
        await replay.host.close()
