"""Looking for what would keep an agent from working, and saying how to mend each thing."""

import asyncio
import shlex
import stat
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import aiohttp

from clawhold import localsocket
from clawhold.bridge.speech.models import folder_of, holds_model, is_whisper_installed
from clawhold.bridge.turn.own_files import (
    UnreadableError,
    is_persona_private,
    own_files,
    read_start,
)
from clawhold.commands.phrasebook import Phrasebook
from clawhold.daemon.agent import Agent, checked
from clawhold.daemon.config import Config, load_config
from clawhold.daemon.drill import ORDINARY, survivors_of_a_stop
from clawhold.daemon.installed import code_digest
from clawhold.daemon.safety import refuse_unsafe
from clawhold.daemon.service import Manager, manager
from clawhold.daemon.supervision import read_variables, service_name
from clawhold.errors import (
    ClawholdError,
    RefusedError,
    SetupError,
    SupersededError,
    UnreachableError,
)
from clawhold.hosts.host import Setup
from clawhold.link.account import REVOKED
from clawhold.link.network import describe, open_session, proxy_for
from clawhold.link.rest import Rest
from clawhold.protocol.directory import unwrap
from clawhold.protocol.identity import Identity

_HOST_ANSWERS_WITHIN = 30


class Finding(NamedTuple):
    """One line of the doctor's report."""

    level: Literal["ok", "warning", "problem"]
    text: str


