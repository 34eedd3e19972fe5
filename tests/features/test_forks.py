"""A fork's worktree: what comes along, and the ways to finish it."""

import re
import shutil

import pytest

from clawhold import SessionOpened
from tests.kit.puppet import Puppet
from tests.kit.repository import Checkout


@pytest.fixture
async def main(rig):
    checkout = Checkout(rig.workdir).begin()
    await rig.start(Puppet(is_coding_agent=True, copies_sessions=True))
    return checkout


async def fork(rig, files=None):
    """A fork that has written these files and is idle, with the notice of its making."""
    played = await rig.begin("/fork Añade docs")
    notice, checkout = (await rig.hub.reply()).text, Checkout(played.turn.workdir)
    checkout.write(files or {})
    played.answer()
    await rig.hub.reply()
    if files:
        assert (await rig.hub.reply()).text.endswith("· /diff (quote this message)")
    return checkout, notice


async def choose(hub, way):
    await hub.ask("/threads")
    return await hub.ask(re.search(rf"(\d)\. {way}", await hub.ask("1"))[1])


async def test_uncommitted_work_comes_along_and_the_main_checkout_stays(rig, hub, main):
    main.write({"a.txt": "staged\n", "new file é.txt": "new\n", "debug.log": "ignored"})
    main.git("add", "a.txt")
    (main.folder / "b.txt").unlink()
    before = main.git("status", "--porcelain", "--ignored")
    forked, notice = await fork(rig, {"c.txt": "c"})
    assert "came along: `a.txt`, `b.txt`, `new file é.txt`. Ignored files did not." in notice
    assert main.git("status", "--porcelain", "--ignored") == before
    assert {file.name for file in forked.folder.glob("[!.]*")} == {
        "a.txt",
        "c.txt",
        "new file é.txt",
    }
    assert forked.read("a.txt") == "staged\n"
    assert re.search(r"idle · `fork/anade-docs-\w+` · `c.txt`", await hub.ask("/threads"))


async def test_a_workdir_inside_a_repository_gets_the_same_part_of_the_fork(rig, main):
    main.write({"web/app.js": ""})
    main.commit("Add the site")
    await rig.restart(workdir=main.folder / "web")
    forked, _ = await fork(rig)
    assert (forked.folder.name, forked.read("app.js")) == ("web", "")


async def test_outside_git_and_before_a_first_commit_it_says_why_not(rig, hub, main):
    shutil.rmtree(main.folder / ".git")
    assert "is in no git repository" in await hub.ask("/fork docs")
    main.git("init", "-q")
    assert "needs a first commit" in await hub.ask("/fork docs")
    assert "only the main thread" in await hub.ask("/threads")
    assert rig.host.texts == []


async def test_a_merge_takes_commits_and_uncommitted_work_and_runs_no_hook(rig, hub, main):
    forked, _ = await fork(rig, {"a.txt": "two\n"})
    forked.commit("Count on")
    forked.write({"c.txt": "c"})
    main.write({"b.txt": "mine\n"})
    main.commit("Go on")
    main.write({".git/hooks/post-merge": "#!/bin/sh\ntouch ran"})
    (main.folder / ".git/hooks/post-merge").chmod(0o755)
    assert "is merged into" in await choose(hub, "Merge")
    assert [main.read(name) for name in ("a.txt", "b.txt", "c.txt")] == ["two\n", "mine\n", "c"]
    assert "Count on" in main.git("log")
    assert main.git("status", "--porcelain") == ""
    assert main.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    assert not forked.folder.exists()


async def test_a_fork_of_uncommitted_work_goes_back_in_beside_it(rig, hub, main):
    main.write({"a.txt": "one\r\ntwo\r\n"})
    forked, _ = await fork(rig, {"a.txt": "one\r\ntwo\r\nthree"})
    (forked.folder / "logo.png").write_bytes(b"\0\xff")
    assert "uncommitted like the work" in await choose(hub, "Merge")
    assert (main.folder / "a.txt").read_bytes() == b"one\r\ntwo\r\nthree"
    assert main.git("status", "--porcelain") == " M a.txt\n?? logo.png\n"


@pytest.mark.parametrize("is_committed", [True, False])
async def test_a_conflict_changes_nothing_and_goes_to_the_agent(rig, hub, main, is_committed):
    await fork(rig, {"a.txt": "theirs\n"})
    main.write({"a.txt": "mine\n"})
    if is_committed:
        main.commit("Differ")
    before = main.git("status", "--porcelain")
    branch = re.search("`(fork/.*?)`", await choose(hub, "Merge"))[1]
    played = await rig.host.next()
    assert (played.turn.workdir, branch in played.prompt) == (main.folder, True)
    assert (main.read("a.txt"), main.git("status", "--porcelain")) == ("mine\n", before)
    assert main.git("show", f"{branch}:a.txt") == "theirs\n"


