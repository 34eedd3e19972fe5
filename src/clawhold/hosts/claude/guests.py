"""A config folder for guests' turns, with the owner's login and nothing that says who they are."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from clawhold.hosts.claude.settings import account_state, own_settings
from clawhold.lenient import Json, as_object

LOCKDOWN = (
    *("--tools", "", "--setting-sources", ""),
    *("--strict-mcp-config", "--safe-mode", "--disable-slash-commands"),
)
_LOGIN_SETTINGS = (
    *("model", "modelOverrides", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"),
    *("gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID"),
)
_ACCOUNT_FIELDS = (
    *("accountUuid", "organizationUuid", "billingType", "hasExtraUsageEnabled"),
    *("accountCreatedAt", "subscriptionCreatedAt"),
)
_EMAIL = "CLAUDE_CODE_USER_EMAIL"


def furnish(folder: Path, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Write the folder's files anew. Returns the arguments and the environment of a guest's turn.

    Claude Code puts the account's e-mail address into every prompt. It is given an account without
    one, and not none at all, which it could fetch again.
    """
    folder.mkdir(mode=0o700, exist_ok=True)
    settings = _only(_LOGIN_SETTINGS, own_settings(env))
    as_object(settings.get("env")).pop(_EMAIL, None)
    owners = account_state(env)
    state = _only(("primaryApiKey",), owners)
    if account := as_object(owners.get("oauthAccount")):
        fetched = {"profileFetchedAt": int(time.time() * 1000)}
        state["oauthAccount"] = _only(_ACCOUNT_FIELDS, account) | fetched
    _write(folder / ".claude.json", state)
    arguments = [*LOCKDOWN, f"--settings={_write(folder / 'login.json', settings)}"]
    return arguments, {
        "CLAUDE_SECURESTORAGE_CONFIG_DIR": env.get("CLAUDE_CONFIG_DIR", ""),
        **{name: value for name, value in env.items() if name != _EMAIL},
        "CLAUDE_CONFIG_DIR": str(folder),
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    }


def _only(keys: tuple[str, ...], fields: Json) -> Json:
    return {key: fields[key] for key in keys if key in fields}


def _write(file: Path, content: Json) -> Path:
    """In one step, since another guest's turn may be reading it."""
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(content))
    return draft.replace(file)
