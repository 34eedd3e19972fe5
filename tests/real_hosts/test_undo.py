"""Taking back what a real host did by shell."""

import subprocess

import pytest

from tests.kit.closing_line import until_counted
from tests.kit.files import commit_all, put
from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Call, Hold, Step
from tests.kit.specimens import on


@on("claude", "codex")
async def test_a_stopped_turns_shell_edits_are_shown_and_undone(rig, hub, specimen):
    subprocess.run(["git", "init", "-q", rig.workdir], check=True)
    (draft := rig.workdir / "draft.txt").write_text("never committed\n")
    await rig.start(specimen.host, permissions="full")
    edit = "echo ruined > draft.txt; echo x > litter.txt; sleep 60"
    hub.say(specimen.model.script(Step("", Bash(edit)), Step("Finished.")))
    await eventually((rig.workdir / "litter.txt").exists, 60)
    assert (await hub.ask("/stop")).startswith("Stopped")

    diff = await hub.ask("/diff")
    assert "Changed: 2 " in diff
    assert "-never committed\n+ruined" in diff
    assert "Restore:\n- `draft.txt`\n\nDelete:\n- `litter.txt`" in await hub.ask("/undo")
    assert (await hub.ask("/approve")).startswith("Undone.")
    assert draft.read_text() == "never committed\n"
    assert not (rig.workdir / "litter.txt").exists()

    hub.say(specimen.model.script(Step("Noted.")))
    assert (await hub.reply(timeout=60)).text == "Noted."
    assert "Your owner used /undo" in specimen.seen


@on("claude", "codex")
@pytest.mark.parametrize("permissions", ["full", "edits"])
async def test_the_reply_ends_with_what_changed(rig, hub, specimen, permissions):
    commit_all(put(rig.workdir / "a.txt", "old\n").parent)
    await rig.start(specimen.host, permissions=permissions)
    command, hold = "echo new > a.txt; seq 2 > b.txt", Hold()
    edit = Call("exec_command", {"cmd": command}) if specimen.kind == "codex" else Bash(command)
    hub.say(specimen.model.script(Step("", edit), Step(hold, "Finished.")))
    await hold.reached()
    await until_counted(rig)
    hold.release()
    line = "Files changed during this turn: 2 (+3 −1) · /diff"
    assert (await hub.reply(timeout=60)).text == f"Finished.\n\n{line}"
    await rig.assert_quiet()


@on("claude")
async def test_an_undo_spares_the_worktree_that_a_turn_entered(rig, hub, specimen):
    commit_all(put(rig.workdir / "a.txt", "old\n").parent)
    await rig.start(specimen.host, permissions="full")
    calls = (
        Bash("echo outer > a.txt"),
        Call("EnterWorktree", {"name": "w"}),
        Bash("echo in > a.txt"),
    )
    hub.say(specimen.model.script(*map(Step, calls), Step("Finished.")))
    await hub.until(lambda: "Files changed" in hub.sent[-1].text, 60)
    assert (inner := rig.workdir / ".claude/worktrees/w/a.txt").read_text() == "in\n"
    hub.say("/undo")
    await hub.until(lambda: "/approve" in hub.sent[-1].text)
    await hub.sync()
    hub.say("/approve")
    await hub.until(lambda: hub.sent[-1].text.startswith("Undone"))
    assert inner.exists()
    assert "old\n" in (inner.read_text(), (rig.workdir / "a.txt").read_text())
