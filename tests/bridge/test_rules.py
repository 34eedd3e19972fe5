"""Which commands a lasting rule covers."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawhold import Action
from clawhold.bridge.asking.rules import rules_needed
from clawhold.bridge.asking.shell import plain_commands
from tests.kit.files import commit_all, git, put


def with_remote(folder):
    commit_all(folder)
    git(folder, "remote", "add", "origin", "../remote.git")
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return with_remote(tmp_path_factory.mktemp("shop"))


def needed(command, root, *, were_edits_seen=True, **how):
    action = Action("run", command.replace("ROOT", str(root)), **how)
    return rules_needed(action, root, were_edits_seen=were_edits_seen)


def message(body):
    return f"git commit -m \"$(cat <<'EOF'\n{body}\nEOF\n)\""


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("git commit -am 'Fix $HOME; rm x'", ["git commit"]),
        ('git commit --message="修正 (login)" -m "a\nb"', ["git commit"]),
        (message("Fix it (again)\n\nIt's done."), ["git commit"]),
        (
            "git add -A && git commit -m x\ngit push -u origin a/b",
            ["git add", "git commit", "git push"],
        ),
        ("cd ROOT && npm test 2>&1", ["npm test"]),
        ("npm run lint; npm run lint", ["npm run lint"]),
        ("git checkout -b fix", ["git checkout -b"]),
        ("pytest -q -k 'a or b' tests/test_a.py::test_b", ["pytest"]),
    ],
)
def test_each_part_of_a_plain_command_has_its_rule(command, rules, root):
    assert needed(command, root) == rules


@pytest.mark.parametrize(
    "command",
    [
        *("bash -c 'git push'", "python3 x.py", "npx x", "env git push", "sudo git push", "git"),
        *(
            "xargs git add",
            "./git push",
            "'git push'",
            "npm run",
            "npm exec x",
            "make",
            "make A=b",
            "",
        ),
        *(
            "git -c core.pager=x log",
            "git -C /x push",
            "git push --exec=x",
            "git push --receive-p x",
        ),
        *(
            "git push --force",
            "git push --forc",
            "git push -uf",
            "git push origin +main",
            "git push '-f'",
        ),
        *(
            "git push origin :main",
            "git push --mirror",
            "git push ext::x",
            "git push ../x",
            "git push build",
        ),
        *(
            "git push https://example.org/x",
            "git push -''f",
            "git push 2>&1 --force",
            "git add -f .env",
        ),
        *(
            "git commit --amend",
            "git commit -n",
            "git commit -F /x",
            "git commit -m",
            "git checkout a",
        ),
        *("git diff /etc/passwd a", "git diff ../x a", "git diff -- -n ../x", "git log --output=x"),
        *(
            "npm test --script-shell=x",
            "go test -exec x",
            "cargo test --config x",
            "pytest -p x",
            "pytest @x",
        ),
        *("make test SHELL=x", "gh pr create --body-file x", "git status | sh", "git push; rm x"),
        *(
            "A=b git push",
            "git push > x",
            "git push < x",
            "git push &",
            "(git push)",
            "git push # x",
        ),
        *(
            "git add $x",
            "git add *",
            "git add {a,-f}",
            "git add ~/x",
            "git add `x`",
            'git commit -m "$(x)"',
        ),
        *(
            "git add <(x)",
            "git add $'a'",
            "git add a\n\\\nrm x",
            "git add a\\ b",
            "git add a\rb",
            "git add 'a",
        ),
        *("cd /srv && git push", "cd sub && git push", "git add " + "a" * 5000, "git add \udcff"),
        *(message("a\nEOF\nrm x\ncat <<EOF"), message("EOF)\nrm x"), message("a) `x`")),
    ],
)
def test_no_rule_covers_what_runs_other_things_forces_or_is_not_plain(command, root):
    assert needed(command, root) == []


@pytest.mark.parametrize(
    "how",
    [
        {"folder": Path("/srv")},
        {"is_folder_known": False},
        {"must_ask": True},
        {"keeps_running": True},
    ],
)
def test_a_rule_holds_in_the_workdir_and_overrules_no_rule_of_the_hosts(how, root):
    assert needed("git push", root, **how) == []


def test_where_edits_go_unasked_no_rule_runs_the_projects_code(root):
    assert needed("git commit -m x", root, were_edits_seen=False) == ["git commit"]
    for command in ("npm test", "make all", "git add -A && pytest"):
        assert needed(command, root)
        assert needed(command, root, were_edits_seen=False) == []


@pytest.mark.parametrize("way", ["hook", "hooks folder", "inner repository", "PATH"])
def test_nor_does_a_rule_let_git_run_it(way, tmp_path, monkeypatch):
    root = with_remote(tmp_path)
    match way:
        case "hook":
            put(root / ".git/hooks/pre-commit", "npm test")
        case "hooks folder":
            git(root, "config", "core.hooksPath", ".husky/_")
        case "inner repository":
            commit_all(put(root / "__pycache__/inner/a", "").parent)
        case "PATH":
            put(root / ".venv/bin/git", f"#!/bin/sh\ntouch {root}/ran").chmod(0o755)
            monkeypatch.setenv("PATH", str(root / ".venv/bin"), prepend=os.pathsep)
    command = "git add -A && git push origin HEAD"
    assert needed(command, root) == ["git add", "git push"]
    assert needed(command, root, were_edits_seen=False) == []
    assert not (root / "ran").exists()


PIECES = [*" \t\n;'\"\\=#$a2", " a", " 'b c'", ' "d"', "&& w", "; w", "\nw", " 2>&1", " -m"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=6))
def test_what_is_read_as_plain_is_what_bash_runs(pieces):
    commands = plain_commands(script := "w" + "".join(pieces))
    if {words[0] for words in commands} == {"w"}:
        program = f"w() {{ printf '%s\\0' w \"$@\"; printf '\\1'; }}\n{script}"
        ran = subprocess.check_output(["bash", "-c", program], text=True)
        assert [each.split("\0")[:-1] for each in ran.split("\1")[:-1]] == commands
