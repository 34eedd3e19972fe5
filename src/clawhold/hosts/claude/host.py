"""Claude Code, one process per turn, over its stream-json interface."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.hosts.claude import guests, sessions
from clawhold.hosts.claude.actions import READING_TOOLS
from clawhold.hosts.claude.dialogue import ClaudeDialogue
from clawhold.hosts.claude.requests import Requests
from clawhold.hosts.claude.sandbox import (
    folder_with_rg,
    missing_programs,
    past_links,
    sandbox_settings,
)
from clawhold.hosts.claude.settings import config_folder, left_out, read_settings
from clawhold.hosts.claude.shell import agents_shell
from clawhold.hosts.desk import Holder
from clawhold.hosts.host import TOOL_SERVER, Event, HostError, Model, SessionOpenError, Setup, Turn
from clawhold.hosts.listing import Exchange, Listed, ListsSessions
from clawhold.hosts.own_commands import command_names, skill_names, up_to_repository
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost
from clawhold.hosts.reach import readable_paths
from clawhold.hosts.shell import Shell
from clawhold.lenient import Json, as_list, as_object, as_objects, as_text

_OLDEST = "2.1.248"
"""The first version that honours `client_composed`."""
_STREAMING = ("-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
_LATER_TOOLS = "CronCreate,ScheduleWakeup,Monitor,Workflow"
"""These promise work after the turn, when the process that would do it is gone."""
_LATER_FEATURES = ("BACKGROUND_TASKS", "CRON", "WORKFLOWS")
"""Without its tools alone, the model would still be told of skills that need them."""


@dataclass(frozen=True)
class _Start:
    """How far a turn follows the settings of the owner and the folder."""

    working_mode: str = "default"
    """Claude Code's permission mode when it is not planning."""
    folder_rules: Json | None = None
    """If given, the folder's settings are left out, all but these rules."""
    sandbox: Json | None = None
    readable: Sequence[Path] = ()
    """What may be read unasked, beside the system."""
    ask_rules: Sequence[str] = ()


class ClaudeHost(ProgramHost, ListsSessions):
    """Runs each turn in a `claude -p` of its own, which resumes the conversation's session."""

    name = "Claude Code"
    keeps_instructions = streams = mounts_tools = takes_model = compacts = plans = True
    starts_ahead = copies_sessions = steers = gathers_attachments = is_coding_agent = (
        has_sandbox
    ) = True
    version_arguments = ("--version",)
    login_command = "claude auth login"

    def __init__(self, program: str = "claude") -> None:
        super().__init__([program])
        self._variables: dict[Path, dict[str, str]] = {}
        """By folder, those of the settings that its latest turn was allowed to follow."""

    async def prepare(self, setup: Setup) -> Sequence[str]:
        await super().prepare(setup)
        await self._refuse_if_too_old()
        self._guests_folder = setup.state / "claude-guests"
        if setup.guests:
            _, usage = await self.ask_program("--help")
            if lacking := [flag for flag in guests.LOCKDOWN if flag not in usage]:
                raise SetupError(
                    f"This Claude Code cannot be locked down for guests: it has no {lacking[0]}."
                    " Update it, or run without --friends and --groups."
                )
        return ()

    async def _refuse_if_too_old(self) -> None:
        try:
            _, said = await self.ask_program(*self.version_arguments)
        except HostError:
            return  # The first turn tells the owner what is wrong with this program.
        found = re.search(r"^\d+\.\d+\.\d+", said, re.MULTILINE)
        if found and _as_numbers(found[0]) < _as_numbers(_OLDEST):
            raise SetupError(
                f"Claude Code {found[0]} is too old: it would run chat text as its own commands."
                f" clawhold needs {_OLDEST} or later. Run: claude update"
            )

    async def login_problem(self) -> str | None:
        is_logged_in, _ = await self.ask_program("auth", "status")
        return None if is_logged_in else f"Run: {self.login_command}"

    def missing_for_sandbox(self) -> Sequence[str]:
        return missing_programs(self.env)

    async def models(self) -> Sequence[Model]:
        # No hook or server of the owner's should start for a list.
        arguments = [*_STREAMING, "--strict-mcp-config", '--settings={"disableAllHooks":true}']
        hello = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
        answer = await self.ask_in_json(arguments, hello, answer={"type": "control_response"})
        offer = as_object(as_object(answer.get("response")).get("response"))
        return [
            Model(
                as_text(model.get("value")),
                as_text(model.get("displayName")),
                [as_text(level) for level in as_list(model.get("supportedEffortLevels"))],
            )
            for model in as_objects(offer.get("models"))
            if model.get("value") != "default"
        ]

    def own_commands(self, folder: Path) -> set[str]:
        roots = [config_folder(self.env), *(each / ".claude" for each in up_to_repository(folder))]
        commands = command_names(root / "commands" for root in roots)
        return commands | skill_names(root / "skills" for root in roots)

    def variables(self) -> Sequence[str]:
        return "ANTHROPIC_", "CLAUDE_", "AWS_", "CLOUD_ML_", "GOOGLE_"

    def shell(self, workdir: Path, session: str) -> Shell:
        return agents_shell(self.argv[0], self.env, self._variables.get(workdir, {}), session)

    def resume_command(self, session: str) -> Sequence[str]:
        return "claude", "--resume", session

    async def latest_sessions(self, folders: Sequence[Path]) -> Sequence[Listed]:
        return await asyncio.to_thread(sessions.latest_sessions, config_folder(self.env), folders)

    async def folder_of(self, session: str, workdir: Path) -> Path | None:
        return await asyncio.to_thread(sessions.folder_of, config_folder(self.env), session)

    async def latest_anywhere(self, workdir: Path) -> Sequence[Listed]:
        return await asyncio.to_thread(sessions.latest_anywhere, config_folder(self.env))

    async def last_exchange(self, session: str, workdir: Path) -> Exchange:
        return await asyncio.to_thread(sessions.last_exchange, config_folder(self.env), session)

    async def holders(self, session: str) -> Sequence[Holder]:
        return await asyncio.to_thread(sessions.holders, config_folder(self.env), session)

    async def _refuse_if_open_at_desk(self, turn: Turn) -> None:
        """Claude Code would let both sides write, and then keep the turns of only one."""
        if turn.role == "guest" or not turn.session or turn.copies_session:
            return
        if await self.holders(turn.session):
            raise SessionOpenError("The session is open in another Claude Code.")

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        await self._refuse_if_open_at_desk(turn)
        self.follow_program()
        with folder_with_rg(self.argv[0], self.env) as with_rg:
            async with contextlib.aclosing(self._run(turn, with_rg)) as events:
                async for event in events:
                    yield event

    async def _run(self, turn: Turn, with_rg: Sequence[Path]) -> AsyncGenerator[Event, None]:
        # A background task would start turns of its own, which no stop can see.
        env = {**self.env, **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _LATER_FEATURES}}
        if turn.slash_text and "@" in turn.prompt:
            # Beside a command, "@/path" would be read in with no regard for the permissions.
            env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        argv, start = self._argv(turn), _Start()
        if turn.role == "guest":
            arguments, env = guests.furnish(self._guests_folder, env)
        else:
            start = await self._settle_start(turn, with_rg)
            arguments = _owners_arguments(turn, start)
            env |= past_links(env, with_rg) if start.sandbox and turn.permissions != "full" else {}
        requests = Requests(turn, start.working_mode, start.readable, start.ask_rules)
        async with Process(argv + arguments, cwd=turn.workdir, env=env, role=turn.role) as process:
            dialogue = ClaudeDialogue(process, turn, requests)
            async with contextlib.aclosing(dialogue.events()) as events:
                async for event in events:
                    yield event
            await process.release()

    async def _settle_start(self, turn: Turn, with_rg: Sequence[Path]) -> _Start:
        env, program = self.env, self.argv[0]
        settings = await asyncio.to_thread(read_settings, turn.workdir, env)
        findings = [*settings.links, *settings.would_run]
        rules = settings.narrowing_rules if findings else None
        readable = await asyncio.to_thread(readable_paths, turn, env, program)
        if turn.permissions == "read-only":
            return _Start(folder_rules=rules, readable=readable)
        is_trusted = settings.is_trusted_at_desk
        if settings.needs_trust:
            shown = settings.links if is_trusted else findings
            request = await asyncio.to_thread(settings.project.request, shown)
            is_trusted = (await turn.permit(request)).is_granted
        mode = "acceptEdits" if settings.accepts_edits(trusts_folder=is_trusted) else "default"
        self._variables[turn.workdir] = settings.variables(trusts_folder=is_trusted)
        readable += with_rg
        sandbox = await asyncio.to_thread(sandbox_settings, turn, settings, env, readable)
        return _Start(mode, None if is_trusted else rules, sandbox, readable, settings.ask_rules)

    def _argv(self, turn: Turn) -> list[str]:
        argv = [*self.argv, *_STREAMING]
        if turn.session:
            argv.append(f"--resume={turn.session}")
            argv += ["--fork-session"] if turn.copies_session else []
        if turn.model:
            argv.append(f"--model={turn.model}")
        if turn.effort:
            argv.append(f"--effort={turn.effort}")
        return argv


