"""What only the real programs can show: their errors, tools, images and questions."""

import base64
import json

import pytest

from clawhold.hosts.acp import AcpHost
from tests.kit.processes import eventually
from tests.kit.samples import PNG
from tests.kit.specimens import on

every_host = on("claude", "codex", "opencode")
coding_agents = on("claude", "codex")


@coding_agents
@pytest.mark.parametrize(("status", "words"), [(401, "is not logged in"), (429, "usage limit")])
async def test_a_refusal_by_the_model_names_its_cause(rig, hub, specimen, status, words):
    await rig.start(specimen.host, progress="off")
    hub.say(f"DO:http {status}")
    assert words in (await hub.reply(timeout=90)).text
    await rig.assert_quiet()


@coding_agents
async def test_without_a_key_the_turn_and_the_login_check_both_say_so(rig, hub, specimen):
    await rig.start(specimen.host)
    assert await specimen.host.login_problem() is None
    specimen.host.env = {k: v for k, v in specimen.host.env.items() if "API_KEY" not in k}
    assert await specimen.host.login_problem()
    assert "is not logged in" in await hub.ask("hello")


@coding_agents
async def test_retrying_is_told_and_can_be_stopped(rig, hub, specimen):
    rig.tune(retry_notice=0)
    await rig.start(specimen.host)
    assert "retrying" in await hub.ask("DO:http 500")
    assert await hub.ask("/stop") == "Stopped."


@coding_agents
async def test_a_first_turn_stopped_at_once_does_not_spoil_the_next(rig, hub, specimen):
    await rig.start(specimen.host)
    hub.say("DO:hang")
    await eventually(lambda: rig.rows("SELECT * FROM sessions"))
    assert await hub.ask("/stop") == "Stopped."
    reply = await hub.ask("DO:say next")
    if "could not be found" in reply:
        reply = (await hub.reply()).text
    assert reply == "next"


@on("codex")
async def test_a_stopped_sandbox_leaves_no_litter(rig, hub, specimen, sleepers):
    await rig.start(specimen.host, permissions="ask")
    await hub.ask(f"DO:sh {sleepers.escaping}")
    hub.say("/approve")
    await sleepers.until(6)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []
    assert list(rig.workdir.iterdir()) == []


@every_host
async def test_an_image_reaches_the_model_as_an_image(rig, hub, specimen):
    await rig.start(specimen.host)
    files = hub.attachment("shot.png", PNG), hub.attachment("log.txt", b"text")
    assert await hub.ask("look DO:say seen", *files) == "seen"
    assert base64.b64encode(PNG).decode()[:20] in specimen.seen
    assert "2-log.txt" in specimen.seen


@every_host
async def test_the_tools_work_without_asking(rig, hub, specimen):
    (rig.workdir / "fix.patch").write_text("+1")
    await rig.start(specimen.host)
    await hub.ask("hello")

    assert await hub.ask(specimen.call("send_message", text="halfway")) == "halfway"
    assert (await hub.reply()).text == "done"

    hub.say(specimen.call("send_file", path="fix.patch"))
    assert hub.media[(await hub.reply()).fragments[0]["url"]] == b"+1"
    assert (await hub.reply()).text == "done"

    asked = hub.say(specimen.call("react", emoji="👍"))
    await hub.reply()
    assert [(r.message_id, r.emoji) for r in hub.reactions] == [(asked, "👍")]

    await hub.ask(specimen.call("settings", language="es"))
    assert await hub.ask("/stop") == "No hay nada en curso."


@coding_agents
async def test_model_and_project_change_by_message(rig, hub, specimen):
    website = rig.workdir.with_name("website")
    website.mkdir()
    await rig.start(specimen.host, permissions="full", projects={"website": website})
    await hub.ask("the word is tangerine")
    await hub.ask(specimen.call("settings", model="other-model", project="website"))
    assert await hub.ask("DO:sh touch here") == "done"
    assert specimen.request["model"] == "other-model"
    assert (website / "here").exists()
    assert "tangerine" not in specimen.seen
    await hub.ask(specimen.call("settings", project="default"))
    await hub.ask("back")
    assert "tangerine" in specimen.seen


@on("claude", "opencode")
async def test_a_change_to_a_file_is_shown_before_it_is_made(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("hello")
    file = rig.workdir / "new.txt"
    tool, key = ("Write", "file_path") if specimen.kind == "claude" else ("write", "filePath")
    question = await hub.ask(f"DO:tool {tool} {json.dumps({key: str(file), 'content': 'a line'})}")
    assert f"\n{file.name}\n" in question
    assert "+a line" in question
    assert not file.exists()
    assert await hub.ask("yes") == "done"
    assert file.read_text() == "a line"


@on("codex")
async def test_a_patch_is_shown_before_it_is_applied(rig, hub, specimen):
    await rig.start(specimen.host, model="gpt-5.5")
    patch = "*** Begin Patch\n*** Add File: new.txt\n+a line\n*** End Patch"
    question = await hub.ask(f"DO:tool apply_patch {json.dumps(patch)}")
    assert question.startswith("May I make this change?")
    assert "new.txt" in question
    assert "a line" in question
    assert await hub.ask("yes") == "done"
    assert (rig.workdir / "new.txt").read_text() == "a line\n"


@coding_agents
async def test_a_multiple_choice_question_goes_to_the_owner(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("hello")
    options = [{"label": tea, "description": f"{tea} tea"} for tea in ("Green", "Oolong")]
    asked = {"question": "Which tea?", "header": "Tea", "options": options}
    if specimen.kind == "claude":
        call = specimen.call("AskUserQuestion", questions=[asked | {"multiSelect": False}])
    else:
        call = specimen.call("request_user_input", questions=[asked | {"id": "tea"}])
    assert "2. Oolong: Oolong tea" in await hub.ask(call)
    assert await hub.ask("2") == "done"
    result = specimen.seen.rpartition("Oolong tea")[2]
    assert "Oolong" in result
    assert "Green" not in result


@on("opencode")
async def test_an_idle_agent_is_dropped_and_its_session_loaded_again(rig, hub, specimen):
    host = AcpHost(specimen.host.argv, idle_for=0)
    host.env = specimen.host.env
    await rig.start(host)
    assert await hub.ask("the word is tangerine DO:say one") == "one"
    await eventually(lambda: all(dropping.done() for _, dropping in host._kept.values()))
    assert await hub.ask("DO:say two") == "two"
    assert "tangerine" in specimen.seen


@coding_agents
async def test_the_default_model_comes_back_within_a_session(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("the word is tangerine")
    usual = specimen.request["model"]
    for undo in ("DO:http 400", specimen.call("settings", model="default")):
        await hub.ask(specimen.call("settings", model="other-model"))
        await hub.ask(undo)
        assert specimen.request["model"] == "other-model"
        await hub.ask("hello")
        assert specimen.request["model"] == usual
    assert "tangerine" in specimen.seen


@on("opencode")
async def test_an_acp_agent_starts_afresh_in_another_project(rig, hub, specimen):
    website = rig.workdir.with_name("website")
    website.mkdir()
    await rig.start(specimen.host, permissions="full", projects={"website": website})
    await hub.ask("hello")
    await hub.ask(specimen.call("settings", project="website"))
    hub.say("DO:sh touch here")
    assert (await hub.reply(timeout=60)).text == "done"
    assert (website / "here").exists()
