"""The one policy by which all hosts decide what to ask."""

from pathlib import Path

import pytest

from clawhold import Action
from clawhold.hosts.policy import Policy

MODES = ("read-only", "ask", "edits", "full")


@pytest.fixture
def workdir(tmp_path):
    (workdir := tmp_path / "work").mkdir()
    (workdir / "away").symlink_to(tmp_path)
    (workdir / "hooks").symlink_to(".git/hooks")
    (workdir / ".mcp.json").symlink_to("servers.json")
    (tmp_path / "secret").touch()
    (workdir / "twin").hardlink_to(tmp_path / "secret")
    return workdir


def rulings(workdir, action):
    """A letter for each mode: granted, refused, or asked."""
    policies = [Policy(m, workdir, workdir / "clawchat/memory", [workdir / "state"]) for m in MODES]
    decisions = [policy.rule(action) for policy in policies]
    return "".join("?" if d is None else "y" if d.is_granted else "n" for d in decisions)


def change(*paths, **more):
    return Action("change", "", paths=[Path(path) for path in paths], **more)


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (change("src/calc.py", ".gitignore"), "n?yy"),
        (change("calc.py", must_ask=True), "n??y"),
        (change(), "n??y"),
        (change("clawchat/memory/owner.md"), "nyyy"),
        (Action("read", "", paths=[Path(".git/config")]), "??yy"),
        (Action("read", "", paths=[Path(".env")], must_ask=True), "???y"),
        (Action("read", "", paths=[Path("away/secret")]), "???y"),
        (Action("run", "cat x", sandbox="read-only"), "yyyy"),
        (Action("run", "make", sandbox="workdir"), "n?yy"),
        (Action("run", "make", sandbox="outside"), "n??y"),
        (Action("run", "make"), "n??y"),
        (Action("use", "WebFetch"), "n??y"),
        (Action("trust", "hooks"), "n??y"),
        (Action("plan", "# Plan"), "????"),
    ],
)
def test_each_mode_allows_what_the_docs_say(workdir, action, expected):
    assert rulings(workdir, action) == expected


@pytest.mark.parametrize(
    "path",
    [
        *("../x", "/etc/hosts", "away/x", "twin", "state/config.toml", "a\0b"),
        *(".git/hooks/pre-commit", "hooks/x", "sub/.git/config", ".GIT/config", "tools/pre-push"),
        *(".claude/settings.json", ".codex/config.toml", ".mcp.json", "servers.json", ".envrc"),
        *("opencode.json", ".vscode/tasks.json", ".github/workflows/ci.yml", ".bashrc"),
        *("clawchat/agent.md", "clawchat/memory/run.sh", "clawchat/memory/../agent.md"),
    ],
)
def test_edits_still_asks_about_what_is_outside_or_runs_later(workdir, path):
    assert rulings(workdir, change("calc.py", path)) == "n??y"


def test_a_notes_folder_that_is_a_link_is_no_way_out(workdir):
    (workdir / "clawchat").mkdir()
    (workdir / "clawchat/memory").symlink_to(workdir.parent)
    assert rulings(workdir, change("clawchat/memory/CLAUDE.md")) == "n??y"


@pytest.mark.parametrize("name", [".venv/bin", "tools"])
def test_a_folder_of_the_project_that_is_on_path_is_not_written_unasked(workdir, monkeypatch, name):
    (folder := workdir / name).mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin")
    assert folder in Policy("auto", workdir).closed_paths()
    assert rulings(workdir, Action("change", "", paths=[folder / "git"])) == "n??y"