def _owners_arguments(turn: Turn, start: _Start) -> list[str]:
    # `full` also takes this road and allows each request: bypassing is refused to root.
    is_planning = turn.is_planning and turn.permissions != "read-only"
    argv = [f"--permission-mode={'plan' if is_planning else start.working_mode}"]
    argv += ["--permission-prompt-tool=stdio", f"--disallowedTools={_LATER_TOOLS}"]
    # Otherwise a command in plan mode is decided by a model, and not by the owner.
    settings: Json = {"useAutoModeDuringPlan": False}
    if turn.permissions != "full":
        settings["claudeMdExcludes"] = [f"**/{name}/**" for name in left_out(turn.workdir)]
    if start.folder_rules is not None:
        argv.append("--setting-sources=user")
        settings["permissions"] = start.folder_rules
    if turn.permissions == "read-only":
        argv += [f"--tools={','.join(READING_TOOLS)},AskUserQuestion", "--strict-mcp-config"]
    if is_planning or turn.permissions == "read-only":
        settings["disableSkillShellExecution"] = True  # A command can allow its own shell.
    if start.sandbox:
        settings["sandbox"] = start.sandbox
        if turn.permissions != "full":
            # Or an unasked command could link a CLAUDE.md to a secret, and have that read in.
            block = {"blockReadsOutsideWorkingDirectories": True}
            settings["permissions"] = settings.get("permissions", {}) | block
    argv.append(f"--settings={json.dumps(settings)}")
    folders = {turn.attachments_folder, *(file.path.parent for file in turn.files)}
    argv += [f"--add-dir={folder}" for folder in folders if folder]
    if server := _tool_server(turn):
        # Left to itself, Claude Code has the model search for a tool before it can call it.
        server["alwaysLoad"] = True
        argv.append(f"--mcp-config={json.dumps({'mcpServers': {TOOL_SERVER: server}})}")
        argv.append(f"--allowedTools=mcp__{TOOL_SERVER}")
    return argv


def _as_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _tool_server(turn: Turn) -> Json | None:
    if turn.answer_mcp:
        return {"type": "sdk", "name": TOOL_SERVER}
    return {"command": turn.tools[0], "args": turn.tools[1:]} if turn.tools else None
