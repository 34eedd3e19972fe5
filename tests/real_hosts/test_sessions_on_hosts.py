"""Sessions that the real programs keep: listing them, and sharing one with the desk."""

import asyncio
import contextlib
import json

import psutil
import pytest

from clawhold import ClawholdError, run_program
from clawhold.hosts.process.process import Process
from clawhold.hosts.process.strays import is_alive, kill_all
from clawhold.store.schedules import Plan
from tests.kit.screen import Screen
from tests.kit.scripted_model import Bash, Hold, Step
from tests.kit.scripted_model.environments import DUMMY_KEY
from tests.kit.specimens import on


@contextlib.asynccontextmanager
async def at_desk(specimen, folder, prompt, session=None):
    if specimen.kind == "claude":
        words = ["-p", prompt, *(["--resume", session] if session else [])]
    else:
        resume = specimen.host.resume_command(session)[1:] if session else []
        words = ["exec", "--skip-git-repo-check", *resume, prompt]
    argv = [specimen.host.argv[0], *words]
    async with asyncio.timeout(90), Process(argv, cwd=folder, env=specimen.host.env) as desk:
        desk.stdin.close()
        yield desk


def started_by(specimen, named=""):
    """The programs that have this test's own scratch home."""
    found = psutil.process_iter(["environ", "name"])
    ours = (p for p in found if (p.info["environ"] or {}).get("HOME") == str(specimen.home))
    return {process for process in ours if named in process.info["name"] and is_alive(process)}


@pytest.fixture
async def terminal(rig, specimen):
    """Opens the host's interactive program in the workdir, as someone does who has used it."""
    folder, stack = str(rig.workdir), contextlib.AsyncExitStack()
    if specimen.kind == "claude":
        config = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY]},
        }
        config["projects"] = {folder: {"hasTrustDialogAccepted": True}}
        (specimen.home / ".claude/.claude.json").write_text(json.dumps(config))
        flags = ["--allowedTools=Bash", "--permission-mode=default"]
    else:
        with (specimen.home / ".codex/config.toml").open("a") as file:
            file.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')
        flags = []

    async def terminal(prompt, *words):
        argv, screen = [specimen.host.argv[0], *flags, *words, "--", prompt], Screen()
        await stack.enter_async_context(screen.running(*argv, env=specimen.host.env, cwd=folder))
        return screen

    async with stack:
        yield terminal
    kill_all(lambda: started_by(specimen))  # Codex's shared server outlives its terminals.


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
    assert (await hub.ask("1")).endswith("> the word is tangerine\n\nLast answer:\n> ok")
    assert len(specimen.model.requests) == requests
    await hub.ask("and now?")
    assert "tangerine" in specimen.seen

    [foreign] = await specimen.host.latest_sessions([other])
    with pytest.raises(ClawholdError, match="neither the workdir nor a project"):
        await rig.agent.attach(foreign.id)
    monkeypatch.chdir(site)
    await hub.ask("/help")
    await rig.agent.attach()
    assert (await hub.reply()).text.endswith("> the word is quince\n\nLast answer:\n> ok")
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
    await hub.reply()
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
    hub.say("1")
    recap = (await hub.reply(timeout=60)).text
    assert recap.endswith("> the word is tangerine\n\nLast answer:\n> ok")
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


@on("claude", "codex")
@pytest.mark.parametrize("is_busy", [False, True])
async def test_a_session_is_closed_at_the_desk_and_goes_on(
    rig, hub, specimen, terminal, say, is_busy
):
    steps = [Step(Bash("sleep 600"))] if is_busy else []
    screen = await terminal("quince " + specimen.model.script(*steps, Step("A pear.")))
    async with asyncio.timeout(60):
        while is_busy and not started_by(specimen, "sleep"):
            await asyncio.sleep(0.1)
    await screen.shows("sleep 600" if is_busy else "A pear.")
    await rig.start(specimen.host)
    [listed] = await specimen.host.latest_sessions([rig.workdir])
    await say("/resume")
    assert "Last request:\n> quince" in await say("1")
    assert "2. Close it there" in (await hub.reply()).text
    assert await say("2") == "I closed it at the computer."
    assert await say("DO:say mine") == "mine"
    assert "quince" in specimen.seen
    assert await session_in_use(rig) == listed.id
    assert not started_by(specimen, "sleep")


@on("claude", "codex")
async def test_another_session_at_the_desk_is_never_ended(rig, hub, specimen, terminal, say):
    for word in ("pear", "plum"):
        await (await terminal(specimen.model.script(Step(f"A {word}.")))).shows(f"A {word}.")
    await rig.start(specimen.host)
    wanted, other = await specimen.host.latest_sessions([rig.workdir])
    await rig.agent.attach(wanted.id)
    await hub.reply()
    offer = await say("DO:say mine")
    if specimen.kind == "codex":  # One server holds both.
        assert "I cannot close it there" in offer
        assert "3." not in offer
        assert await say("1") == "mine"
    else:
        assert await say("3") == "I closed it at the computer."
        assert (await hub.reply(timeout=60)).text == "mine"
    assert await specimen.host.holders(other.id)


@on("claude", "codex")
async def test_a_renamed_workdir_keeps_its_conversation(rig, specimen, say):
    await rig.start(specimen.host, permissions="full")
    await say("the word is tangerine")
    await rig.stop()
    renamed = rig.workdir.rename(rig.workdir.with_name("renamed"))
    await rig.start(workdir=renamed)
    for name in ("first", "second"):
        assert await say(f"DO:sh touch {name}") == "done"
        assert (renamed / name).exists()
        assert "tangerine" in specimen.seen
    assert "1. `the word is tangerine` · `renamed`" in await say("/resume")


@on("claude", "codex")
async def test_a_side_questions_session_is_not_offered(rig, specimen, say):
    await rig.start(specimen.host)
    await say("the word is tangerine")
    main = await session_in_use(rig)
    await say("/btw which word?")
    [side] = {each.id for each in await specimen.host.latest_sessions([rig.workdir])} - {main}
    assert "\n2. A new one" in await say("/resume")
    with pytest.raises(ClawholdError, match="/threads"):
        await rig.agent.attach(side)
    await rig.agent.attach()
    assert await session_in_use(rig) == main


@on("claude", "codex")
async def test_attach_passes_over_a_scheduled_run_that_has_ended(rig, hub, specimen):
    async with at_desk(specimen, rig.workdir, "the word is quince") as desk:
        await desk.output()
    [desks] = await specimen.host.latest_sessions([rig.workdir])
    with rig.agent.stored() as store:
        store.schedules.add(1, Plan("DO:say report", folder=str(rig.workdir)))
    await rig.start(specimen.host)
    assert (await hub.reply(timeout=60)).text.endswith("report")
    await rig.stop()
    with rig.agent.stored() as store:
        store.threads.remove(1)
    await rig.start()
    assert len(await specimen.host.latest_sessions([rig.workdir])) == 2
    await rig.agent.attach()
    assert await session_in_use(rig) == desks.id


@on("claude", "codex")
async def test_the_line_for_the_desk_goes_on_with_the_phones_session(rig, specimen, terminal, say):
    await rig.start(specimen.host)
    await say("the word is tangerine")
    await say("/help")
    _, *words = specimen.host.resume_command(await session_in_use(rig))
    await (await terminal(specimen.model.script(Step("A pear.")), *words)).shows("A pear.")
    assert "tangerine" in specimen.seen
