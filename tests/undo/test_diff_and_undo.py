"""`/diff`, `/undo` and `/redo` as the owner sees them."""

import pytest

from clawhold.features.undo import limits

NOTHING = "There is no turn left to undo."


async def test_diff_names_files_with_counts_and_gives_a_short_patch_inline(project, hub):
    assert "no snapshot yet" in await hub.ask("/diff")
    project.sh("echo mine > untracked")
    await project.turn(r"echo more >> a; chmod 600 a; rm b; mkdir d; printf '\0' > d/é")
    project.sh("echo later >> a")
    _, files, patch = (await hub.ask("/diff")).split("\n\n")
    assert files.splitlines() == [
        "Changed: 3 (+1 −1)",
        "- `a` 644 → 600, +1 −0",
        "- `b` deleted, +0 −1",
        "- `d/é` new, binary",
    ]
    assert patch.startswith("```diff\ndiff --git a/a b/a\n")
    assert "\n one\n+more\ndiff" in patch


async def test_a_long_patch_comes_as_a_file_and_a_long_list_is_cut(project, hub):
    await project.turn("for n in $(seq 25); do seq 10 > f$n; done")
    assert (await hub.ask("/diff")).endswith("\n- and 5 more")
    (file,) = (await hub.reply()).fragments
    assert (file["kind"], file["name"]) == ("file", "turn.diff")
    (patch,) = hub.media.values()
    assert patch.count(b"\n+10\n") == 25


async def test_diff_follows_a_running_turn_and_a_stopped_one_can_be_undone(project, rig, hub):
    await project.turn("echo earlier > b")
    await rig.begin("work")
    assert "no files" in await hub.ask("/diff")
    project.sh("echo half > a")
    so_far = await hub.ask("/diff")
    assert so_far.startswith("The running turn so far")
    assert "+half" in so_far
    project.sh("echo more > c")
    await hub.ask("/stop")
    question, _ = await project.approved()
    assert "Restore:\n- `a`\n\nDelete:\n- `c`\n\nIt cannot take back ignored files" in question
    assert project.sh("cat *") == "one\nearlier\n"


async def test_each_undo_goes_further_back_past_turns_that_changed_nothing(project, rig, hub):
    for script in ("echo 2 > a", "true", "echo 3 > a", "true"):
        await project.turn(script)
    assert "changed no files" in await hub.ask("/diff")
    await rig.restart()
    for command, content in [("/undo", "2"), ("/undo", "one"), ("/redo", "2"), ("/redo", "3")]:
        await project.approved(command)
        assert project.sh("cat a") == f"{content}\n"
    assert "/redo" not in await hub.ask("/help")


async def test_nothing_happens_without_approval(project, rig, hub):
    await project.turn("echo 2 > a")
    await hub.ask("/undo")
    assert await hub.ask("/deny") == "Nothing was changed."
    await hub.ask("/undo")
    assert "/undo" not in (await rig.exchange("never mind")).prompt
    assert project.sh("cat a") == "2\n"


async def test_the_next_turn_is_told_once(project, rig, hub):
    await project.turn("echo 2 > a")
    await project.approved()
    assert "You have used /undo" in await hub.ask("/diff")
    assert await hub.ask("/undo") == NOTHING
    prompt = (await rig.exchange("go on")).prompt
    assert "Your owner used /undo" in prompt
    assert '["a"]' in prompt
    assert "/undo" not in (await rig.exchange("and on")).prompt


async def test_a_turn_that_was_all_overwritten_does_not_block_earlier_ones(project, hub):
    await project.turn("rm b")
    await project.turn("echo 2 > a")
    project.sh("echo mine > a")
    assert (await hub.ask("/undo")).endswith("changed since:\n- `a`")
    await project.approved()
    assert project.sh("cat a b") == "mine\ntwo\n"


async def test_each_turn_is_undone_in_its_own_folder(project, rig, hub):
    await project.turn("echo 2 > a")
    project.sh("git init -q ../other; echo other > ../other/a")
    await rig.restart(workdir=project.folder.parent / "other")
    await project.turn("echo 2 > ../other/a")
    assert "/other`?" in (await project.approved())[0]
    assert project.sh("cat a ../other/a") == "2\nother\n"
    assert await hub.ask("/undo") == NOTHING
    await rig.restart(workdir=project.folder)
    assert "+2" in await hub.ask("/diff")
    assert "/work`?" in (await project.approved())[0]
    assert project.sh("cat a") == "one\n"


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("rm -rf .git", "not in a git work tree"),
        ("rm -rf .git; git init -q ..; echo work > ../.gitignore", "ignores the whole folder"),
        ("echo junk > .git/index", "index file smaller than expected"),
    ],
)
async def test_a_turn_without_a_snapshot_runs_and_the_reason_is_given(project, hub, script, why):
    project.sh(script)
    await project.turn("echo 2 > a")
    for command in ("/diff", "/undo"):
        reply = await hub.ask(command)
        assert reply.startswith("There is no snapshot of the last turn.")
        assert why in reply


@pytest.mark.parametrize("limit", ["MOST_FILES", "LARGEST_FOLDER"])
async def test_diff_never_passes_off_an_earlier_turn_as_the_last(project, hub, monkeypatch, limit):
    await project.turn("echo 2 > a")
    monkeypatch.setattr(limits, limit, 1)
    await project.turn("echo 2 > b")
    assert "holds too much" in await hub.ask("/diff")
    assert "no snapshot of the last turn" in await hub.ask("/undo")
    assert "Restore:\n- `a`\n\n" in (await hub.reply()).text


async def test_a_workdir_deep_inside_an_ignored_folder_has_no_snapshot(project, rig, hub):
    project.sh("mkdir -p out/a/b; echo out > .gitignore")
    await rig.restart(workdir=project.folder / "out/a/b")
    await project.turn("touch out/a/b/c")
    assert "ignores the whole folder" in await hub.ask("/diff")


async def test_without_git(project, hub, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    await project.turn("true")
    assert "Git is not installed" in await hub.ask("/diff")


async def test_no_snapshot_is_taken_with_host_commands_off(project, rig):
    await rig.restart(host_commands=False)
    await project.turn("echo 2 > a")
    assert (await rig.exchange("/undo")).text == "/undo"
    assert not project.store.exists()


async def test_diff_looks_past_a_tasks_turn_that_changed_nothing(project, rig, hub):
    rig.host.mounts_tools = True
    await rig.restart(permissions="full")
    played = await rig.begin("fix and test")
    project.sh("echo fixed > a")
    await played.call("start_task", command="true")
    played.answer()
    await hub.reply()
    assert (await hub.reply()).text.startswith("Files changed")
    (await rig.host.next()).answer("NO_REPLY")
    await rig.assert_quiet()
    diff = await hub.ask("/diff")
    assert "An earlier one" in diff
    assert "+fixed" in diff


async def test_an_undo_is_told_in_its_own_project(project, rig, hub, tmp_path):
    (site := tmp_path / "site").mkdir()
    await project.turn("echo 2 > a")
    await project.approved()
    await rig.restart(workdir=site)
    await rig.exchange("elsewhere")
    await rig.restart(workdir=project.folder)
    assert (await rig.exchange("go on")).prompt.count("used /undo") == 1
    assert "/undo" not in (await rig.exchange("and on")).prompt


async def test_undo_says_when_it_passes_over_the_last_turn(project, hub):
    await project.turn("echo fix > a")
    assert "not the last turn" not in await hub.ask("/undo")
    await project.turn("true")
    assert "not the last turn" in await hub.ask("/undo")
