"""A Codex home with the owner's login and provider in it, and nothing else of theirs."""

import asyncio
import contextlib
import json
import sys
import tomllib
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path

import msgspec

from clawhold.errors import SetupError
from clawhold.hosts.codex import sandbox
from clawhold.hosts.codex.transcripts import GuestTranscripts
from clawhold.hosts.host import HostError
from clawhold.lenient import Json, as_object, as_objects, as_text, read_object

_CARRIED_OVER = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "model_verbosity"),
    *("model_context_window", "service_tier", "openai_base_url", "chatgpt_base_url"),
    *("forced_login_method", "forced_chatgpt_workspace_id", "analytics", "feedback"),
)
_FEATURES_OFF = ("shell_tool", "view_image", "goals", "apps", "plugins", "hooks")
_LOCKDOWN: Json = {
    "features": dict.fromkeys(_FEATURES_OFF, False),
    **sandbox.GUESTS,
    "web_search": "disabled",
    "agents": {"enabled": False},
    "tools": {"experimental_request_user_input": {"enabled": False}},
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "project_doc_max_bytes": 0,
    "project_root_markers": [],
    "include_environment_context": False,
    "check_for_update_on_startup": False,
}
_TOOLLESS_MODEL: Json = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_DRILL_TIME = 60


class GuestHome:
    """The home folder that guests' turns run with."""

    def __init__(self, home: Path, owners_env: Mapping[str, str]) -> None:
        self.home = home
        self._codex_home = home / ".codex"
        self._owners_env = owners_env
        self.transcripts = GuestTranscripts(self._codex_home)

    def environment(self) -> dict[str, str]:
        env = {k: v for k, v in self._owners_env.items() if not k.startswith(("XDG_", "CODEX_SQL"))}
        # Or the trial turn of `offered_tools` would go to the proxy.
        direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
        env |= {"no_proxy": direct, "NO_PROXY": direct}
        return {**env, "HOME": str(self.home), "CODEX_HOME": str(self._codex_home)}

    def furnish(self, catalog: str) -> None:
        """Write the home's files. `catalog` is the output of `codex debug models`."""
        models = as_objects(read_object(catalog).get("models"))
        if not models:
            raise HostError("`codex debug models` lists no models.")
        self._codex_home.mkdir(mode=0o700, parents=True, exist_ok=True)
        catalog_file = self._codex_home / "models.json"
        catalog_file.write_text(json.dumps({"models": [m | _TOOLLESS_MODEL for m in models]}))

        owners = owners_config(self._owners_env)
        if _has_login_in_keyring(owners, self._owners_env):
            raise HostError(
                "its login is in the keyring, where a second home cannot use it. Set"
                ' cli_auth_credentials_store = "file" in its config.toml and log in again.'
            )
        config = {key: owners[key] for key in _CARRIED_OVER if key in owners}
        config |= {**_LOCKDOWN, "model_catalog_json": str(catalog_file)}
        config_file = self._codex_home / "config.toml"
        config_file.touch(mode=0o600)  # A provider's settings may hold its key.
        config_file.write_bytes(msgspec.toml.encode(config))

        # A link, not a copy: a refresh token works once, so both homes must see each new one.
        login = self._codex_home / "auth.json"
        login.unlink(missing_ok=True)
        login.symlink_to(codex_home(self._owners_env) / "auth.json")


def _has_login_in_keyring(config: Json, env: Mapping[str, str]) -> bool:
    """`auto` takes the keyring wherever there is one, as on every Mac, and removes the file."""
    store = config.get("cli_auth_credentials_store")
    if store == "auto":
        is_in_file = sys.platform != "darwin" and (codex_home(env) / "auth.json").is_file()
        return not (is_in_file or own_provider(config))
    return store == "keyring"


def own_provider(config: Json) -> Json:
    """The configured provider, if it is one that does not use Codex's login."""
    providers = as_object(config.get("model_providers"))
    provider = as_object(providers.get(as_text(config.get("model_provider"))))
    return {} if provider.get("requires_openai_auth") else provider


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex")).absolute()


def owners_config(env: Mapping[str, str]) -> Json:
    file = codex_home(env) / "config.toml"
    try:
        config = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except ValueError as error:
        raise SetupError(f"Codex's {file} is not valid TOML: {error}.") from error
    return config | as_object(as_object(config.get("profiles")).get(config.get("profile", "")))


async def offered_tools(drill: Callable[[Json], Awaitable[None]]) -> list[str]:
    """Run a turn against a model that is only a listener on loopback, and name the tools it got."""
    from aiohttp import web

    requests: list[Json] = []

    async def listen(request: web.BaseRequest) -> web.Response:
        if request.method == "POST":
            requests.append(read_object(await request.read()))
        return web.Response(status=400)

    runner = web.ServerRunner(web.Server(listen, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        provider = {"name": "drill", "base_url": f"http://127.0.0.1:{runner.addresses[0][1]}/v1"}
        async with asyncio.timeout(_DRILL_TIME):
            with contextlib.suppress(HostError):
                await drill({"model_provider": "drill", "model_providers.drill": provider})
    finally:
        await runner.cleanup()
    if not any("input" in request for request in requests):
        raise HostError("a trial turn did not reach its model, so its tools could not be checked.")
    return sorted({name for request in requests for name in _tool_names(request)})


def _tool_names(holder: Json) -> Iterator[str]:
    for tool in as_objects(holder.get("tools")):
        yield from _tool_names(tool) if "tools" in tool else [tool.get("name") or tool["type"]]
    for item in as_objects(holder.get("input")):  # Some models get their tools as an input item.
        yield from _tool_names(item)
