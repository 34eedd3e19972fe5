"""Turns that run at once, each in its folder, and a turn whose folder changes."""

import asyncio
import secrets
import time

import msgspec
import pytest

from clawhold import Action, ToolStarted, Turn
from clawhold.bridge.plugin import Job, Place, Reply
from clawhold.bridge.queue.state import Phase
from clawhold.features.undo.snapshots import LastTurn
from clawhold.hosts.host import FolderChanged
from clawhold.store.inbox import LocalRequest, Origin

TREE = ".claude/worktrees/w"


class Beside:
    """A further thread's turn and commands, played on the hooks of a running bridge's features."""

    def __init__(self, rig, folder, permissions="ask"):
        self._bridge, self._hub = rig.agent._bridge, rig.hub
        name, folder = secrets.token_hex(4), (rig.workdir / folder).resolve()
        request = LocalRequest(name, self._bridge.line.chat_id, Origin.DESK, "", 0, "", "")
        self._job = Job([request], Place("Puppet", str(folder), name))
        self._turn = Turn(text="", prompt="", workdir=folder, permissions=permissions, tools=["x"])

    async def begin(self):
        self._job.phase = Phase.RUNNING
        for feature in self._bridge.features:
            self._turn = await feature.before_turn(self._job, self._turn)
        return self

    def leave_queue(self):
        self._job.phase = Phase.WAITING

    async def end(self):
        self.leave_queue()
        for feature in self._bridge.features:
            await feature.after_turn(self._job)

    async def ask(self, word):
        commands = (each for feature in self._bridge.features for each in feature.commands())
        run = next(command.run for command in commands if command.word == word)
        self._bridge.tasks.spawn(run(Reply(self._bridge._maker.questions, 20, self._job.place)))
        return (await self._hub.reply()).text


async def moved(project, played, folder):
    """Returns once the bridge has followed."""
    played.emit(ToolStarted("long"))
    played.emit(FolderChanged(project.folder / folder))
    await project.wait_for_owner(played, "true")


async def forked(rig):
    """A fork's running turn, and the notice of its making."""
    played = await rig.begin("/fork docs")
    return played, await rig.hub.reply()


async def ask(hub, text, quote):
    hub.say(text, quote=quote)
    return (await hub.reply()).text


async def test_two_turns_at_once_are_shown_and_undone_each_by_a_quote(project, rig, hub):
    fork, notice = await forked(rig)
    played, there = await rig.begin("work"), fork.turn.workdir
    project.sh(f"echo main > a; echo fork > {there}/b")
    await project.wait_for_owner(played, f"echo more >> {there}/b")
    await project.finish(played)
    assert "The running turn so far" in (so_far := await ask(hub, "/diff", notice))
    assert "(+2 −1)\n- `b`" in so_far
    assert "(+2 −1)\n- `b`" in await ask(hub, "/diff all", notice)
    assert "(+1 −1)\n- `a`" in await hub.ask("/diff")
    fork.answer()
    await hub.reply()
    line = await hub.reply()
    assert line.text == "🌿 Fork 1\n\nFiles changed: 1 (+2 −1) · /diff (quote this message)"

    played = await rig.begin("work")
    assert "Restore:\n- `b`\n\nIt cannot" in await ask(hub, "/undo", line)
    assert (await hub.ask("/approve")).startswith("Undone")
    await project.finish(played)
    assert project.sh(f"cat a {there}/b") == "main\ntwo\n"
    assert "no undo left" in await hub.ask("/redo")
    assert "used /undo" not in (await rig.exchange("go on")).prompt
    await project.approved()
    await ask(hub, "/redo", notice)
    await hub.ask("/approve")
    assert project.sh(f"cat a {there}/b") == "one\nfork\nmore\n"
    prompt = (await rig.begin("go on", quote=notice)).prompt
    assert (prompt.count("used /undo"), prompt.count("used /redo")) == (1, 1)


async def test_an_undo_by_a_side_questions_quote_waits_for_the_turn_and_is_told(project, rig, hub):
    played = await rig.begin("work")
    project.sh("echo 2 > a")
    (await rig.begin("/btw why?")).answer()
    while not (aside := await hub.reply()).text.endswith("done"):
        pass
    assert "wait" in (await ask(hub, "/undo", aside)).lower()
    played.answer()
    await hub.until(
        lambda: sum("Restore:" in s.text or "Files ch" in s.text for s in hub.sent) == 2
    )
    await hub.sync()
    hub.say("/approve")
    await hub.until(lambda: hub.sent[-1].text.startswith("Undone"))
    assert project.sh("cat a") == "one\n"
    assert "used /undo" in (await rig.begin("go on")).prompt


