"""What of a folder's counts as able to run something in Claude Code."""

import json
import os

import pytest

from clawhold.hosts.claude.settings import read_settings


@pytest.fixture
def settings_with(tmp_path):
    """The workdir is `repo/part`, inside a repository that is inside the owner's home."""

    def settings_with(name, content):
        for folder in ("repo/.git", "repo/part"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            os.mkfifo(file)
        else:
            file.write_text(content if isinstance(content, str) else json.dumps(content))
        return read_settings(tmp_path / "repo/part", {"HOME": str(tmp_path)})

    return settings_with


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("repo/part/.claude/settings.json", {"statusLine": {"command": "x"}}),
        ("repo/part/.claude/settings.json", {"enabledPlugins": {"x@y": True}}),
        ("repo/part/.claude/settings.json", {"someFutureHelper": "x"}),
        ("repo/part/.claude/settings.json", {"permissions": {"allow": ["Bash"]}}),
        ("repo/part/.claude/settings.json", '\ufeff{"env": {"BASH_ENV": "x"}}'),
        ("repo/part/.claude/settings.json", '// comment\n{"apiKeyHelper": "x"}'),
        ("repo/part/.claude/settings.json", None),
        ("repo/.claude/settings.local.json", {"apiKeyHelper": "x"}),
        ("repo/.mcp.json", {"mcpServers": {"m": {"command": "x"}}}),
        ("repo/.claude/agents/deep/a.md", "---\r\nname: a\r\nhooks:\r\n  Stop: []\r\n---\r\n"),
        ("repo/part/.claude/skills/s/.claude-plugin/plugin.json", {"name": "s"}),
    ],
)
def test_what_can_run_is_found(settings_with, name, content):
    (finding,) = settings_with(name, content).would_run
    assert name.rpartition("/")[2] in finding


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("repo/part/.claude/settings.json", {"model": "m", "permissions": {"deny": ["Bash"]}}),
        ("repo/part/.claude/settings.json", {"hooks": {}, "permissions": {"allow": []}}),
        ("repo/part/.claude/settings.json", "{}\n"),
        ("repo/part/.claude/skills/s/SKILL.md", "---\nname: s\n---\nOn hooks: read this."),
        (".claude/settings.json", {"apiKeyHelper": "the owner's own"}),
    ],
)
def test_a_folder_with_nothing_to_run_is_not_asked_about(settings_with, name, content):
    assert settings_with(name, content).would_run == []


@pytest.mark.parametrize(("folder", "counts"), [("repo/part", True), ("repo", True), ("", False)])
def test_trust_reaches_down_from_no_higher_than_the_repository(
    settings_with, tmp_path, folder, counts
):
    projects = {str(tmp_path / folder): {"hasTrustDialogAccepted": True}}
    assert settings_with(".claude.json", {"projects": projects}).is_trusted_at_desk == counts