class Doctor:
    """Checks one agent's setup, from its config to its connection."""

    def __init__(self, agent: Agent, flags: Mapping[str, Any]) -> None:
        self._agent = agent
        self._home = agent.home
        self._flags = flags
        self._config: Config | None = None
        self._identity: Identity | None = None
        names = (service_name(agent.name, everyone=everyone) for everyone in (False, True))
        managers = (manager(name, agent.home.agents) for name in names)
        self._services: list[Manager] = [each for each in managers if each.file.exists()]
        """Those that are installed and run this agent."""

    async def examine(self) -> AsyncIterator[tuple[str, Finding]]:
        """Yield each subject with what was found. One that depends on a failed one is left out."""
        checks = {
            "config": self._check_config,
            "persona": self._check_persona,
            "files": self._check_files,
            "pairing": self._check_pairing,
            "server": self._check_server,
            "holder": self._check_holder,
            "service": self._check_service,
            "host": self._check_host,
            "voice": self._check_voice,
            "stop drill": self._check_stop,
        }
        for subject, check in checks.items():
            try:
                async for finding in check():
                    yield subject, finding
            except ClawholdError as error:
                yield subject, Finding("problem", str(error))

    async def _check_config(self) -> AsyncIterator[Finding]:
        config = load_config(self._home, self._flags)
        workdir = checked(config).workdir
        self._config = config
        files = [str(file) for file in self._home.configs if file.exists()]
        source = ", ".join(files) or f"defaults (there is no {self._home.configs[0]})"
        yield Finding("ok", f"{source}; workdir {workdir}")

    async def _check_persona(self) -> AsyncIterator[Finding]:
        if not self._config:
            return
        persona, notes = own_files(self._config.workdir)
        for file in (persona, *notes):
            try:
                read_start(file, self._config.workdir)
            except UnreadableError as error:
                yield Finding("problem", f"{file} {error}")
        if self._config.has_guests and is_persona_private(self._config.workdir):
            problem = f"Guests get no persona: {persona} is a link to a private file."
            yield Finding("problem", f"{problem} Replace it with a copy.")

    async def _check_files(self) -> AsyncIterator[Finding]:
        folder = self._home.folder
        wanted = {folder: 0o700} | dict.fromkeys(folder.glob("state.db*"), 0o600)
        wanted |= {service.env_file: 0o600 for service in self._services}
        exposed = [p for p in wanted if p.exists() and stat.S_IMODE(p.stat().st_mode) & 0o077]
        for path in exposed:
            fix = f"chmod {wanted[path]:o} {shlex.quote(str(path))}"
            yield Finding("problem", f"Other users have access to {path}. Run: {fix}")
        if folder.exists() and not exposed:
            yield Finding("ok", f"{folder} is private")

    async def _check_pairing(self) -> AsyncIterator[Finding]:
        with self._agent.stored() as store:
            identity = store.identity.value if store else None
        if not identity:
            raise SetupError(f"Not paired. Run: clawhold pair CODE{self._home.flag}")
        if not identity.has_tokens:
            raise SetupError(REVOKED + self._home.flag)
        if identity.is_superseded:
            raise SupersededError(self._home.flag)
        self._identity = identity
        issued, expires = identity.token_lifetime()
        age = f"the token is {Phrasebook().duration(max(0, time.time() - issued))} old"
        if expires < time.time():
            yield Finding("warning", f"{age} and has expired. `clawhold run` will try to renew it.")
        else:
            yield Finding("ok", f"paired; {age}")

    async def _check_server(self) -> AsyncIterator[Finding]:
        """Neither a handshake nor a refresh: either would disturb a running bridge."""
        if not (identity := self._identity):
            return
        proxy = proxy_for(identity.server)
        route = f"through the proxy {proxy.host}:{proxy.port}" if proxy else "with no proxy"
        async with open_session(identity.server) as session:
            try:
                rest = Rest(session, identity.server, identity.install_id)
                me = await rest.call("/v1/users/me", token=identity.access_token)
                if not unwrap(me, "user").get("id"):
                    raise UnreachableError(f"{identity.server} does not answer as ClawChat does.")
            except RefusedError:
                if identity.token_lifetime()[1] > time.time():
                    fix = "If `clawhold run` cannot renew it, pair again with --repair."
                    raise SetupError(f"The server does not accept the token. {fix}") from None
            try:
                async with asyncio.timeout(10), session.ws_connect(identity.socket_url):
                    pass
            except (aiohttp.ClientError, OSError) as error:
                raise UnreachableError(
                    f"Cannot open the socket {identity.socket_url} {route} ({describe(error)})."
                    " Check that the network lets WebSockets through."
                ) from error
        yield Finding("ok", f"{identity.server} and its socket answer, {route}")

    async def _check_holder(self) -> AsyncIterator[Finding]:
        status = await self._agent.status()
        if status["connected"]:
            yield Finding("ok", "a bridge is running and connected; a second one would be refused")
        elif status["running"]:
            fix = "Its log says why. If the server answers, another program may hold this agent."
            yield Finding("problem", f"A bridge is running but is not connected. {fix}")
        elif self._home.folder.exists():
            with self._home.held(make_private=False):
                yield Finding("ok", "no bridge is running")
        if status["running"] and not await self._runs_installed_code():
            commands = [shlex.join(service.restart_command()) for service in self._services]
            fix = f"Restart it: {commands[0]}" if commands else "End it, and start it again."
            yield Finding("warning", f"The bridge runs old code, not what is installed here. {fix}")

    async def _runs_installed_code(self) -> bool:
        answer = await localsocket.request(self._home.control, {"order": "code"})
        return bool(answer["digest"] == code_digest())

    async def _check_service(self) -> AsyncIterator[Finding]:
        for service in self._services:
            read_variables(service.env_file)
            yield Finding("ok", str(service.file))

    async def _check_host(self) -> AsyncIterator[Finding]:
        if not (config := self._config):
            return
        refuse_unsafe(host := config.make_host(), config)
        try:
            with tempfile.TemporaryDirectory() as scratch:
                setup = Setup(config.workdir, Path(scratch), config.has_guests, config.permissions)
                warnings = await host.prepare(setup)
            async with asyncio.timeout(_HOST_ANSWERS_WITHIN):
                version = await host.version()
                yield Finding("ok", f"{host.argv[0]} {version}".strip())
                if fix := await host.login_problem():
                    yield Finding("problem", f"{host.name} is not logged in. {fix}")
        except TimeoutError:
            raise SetupError(f"{host.argv[0]} does not answer. Try it by hand.") from None
        for warning in warnings:
            yield Finding("warning", warning)

    async def _check_voice(self) -> AsyncIterator[Finding]:
        if not self._config:
            return
        config = checked(self._config)
        if config.transcribe:
            yield Finding("ok", config.transcribe[0])
        elif not is_whisper_installed():
            fix = "Install clawhold with its extra [voice], or set transcribe."
            yield Finding("problem" if config.voice_model else "ok", f"off. {fix}")
        elif not (model := config.voice_model):
            yield Finding("ok", "faster-whisper, with a model for the owner's language")
        else:
            state = "is here" if holds_model(folder_of(model)) else "is fetched when first needed"
            yield Finding("ok", f"faster-whisper; the model {model} {state}")

    async def _check_stop(self) -> AsyncIterator[Finding]:
        survivors = await survivors_of_a_stop()
        for kind in survivors:
            fix = "Run clawhold on Linux with /proc mounted, where nothing gets away."
            yield Finding("problem" if kind in ORDINARY else "warning", f"{kind} survived. {fix}")
        if not survivors:
            yield Finding("ok", "a tool and its three children, two of them escaped, were ended")
