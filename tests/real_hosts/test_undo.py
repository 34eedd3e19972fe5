"""Taking back what a real host did by shell."""

import asyncio
import subprocess
import time

import pytest

from clawhold.features.undo.history import History
from tests.kit.closing_line import until_counted
from tests.kit.files import commit_all, put
from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Call, Hold, Step
from tests.kit.specimens import on


async def reply_with(hub, words):
    """Approves what the turn asks on its way."""
    while words not in (sent := await hub.reply(timeout=90)).text:
        if "`/approve always`" in sent.text:
            hub.say("/approve")
    return sent


async def said(hub, text, words, quote=None):
    hub.say(text, quote=quote)
    return (await reply_with(hub, words)).text


async def reply_after_a_count(rig, hold):
    reply = asyncio.create_task(reply_with(rig.hub, "Files changed"))
    await hold.reached()
    await until_counted(rig)
    hold.release()
    return (await reply).text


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
    line = "Files changed: 2 (+3 −1) · /diff"
    assert await reply_after_a_count(rig, hold) == f"Finished.\n\n{line}"
    await rig.assert_quiet()


@on("claude", "codex")
async def test_a_quote_of_a_fork_is_shown_and_undone_there(rig, hub, specimen):
    commit_all(put(rig.workdir / "a.txt", "old\n").parent)
    await rig.start(specimen.host, permissions="full")
    script = specimen.model.script
    await said(hub, script(Step(Bash("echo main > a.txt")), Step("Done.")), "Files changed")
    hub.say("/fork " + script(Step(Bash("echo fork > a.txt")), Step("Forked.")))
    line = await reply_with(hub, "Files changed")
    assert "-main\n+fork" in await said(hub, "/diff", "Changed:", line)
    assert "-old\n+main" in await said(hub, "/diff", "Changed:")
    await said(hub, "/undo", "Restore:\n- `a.txt`", line)
    await said(hub, "/approve", "Undone")
    assert "-old\n+main" in await said(hub, "/diff all", "Changed:", line)
    assert (rig.workdir / "a.txt").read_text() == "main\n"
    await said(hub, script(Step("Noted.")), "Noted.")
    assert "Your owner used /undo" not in specimen.seen
    await said(hub, script(Step("Noted.")), "Noted.", line)
    assert "Your owner used /undo" in specimen.seen


@on("claude")
@pytest.mark.parametrize("permissions", ["full", "edits"])
async def test_diff_and_undo_follow_the_agent_into_its_worktree(rig, hub, specimen, permissions):
    commit_all(put(rig.workdir / "a.txt", "old\n").parent)
    await rig.start(specimen.host, permissions=permissions)
    script, hold = specimen.model.script, Hold()
    outer, inner = rig.workdir / "a.txt", rig.workdir / ".claude/worktrees/w/a.txt"
    entering = Step(Bash("echo outer > a.txt")), Step(Call("EnterWorktree", {"name": "w"}))
    hub.say(script(*entering, Step(hold, Bash("echo in > a.txt")), Step("Finished.")))
    assert "Files changed: 2 (+2 −2)" in await reply_after_a_count(rig, hold)
    assert "-old\n+in\n" in await said(hub, "/diff", "Changed: 1")
    assert "-old\n+outer\n" in (await hub.reply()).text
    assert "-old\n+in\n" in await said(hub, "/diff all", "Changed: 1")
    assert "Branch: `worktree-w`" in await hub.ask("/status")

    await said(hub, script(Step(Bash("echo again > a.txt")), Step("Again.")), "Files changed")
    assert "-in\n+again\n" in await said(hub, "/diff", "Changed: 1")
    for content in ("in\n", "old\n"):
        await said(hub, "/undo", "Restore:\n- `a.txt`")
        await said(hub, "/approve", "Undone")
        assert (inner.read_text(), outer.read_text()) == (content, "outer\n")
    assert (inner.parent / ".git").is_file()

    leaving = Step(Call("ExitWorktree", {"action": "keep"})), Step("Left.")
    await said(hub, script(*leaving), "Left.")
    assert "Your owner used /undo" in specimen.seen
    await said(hub, "/undo", "Restore:\n- `a.txt`")
    await said(hub, "/approve", "Undone")
    assert (inner.read_text(), outer.read_text()) == ("old\n", "old\n")


@on("claude")
async def test_a_task_runs_in_the_worktree_that_the_turn_entered(rig, hub, specimen):
    commit_all(put(rig.workdir / "a.txt", "old\n").parent)
    await rig.start(specimen.host, permissions="full")
    task = Call("mcp__clawhold__start_task", {"command": "touch built", "notify": False})
    steps = Step(Call("EnterWorktree", {"name": "w"})), Step(task), Step("Started.")
    await said(hub, specimen.model.script(*steps), "Started.")
    await eventually((rig.workdir / ".claude/worktrees/w/built").exists)
    assert not (rig.workdir / "built").exists()


@on("claude", "codex")
async def test_no_tool_runs_before_a_slow_snapshot_is_done(rig, hub, specimen, monkeypatch):
    commit_all((file := put(rig.workdir / "a.txt", "old\n")).parent)
    begin = History.begin

    def give_the_host_time_to_overtake(*arguments):
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline and file.read_text() == "old\n":
            time.sleep(0.02)
        begin(*arguments)

    monkeypatch.setattr(History, "begin", give_the_host_time_to_overtake)
    await rig.start(specimen.host, permissions="full")
    await said(hub, "DO:sh echo new > a.txt", "done")
    assert "-old\n+new" in await said(hub, "/diff", "turn")