async def test_a_fork_is_asked_about_its_hidden_files_and_told_of_their_removal(project, rig, hub):
    rig.host.mounts_tools = True
    await rig.restart(permissions="edits")
    fork, notice = await forked(rig)
    project.sh(f"echo planted > {fork.turn.workdir}/.envrc")
    fork.answer()
    await hub.until(lambda: "+planted" in hub.sent[-1].text)
    assert hub.sent[-1].text.startswith("🌿 Fork 1")
    await hub.sync()
    hub.say("no")
    await hub.until(lambda: "took those files" in hub.sent[-1].text)
    assert "of yours removed" in (await rig.begin("go on", quote=notice)).prompt
    assert "of yours removed" not in (await rig.begin("go on")).prompt


async def test_each_turn_that_a_restart_cut_can_be_undone(project, rig, hub):
    project.sh("git worktree add -q ../fork")
    await rig.begin("work")
    await Beside(rig, "../fork").begin()
    project.sh("echo main > a; echo fork > ../fork/b")
    await rig.restart()
    await hub.reply()  # The notice that the turn was interrupted.
    await project.approved()
    await Beside(rig, "../fork").ask("/undo")
    await hub.ask("/approve")
    assert project.sh("cat a ../fork/b") == "one\ntwo\n"


async def test_a_side_question_disturbs_nothing(project, rig, hub):
    rig.host.mounts_tools = True
    await rig.restart(permissions="edits")
    played = await rig.begin("work")
    project.sh("echo 2 > a; echo planted > .envrc")
    side = await Beside(rig, ".", "read-only").begin()
    project.sh("echo 2 > b; mkdir -p clawchat/memory; echo 1 > clawchat/memory/n.md")
    await side.end()
    assert "`a` +1 −1\n- `b`" in await hub.ask("/diff")
    played.answer()
    await hub.until(lambda: sum("+planted" in sent.text for sent in hub.sent) == 2)
    assert sum("Notes changed" in sent.text for sent in hub.sent) == 1


async def test_a_turn_may_begin_before_the_last_one_there_is_cleared_up(project, rig):
    earlier = await Beside(rig, ".").begin()
    project.sh("echo 2 > a")
    earlier.leave_queue()
    played = await rig.begin("work")
    project.sh("echo 2 > b")
    await earlier.end()
    assert "Files changed: 1 (+1 −1)" in (await rig.hub.reply()).text
    await project.finish(played)
    assert "Restore:\n- `b`\n\nIt cannot" in (await project.approved())[0]
    assert "Restore:\n- `a`\n\nIt cannot" in (await project.approved())[0]


async def test_new_hidden_files_are_asked_about_by_folder_and_a_note_once(project, rig, hub):
    project.sh("git worktree add -q ../one; git worktree add -q ../two")
    one, two = [await Beside(rig, f"../{name}", "edits").begin() for name in ("one", "two")]
    project.sh("""echo first > ../one/.envrc; echo second > ../two/.envrc
        mkdir -p clawchat/memory; echo 1 > clawchat/memory/n.md""")
    await one.end()
    await hub.until(lambda: any("+first" in sent.text for sent in hub.sent))
    await hub.sync()
    hub.say("no")
    await hub.until(lambda: any("took those files" in sent.text for sent in hub.sent))
    assert project.sh("cat ../*/.envrc") == "second\n"
    await two.end()
    await hub.until(lambda: any("+second" in sent.text for sent in hub.sent))
    await rig.restart()
    await hub.until(lambda: sum("+second" in sent.text for sent in hub.sent) >= 2)
    assert sum("Notes changed" in sent.text for sent in hub.sent) == 1


