"""Seeing the work: a turn's closing line, `/diff` with an argument, and `/status`."""

import os

import pytest

from clawhold import Phrasebook, ToolEnded, ToolStarted
from clawhold.features.undo import limits
from clawhold.features.undo.review import review
from tests.kit.closing_line import until_counted
from tests.undo.conftest import IDENTITY, Project

KEY = "sk-live-q8Zr3Kx7Vb2Nw9Lm4Tc6Hy1Pd5Gs0JfAe"
LINE = "Files changed: {} · /diff"


async def counted(project, played, script):
    """A tool call, after which the model takes its time."""
    played.emit(ToolStarted("1"))
    project.sh(script)
    played.emit(ToolEnded("1"))
    await until_counted(project.rig)


async def test_the_closing_line_is_part_of_the_reply(project, rig, hub):
    played = await rig.begin("work")
    await counted(project, played, "echo more >> a; rm b; mkdir d; seq 2 > d/f; touch .mcp.json")
    project.sh("rm .mcp.json")  # A sandbox's mount point.
    played.answer()
    assert (await hub.reply()).text == "done\n\n" + LINE.format("3 (+3 −1)")
    await rig.assert_quiet()


async def test_a_count_that_a_later_tool_outdates_is_not_used(project, rig):
    played = await rig.begin("work")
    await counted(project, played, "echo more >> a")
    played.emit(ToolStarted("2"))
    project.sh("echo more >> b")
    played.emit(ToolEnded("2"))
    await project.finish(played)
    assert project.closing_line == LINE.format("2 (+2 −0)")


async def test_a_change_outside_any_tool_call_is_told_afterwards(project, rig, hub):
    played = await rig.begin("work")
    await counted(project, played, "echo more >> a")
    project.sh("echo more >> b")
    played.answer()
    assert (await hub.reply()).text.endswith(LINE.format("1 (+1 −0)"))
    assert (await hub.reply()).text == LINE.format("2 (+2 −0)")


async def test_no_line_without_changes_and_no_total_without_copies(project, monkeypatch):
    await project.turn("touch a; mkdir d")
    assert project.closing_line is None
    monkeypatch.setattr(limits, "LARGEST_FILE", 100)
    await project.turn("echo more >> a; seq 100 > big")
    assert project.closing_line == LINE.format("at least 2 (+1 −0)")


async def test_a_turn_that_came_by_itself_and_keeps_silent_gets_no_line(project, rig, hub):
    rig.host.mounts_tools = True
    await rig.restart(permissions="full")
    played = await rig.begin("work")
    await played.call("start_task", command="true")
    played.answer()
    await hub.reply()
    played = await rig.host.next()
    await counted(project, played, "echo more >> a")
    played.answer("NO_REPLY")
    await rig.assert_quiet()
    assert "`a` +1 −0" in await hub.ask("/diff")


async def test_diff_all_covers_every_turn_and_a_long_one_comes_as_a_file(project, hub):
    await project.turn("echo 2 > a")
    await project.turn("echo new > c")
    assert "Changed: 2 (+2 −1)\n- `a` +1 −1\n- `c` new" in await hub.ask("/diff all")
    project.sh("seq 100 > long")
    assert "Changed: 1 (+100 −0)" in await hub.ask("/diff long")
    assert (await hub.reply()).fragments[0]["name"] == "changes.diff"


async def test_status_names_the_branch_and_running_tasks(project, rig, hub):
    project.sh("git checkout -qb fix/é; git worktree add -q --detach ../side")
    assert "- Branch: `fix/é`\n" in await hub.ask("/status")
    rig.host.mounts_tools = True
    await rig.restart(permissions="full", workdir=project.folder.parent / "side")
    await (await rig.begin("serve")).call("start_task", command="sleep 60", name="server")
    status = await hub.ask("/status")
    assert f"at commit `{project.sh('git rev-parse HEAD')[:7]}`" in status
    assert "- Running tasks: `server`\n" in status
    project.sh("rm .git/worktrees/side/HEAD; mkfifo .git/worktrees/side/HEAD")
    assert "commit" not in await hub.ask("/status")


class Checkout(Project):
    """A repository with no bridge."""

    def __init__(self, folder, home):
        self.folder = folder
        self._env = {"PATH": os.environ["PATH"], "HOME": str(home), **IDENTITY}

    def review(self, text, folder="."):
        folder = (self.folder / folder).resolve()
        return review(folder, text, [self.folder / "state"], Phrasebook("en"))[0]

    def listed(self, text, folder="."):
        return [line for line in self.review(text, folder).splitlines() if line.startswith("- `")]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "work").mkdir()
    checkout = Checkout(folder, tmp_path)
    checkout.sh("""git init -qb main; mkdir d; echo one > a; echo two > b; echo -- x > d/f
        echo '*.log' > .gitignore; git add .; git commit -qm first""")
    return checkout


