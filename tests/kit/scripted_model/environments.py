"""Wholly clean environments that point a real host at the scripted model."""

import os
from pathlib import Path

DUMMY_KEY = "dummy-key-for-tests"


def _base_env(home: Path) -> dict[str, str]:
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    # PATH is the only thing taken from the caller's environment.
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
    }


def claude_env(tmp_home: str | os.PathLike, port: int) -> dict[str, str]:
    """The whole environment for `claude`: pass it as env=, do not merge it with os.environ."""
    home = Path(tmp_home).resolve()
    (home / ".claude").mkdir(parents=True, exist_ok=True)
    return {
        **_base_env(home),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}",
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def codex_env(tmp_home: str | os.PathLike, port: int) -> dict[str, str]:
    """The whole environment for `codex`; also writes $CODEX_HOME/config.toml."""
    home = Path(tmp_home).resolve()
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex" / "config.toml").write_text(
        f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false

# A stopped sandbox leaves empty .git and .codex directories in every writable root.
[sandbox_workspace_write]
exclude_slash_tmp = true

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:{port}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
""",
        encoding="utf-8",
    )
    return {**_base_env(home), "CODEX_HOME": str(home / ".codex"), "SCRIPTED_API_KEY": DUMMY_KEY}
