"""What an undo brings back, and what it must leave alone."""

import pytest

from clawhold.features.undo import limits

DONE = "Undone. /redo brings it back."
NESTED = (
    "git init -q in; cd in; echo 1 > f; echo o > .gitignore; git add .; git commit -qm m; cd .."
)

BEFORE_AND_TURN = {
    "uncommitted work": ("echo mine >> a; echo u > u", "git checkout -q .; git clean -fdq"),
    "same size and mtime": ("touch -r a .git/t", "echo eno > a; touch -r .git/t a"),
    "modes": ("chmod 640 a; chmod 2750 b; mkdir -m 700 d", "chmod 600 a; rm b; chmod 755 d"),
    "links": ("ln -s a l; ln -s /gone m", "rm l m b; ln -s b l; echo x > m; ln -s a b"),
    "file to folder": ("", "rm a; mkdir -p a/x/y; echo z > a/x/y/z"),
    "folder to file": ("mkdir -p -m 700 d/e; echo z > d/e/z", "rm -r d; echo f > d"),
    "folder to link": ("mkdir d e; echo 1 > d/f; echo 2 > e/f", "rm -r d; ln -s e d"),
    "empty folders": ("mkdir d e", "echo x > d/x; rmdir e; mkdir -p n/m"),
    "empty files": (": > e", "rm e; : > f; : > a"),
    "odd names": (
        r"""for n in -r 'a
b' '*' ':!x' 'git~1' '"é`' "$(printf '\377')"; do echo 1 > "./$n"; done""",
        'for n in ./*; do echo 2 >> "$n"; done',
    ),
    "attributes": (
        r"""git config core.autocrlf true; echo '* text eol=crlf ident' > .gitattributes
        printf '$Id: x $\r\nmixed\n\0' > a""",
        "echo x > a",
    ),
    "tracked but ignored": (
        "mkdir d; echo d > .gitignore; echo 1 > d/t; echo 1 > d/o; git add -f d/t",
        "echo 2 > d/t",
    ),
    "among ignored files": (
        "mkdir -p d/e; echo '*.log' > .gitignore; echo 1 > d/e/x.log",
        "echo 1 > d/new; echo 1 > d/e/new",
    ),
    "newly ignored": ("mkdir d; echo 1 > d/f; echo 1 > u", "echo 2 > d/f; ls > .gitignore"),
    "repository deleted": ("echo x > .gitignore; echo 1 > x", "rm -rf .git a b"),
    "read-only folder": ("mkdir d; echo 1 > d/f", "echo 2 > d/f; echo 2 > d/g; chmod 555 d"),
    "no commit": ("rm -rf .git; git init -q", "rm a; echo 3 > c"),
    "nested repository": (NESTED, "echo 2 > in/f; echo 1 > in/g"),
    "submodule": (
        f"{NESTED}; git submodule -q add ./in; git submodule -q absorbgitdirs",
        "rm in/f",
    ),
}


@pytest.mark.parametrize(("before", "turn"), BEFORE_AND_TURN.values(), ids=BEFORE_AND_TURN)
async def test_undo_and_redo_are_exact(project, before, turn):
    project.sh(before)
    old = project.state()
    await project.turn(turn)
    new = project.state()
    assert new != old

    assert (await project.approved())[1] == DONE
    assert project.state() == old
    assert (await project.approved("/redo"))[1] == "The turn's changes are back."
    assert project.state() == new
    assert "Changed: " in await project.hub.ask("/diff")


@pytest.mark.parametrize("make", ["mkdir -p in/side", "git worktree add -q in/side"])
async def test_only_the_workdir_is_covered(project, rig, make):
    project.sh(f"{make}; echo 1 > in/side/f; echo '*.log' >> .git/info/exclude")
    await rig.restart(workdir=project.folder / "in/side")
    await project.turn("echo 2 > in/side/f; echo 2 > in/side/x.log; echo outside > a")
    await project.approved()
    assert project.sh("cat in/side/f in/side/x.log a") == "1\n2\noutside\n"


async def test_every_kind_of_ignore_rule_holds(project):
    project.sh(f"""{NESTED}; echo x > .gitignore; echo y >> .git/info/exclude; echo z > ~/rules
        git config --global core.excludesFile '~/rules'""")
    await project.turn("touch x y z in/o")
    assert "changed no files" in await project.hub.ask("/diff")


async def test_what_was_ignored_before_the_turn_is_not_taken_for_new(project):
    project.sh("printf '.env\\nout/\\n' > .gitignore; echo key > .env; mkdir out; echo 1 > out/f")
    old = project.state()
    await project.turn("rm .gitignore")
    question, _ = await project.approved()
    assert "Delete:" not in question
    assert "or ignored):\n- `.env`" in question
    assert project.state() == old