@pytest.mark.parametrize(
    "setup",
    [
        "true",
        "git update-index --split-index",
        "git worktree add -q ../side; mv ../work ../main; git -C ../main worktree repair ../side\n"
        "git -C ../main worktree move ../side ../work",
        "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
    ],
    ids=["plain", "split index", "linked worktree", "sha256"],
)
def test_all_that_is_not_committed(checkout, setup):
    checkout.sh(setup)
    checkout.sh("""echo staged >> a; git add a; echo more >> a; rm b; touch d/f empty x.log
        seq 2 > 'd/n é'; ln -s a link; mkdir state; echo token > state/db; git init -q inner""")
    assert checkout.listed("All") == [
        *("- `a` +2 −0", "- `b` deleted, +0 −1", "- `d/n é` new, +2 −0"),
        *("- `empty` new, +0 −0", "- `link` new, +1 −0", "- `inner`"),
    ]
    assert checkout.listed("all", "d") == ["- `n é` new, +2 −0"]


def test_the_patch_has_no_noise_and_no_secret(checkout):
    checkout.sh(f"echo '++ y' > d/f; echo 'key = \"{KEY}\"' > e")
    reply = checkout.review("all")
    assert "```diff\ndiff --git a/d/f b/d/f\n@@ -1 +1 @@\n--- x\n+++ y\ndiff --git a/e" in reply
    assert "+key = " in reply
    assert KEY not in reply


def test_a_branch_is_compared_with_where_it_left_the_default_one(checkout):
    checkout.sh("""git checkout -qb fix; echo 2 > a; git commit -qam fix; git checkout -q main
        echo 2 > b; git commit -qam other; git checkout -q fix; echo 1 > c""")
    assert checkout.review("branch").startswith("Since `main`, ")
    assert checkout.listed("branch") == ["- `a` +1 −1", "- `c` new, +1 −0"]
    assert checkout.listed("branch a") == ["- `a` +1 −1"]
    checkout.sh("git branch -m main trunk")
    assert "no default branch" in checkout.review("branch")
    checkout.sh("git remote add origin .; git fetch -q origin; git remote set-head origin trunk")
    assert checkout.review("branch").startswith("Since `origin/trunk`, ")


def test_a_file_is_named_as_plain_text(checkout):
    checkout.sh(
        "echo 2 > a; rm d/f; echo 1 > ./--stat; echo 1 > 'd/[a]'; echo 1 > all; touch x.log"
    )
    named = {
        "a": "a",
        "`d/f`": "d/f",
        "f": "d/f",
        "--stat": "--stat",
        "[a]": "d/[a]",
        "./all": "all",
    }
    for text, path in (named | {str(checkout.folder / "a"): "a"}).items():
        assert [line.split("`")[1] for line in checkout.listed(text)] == [path]
    for text in ("*", ":/", "b", "x.log", "missing", "x" * 5000):
        assert "unchanged, ignored or not there" in checkout.review(text)
    for text in ("../a", "/etc/passwd", "a\0"):
        assert checkout.review(text).startswith("Name a file inside")


def test_line_ends_and_modes_count_as_the_repository_says(checkout):
    checkout.sh(r"""git config core.autocrlf true; git config core.fileMode false
        printf 'one\r\n' > a; chmod +x b""")
    assert checkout.review("all").endswith("Nothing, ignored files aside.")


def test_a_conflict_a_sparse_checkout_and_a_file_that_became_a_folder(checkout):
    checkout.sh("""git checkout -qb fix; echo fix > a; git commit -qam fix; git checkout -q main
        echo main > a; git commit -qam main; git sparse-checkout set --sparse-index none
        git merge fix || true; rm b; mkdir b; echo 1 > b/f""")
    assert checkout.listed("all") == ["- `a` +4 −0", "- `b` deleted, +0 −1", "- `b/f` new, +1 −0"]


def test_before_the_first_commit_and_without_a_repository(checkout):
    checkout.sh("rm -rf .git d .gitignore b")
    assert "not in a git work tree" in checkout.review("all")
    checkout.sh("git init -q")
    assert checkout.listed("all") == ["- `a` new, +1 −0"]


def test_a_review_runs_and_writes_nothing_of_the_repositorys(checkout):
    checkout.sh("""git clone -q . in; git submodule -q add ./in; git commit -qm in
        echo '* filter=spy diff=spy' | tee .gitattributes > in/.gitattributes
        printf '#!/bin/sh\\ntouch %s/ran\\n' "$HOME" > ~/spy; chmod +x ~/spy
        cp ~/spy .git/hooks/post-index-change
        for key in core.fsmonitor core.pager diff.external diff.spy.textconv diff.spy.command \\
                filter.spy.clean filter.spy.process; do
            git config $key ~/spy; git -C in config $key ~/spy; git config --global $key ~/spy
        done
        echo eno > a; echo eno > in/a; touch b""")
    repository = checkout.state(".git")
    for text in ("all", "branch", "a"):
        assert "+eno" in checkout.review(text)
    assert checkout.state(".git") == repository
    assert checkout.sh("ls ~") == "spy\nwork\n"
