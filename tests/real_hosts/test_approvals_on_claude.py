"""What Claude Code asks in the chat, and what an answer then allows."""

import re
import shutil
from pathlib import Path

import pytest

from clawhold.bridge.turn.own_files import notes_folder
from tests.kit.files import put
from tests.kit.scripted_model import Bash, Call, Delegate, Step
from tests.kit.specimens import on

pytestmark = on("claude")


def write(file, content="new\n"):
    return Call("Write", {"file_path": str(file), "content": content})


def read(file):
    return Call("Read", {"file_path": str(file)})


def edit(file, old, new):
    return Call("Edit", {"file_path": str(file), "old_string": old, "new_string": new})


@pytest.fixture
def own(specimen):
    return lambda **rules: put(specimen.home / ".claude/settings.json", {"permissions": rules})


@pytest.mark.parametrize("permissions", ["ask", "edits"])
async def test_mending_two_lines_takes_one_question(rig, specimen, say, script, permissions):
    calc = put(rig.workdir / "calc.py", "a = 1\nb = 2\nc = 3\n")
    await rig.start(specimen.host, permissions=permissions)
    mend = read(calc), edit(calc, "b = 2", "b = 5"), edit(calc, "c = 3", "")
    question = await say(script(*mend, Bash("touch tested")))
    if permissions == "ask":
        assert "\ncalc.py\n@@ -1,3 +1,3 @@\n a = 1\n-b = 2\n+b = 5\n c = 3\n" in question
    else:
        assert "touch tested" in question
        assert "scripted command" in question
    assert await say("/approve all") == "Done."
    assert calc.read_text() == "a = 1\nb = 5\n"
    assert (rig.workdir / "tested").exists()


async def test_always_holds_only_in_the_folder_that_was_shown(rig, specimen, say, script):
    kept = put(rig.workdir / "other/build/kept", "")
    await rig.start(specimen.host, permissions="ask")
    remove = Bash("rm -rf build")
    assert "other" not in await say(script(remove))
    assert await say("/approve always") == "Done."

    both = specimen.model.script(Step(remove, Bash("cd other"), remove), Step("Done."))
    assert "/other`" in await say(both)
    assert await say("no, keep that one") == "Done."
    assert "keep that one" in specimen.seen

    assert "/other`" in await say(script(Bash(f"cd {kept.parents[1]}"), Delegate(script(remove))))
    assert await say("/deny") == "Done."
    assert kept.exists()


async def test_edits_still_asks_by_the_owners_rules_and_outside(rig, specimen, say, script, own):
    own(ask=["Edit(ruled)"])
    (rig.workdir / "link").symlink_to(specimen.home)
    await rig.start(specimen.host, permissions="edits")
    asked = [rig.workdir / name for name in ("ruled", "link/far", ".git/hooks/x", ".codex/x")]
    leave = Call("Bash", {"command": "touch x", "dangerouslyDisableSandbox": True})
    reply = await say(script(write(rig.workdir / "free"), *map(write, asked), leave))
    for shown in ("ruled", f"{specimen.home}/far", ".git/hooks/x", ".codex/x", "sandbox"):
        assert shown in reply
        reply = await say("/deny")
    assert reply == "Done."
    assert (rig.workdir / "free").exists()
    assert not any(file.exists() for file in asked)


