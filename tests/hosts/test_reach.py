"""What an unasked command may see of the owner's files and variables."""

import pytest

from clawhold.hosts import reach
from clawhold.hosts.host import Turn
from tests.kit.files import link, put


@pytest.fixture
def can_read(tmp_path):
    def can_read(file, **env):
        turn = Turn(text="", prompt="", workdir=tmp_path / "work")
        env = {"HOME": str(tmp_path), "PATH": "", **{k: str(v) for k, v in env.items()}}
        return reach.is_within(file, reach.readable_paths(turn, env, "/bin/true"))

    return can_read


def test_a_link_in_a_system_folder_opens_its_installation(tmp_path, can_read, monkeypatch):
    monkeypatch.setattr(reach, "SYSTEM", (*reach.SYSTEM, str(tmp_path / "usr")))
    (program := put(tmp_path / "opt/x/bin/x", "")).chmod(0o755)
    folder = link(tmp_path / "usr/bin/x", program).parent
    conf = put(tmp_path / "opt/x/conf/x", "")
    assert can_read(program, PATH=folder)
    assert not can_read(conf, PATH=folder)
    put(tmp_path / "opt/x/lib/jvm.cfg", "")
    assert can_read(conf, PATH=folder)


@pytest.mark.parametrize("variable", ["PYTHONPATH", "NODE_PATH"])
def test_a_library_folder_is_open_less_its_hidden_files(tmp_path, can_read, variable):
    env = {variable: f"{tmp_path}/libs:{tmp_path}"}
    assert can_read(put(tmp_path / "libs/a/b", ""), **env)
    assert not can_read(put(tmp_path / "libs/.env", ""), **env)
    assert not can_read(put(tmp_path / "taxes", ""), **env)


@pytest.mark.parametrize(
    ("text", "is_open"),
    [
        ('signingkey = AB12\n[url "ssh://git@a.org/"]\n[credential]\nhelper = store', True),
        ('[url "https://abc123@a.org/"]', False),
        ("extraHeader = Authorization: Basic abc", False),
        ("smtpPass = abc", False),
    ],
)
def test_a_git_config_with_a_credential_is_left_out(tmp_path, can_read, text, is_open):
    assert can_read(put(tmp_path / ".gitconfig", text)) == is_open
    put(tmp_path / ".gitconfig", "[include]\npath = more")
    assert can_read(put(tmp_path / "more", text)) == is_open


def test_build_variables_are_kept_unless_they_hold_a_credential():
    names = "DJANGO_SETTINGS_MODULE", "JAVA_OPTS", "GOTOOLCHAIN", "SSL_CERT_FILE", "GIT_AUTHOR_NAME"
    secret = {"MAVEN_OPTS": "-Ddb.password=abc", "AUTHORIZATION_ENV": "abcd"}
    assert reach.hidden_variables(dict.fromkeys(names, "plain") | secret) == secret
