"""Which commands would follow a link out of the project."""

import pytest

from clawhold.hosts.claude.links import links_followed
from clawhold.hosts.trust import Project
from tests.kit.files import link, put


@pytest.fixture
def follows(tmp_path):
    workdir, outside = tmp_path / "work", put(tmp_path / "datasets/a", "").parent
    link(workdir / "data", outside)
    link(workdir / "deep/er/far", outside)
    link(workdir / "via/inner", workdir / "deep")
    return lambda command: links_followed(command, Project(workdir), [workdir])


@pytest.mark.parametrize(
    "command",
    [
        *("ls -R docs", "ls -lS", "git log -S x", "grep -Rn x pkg", "wc -l docs/*", "diff a b"),
        *("git diff", "grep -Rn 'a b' pkg 2>/dev/null | head", "grep -L x a", "cd a; cat *.txt"),
    ],
)
def test_a_command_that_reaches_no_link_is_not_asked_about(follows, command):
    assert follows(command) == []


@pytest.mark.parametrize(
    "command",
    [
        *("grep -R x", "grep -R x .", "grep -R 'x pkg'", "grep -R -A 3 pkg", "grep ';' -R"),
        *("cd a && grep -R x pkg", "grep -R x > pkg", "grep -R x ../work", "grep -R x $PWD"),
        *("rg -L x deep", "rg --follow x er", "rg -L x via", "find -L . -name x", "diff -r deep b"),
        *("cat d*/a", "cat deep/*/*/a", "cat {a,deep/er/far}/a", "ls | xargs grep -R x y"),
        'echo "$(grep -R x .)"',
    ],
)
def test_a_command_that_may_reach_one_is(follows, command):
    assert "datasets" in follows(command)[0]
