"""Codex, one process per turn, over `codex app-server`: the interface that carries approvals."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from clawhold._version import __version__
from clawhold.errors import SetupError
from clawhold.hosts.codex import sandbox, sessions
from clawhold.hosts.codex.dialogue import CodexDialogue
from clawhold.hosts.codex.guests import (
    GuestHome,
    codex_home,
    offered_tools,
    own_provider,
    owners_config,
)
from clawhold.hosts.codex.shell import agents_shell
from clawhold.hosts.codex.trust import trust_config, trusted_configs
from clawhold.hosts.desk import Holder
from clawhold.hosts.host import TOOL_SERVER, Event, HostError, Model, Setup, Turn
from clawhold.hosts.listing import Exchange, Listed, ListsSessions
from clawhold.hosts.own_commands import skill_names, up_to_repository
from clawhold.hosts.policy import EDITING
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost
from clawhold.hosts.reach import home_of
from clawhold.hosts.shell import Shell
from clawhold.lenient import Json, as_object, as_objects, as_text

_TIDIES_UP_WITHIN = 0.25
"""With any MCP server, Codex then idles for two seconds. A turn is saved when its end is told."""
_TOOLS_MAY_WAIT = 30 * 24 * 3600
"""Some of our tools wait for the owner, and end by a limit of their own."""


class CodexHost(ProgramHost, ListsSessions):
    """Runs each turn in a `codex app-server` of its own, which resumes the session's thread."""

    name = "Codex"
    keeps_instructions = streams = mounts_tools = takes_model = compacts = plans = True
    copies_sessions = steers = gathers_attachments = is_coding_agent = has_sandbox = True
    starts_ahead = True
    version_arguments = ("--version",)
    login_command = "codex login"

    def __init__(self, program: str = "codex") -> None:
        super().__init__([program])
        self._trust: dict[Path, Json] = {}
        """By folder, what was settled for its latest turn that could start a task."""

    async def prepare(self, setup: Setup) -> Sequence[str]:
        await super().prepare(setup)
        self._guests = GuestHome(setup.state / "codex-guests", self.env)
        await self._guests.transcripts.prune()
        self._shells = setup.state / "codex-shells"
        shutil.rmtree(self._shells, ignore_errors=True)  # A killed bridge leaves its turn's there.
        if setup.guests:
            try:
                await self._lock_down()
            except (HostError, OSError, ValueError) as error:
                raise SetupError(
                    f"This Codex cannot be locked down for guests: {error}"
                    " Until that is mended, run without --friends and --groups."
                ) from error
        return ()

    async def _lock_down(self) -> None:
        """Codex has no switch for "no tools", so make sure that this version offers none."""
        is_listed, catalog = await self.ask_program("debug", "models")
        if not is_listed:
            raise HostError(f"`codex debug models` failed: {catalog}")
        self._guests.furnish(catalog)

        async def drill(config: Json) -> None:
            home = self._guests.home
            turn = Turn(text="", prompt="Hi", role="guest", workdir=home, permissions="read-only")
            async with contextlib.aclosing(self._run(turn, config)) as events:
                async for _ in events:
                    pass

        if tools := await offered_tools(drill):
            raise HostError(f"it still offers {', '.join(tools)}.")

    async def login_problem(self) -> str | None:
        if provider := own_provider(owners_config(self.env)):
            key = provider.get("env_key")
            return f"Set {key}, which its provider needs." if key and key not in self.env else None
        is_logged_in, _ = await self.ask_program("login", "status")
        return None if is_logged_in else f"Run: {self.login_command}"

    async def models(self) -> Sequence[Model]:
        client = {"name": "clawhold", "version": __version__}
        answer = await self.ask_in_json(
            ["app-server"],
            {"id": "hello", "method": "initialize", "params": {"clientInfo": client}},
            {"method": "initialized"},
            {"id": "models", "method": "model/list", "params": {}},
            answer={"id": "models"},
        )
        return [
            Model(
                as_text(model.get("model")),
                as_text(model.get("displayName")),
                [
                    as_text(level.get("reasoningEffort"))
                    for level in as_objects(model.get("supportedReasoningEfforts"))
                ],
            )
            for model in as_objects(as_object(answer.get("result")).get("data"))
        ]

    def own_commands(self, folder: Path) -> set[str]:
        roots = [codex_home(self.env), home_of(self.env) / ".agents"]
        roots += (each / n for each in up_to_repository(folder) for n in (".codex", ".agents"))
        return skill_names(root / "skills" for root in roots)

    def shell(self, workdir: Path, session: str) -> Shell:
        owners = owners_config(self.env)
        of_folder = trusted_configs(workdir, owners, self._trust.get(workdir, {}))
        return agents_shell(self.argv[0], self.env, [owners, *of_folder])

    def resume_command(self, session: str) -> Sequence[str]:
        """Unless told a sandbox, Codex looks for the last turn's profile, which only we define."""
        return "codex", "--sandbox", "read-only", "resume", session

    async def latest_sessions(self, folders: Sequence[Path]) -> Sequence[Listed]:
        async with self._server_with_no_thread() as server:
            return await sessions.latest_sessions(server, folders)

    async def folder_of(self, session: str, workdir: Path) -> Path | None:
        async with self._server_with_no_thread() as server:
            return await sessions.folder_of(server, session)

    async def latest_anywhere(self, workdir: Path) -> Sequence[Listed]:
        async with self._server_with_no_thread() as server:
            return await sessions.latest_anywhere(server)

    async def last_exchange(self, session: str, workdir: Path) -> Exchange:
        async with self._server_with_no_thread() as server:
            return await sessions.last_exchange(server, session)

    async def holders(self, session: str) -> Sequence[Holder]:
        return await asyncio.to_thread(sessions.holders, codex_home(self.env), session)

    def _server_with_no_thread(self) -> Process:
        return Process([*self.argv, "app-server"], cwd=Path("/"), env=self.env)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        config: Json = {"features.default_mode_request_user_input": turn.role == "owner"}
        config["features.goals"] = False  # A goal goes on after the turn, when Codex is gone.
        config["features.image_generation"] = False  # Its model is told that the owner sees them.
        if turn.tools:
            config[f"mcp_servers.{TOOL_SERVER}"] = {
                "command": turn.tools[0],
                "args": turn.tools[1:],
                "default_tools_approval_mode": "approve",
                "tool_timeout_sec": _TOOLS_MAY_WAIT,
                # Otherwise the model is given only the server's name, and has to search.
                "omit_tools_from": ["deferred"],
            }
        async with contextlib.AsyncExitStack() as stack:
            if turn.role == "guest":
                await stack.enter_async_context(self._guests.transcripts.in_use())
            else:
                owners = owners_config(self.env)
                config |= (trust := await trust_config(turn, owners, codex_home(self.env)))
                if turn.permissions != "read-only":
                    self._trust[turn.workdir] = trust
                config |= await self._confinement(turn, owners, trust, stack)
            events = await stack.enter_async_context(contextlib.aclosing(self._run(turn, config)))
            async for event in events:
                yield event

    async def _confinement(
        self, turn: Turn, owners: Json, trust: Json, stack: contextlib.AsyncExitStack
    ) -> Json:
        """The config of an owner's sandbox. The folders that it names last as long as `stack`."""

        def new_folder(parent: Path | None) -> Path:
            folder = tempfile.TemporaryDirectory("", "clawhold-", parent, True)
            return Path(stack.enter_context(folder))

        self.follow_program()
        scratch = new_folder(None)
        config = await asyncio.to_thread(sandbox.profiles, turn, self.env, self.argv[0], scratch)
        if turn.permissions == "full":
            return config  # It needs a profile only while it plans.
        self._shells.mkdir(mode=0o700, exist_ok=True)
        policy: Json = {}
        for each in (owners, *trusted_configs(turn.workdir, owners, trust)):
            policy |= as_object(each.get("shell_environment_policy"))
        shell = new_folder(self._shells)
        return config | sandbox.environment_config(self.env, policy, shell, turn.permissions)

    async def _run(self, turn: Turn, config: Json) -> AsyncGenerator[Event, None]:
        self.follow_program()
        argv = [*self.argv, "app-server", "-c", "features.unbounded_connection_retries=false"]
        env = self._guests.environment() if turn.role == "guest" else self.env
        litter = [turn.workdir / name for name in sandbox.MOUNT_POINTS]
        async with Process(
            argv, cwd=turn.workdir, env=env, role=turn.role, litter=litter
        ) as process:
            needs_mount_points = turn.role == "owner" and turn.permissions in EDITING
            dialogue = CodexDialogue(process, turn, config)
            try:
                async with contextlib.aclosing(dialogue.events()) as events:
                    async for event in events:
                        # At Codex's first word: they now count as litter, and no thread is open.
                        await turn.until_prepared()
                        if needs_mount_points:
                            sandbox.make_mount_points(turn.workdir)
                            needs_mount_points = False
                        yield event
            except (asyncio.CancelledError, GeneratorExit):
                await dialogue.interrupt()
                raise
            process.grace = 0
            await process.release(_TIDIES_UP_WITHIN)