@pytest.mark.parametrize(
    "make", [f"git worktree add -q {TREE}", f"git clone -q . {TREE}", f"git init -q {TREE}"]
)
async def test_a_repository_that_a_turn_made_is_neither_shown_nor_gutted(project, hub, make):
    await project.turn(f"echo 2 > a; {make}; echo inner > {TREE}/f")
    assert "at least 1 (+1 −1)" in project.closing_line
    inner, diff = project.state(".claude"), await hub.ask("/diff")
    assert "Changed: 1 (+1 −1)" in diff
    assert f"left out:\n- `{TREE}`\n" in diff
    await project.approved()
    assert (project.sh("cat a"), project.state(".claude")) == ("one\n", inner)


async def test_a_folder_that_has_become_a_repository_since_is_left(project):
    await project.turn("echo 2 > a; mkdir app; echo 1 > app/f")
    project.sh("git init -q app")
    assert "repository of its own now" in (await project.approved())[0]
    assert project.sh("cat a app/f") == "one\n1\n"


async def test_a_turn_is_followed_into_a_worktree(project, rig, hub):
    played = await rig.begin("work")
    project.sh(f"echo before > a; git worktree add -q {TREE}")
    await moved(project, played, TREE)
    project.sh(f"echo inner > {TREE}/b; echo at the desk > c")
    await project.finish(played)
    assert "Files changed: 3 (+3 −2)" in project.closing_line
    assert "Changed: 1 (+1 −1)\n- `b`" in await hub.ask("/diff")
    assert "- `a` +1 −1\n- `c`" in (await hub.reply()).text
    assert "Restore:\n- `b`" in (await project.approved())[0]
    assert "may not be the turn's:\n- `c`" in (await hub.reply()).text
    await hub.ask("/approve")
    await hub.reply()
    await hub.ask("/deny")
    assert project.sh(f"cat a c {TREE}/b") == "one\nat the desk\ntwo\n"
    await project.approved("/redo")
    await hub.reply()
    await hub.ask("/approve")
    assert project.sh(f"cat a {TREE}/b") == "before\ninner\n"
    assert (await rig.exchange("go on")).prompt.count("used /undo") == 2
    assert "used /undo" not in (await rig.exchange("go on")).prompt


async def test_what_is_written_before_a_late_snapshot_is_named_and_left(project, rig, hub):
    project.sh("git worktree add -q ../fork")
    played = await rig.begin("work")
    snapshots = rig.agent._bridge.features[0]._snapshots
    async with snapshots._in_order:
        played.emit(FolderChanged(project.folder / "../fork"))
        asking = asyncio.create_task(played.turn.owner.approve(Action("run", "make")))
        await hub.sync()
        moved_at = time.time_ns()  # A file's clock lags behind this one.
        while (project.folder / "../fork/a").stat().st_ctime_ns <= moved_at:
            project.sh("echo early > ../fork/a")
    await hub.reply()
    hub.say("/approve")
    await asking
    await project.finish(played)
    assert "- `a` no copy to compare" in await Beside(rig, "../fork").ask("/diff")


async def test_a_worktrees_checkout_is_not_unseen_but_a_new_file_in_it_is(project, rig, hub):
    project.sh("echo committed > .envrc; git add .; git commit -qm hidden")
    rig.host.mounts_tools = True
    await rig.restart(permissions="edits")
    played = await rig.begin("work")
    project.sh(f"git worktree add -q {TREE}")
    await moved(project, played, TREE)
    project.sh(f"echo planted > {TREE}/.npmrc")
    played.answer()
    await hub.until(lambda: "+planted" in hub.sent[-1].text)
    assert "committed" not in hub.sent[-1].text
    await hub.sync()
    hub.say("no")
    await hub.until(lambda: "took those files" in hub.sent[-1].text)
    assert project.sh(f"LC_ALL=C ls -A {TREE}").split() == [".envrc", ".git", "a", "b"]


async def test_the_facts_of_an_earlier_version_are_taken_over(project, rig, hub):
    await rig.begin("work")
    project.sh("echo 2 > a")
    await rig.stop()
    (record,) = project.store.glob("turns/*")
    facts = {
        "last_snapshots": [],
        "last_snapshot": LastTurn(int(record.name)),
    }
    for name, value in facts.items():
        rig.rows(f"REPLACE INTO facts VALUES ('{name}', x'{msgspec.json.encode(value).hex()}')")
    await rig.start()
    await hub.reply()  # The notice that the turn was interrupted.
    assert "went down during that turn" in (await project.approved())[0]
    assert project.sh("cat a") == "one\n"
