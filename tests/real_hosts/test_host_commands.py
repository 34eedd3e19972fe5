"""`/model`, `/compact`, `/status` and the owner's own commands, on the real programs."""

import json
import re

import pytest

from tests.kit.scripted_model import Bash, Hold, Step, tool_names
from tests.kit.specimens import make_specimen, on

coding_agents = on("claude", "codex")
every_host = on("claude", "codex", "opencode")


def number_of(words, listing):
    return re.search(rf"^(\d+)\. {words}", listing, re.MULTILINE)[1]


def write_command(specimen, body, front=""):
    folder = {"claude": ".claude", "codex": ".codex", "opencode": ".config/opencode"}[specimen.kind]
    name = "command/deploy.md" if specimen.kind == "opencode" else "skills/deploy/SKILL.md"
    (file := specimen.home / folder / name).parent.mkdir(parents=True)
    file.write_text(f"---\nname: deploy\ndescription: Ships it\n{front}---\n{body}\n")


@coding_agents
async def test_a_model_and_effort_from_the_hosts_list_reach_the_service(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("the word is tangerine")
    requests = len(specimen.model.requests)
    name = {"claude": "Claude Code: Opus", "codex": "Codex: GPT-5.5"}[specimen.kind]
    efforts = await hub.ask(number_of(name, await hub.ask("/model")))
    assert "(xhigh)" in await hub.ask(number_of("xhigh", efforts))
    assert len(specimen.model.requests) == requests

    await rig.restart()
    await hub.ask("hello")
    request = specimen.request
    assert re.match("claude-opus|gpt-5.5", request["model"])
    assert (request.get("output_config") or request["reasoning"])["effort"] == "xhigh"
    assert "tangerine" in specimen.seen
    status = await hub.ask("/status")
    assert f"Model: `{request['model']}` (xhigh)" in status
    assert "Context: < 1% full" in status
    assert ("list prices" in status) == (specimen.kind == "claude")


@coding_agents
async def test_after_a_change_of_host_guests_still_get_no_tools(rig, hub, specimen):
    kind = {"claude": "codex", "codex": "claude"}[specimen.kind]
    other = make_specimen(kind, specimen.home, specimen.model)
    rig.other_hosts = [other.host]
    await rig.start(specimen.host, friends=True)
    await hub.ask("the word is tangerine")
    listing = await hub.ask("/model")
    assert "afresh" in await hub.ask(number_of(f"{other.host.name}: default", listing))

    path = {"claude": "messages", "codex": "responses"}[kind]
    assert await hub.ask("DO:say here") == "here"
    assert specimen.model.requests[-1]["path"].endswith(path)
    assert "tangerine" not in other.seen
    friend = hub.add_friend("Ann")
    hub.say("DO:sh touch made", chat=friend)
    assert (await hub.reply(friend, timeout=60)).text == "no-shell-tool"
    assert specimen.model.requests[-1]["path"].endswith(path)
    assert tool_names(other.request) == []


@coding_agents
async def test_compact_says_by_how_much_and_the_session_goes_on(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("DO:say one")
    await hub.ask("DO:say kumquat")
    assert re.fullmatch(r"Compacted from [\d,]+ to [\d,]+ tokens\.", await hub.ask("/compact"))
    assert await hub.ask("DO:say two") == "two"
    assert "summary" in specimen.seen


@coding_agents
async def test_compact_can_be_stopped(rig, hub, specimen, monkeypatch):
    await rig.start(specimen.host)
    await hub.ask("the word is tangerine")
    with monkeypatch.context() as patch:
        hold = Hold()
        patch.setattr(specimen.model.scripts, "next_step", lambda _: Step(hold, "A summary."))
        hub.say("/compact")
        await hold.reached()
        assert await hub.ask("/stop") == "Stopped."
    assert await hub.ask("DO:say two") == "two"
    assert "tangerine" in specimen.seen


@coding_agents
async def test_the_owners_command_runs_and_inlines_no_file(rig, hub, specimen):
    write_command(specimen, "Follow the zebra checklist.")
    (secret := specimen.home / "secret.txt").write_text("planted-secret")
    await rig.start(specimen.host)
    await hub.ask(f"/deploy staging @{secret}")
    assert "zebra checklist" in specimen.seen
    assert f"staging @{secret}" in specimen.seen
    assert hub.agent.behavior in specimen.seen
    assert "planted-secret" not in specimen.seen


@every_host
async def test_without_host_commands_all_slash_text_is_plain(rig, hub, specimen):
    write_command(specimen, "Follow the zebra checklist.")
    await rig.start(specimen.host, host_commands=False)
    for text in ("/deploy staging", "/model", "/compact"):
        assert await hub.ask(text) == "ok"
        assert text in specimen.seen
    assert "zebra checklist" not in specimen.seen


@on("claude")
@pytest.mark.parametrize(("permissions", "runs"), [("ask", True), ("read-only", False)])
async def test_a_commands_own_shell_line_heeds_read_only(rig, hub, specimen, permissions, runs):
    write_command(specimen, "Zebra !`touch made`", "allowed-tools: Bash(touch:*)\n")
    await rig.start(specimen.host, permissions=permissions)
    await hub.ask("/deploy")
    assert (rig.workdir / "made").exists() == runs


@on("claude")
async def test_a_command_of_a_distrusted_folder_does_not_run(rig, hub, specimen):
    (file := rig.workdir / ".claude/commands/deploy.md").parent.mkdir(parents=True)
    file.write_text("---\nallowed-tools: Bash(touch:*)\n---\nZebra !`touch made`\n")
    await rig.start(specimen.host)
    assert "Do you trust it" in await hub.ask("/deploy")
    assert await hub.ask("/deny") == "ok"
    assert not (rig.workdir / "made").exists()
    assert "Zebra" not in json.dumps(specimen.request)


@on("opencode")
async def test_an_acp_agents_commands_and_models_are_used(rig, hub, specimen):
    write_command(specimen, "Follow the zebra checklist for $ARGUMENTS.")
    await rig.start(specimen.host)
    hub.say("/deploy staging")
    await hub.reply(timeout=90)
    assert "zebra checklist for staging." in specimen.seen

    await hub.ask(number_of("opencode: scripted/other", await hub.ask("/model")))
    await hub.ask("hello")
    assert specimen.request["model"] == "other"
    assert hub.agent.behavior in specimen.seen


_OWN_COMMANDS = {
    "claude": ("~/.claude/commands/commands.md", ".claude/skills/other/SKILL.md"),
    "codex": ("~/.agents/skills/commands/SKILL.md", ".codex/skills/team/other/SKILL.md"),
    "opencode": ("~/.config/opencode/command/commands.md", ".agents/skills/other/SKILL.md"),
}


@every_host
@pytest.mark.parametrize("which", [0, 1], ids=["the user's", "the folder's"])
async def test_the_owners_command_keeps_a_name_of_ours(rig, hub, specimen, say, which):
    await rig.start(specimen.host, permissions="full")
    assert "- /diff: " in await say("/commands")
    file = rig.workdir / _OWN_COMMANDS[specimen.kind][which].replace("~", str(specimen.home))
    file.parent.mkdir(parents=True)
    file.write_text("---\nname: commands\ndescription: Mine\n---\nFollow the zebra checklist.\n")
    assert await say("/commands") == "ok"
    assert "zebra checklist" in specimen.seen


@coding_agents
async def test_plan_and_a_models_name_work_directly(rig, hub, specimen, say, script):
    await rig.start(specimen.host, permissions="full")
    assert await say("hello") == "ok"
    name = {"claude": "opus", "codex": "gpt-5.5"}[specimen.kind]
    assert "(high)" in await say(f"/model {name} high")
    reply = await say(f"/plan {script(Bash('touch early'))}")
    if reply != "Done.":
        assert "touch early" in reply
        assert await say("no") == "Done."
    assert name in specimen.request["model"]
    assert re.search("Plan mode is active|# Plan Mode", specimen.seen)
    assert not (rig.workdir / "early").exists()


@coding_agents
async def test_the_owners_skill_keeps_a_name_that_the_host_has_too(rig, hub, specimen, say):
    skills = specimen.home / {"claude": ".claude", "codex": ".agents"}[specimen.kind] / "skills"
    await rig.start(specimen.host, permissions="full")
    for name in ("btw", "fork", "threads", "plan"):
        (skills / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: Mine\n---\nFollow the {name} checklist.\n"
        (skills / name / "SKILL.md").write_text(text)
        assert await say(f"/{name} now") == "ok"
        assert f"{name} checklist" in specimen.seen


@coding_agents
async def test_the_model_learns_of_the_owners_shell_command(rig, hub, specimen, say):
    await rig.start(specimen.host)
    assert (await say("/sh echo ze$((1+1))bra")).endswith("succeeded.\n```\nze2bra\n```")
    assert await say("and?") == "ok"
    assert "ze2bra" in specimen.seen
