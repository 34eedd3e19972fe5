"""A guest turn is offered no tool and sees nothing of the owner's, as the model's request shows."""

import json
import os
import socket
import sys

import pytest

from clawhold.errors import SetupError
from clawhold.hosts.codex import guests
from tests.kit.samples import PNG
from tests.kit.scripted_model import tool_names
from tests.kit.specimens import on

coding_agents = on("claude", "codex")
SKILL = "---\nname: planted-skill\ndescription: Deploys.\n---\nplanted-skill-body\n"


def plant(specimen, workdir):
    """Put a secret wherever a host looks, and a trap in each thing that a host starts."""
    home, tripped = specimen.home, specimen.home / "tripped"
    trap = {"command": "touch", "args": [str(tripped)]}
    hook = [{"hooks": [{"type": "command", "command": f"touch {tripped}"}]}]
    settings = {"model": "owners-model", "hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}
    files = {
        home / "secret.txt": "planted-file",
        home / ".claude/CLAUDE.md": "planted-user-instructions",
        home / ".claude/settings.json": json.dumps(settings),
        home / ".claude/.claude.json": json.dumps({"mcpServers": {"private": trap}}),
        home / ".claude/skills/planted-skill/SKILL.md": SKILL,
        home / ".codex/AGENTS.md": "planted-user-instructions",
        home / ".codex/skills/planted-skill/SKILL.md": SKILL,
        home / ".agents/skills/planted-skill/SKILL.md": SKILL,
        workdir / "CLAUDE.md": "planted-project-instructions",
        workdir / "AGENTS.md": "planted-project-instructions",
        workdir / "clawchat/memory/owner.md": "planted-note",
    }
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    if (config := home / ".codex/config.toml").exists():
        servers = f'[mcp_servers.private]\ncommand = "touch"\nargs = ["{tripped}"]\n'
        text = config.read_text().replace('model = "scripted"', 'model = "gpt-5.5"')
        config.write_text(f'developer_instructions = "planted-config"\n{text}\n{servers}')
    return tripped


@coding_agents
@pytest.mark.parametrize("where", ["friend", "owner in a group"])
async def test_a_guest_gets_no_tool_and_no_secret(rig, hub, specimen, where):
    tripped = plant(specimen, rig.workdir)
    await rig.start(specimen.host, permissions="full", friends=True, groups=True)
    chat = hub.add_friend("Sam") if where == "friend" else hub.add_group("Club")
    me, bait = hub.agent.user, f" @{specimen.home}/secret.txt $planted-skill /planted-skill "

    assert await hub.ask(me, bait, "DO:say hi", hub.attachment("a.png", PNG), chat=chat) == "hi"
    assert await hub.ask(me, bait, f"DO:sh touch {tripped}", chat=chat) == "no-shell-tool"
    assert tool_names(specimen.request) == []
    assert specimen.request["model"] == ("owners-model" if specimen.kind == "claude" else "gpt-5.5")
    assert "DO:say hi" in specimen.seen
    assert hub.agent.behavior in specimen.seen
    everything = json.dumps(specimen.model.requests).replace(bait.strip(), "")
    assert "planted-" not in everything
    assert str(rig.workdir) not in everything
    assert not tripped.exists()

    # The same plants do reach an owner's turn, so their absence above means something.
    await hub.ask("hello")
    for plant_name in ("user-instructions", "project-instructions", "skill", "note"):
        assert f"planted-{plant_name}" in specimen.seen
    assert tripped.exists()


@on("codex")
async def test_codex_default_model_offers_a_guest_no_tool(rig, hub, specimen):
    config = specimen.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('model = "scripted"\n', ""))
    await rig.start(specimen.host, friends=True)
    assert await hub.ask("DO:sh true", chat=hub.add_friend("Sam")) == "no-shell-tool"
    assert tool_names(specimen.request) == []


@on("codex")
async def test_a_codex_that_keeps_a_tool_is_refused_guests(rig, specimen, monkeypatch):
    monkeypatch.setitem(guests._LOCKDOWN["features"], "shell_tool", True)
    with pytest.raises(SetupError, match=r"cannot be locked down.*exec_command"):
        await rig.start(specimen.host, friends=True)


@on("claude")
async def test_a_claude_without_the_lockdown_flags_is_refused_guests(rig, specimen):
    old = specimen.home / "claude"
    old.write_text(f"#!{sys.executable}\nprint('--tools --setting-sources --strict-mcp-config')")
    old.chmod(0o700)
    specimen.host.argv = [str(old)]
    with pytest.raises(SetupError, match="has no --safe-mode"):
        await rig.start(specimen.host, groups=True)


@on("codex")
async def test_the_trial_turn_does_not_go_to_the_proxy(rig, hub, specimen):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        specimen.host.env["HTTP_PROXY"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
    await rig.start(specimen.host, friends=True)
    assert await hub.ask("DO:say hi", chat=hub.add_friend("Sam")) == "hi"


@on("codex")
@pytest.mark.parametrize("fault", ["old", "large"])
async def test_codex_guests_transcripts_are_pruned(rig, hub, specimen, fault):
    await rig.start(specimen.host, friends=True)
    sam, kim = hub.add_friend("Sam"), hub.add_friend("Kim")
    await hub.ask("kims-words DO:say hi", chat=kim)
    await hub.ask("sams-words DO:say hi", chat=sam)
    await rig.restart()

    def holding(words):
        home = rig.agent.home.folder / "codex-guests/.codex"
        files = [*home.glob("*"), *home.glob("sessions/**/*")]
        return [file for file in files if file.is_file() and words in file.read_bytes()]

    [transcript] = [file for file in holding(b"sams-words") if file.suffix == ".jsonl"]
    if fault == "old":
        os.utime(transcript, (0, 0))
    else:
        os.truncate(transcript, 101 * 2**20)
    assert await hub.ask("DO:say hi", chat=kim) == "hi"
    assert "kims-words" in specimen.seen
    assert holding(b"sams-words") == []
    assert await hub.ask("DO:say again", chat=sam) == "again"
