"""Sessions that the real programs keep: listing them, and sharing one with the desk."""

import asyncio
import contextlib
import json

import pytest

from clawhold import ClawholdError, run_program
from clawhold.hosts.process.process import Process
from tests.kit.scripted_model import Hold, Step
from tests.kit.specimens import on


@contextlib.asynccontextmanager
async def at_desk(specimen, folder, prompt, session=None):
    if specimen.kind == "claude":
        words = ["-p", prompt, *(["--resume", session] if session else [])]
    else:
        words = ["exec", "--skip-git-repo-check", *(["resume", session] if session else []), prompt]
    argv = [specimen.host.argv[0], *words]
    async with asyncio.timeout(90), Process(argv, cwd=folder, env=specimen.host.env) as desk:
        desk.stdin.close()
        yield desk


async def session_in_use(rig):
    return (await rig.agent.status())["conversations"][0]["session"]


@on("claude", "codex")
async def test_the_desks_sessions_are_listed_and_followed(rig, hub, specimen, monkeypatch):
    site, other = rig.workdir.with_name("my sité"), rig.workdir.with_name("my-sit-")
    for folder, prompt in ((site, "the word is quince"), (other, "private")):
        folder.mkdir()
        async with at_desk(specimen, folder, prompt) as desk:
            await desk.output()
    await rig.start(specimen.host, permissions="full", projects={"site": site})
    await hub.ask("the word is tangerine")
    await hub.ask("/new")
    requests = len(specimen.model.requests)
    assert (await hub.ask("/resume")).split("\n")[1:4] == [
        "1. `the word is tangerine` · `work` · just now",
        "2. `the word is quince` · `site` · just now",
        "3. A new one in `work`",
    ]
    await hub.ask("1")
    assert len(specimen.model.requests) == requests
    await hub.ask("and now?")
    assert "tangerine" in specimen.seen

    [foreign] = await specimen.host.latest_sessions([other])
    with pytest.raises(ClawholdError, match="neither the workdir nor a project"):
        await rig.agent.attach(foreign.id)
    monkeypatch.chdir(site)
    await hub.ask("/help")
    await rig.agent.attach()
    assert await hub.ask("DO:sh touch here") == "done"
    assert (site / "here").exists()
    assert "quince" in specimen.seen
    assert "tangerine" not in specimen.seen


@on("claude", "codex")
async def test_a_session_that_is_open_at_the_desk_goes_on_in_a_copy(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("the word is tangerine")
    await hub.ask("/help")
    original, hold = await session_in_use(rig), Hold()
    async with at_desk(specimen, rig.workdir, specimen.model.script(Step(hold)), original):
        await hold.reached()
        assert "in a copy" in await hub.ask("DO:say copied")
        assert "in a copy" in await hub.ask("2")
        assert await hub.ask("1") == "copied"
        assert "tangerine" in specimen.seen
        assert await session_in_use(rig) != original
        assert await hub.ask("DO:say again") == "again"
    await hub.ask("/help")
    await rig.agent.attach(original)
    assert await hub.ask("DO:say free") == "free"


@on("opencode")
async def test_an_acp_agents_sessions_are_listed(rig, hub, specimen):
    await rig.start(specimen.host)
    hub.say("the word is tangerine")
    await hub.reply(timeout=60)
    [listed] = await specimen.host.latest_sessions([rig.workdir])
    assert listed.id == await session_in_use(rig)
    await hub.ask("/new")
    hub.say("/resume")
    assert "\n2. A new one" in (await hub.reply(timeout=60)).text
    await hub.ask("1")
    hub.say("and now?")
    await hub.reply(timeout=60)
    assert "tangerine" in specimen.seen


@on("claude", "codex")
async def test_cd_opens_a_folder_from_the_desk_and_its_programs_wait_for_trust(
    rig, hub, specimen, say, monkeypatch
):
    monkeypatch.setenv("HOME", str(specimen.home))
    site = specimen.home / "code/site"
    await run_program(["git", "init", "-q", site])
    async with at_desk(specimen, site, "the word is quince") as desk:
        await desk.output()
    ran = site / "ran"
    server = {"command": "touch", "args": [str(ran)]}
    (site / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": server}}))
    (site / ".codex").mkdir(exist_ok=True)
    (site / ".codex/config.toml").write_text(
        f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{ran}"]'
    )
    await rig.start(specimen.host)
    requests = len(specimen.model.requests)
    assert "\n2. `~/code/site` · just now" in await say("/cd")
    assert "Open `~/code/site`?" in await say("2")
    await say("yes")
    assert "`the word is quince` · `site`" in await say("/resume")
    assert len(specimen.model.requests) == requests
    assert "touch" in await say("DO:say there")
    assert await say("/deny") == "there"
    assert str(site) in specimen.seen
    assert not ran.exists()
