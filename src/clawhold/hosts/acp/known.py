"""The ACP agents that clawhold knows: where each keeps its state, and what makes it ask."""

import contextlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from clawhold.hosts.own_commands import command_names, skill_names, up_to_repository
from clawhold.hosts.reach import home_of
from clawhold.lenient import as_list

ADDON_LOADED = "CLAWHOLD_ADDON_LOADED"
"""The variable that names a file, which an add-on creates once it is in force."""

_ADDONS = Path(__file__).with_name("addons")
_NAMES = {
    "opencode": r"opencode(-ai)?",
    "pi": r"pi-acp",
    "gemini": r"gemini(-cli)?",
    "qwen": r"qwen(-code)?",
    "copilot": r"(github.)?copilot(.cli)?",
}
"""Each agent, with what its program, its npm package and its `initialize` call it."""
KNOWN = tuple(_NAMES)
WITHOUT_TOOLS = ("copilot", "pi")
"""These accept a session's MCP servers, and do not give the model their tools."""
_BASE_FOLDERS = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
_MOVED_BY = {"pi": "PI_CODING_AGENT_DIR", "qwen": "QWEN_HOME", "copilot": "COPILOT_HOME"}


def recognise(words: Sequence[str]) -> str:
    """The first known agent that a word names, as a path or a package and version do."""
    for word in words:
        name = word.rpartition("/")[2].partition("@")[0]
        for agent, pattern in _NAMES.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                return agent
    return ""


def asking_variables(agents: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """What loads clawhold's add-on into those of these agents that would not ask by themselves."""
    variables = _opencode_variables(env) if "opencode" in agents else {}
    if "pi" in agents:
        program = env.get("PI_ACP_PI_COMMAND") or "pi"
        variables |= {"PI_ACP_PI_COMMAND": str(_ADDONS / "pi.sh"), "CLAWHOLD_PI": program}
    return variables


def _opencode_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Not OPENCODE_PERMISSION: that would replace a "deny", and lose to an agent's "allow"."""
    try:
        config = dict(json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except (ValueError, TypeError):
        return {}  # It may hold comments. The agent then counts as one that is not known to ask.
    config["plugin"] = [*as_list(config.get("plugin")), (_ADDONS / "opencode.mjs").as_uri()]
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        # Before any plugin it waits for a package from npm, which offline takes over a minute.
        "npm_config_fetch_retries": "0",
        "npm_config_fetch_timeout": "20000",
    }


def state_folders(agent: str, env: Mapping[str, str]) -> list[Path]:
    """Where an agent of this name keeps its sessions and its login, if it is like the others."""
    if not re.fullmatch(r"\w[\w-]*", agent):
        return []
    home = home_of(env)
    bases = (Path(env.get(variable) or home / usual) for variable, usual in _BASE_FOLDERS.items())
    folders = [base / agent for base in bases]
    if agent != "opencode":  # Its hidden folder holds the program itself, and settings.
        folders.append(home / f".{agent}")
    if moved := env.get(_MOVED_BY.get(agent, "")):
        folders.append(Path(os.path.expanduser(moved)))
    return folders


def commands_in_files(agent: str, folder: Path, env: Mapping[str, str]) -> set[str]:
    """The owner's commands for a known agent, which lists them itself only in a session."""
    if agent not in KNOWN:
        return set()
    home = home_of(env)
    bases = [home, *up_to_repository(folder)]
    roots = [Path(env.get("XDG_CONFIG_HOME") or home / ".config", agent), home / f".{agent}/agent"]
    roots += (base / f".{agent}" for base in bases)
    names = command_names(r / kind for r in roots for kind in ("command", "commands", "prompts"))
    if agent != "opencode":
        return names
    roots += (base / shared for base in bases for shared in (".claude", ".agents"))
    return names | skill_names(root / kind for root in roots for kind in ("skill", "skills"))


def make_folders(agent: str, env: Mapping[str, str]) -> None:
    """Make those that a known agent makes at its first start, which read-only it could not."""
    folders = state_folders(agent, env) if agent in KNOWN else []
    if agent == "opencode":
        folders.append(Path(env.get("XDG_CONFIG_HOME") or home_of(env) / ".config") / agent)
    else:
        folders = folders[len(_BASE_FOLDERS) :]
    for folder in folders:
        with contextlib.suppress(OSError):  # The agent says so, if it needs this one.
            folder.mkdir(parents=True, exist_ok=True)
