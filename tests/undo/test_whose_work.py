"""An undo destroys nothing that it has no copy of, and takes nobody else's work."""

import time

import pytest

from clawhold.features.undo import limits
from tests.kit.processes import eventually

MOVES = {
    "ignored file": "mv x.log x",
    "over another file": "mv x.log a",
    "then edited": "mv x.log x; echo more >> x",
    "edited first": "echo more >> x.log; mv x.log x",
    "large file cut down": "mv big/file x; echo 1 > x",
    "folder with an ignored file": "mv logs x",
    "folder with a large file": "mv big x",
    "out of an ignored folder": "mv out/f x",
    "from outside": "mv ../file x; echo more >> x",
    "folder from outside": "mv ../folder x",
    "from another disk": "cp -p ../file x; rm ../file",
}
BRANCHES = """git branch -M main; git checkout -qb other; echo other > a; mkdir d; echo 1 > d/f
    git add .; git commit -qm other; git checkout -q main"""
GIT_MOVES = {
    "checkout": ("", "git checkout -q other"),
    "checkout back": ("git checkout -q other", "git checkout -q main"),
    "pull": ("", "git pull -q . other"),
    "reset": ("git merge -q other", "git reset -q --hard HEAD~"),
    "rebase": ("echo 1 > c; git add c; git commit -qm c", "git rebase -q other"),
    "stash": ("echo mine > a; echo mine > u", "git stash -qu"),
    "stash pop": ("echo mine > a; echo mine > u; git stash -qu", "git stash pop -q"),
    "no reflog": ("git config core.logAllRefUpdates no; rm -r .git/logs", "git switch -q other"),
    "nested": ("git clone -q . in", "git -C in checkout -q other"),
}


async def undo_leaves_only(project, script):
    """Play a script and a plain new file. The undo must take back that file and nothing else."""
    await project.turn(f"{script}; echo plain > plain")
    expected = project.state()
    del expected[project.folder / "plain"]
    question, reply = await project.approved()
    assert project.state() == expected
    assert reply.startswith("Undone in part.")
    return question


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
async def test_both_ends_of_a_move_that_cannot_be_reversed_are_left(project, monkeypatch, move):
    monkeypatch.setattr(limits, "LARGEST_FILE", 100)
    project.sh("""printf '*.log\\nout\\n' > .gitignore; mkdir logs big out ../folder
        seq 100 > big/file
        for f in x.log logs/x.log logs/f big/f out/f ../file ../folder/f; do echo $f > $f; done""")
    assert "moved from a place that cannot be restored" in await undo_leaves_only(project, move)


async def test_a_new_file_stays_if_it_may_be_all_that_is_left_of_an_ignored_one(project):
    project.sh("echo .env > .gitignore; echo key > .env")
    await project.turn("sed s/k/K/ .env > settings; rm .env; echo 2 > a")
    assert "no copy to restore:\n- `.env`" in (await project.approved())[0]
    assert project.sh("cat settings a") == "Key\none\n"


async def test_a_move_of_what_has_copies_is_undone(project):
    project.sh("mkdir d; echo 1 > d/f")
    old = project.state()
    await project.turn("mv a c; echo more >> c; mv d e")
    await project.approved()
    assert project.state() == old


@pytest.mark.parametrize(("before", "move"), GIT_MOVES.values(), ids=GIT_MOVES)
async def test_what_git_moved_is_left(project, before, move):
    project.sh(f"{BRANCHES}\n{before}")
    assert "because git moved it" in await undo_leaves_only(project, move)


async def test_a_checkout_in_a_linked_worktree_is_left(project, rig):
    project.sh(f"{BRANCHES}; git worktree add -q ../side")
    project.folder = project.folder.parent / "side"
    await rig.restart(workdir=project.folder)
    assert "HEAD has moved" in await undo_leaves_only(project, "git checkout -q other")


async def test_a_turn_that_commits_its_own_work_is_undone_and_the_commit_stays(project):
    await project.turn("git checkout -qb fix; echo 2 > a; git commit -qam fix")
    assert "HEAD has moved" in (await project.approved())[0]
    assert project.sh("cat a; git show HEAD:a") == "one\n2\n"