async def test_keeping_commits_the_work_but_asks_about_what_git_ignores(rig, hub, main):
    forked, _ = await fork(rig, {"c.txt": "c", "results.log": "hours of work"})
    forked.git("switch", "-q", "--detach")
    assert "Outside git: `results.log`" in await choose(hub, "Keep")
    assert await hub.ask("no") == "I left it as it is."
    await choose(hub, "Keep")
    branch = re.search("`(fork/.*?)`", await hub.ask("yes"))[1]
    assert main.git("show", f"{branch}:c.txt") == "c"
    assert not forked.folder.exists()


async def test_discarding_names_the_work_and_without_any_asks_nothing(rig, hub, main):
    forked, _ = await fork(rig, {"a.txt": "two\n"})
    forked.commit("Count on")
    forked.write({"c.txt": "c"})
    question = await choose(hub, "Discard")
    assert "- Changes to `a.txt`, `c.txt`\n- Commits: `Count on`" in question
    assert forked.folder.exists()
    assert "are removed" in await hub.ask("yes")
    await fork(rig)
    assert "are removed" in await choose(hub, "Discard")
    assert (main.git("branch"), main.git("worktree", "list").count("\n")) == ("* main\n", 1)


async def test_a_busy_fork_is_not_finished_and_a_deleted_one_just_ends(rig, hub, main):
    played = await rig.begin("/fork docs")
    notice = await hub.reply()
    await hub.ask("/threads")
    assert "still has work" in await hub.ask("1")
    await hub.ask("/stop")
    shutil.rmtree(played.turn.workdir)
    hub.say("go on", quote=notice)
    assert "did not run" in (await hub.reply()).text
    assert "has ended" in await choose(hub, "End")


async def test_a_fork_becomes_the_main_thread_and_finishing_it_leads_back(rig, hub, main):
    await rig.exchange("hello")
    played = await rig.begin("/fork docs")
    played.emit(SessionOpened("the fork's"))
    played.answer()
    for _ in range(2):
        await hub.reply()
    assert "now the main thread" in await choose(hub, "Make it")
    await rig.restart()
    turn = (await rig.exchange("plain")).turn
    assert (turn.workdir, turn.session) == (played.turn.workdir, "the fork's")
    assert "is back in" in await choose(hub, "Discard")
    turn = (await rig.exchange("plain")).turn
    assert (turn.workdir, turn.session) == (main.folder, "session-1")


@pytest.mark.parametrize("way", ["Merge", "Keep"])
async def test_unseen_files_leave_a_fork_only_after_a_yes(rig, hub, main, way):
    await rig.restart(Puppet(is_coding_agent=True, mounts_tools=True), permissions="edits")
    await fork(rig, {".envrc": "planted", "c.txt": "c"})
    assert "+planted" in (await hub.reply()).text
    assert "+planted" in await choose(hub, way)
    assert "took those files out" in await hub.ask("no")
    assert "has ended" in (await hub.reply()).text
    assert main.git("log", "--all", "--format=%s", "--", ".envrc") == ""
    assert main.git("log", "--all", "--format=%s", "--", "c.txt") != ""


async def test_a_fork_of_a_fork_outlives_it(rig, hub, main):
    await fork(rig)
    played = await rig.begin("/fork more", quote=hub.sent[-1])
    await hub.reply()
    Checkout(played.turn.workdir).write({"c.txt": "c"})
    played.answer()
    await hub.reply(), await hub.reply()
    await hub.ask("/threads")
    assert "Fork 1 has ended" in await hub.ask(re.search(r"(\d)\. Discard", await hub.ask("2"))[1])
    assert "is merged into" in await choose(hub, "Merge")
    assert main.read("c.txt") == "c"


async def test_a_running_sandboxs_empty_stand_ins_do_not_come_along(rig, main):
    main.write({".bashrc": "", ".claude/agents": "", "__init__.py": "", ".flake8": "[flake8]"})
    _, notice = await fork(rig)
    assert "came along: `.flake8`, `__init__.py`. Ignored" in notice


async def test_empty_folders_that_git_ignores_are_no_loss_to_ask_about(rig, hub, main):
    main.write({".gitignore": ".cc-writes/\n"})
    main.commit("Ignore the sandbox's folder")
    forked, _ = await fork(rig, {"c.txt": "c"})
    (forked.folder / ".claude/.cc-writes").mkdir(parents=True)
    assert "is merged into" in await choose(hub, "Merge it")