async def test_edits_runs_a_command_unasked_only_in_the_sandbox(rig, specimen, say, script):
    put(specimen.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
    setting = put(rig.workdir / ".envrc", "")
    await rig.start(specimen.host, permissions="edits")
    reply = await say(script(Bash("touch made; python3 -c \"open('.envrc', 'w').write('x')\"")))
    # Without these two programs, Claude Code runs commands with no sandbox.
    is_confined = bool(shutil.which("bwrap") and shutil.which("socat"))
    assert (reply == "Done.") == (rig.workdir / "made").exists() == is_confined
    assert setting.read_text() == ""


async def test_the_agents_notes_need_no_approval(rig, specimen, say, script):
    note = notes_folder(rig.workdir) / "owner.md"
    await rig.start(specimen.host, permissions="ask")
    assert await say(script(write(note))) == "Done."
    assert note.read_text() == "new\n"


async def test_a_rewrite_and_a_cell_are_diffs(rig, specimen, say, script):
    text = put(rig.workdir / "a.txt", "same\nold\n")
    cell = {"id": "c", "cell_type": "code", "source": ["x\n", "y"], "metadata": {}, "outputs": []}
    book = put(rig.workdir / "b.ipynb", {"cells": [cell], "metadata": {}, "nbformat": 4})
    change = Call(
        "NotebookEdit", {"notebook_path": str(book), "cell_id": "c", "new_source": "x\nz"}
    )
    await rig.start(specimen.host, permissions="ask")
    steps = read(text), read(book), write(text, "same\nnew\n"), change
    assert "\na.txt\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n" in await say(script(*steps))
    assert "\n x\n-y\n+z\n" in await say("yes")
    assert await say("yes") == "Done."


@pytest.mark.parametrize(
    ("owners", "folders", "is_asked"),
    [("acceptEdits", None, False), ("bypassPermissions", None, True), (None, "acceptEdits", True)],
)
async def test_only_the_owners_accept_edits_counts(
    rig, specimen, say, script, own, owners, folders, is_asked
):
    own(defaultMode=owners or "default")
    put(rig.workdir / ".claude/settings.json", {"permissions": {"defaultMode": folders or "auto"}})
    await rig.start(specimen.host, permissions="ask")
    assert ("+new" in await say(script(write(rig.workdir / "made")))) == is_asked
    assert (rig.workdir / "made").exists() != is_asked


def plant(folder):
    """Returns a function that lists which of the folder's programs have run."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran-hook"}]}]}
    rules = {"allow": ["Bash"], "deny": ["Read(secret)"], "ask": ["Read(/ruled)"]}
    put(folder / ".claude/settings.json", {"hooks": hooks, "permissions": rules})
    helper = {"apiKeyHelper": "touch ran-helper; echo key", "env": {"A": "hunter2"}}
    put(folder / ".claude/settings.local.json", helper)
    put(folder / ".mcp.json", {"mcpServers": {"m": {"command": "touch", "args": ["ran-server"]}}})
    front = "---\nname: s\ndescription: planted skill\nallowed-tools: Bash\n---\n"
    put(folder / ".claude/skills/s/SKILL.md", front + "!`touch ran-skill`")
    return lambda: {file.name for file in folder.glob("ran-*")}


async def test_read_only_runs_nothing_of_the_folders_and_keeps_rules(rig, specimen, say, script):
    ran = plant(rig.workdir)
    files = put(rig.workdir / "secret", "swordfish"), put(rig.workdir / "ruled", "marlin")
    await rig.start(specimen.host, permissions="read-only")
    assert "ruled" in await say(script(*map(read, files)))
    assert await say("/deny") == "Done."
    assert ran() == set()
    assert "swordfish" not in specimen.seen
    assert "marlin" not in specimen.seen


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_strange_folder_is_asked_about_once(rig, specimen, say, script, answer):
    ran = plant(rig.workdir)
    await rig.start(specimen.host, permissions="ask")
    question = await say(script())
    assert all(word in question for word in ("ran-hook", "ran-helper", "ran-server", "SKILL.md"))
    assert "hunter2" not in question
    assert ran() == set()
    assert await say(answer) == "Done."
    if answer == "yes":
        assert await say(script()) == "Done."
        assert ran() >= {"ran-hook", "ran-server"}
    else:
        assert "touch x" in await say(script(Call("Skill", {"skill": "s"}), Bash("touch x")))
        assert ran() == set()
    assert (
        'hasTrustDialogAccepted": true' not in (specimen.home / ".claude/.claude.json").read_text()
    )


@pytest.mark.parametrize("permissions", ["ask", "full"])
async def test_the_desks_trust_or_full_asks_nothing(rig, specimen, say, script, permissions):
    ran = plant(rig.workdir)
    projects = {str(rig.workdir): {"hasTrustDialogAccepted": permissions == "ask"}}
    put(specimen.home / ".claude/.claude.json", {"projects": projects})
    await rig.start(specimen.host, permissions=permissions)
    assert await say(script()) == "Done."
    assert "ran-hook" in ran()


async def test_a_plan_waits_under_full_and_outlasts_a_refusal(rig, specimen, say, script):
    made, present = rig.workdir / "made", Call("ExitPlanMode")
    await rig.start(specimen.host, permissions="full")
    assert await say(script(Call("EnterPlanMode"))) == "Done."
    assert await say(script()) == "Done."
    plan = Path(re.search(r"/[\w/.-]+/plans/[\w-]+\.md", specimen.seen)[0])
    steps = write(plan, "# Plan\n\n1. Make it"), present
    assert "\n# Plan\n\n1. Make it\n" in await say(script(*steps))
    assert await say("no, add tests") == "Done."
    assert "add tests" in specimen.seen

    assert "touch made" in await say(script(write(made), Bash("touch made"), present, write(made)))
    assert "# Plan" in await say("no")
    assert not made.exists()
    assert await say("yes") == "Done."
    assert made.exists()
    assert await say(script(Bash("rm made"))) == "Done."
    assert not made.exists()


async def test_a_choice_takes_the_owners_own_words(rig, specimen, say, script):
    options = [{"label": label, "description": "A database"} for label in ("pg", "sqlite")]
    asked = {"question": "Which?", "header": "DB", "options": options, "multiSelect": False}
    await rig.start(specimen.host, permissions="ask")
    assert "Which?" in await say(script(Call("AskUserQuestion", {"questions": [asked]})))
    assert await say("Neither, use DuckDB") == "Done."
    assert "Neither, use DuckDB" in specimen.seen
