"""Claude Code, one process per turn, over its stream-json interface."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.hosts.asking import Action
from clawhold.hosts.claude import sessions
from clawhold.hosts.claude.actions import READING_TOOLS
from clawhold.hosts.claude.dialogue import ClaudeDialogue
from clawhold.hosts.claude.settings import config_folder, own_settings, read_settings
from clawhold.hosts.host import TOOL_SERVER, Event, HostError, Model, SessionOpenError, Setup, Turn
from clawhold.hosts.listing import Listed, ListsSessions
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost
from clawhold.lenient import Json, as_list, as_object, as_objects, as_text

_OLDEST = "2.1.248"
"""The first version that honours `client_composed`."""
_STREAMING = ("-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
_LOCKDOWN = (
    *("--tools", "", "--setting-sources", ""),
    *("--strict-mcp-config", "--safe-mode", "--disable-slash-commands"),
)
_LOGIN_SETTINGS = (
    *("model", "modelOverrides", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"),
    *("gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID"),
)
_AUTO_ALLOW = "autoAllowBashIfSandboxed"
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


class ClaudeHost(ProgramHost, ListsSessions):
    """Runs each turn in a `claude -p` of its own, which resumes the conversation's session."""

    name = "Claude Code"
    keeps_instructions = streams = mounts_tools = takes_model = compacts = True
    steers = gathers_attachments = is_coding_agent = True
    version_arguments = ("--version",)

    def __init__(self, program: str = "claude") -> None:
        super().__init__([program])

    async def prepare(self, setup: Setup) -> Sequence[str]:
        await super().prepare(setup)
        await self._refuse_if_too_old()
        self._guest_settings = setup.state / "claude-guest-settings.json"
        if setup.guests:
            _, usage = await self.ask_program("--help")
            if lacking := [flag for flag in _LOCKDOWN if flag not in usage]:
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
        return None if is_logged_in else "Run: claude auth login"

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

    def variables(self) -> Sequence[str]:
        return "ANTHROPIC_", "CLAUDE_", "AWS_", "CLOUD_ML_", "GOOGLE_"

    def resume_command(self, session: str) -> Sequence[str]:
        return "claude", "--resume", session

    async def latest_sessions(self, folders: Sequence[Path]) -> Sequence[Listed]:
        return await asyncio.to_thread(sessions.latest_sessions, config_folder(self.env), folders)

    async def folder_of(self, session: str, workdir: Path) -> Path | None:
        return await asyncio.to_thread(sessions.folder_of, config_folder(self.env), session)

    async def _refuse_if_open_at_desk(self, turn: Turn) -> None:
        """Claude Code would let both sides write, and then keep the turns of only one."""
        if turn.role == "guest" or not turn.session or turn.copies_session:
            return
        if await asyncio.to_thread(sessions.is_open, config_folder(self.env), turn.session):
            raise SessionOpenError("The session is open in another Claude Code.")

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        await self._refuse_if_open_at_desk(turn)
        # A background task would start turns of its own, which no stop can see.
        env = {**self.env, **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _LATER_FEATURES}}
        if turn.role == "guest":
            env |= {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
        if turn.slash_text and "@" in turn.prompt:
            # Beside a command, "@/path" would be read in with no regard for the permissions.
            env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        self.follow_program()
        start = await self._settle_start(turn)
        argv = self._argv(turn, start)
        async with Process(argv, cwd=turn.workdir, env=env, role=turn.role) as process:
            dialogue = ClaudeDialogue(process, turn, start.working_mode)
            async with contextlib.aclosing(dialogue.events()) as events:
                async for event in events:
                    yield event
            await process.release()

    async def _settle_start(self, turn: Turn) -> _Start:
        if turn.role == "guest":
            return _Start()
        settings = await asyncio.to_thread(read_settings, turn.workdir, self.env)
        rules = settings.narrowing_rules if settings.would_run else None
        if turn.permissions == "read-only":
            return _Start(folder_rules=rules)
        is_trusted = settings.is_trusted_at_desk
        if settings.would_run and not is_trusted:
            trust = Action("trust", "\n".join(settings.would_run), folder=turn.workdir)
            is_trusted = (await turn.permit(trust)).is_granted
        mode = "acceptEdits" if settings.accepts_edits(trusts_folder=is_trusted) else "default"
        wants_asking = as_object(settings.own.get("sandbox")).get(_AUTO_ALLOW) is False
        sandbox: Json | None = {"enabled": False} if turn.permissions == "full" else None
        if turn.permissions == "edits" and not wants_asking:
            sandbox = await asyncio.to_thread(_unasked_sandbox, turn)
        return _Start(mode, None if is_trusted else rules, sandbox)

    def _argv(self, turn: Turn, start: _Start) -> list[str]:
        argv = [*self.argv, *_STREAMING]
        if turn.session:
            argv.append(f"--resume={turn.session}")
            argv += ["--fork-session"] if turn.copies_session else []
        if turn.model:
            argv.append(f"--model={turn.model}")
        if turn.effort:
            argv.append(f"--effort={turn.effort}")
        if turn.role == "guest":
            return [*argv, *_LOCKDOWN, f"--settings={self._write_guest_settings()}"]
        # `full` also takes this road and allows each request: bypassing is refused to root.
        is_planning = turn.is_planning and turn.permissions != "read-only"
        argv.append(f"--permission-mode={'plan' if is_planning else start.working_mode}")
        argv += ["--permission-prompt-tool=stdio", f"--disallowedTools={_LATER_TOOLS}"]
        # Otherwise a command in plan mode is decided by a model, and not by the owner.
        settings: Json = {"useAutoModeDuringPlan": False}
        if start.folder_rules is not None:
            argv.append("--setting-sources=user")
            settings["permissions"] = start.folder_rules
        if turn.permissions == "read-only":
            argv += [f"--tools={','.join(READING_TOOLS)},AskUserQuestion", "--strict-mcp-config"]
        if is_planning or turn.permissions == "read-only":
            settings["disableSkillShellExecution"] = True  # A command can allow its own shell.
        if start.sandbox:
            settings["sandbox"] = start.sandbox
        argv.append(f"--settings={json.dumps(settings)}")
        folders = {turn.attachments_folder, *(file.path.parent for file in turn.files)}
        argv += [f"--add-dir={folder}" for folder in folders if folder]
        if server := _tool_server(turn):
            # Left to itself, Claude Code has the model search for a tool before it can call it.
            server["alwaysLoad"] = True
            argv.append(f"--mcp-config={json.dumps({'mcpServers': {TOOL_SERVER: server}})}")
            argv.append(f"--allowedTools=mcp__{TOOL_SERVER}")
        return argv

    def _write_guest_settings(self) -> Path:
        """A guest turn loads no settings, so those that choose the model and log in are copied."""
        settings = own_settings(self.env)
        draft = self._guest_settings.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps({k: settings[k] for k in _LOGIN_SETTINGS if k in settings}))
        return draft.replace(self._guest_settings)


def _unasked_sandbox(turn: Turn) -> Json:
    """Lets commands run unasked where the owner has the sandbox on, with the settings kept shut."""
    shut = [
        path
        for path in turn.workdir.glob(".*")
        # Claude Code itself shuts git's hooks and config. Test runners must write their caches.
        if path.name != ".git" and not path.name.endswith("cache") and not path.is_symlink()
        if not turn.policy.rule(Action("change", "", paths=[path]))
    ]
    shut += [folder for folder in turn.private_folders if folder.exists()]
    return {_AUTO_ALLOW: True, "filesystem": {"denyWrite": [str(path) for path in shut]}}


def _as_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _tool_server(turn: Turn) -> Json | None:
    if turn.answer_mcp:
        return {"type": "sdk", "name": TOOL_SERVER}
    return {"command": turn.tools[0], "args": turn.tools[1:]} if turn.tools else None