async def test_a_file_over_the_limit_is_named_and_never_touched(project, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_FILE", 20)
    project.sh("seq 100 > shrinks; seq 100 > stays")
    await project.turn("echo 1 > shrinks; seq 100 > a; seq 100 > new; mkfifo pipe; rm b")
    question, reply = await project.approved()
    assert question.count("ignored):\n- `a`\n- `new`\n- `pipe`\n- `shrinks`\n\n") == 1
    assert reply.startswith("Undone in part.")
    assert project.sh("cat b shrinks; tail -qn1 a new stays") == "two\n1\n100\n100\n100\n"


async def test_a_file_changed_since_the_turn_or_since_the_list_is_named_and_kept(project, hub):
    await project.turn("echo x > a; rm b; mkdir d; echo x > d/c; echo x > e")
    project.sh("echo mine > a")
    assert "changed since:\n- `a`" in await hub.ask("/undo")
    project.sh("echo mine > b; echo mine > d/c")
    reply = await hub.ask("/approve")
    assert reply.endswith("changed since:\n- `a`\n- `d/c`\n- `d`\n- `b`")
    assert project.sh("cat a b d/c; ls -A") == "mine\nmine\nmine\n.git\na\nb\nd\n"


@pytest.mark.parametrize("is_after_list", [False, True])
async def test_nothing_is_written_through_a_linked_parent(project, hub, is_after_list):
    project.sh("mkdir d; echo 1 > d/f; echo 1 > d/g")
    await project.turn("echo 2 > d/f; rm d/g a; echo 2 > d/h")
    if is_after_list:
        await hub.ask("/undo")
    project.sh("mv d ../outside; ln -s ../outside d")
    outside = project.state("../outside")
    if not is_after_list:
        await hub.ask("/undo")
    reply = await hub.ask("/approve")
    assert all(f"`d/{name}`" in reply for name in "fgh")
    assert project.state("../outside") == outside
    assert project.sh("cat a") == "one\n"


async def test_a_folder_with_ignored_files_does_not_make_way_for_a_file(project):
    project.sh("echo '*.log' > .gitignore")
    await project.turn("rm a b; mkdir a; echo 1 > a/x.log")
    assert "changed since:\n- `a`" in (await project.approved())[0]
    assert project.sh("cat a/x.log b") == "1\ntwo\n"


async def test_the_owners_repository_is_neither_written_to_nor_run(project, tmp_path, monkeypatch):
    project.sh("""echo s >> a; git stash -q; echo staged >> b; git add b
        printf '#!/bin/sh\\ntouch %s/ran\\n' "$HOME" > ~/spy; chmod +x ~/spy
        for hook in post-index-change reference-transaction post-checkout; do
            cp ~/spy .git/hooks/$hook
        done
        echo '* filter=spy diff=spy' > .gitattributes
        for key in core.fsmonitor core.pager diff.external diff.spy.textconv filter.spy.clean \\
                filter.spy.smudge; do
            git config $key ~/spy; git config --global $key ~/spy
        done""")
    for name in ("DIR", "INDEX_FILE", "WORK_TREE", "OBJECT_DIRECTORY", "TRACE"):
        monkeypatch.setenv(f"GIT_{name}", str(tmp_path / "user/elsewhere"))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", str(tmp_path / "user/spy"))
    repository = project.state(".git")

    await project.turn("echo changed > a")
    assert "+changed" in await project.hub.ask("/diff")
    assert (await project.approved())[1] == DONE
    assert project.state(".git") == repository
    assert project.sh("ls ~") == "spy\n"


async def test_a_partial_clone_fetches_nothing_for_a_snapshot(project):
    """With its `.gitignore` left out of a sparse checkout, git looks for that in the objects."""
    project.sh("""echo x > .gitignore; git add .gitignore; git commit -qm ignore
        blob=$(git rev-parse HEAD:.gitignore)
        git update-index --skip-worktree .gitignore; touch untracked
        rm -f .gitignore .git/objects/$(echo $blob | sed 's|..|&/|')
        git config core.repositoryformatversion 1; git config extensions.partialClone origin
        git config remote.origin.promisor true; git config protocol.ext.allow always
        git config remote.origin.url "ext::touch $HOME/ran" """)
    await project.turn("echo changed > a")
    assert project.sh("ls ~") == ""
    assert "+changed" in await project.hub.ask("/diff")


async def test_clawholds_own_state_inside_the_workdir_is_left_out(project, rig):
    project.sh("git init -q ..")
    await rig.restart(workdir=project.folder.parent)
    await project.turn("echo x > a")
    assert "Changed: 1 (+1 −1)\n- `work/a`" in await project.hub.ask("/diff")
