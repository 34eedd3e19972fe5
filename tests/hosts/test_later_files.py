"""Which files that can run later are closed to a sandbox, and which are watched."""

import os
import venv
from pathlib import Path

import pytest

from clawhold.features.unseen.files import Baseline
from clawhold.hosts.policy import Policy
from tests.kit.files import link, put


def unseen(baseline):
    return {str(Path(os.fsdecode(f)).relative_to(baseline.folder)) for f in baseline.unseen(None)}


def test_a_build_and_a_new_venv_are_neither_asked_about_nor_closed(tmp_path):
    baseline = Baseline.take(policy := Policy("edits", tmp_path))
    venv.create(tmp_path / ".venv")
    for name in ("dist/.vite/manifest.json", "target/.rustc_info.json", "node_modules/x/.github/a"):
        put(tmp_path / name, "made")
    assert (unseen(baseline), policy.closed_paths()) == (set(), [])


@pytest.mark.parametrize(
    "name",
    [
        *("docs/target/.envrc", "build/a/.vscode/tasks.json", "out/pre-push", "docs/venv/.envrc"),
        *("[slug]/.eslintrc", "dist/.git/rebase-merge/git-rebase-todo"),
        *("dist/.git/modules/sub/config", "dist/.git/modules/sub/hooks/pre-commit", "linked[1]"),
    ],
)
def test_what_is_not_closed_is_watched(tmp_path, name):
    put(tmp_path / "dist/.git/modules/sub/HEAD", "ref")
    link(tmp_path / ".envrc", "linked[1]")
    put(tmp_path / name, "")
    baseline = Baseline.take(policy := Policy("edits", tmp_path))
    assert policy.closed_paths() == []
    put(tmp_path / name, "planted")
    assert unseen(baseline) == {name}


def test_closing_does_not_go_through_output(tmp_path, monkeypatch):
    put(tmp_path / "build/deep/a.o", "")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(str(folder)) or scandir(folder))
    Baseline.take(policy := Policy("edits", tmp_path))
    policy.closed_paths()
    assert listed.count(str(tmp_path / "build/deep")) == 1
