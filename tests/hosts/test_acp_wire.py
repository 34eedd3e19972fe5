"""What clawhold sends an ACP agent, held against the protocol's own library, and what it reads."""

import asyncio
import subprocess
import sys

import pytest
from acp import schema

from clawhold.hosts.asking import Owner
from clawhold.hosts.host import Answer, File, HostError, Said, Usage
from tests.kit.acp_replay import ASK, Replay, call, chunk, end, hello, listing, update
from tests.kit.processes import eventually

SCHEMAS = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/list": schema.ListSessionsRequest,
    "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
    "response": schema.RequestPermissionResponse,
}


class Agrees(Owner):
    async def approve(self, action):
        return True


@pytest.fixture
async def replay(tmp_path):
    replay = Replay(tmp_path)
    yield replay
    await replay.host.close()


def as_sent(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def test_every_kind_of_message_fits_the_librarys_schema(replay, tmp_path):
    (image := tmp_path / "a.png").write_bytes(b"\x89PNG")
    models = [schema.SessionConfigSelectOption(value=name, name=name) for name in "ab"]
    group = schema.SessionConfigSelectGroup(group="g", name="G", options=models)
    option = schema.SessionConfigOptionSelect(
        id="m", name="M", category="model", type="select", current_value="a", options=[group]
    )
    opened = schema.NewSessionResponse(session_id="s", config_options=[option])
    replay.script |= {
        "initialize": hello(loadSession=True, promptCapabilities={"image": True}),
        "session/new": [{"result": as_sent(opened)}],
        "session/list": [{"result": listing("s")[0]["result"] | {"nextCursor": "more"}}],
        "response": [end()],
        "session/cancel": [end("cancelled")],
    }
    for method in ("session/load", "session/resume", "session/set_config_option"):
        replay.script[method] = [{"result": None}]
    tools, files = ["/bin/relay", "--flag"], [File(image, "image/png")]
    await replay.turn(call("1"), ASK, model="b", tools=tools, files=files, owner=Agrees())
    assert [model.id for model in await replay.host.models()] == ["a", "b"]
    await replay.host.close()
    await replay.turn(end(), session="s", tools=tools)
    await replay.host.close()
    replay.script["initialize"] = hello(sessionCapabilities={"resume": {}, "list": {}})
    asked = tmp_path / "prompted"
    turn = asyncio.create_task(replay.turn({"run": f"touch {asked}"}, session="s"))
    await eventually(asked.exists)
    turn.cancel()
    await asyncio.wait([turn])
    assert (await replay.host.latest_sessions([tmp_path]))[0].id == "s"

    assert {message.get("method", "response") for message in replay.received} == set(SCHEMAS)
    for message in replay.received:
        body = message.get("params", message.get("result"))
        # The library drops or mends what is wrong, so what it has read must equal what was sent.
        read = SCHEMAS[message.get("method", "response")].model_validate(body)
        assert (message["jsonrpc"], as_sent(read)) == ("2.0", body)
    prompt = next(each for each in replay.received if each.get("method") == "session/prompt")
    assert [block["type"] for block in prompt["params"]["prompt"]] == ["image", "text"]


def test_the_host_does_not_load_the_library():
    code = "import sys, clawhold.hosts.acp; print({'acp', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_a_request_for_what_was_not_offered_is_refused(replay):
    replay.script["response"] = [end()]
    await replay.turn({"id": 7, "method": "fs/read_text_file", "params": {"path": "/a"}})
    assert (replay.received[-1]["id"], replay.received[-1]["error"]["code"]) == (7, -32601)


@pytest.mark.parametrize("odd", [None, -7, "x", [[]], {"a": []}])
async def test_an_odd_field_costs_nothing_but_itself(replay, odd):
    replay.script["response"] = [chunk("Done."), end(odd)]
    diffs = [{"type": "diff", "path": odd}, {"type": "diff", "path": "a", "oldText": odd}]
    fields = {"kind": odd, "status": odd, "rawInput": odd, "locations": [odd, {"path": odd}]}
    events = await replay.turn(
        {"method": "session/update", "params": odd},
        {"method": "$/cancel_request", "params": {"requestId": odd}},
        {"id": odd, "result": odd},
        update(odd),
        update("agent_message_chunk", content=odd),
        update("available_commands_update", availableCommands=[odd, {"name": odd}]),
        update("config_option_update", configOptions=odd),
        update("usage_update", used=5, size=odd, cost={"currency": "USD", "amount": odd}),
        chunk("Kept.", messageId=odd),
        call(odd, content=odd, **fields),
        call("1", content=diffs, **fields),
        ASK,
        owner=Agrees(),
    )
    assert events[:2] + events[-1:] == [Usage(tokens=5), Said("Kept."), Answer("Done.")]
    assert replay.received[-1]["result"]["outcome"]["optionId"] == "yes"


async def test_a_session_without_an_id_is_a_failure(replay):
    replay.script["session/new"] = [{"result": {}}]
    with pytest.raises(HostError, match="without an id"):
        await replay.turn()