@pytest.mark.parametrize("is_after_list", [False, True])
async def test_a_turn_is_not_undone_on_another_branch(project, hub, is_after_list):
    project.sh(f"{BRANCHES}; git checkout -q other")
    await project.turn("rm d/f")
    if is_after_list:
        await hub.ask("/undo")
    project.sh("git checkout -qf main; mkdir -p d")
    assert "git moved it" in await hub.ask("/approve" if is_after_list else "/undo")
    assert project.sh("ls d") == ""


async def test_the_owners_edits_while_a_question_waits_are_kept(project, rig):
    played = await rig.begin("work")
    project.sh("echo turn > a; echo turn > before")
    await project.wait_for_owner(played, "echo mine >> a; echo mine > b; echo mine > c")
    project.sh("echo turn > b; echo turn > after")
    await project.finish(played)
    assert "a question waited:\n- `a`\n- `c`" in (await project.approved())[0]
    assert project.sh("ls; cat *") == "a\nb\nc\nturn\nmine\nmine\nmine\n"


async def test_what_a_task_may_have_written_needs_an_answer_of_its_own(project, rig, hub):
    rig.host.mounts_tools = True
    await rig.restart(permissions="full")
    played = await rig.begin("work")
    project.sh("echo turn > a")
    await project.wait_for_owner(played, "true")
    await played.call("start_task", command="echo 1 > output; exec sleep 60", notify=False)
    await eventually((project.folder / "output").exists)
    await project.finish(played)
    question, _ = await project.approved()
    assert "may not be the turn's:\n- `output`" in question
    assert "Delete:\n- `output`" in (await hub.reply()).text
    assert project.sh("cat a output") == "one\n1\n"
    assert (await hub.ask("/approve")).startswith("Undone.")
    assert project.sh("ls") == "a\nb\n"


async def test_what_was_moved_or_deleted_while_the_bridge_was_down_stays_so(project, rig, hub):
    project.sh("mkdir ../folder; echo mine > ../folder/f")
    await rig.begin("work")
    project.sh("echo turn > a")
    await rig.stop()
    ended = time.time()
    await eventually(lambda: time.time() > ended + 1.1)  # Past its last sign of life.
    project.sh("mv ../folder .; rm b")
    await rig.start()
    await hub.reply()  # The notice that the turn was interrupted.
    await project.approved()
    assert project.sh("ls; cat a folder/f") == "a\nfolder\none\nmine\n"


async def test_every_file_that_would_be_deleted_is_named(project, hub):
    await project.turn("touch $(seq 100 130)")
    hub.say("/undo")
    (file,) = (await hub.reply()).fragments
    assert file["kind"] == "file"
    (content,) = hub.media.values()
    assert content.decode().split() == ["Delete:", *map(str, range(100, 131))]
    assert "`undo.txt`" in (await hub.reply()).text
    assert (await hub.ask("/approve")).startswith("Undone.")


@pytest.mark.parametrize("script", ["rm -rf in", "rm -rf in/.git"])
async def test_a_deleted_nested_repository_is_named(project, hub, script):
    project.sh("git clone -q . in")
    await project.turn(script)
    assert "no copy to restore:\n- `in/.git`" in await hub.ask("/undo")


async def test_finding_what_git_moved_runs_nothing_of_the_repositorys(project):
    project.sh(f"""{BRANCHES}; echo '* filter=spy diff=spy' > .git/info/attributes
        printf '#!/bin/sh\\ntouch %s/ran\\n' "$HOME" > ~/spy; chmod +x ~/spy
        for key in core.fsmonitor core.pager diff.external diff.spy.textconv filter.spy.clean; do
            git config $key ~/spy
        done""")
    switch = "echo ref: refs/heads/other > .git/HEAD; echo other > a"
    assert "because git moved it" in await undo_leaves_only(project, switch)
    assert project.sh("ls ~") == "spy\n"
