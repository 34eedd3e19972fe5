"""The agent's tools and settings, called through a real MCP client."""

import asyncio
import contextlib
import json

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from clawhold import Cause, HostError
from clawhold.commands.phrasebook import LANGUAGES
from clawhold.hosts.host import Said, ToolStarted
from tests.kit.puppet import Puppet


@pytest.fixture
async def host(rig):
    (website := rig.workdir.with_name("website")).mkdir()
    host = Puppet(mounts_tools=True, takes_model=True)
    return await rig.start(host, projects={"website": website})


@contextlib.asynccontextmanager
async def mounted(played, **options):
    """Yields a function that calls a tool and returns its text, marked if it is an error."""
    server = StdioServerParameters(command=played.turn.tools[0], args=played.turn.tools[1:])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, **arguments):
            result = await session.call_tool(tool, arguments, **options)
            return ("error: " if result.is_error else "") + result.content[0].text

        yield call


async def change(rig, **settings):
    played = await rig.begin("please")
    async with mounted(played) as call:
        result = await call("settings", **settings)
    played.answer()
    await rig.hub.reply()
    return result


async def test_a_call_that_overtakes_the_hosts_output_waits_for_it(rig, hub):
    await rig.start(Puppet(mounts_tools=True, streams=True))
    played = await rig.begin("work")
    params = {"name": "send_message", "arguments": {"text": "halfway"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    call = asyncio.ensure_future(played.turn.answer_mcp(request))
    await hub.sync()
    played.emit(Said("A finding.\nIts cause."))
    played.emit(ToolStarted("call-1", "send_message"))
    await call
    assert [(await hub.reply()).text for _ in range(2)] == ["A finding.\nIts cause.", "halfway"]


async def test_messages_files_and_reactions_come_before_the_answer(rig, hub, host):
    (rig.workdir / "fix é.patch").write_text("+1")
    asked = hub.say("work")
    played = await host.next()
    async with mounted(played) as call:
        assert await call("send_message", text="halfway") == "Sent."
        assert await call("send_file", path="fix é.patch") == "Sent."
        await call("react", emoji="👍")
    played.answer()
    interim, file, answer = [await hub.reply() for _ in range(3)]
    assert (interim.text, file.fragments[0]["name"], answer.text) == (
        "halfway",
        "fix é.patch",
        "done",
    )
    assert hub.media[file.fragments[0]["url"]] == b"+1"
    assert [(r.message_id, r.emoji) for r in hub.reactions] == [(asked, "👍")]


async def test_no_file_from_outside_the_workdir_or_from_the_state_is_sent(rig, hub, host):
    (outside := rig.workdir.with_name("secret")).write_text("secret")
    (rig.workdir / "link").symlink_to(outside)
    (rig.workdir / "loop").symlink_to("loop")
    (rig.workdir / "empty").touch()
    async with mounted(await rig.begin("work")) as call:
        for path in (str(outside), "../secret", "link", "a\0b"):
            assert "Only files inside" in await call("send_file", path=path)
        for path in ("missing", "loop"):
            assert "is not a file" in await call("send_file", path=path)
        assert "is empty" in await call("send_file", path="empty")

    await rig.restart(workdir=rig.workdir.parent)
    async with mounted(await rig.begin("work")) as call:
        assert "own state" in await call("send_file", path=str(rig.agent.home.database))
    assert hub.media == {}


async def test_a_send_that_the_hub_refuses_is_not_called_sent(rig, hub, host):
    async with mounted(await rig.begin("work")) as call:
        hub.switches.send_errors.append({"code": "agent_muted"})
        assert (await call("send_message", text="hello")).startswith("error:")


@pytest.mark.parametrize("ending", ["answer", "stop"])
async def test_t3_the_tools_are_dead_once_the_turn_is_over(rig, hub, host, ending):
    played = await rig.begin("work")
    async with mounted(played) as call:
        if ending == "stop":
            hub.say("/stop")
        else:
            played.answer()
        await hub.reply()
        assert "The turn is over" in await call("send_message", text="too late")
    await rig.assert_quiet()


async def test_a_relay_ends_with_its_input_and_with_the_bridge(rig, host):
    played, pipe = await rig.begin("work"), asyncio.subprocess.PIPE
    first, second = [
        await asyncio.create_subprocess_exec(*played.turn.tools, stdin=pipe, stdout=pipe)
        for _ in range(2)
    ]
    ping = b'{"jsonrpc": "2.0", "id": 7, "method": "ping"}\n'
    output, _ = await first.communicate(ping)
    assert json.loads(output) == {"jsonrpc": "2.0", "id": 7, "result": {}}

    second.stdin.write(ping)
    await second.stdout.readline()
    await rig.stop()
    assert await second.wait() == 0


async def test_a_line_that_is_no_request_gets_an_error(rig, host):
    played = await rig.begin("work")
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    relay = await asyncio.create_subprocess_exec(*played.turn.tools, **pipes)
    lines = b'{"id": 1,', b"", b'[{"id": 2, "method": "ping"}]', b'{"id": 3}', b"7"
    out, _ = await relay.communicate(b"\n".join([*lines, b""]))
    errors = [(each["id"], each["error"]["code"]) for each in map(json.loads, out.splitlines())]
    assert errors == [(None, -32700), (None, -32600), (3, -32600), (None, -32600)]


async def test_a_tool_is_described_and_checked_by_its_signature(rig, host):
    played = await rig.begin("work")
    listing = await played.turn.answer_mcp({"id": 1, "method": "tools/list"})
    [send_file] = [tool for tool in listing["result"]["tools"] if tool["name"] == "send_file"]
    assert send_file["description"].startswith("Send a file")
    assert send_file["inputSchema"]["required"] == ["path"]
    async with mounted(played) as call:
        assert "send_file takes: path" in await call("send_file", file="a")
        assert "no such tool" in await call("rm")


async def test_a_turn_from_the_desk_has_no_message_to_react_to(rig, hub, host):
    await rig.agent.ask("work")
    async with mounted(await host.next()) as call:
        assert (await call("react", emoji="👍")).startswith("error:")
    assert hub.reactions == []


async def test_settings_apply_show_in_status_and_outlast_new_and_a_restart(rig, hub, host):
    await change(rig, model="opus", project="Website", progress="off")
    await hub.ask("/new")
    await rig.restart()
    turn = (await rig.exchange("hi")).turn
    assert (turn.model, turn.workdir.name) == ("opus", "website")
    status = await hub.ask("/status")
    assert all(words in status for words in ("website`", "Model: `opus`", "Progress: off"))
    assert "default" not in status
    await change(rig, language="es", model="default", project="default")
    assert await hub.ask("/stop") == "No hay nada en curso."
    turn = (await rig.exchange("hi")).turn
    assert (turn.model, turn.workdir) == (None, rig.workdir)


@pytest.mark.parametrize(
    "wrong",
    [{"project": "/etc"}, {"progress": "loud"}, {"model": "--dangerous"}, {"language": "Spanish"}],
)
async def test_a_wrong_value_changes_nothing(rig, hub, host, wrong):
    before = await change(rig)
    assert (await change(rig, **{"progress": "full", **wrong})).startswith("error:")
    assert await change(rig) == before


async def test_permissions_cannot_be_changed_from_chat(rig, host):
    await change(rig, permissions="full")
    assert (await rig.exchange("hi")).turn.permissions == "ask"


async def test_a_model_that_never_worked_is_given_up_and_one_that_did_is_kept(rig, hub, host):
    await change(rig, model="typo")
    (await rig.begin("hi")).emit(HostError("no such model"))
    assert "went back" in (await hub.reply()).text
    assert (await rig.exchange("hi")).turn.model is None

    await change(rig, model="opus")
    await rig.exchange("hi")
    (await rig.begin("hi")).emit(HostError("overloaded"))
    await hub.reply()
    assert (await rig.exchange("hi")).turn.model == "opus"


async def test_s5_help_lists_exactly_what_this_host_allows(rig, hub, host):
    assert (await hub.ask("/help")).endswith(
        "change:\n- model\n- project (website)\n- progress (off, brief, full)\n- language"
    )
    await rig.restart(Puppet(mounts_tools=True), projects={})
    assert (await hub.ask("/help")).endswith("change:\n- progress (off, brief, full)\n- language")
    assert "cannot be changed" in await change(rig, model="opus")


@pytest.mark.parametrize("language", LANGUAGES)
async def test_s5_help_fits_a_phone_with_many_projects(rig, hub, host, language):
    projects = {f"project-number-{number}": rig.workdir for number in range(100)}
    host.steers = True
    await rig.restart(projects=projects, language=language)
    assert len(await hub.ask("/help")) <= 600


@pytest.mark.parametrize("cause", [Cause.CRASH, Cause.USAGE_LIMIT])
@pytest.mark.parametrize("since", ["/new", "restart"])
async def test_a_model_that_has_worked_is_given_up_at_its_third_failure_in_a_row(
    rig, hub, host, since, cause
):
    async def is_given_up():
        (await rig.begin("hi")).emit(HostError("not now", cause))
        return "went back" in (await hub.reply()).text

    await change(rig, model="opus")
    await rig.exchange("hi")
    await (hub.ask(since) if since == "/new" else rig.restart())
    assert [await is_given_up() for _ in range(2)] == [False, False]
    assert (await rig.exchange("hi")).turn.model == "opus"
    assert [await is_given_up() for _ in range(3)] == [False, False, True]
    assert (await rig.exchange("hi")).turn.model is None


async def test_neither_a_logout_nor_a_guests_failure_gives_up_the_model(rig, hub, host):
    await rig.restart(friends=True)
    await change(rig, model="opus")
    (await rig.begin("hi")).emit(HostError("401", Cause.LOGGED_OUT))
    await hub.reply()
    (await rig.begin("hi", chat=hub.add_friend("Sam"))).emit(HostError("too long"))
    await hub.reply()
    assert (await rig.exchange("hi")).turn.model == "opus"


async def test_a_model_is_not_asked_of_another_host(rig, host):
    await change(rig, model="opus", progress="off")
    await rig.restart(Puppet(name="Other", mounts_tools=True, takes_model=True))
    assert (await rig.exchange("hi")).turn.model is None
    assert '"progress": "off"' in await change(rig)


async def test_a_call_that_the_host_gives_up_can_no_longer_be_approved(rig, hub, host):
    played = await rig.begin("work")
    starting = asyncio.create_task(played.call("start_task", command="touch made"))
    assert "touch made" in (await hub.reply()).text
    await played.turn.answer_mcp({"method": "notifications/cancelled", "params": {"requestId": 1}})
    assert "withdrawn" in (await hub.reply()).text
    assert starting.cancelled()
    assert await played.call("list_tasks") == "There are none."


async def test_a_call_that_waits_for_the_owner_shows_signs_of_life(rig, hub, host, monkeypatch):
    monkeypatch.setattr("clawhold.tools.server._PROGRESS_EVERY", 0.01)
    played, has_waited = await rig.begin("work"), asyncio.Event()

    async def on_progress(progress, total, message):
        if progress == 3:
            has_waited.set()

    async with mounted(played, progress_callback=on_progress) as call:
        starting = asyncio.create_task(call("start_task", command="true"))
        await asyncio.wait_for(has_waited.wait(), 20)
        await hub.reply()
        hub.say("no")
        assert "not allow" in await starting
