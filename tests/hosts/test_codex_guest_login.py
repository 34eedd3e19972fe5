import sys

import pytest

from clawhold import HostError
from clawhold.hosts.codex.guests import GuestHome


@pytest.mark.parametrize(
    ("store", "platform", "has_file", "is_refused"),
    [
        ("keyring", "linux", True, True),
        ("auto", "darwin", False, True),
        ("auto", "darwin", True, True),
        ("auto", "linux", False, True),
        ("auto", "linux", True, False),
        ("file", "darwin", True, False),
    ],
)
def test_guests_need_a_login_in_a_file(
    tmp_path, monkeypatch, store, platform, has_file, is_refused
):
    monkeypatch.setattr(sys, "platform", platform)
    (tmp_path / "config.toml").write_text(f'cli_auth_credentials_store = "{store}"')
    if has_file:
        (tmp_path / "auth.json").write_text("the login")
    home = GuestHome(tmp_path / "guests", {"CODEX_HOME": str(tmp_path)})
    if is_refused:
        with pytest.raises(HostError, match='cli_auth_credentials_store = "file"'):
            home.furnish('{"models": [{"slug": "a"}]}')
    else:
        home.furnish('{"models": [{"slug": "a"}]}')
        assert (tmp_path / "guests/.codex/auth.json").read_text() == "the login"


def test_a_provider_with_a_key_of_its_own_needs_no_login(tmp_path):
    (tmp_path / "config.toml").write_text(
        'cli_auth_credentials_store = "auto"\nmodel_provider = "own"\n'
        '[model_providers.own]\nenv_key = "OWN_KEY"'
    )
    home = GuestHome(tmp_path / "guests", {"CODEX_HOME": str(tmp_path)})
    home.furnish('{"models": [{"slug": "a"}]}')
    assert "OWN_KEY" in (tmp_path / "guests/.codex/config.toml").read_text()
