"""Claude Code, one process per turn, over its stream-json interface."""

import json
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.hosts.host import (
    TOOL_SERVER,
    Action,
    Answer,
    Cause,
    Choice,
    Event,
    HostError,
    Retrying,
    SessionLostError,
    SessionOpened,
    Setup,
    Turn,
    Working,
)
from clawhold.hosts.mounting import Exchange, mounted
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost, cause_of
from clawhold.hosts.showing import as_diff, as_fields
from clawhold.lenient import Json, as_count, as_object, as_objects, as_text, read_object

_STREAMING = ("-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
_LOCKDOWN = (
    *("--tools", "", "--setting-sources", ""),
    *("--strict-mcp-config", "--safe-mode", "--disable-slash-commands"),
)
_LOGIN_SETTINGS = (
    *("model", "modelOverrides", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"),
    *("gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID"),
)
_READING_TOOLS = ("Read", "Glob", "Grep")
_LATER_TOOLS = "CronCreate,ScheduleWakeup,Monitor"
"""These promise work after the turn, when the process that would do it is gone."""
_NO_SUCH_SESSION = ("No conversation found with session ID", "requires a valid session ID")
_ATTEMPTS_WORTH_WAITING = {Cause.LOGGED_OUT: 1, Cause.USAGE_LIMIT: 4}
"""Left alone, Claude Code retries even a bad login for three minutes."""


class ClaudeHost(ProgramHost):
    name = "Claude Code"
    keeps_instructions = streams = mounts_tools = takes_model = True
    version_arguments = ("--version",)

    def __init__(self, program: str = "claude") -> None:
        super().__init__([program])

    async def prepare(self, setup: Setup) -> Sequence[str]:
        await super().prepare(setup)
        self._guest_settings = setup.state / "claude-guest-settings.json"
        if setup.guests:
            _, usage = await self.ask_program("--help")
            if lacking := [flag for flag in _LOCKDOWN if flag not in usage]:
                raise SetupError(
                    f"This Claude Code cannot be locked down for guests: it has no {lacking[0]}."
                    " Update it, or run without --friends and --groups."
                )
        return ()

    async def login_problem(self) -> str | None:
        is_logged_in, _ = await self.ask_program("auth", "status")
        return None if is_logged_in else "Run: claude auth login"

    def variables(self) -> Sequence[str]:
        return "ANTHROPIC_", "CLAUDE_", "AWS_", "CLOUD_ML_", "GOOGLE_"

    def resume_command(self, session: str) -> Sequence[str]:
        return "claude", "--resume", session

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        # A background task would start turns of its own, which no stop can see.
        env = {**self.env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if turn.role == "guest":
            env |= {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
        async with (
            Process(self._argv(turn), cwd=turn.workdir, env=env, role=turn.role) as process,
            mounted(turn.tools, self.env) as tools,
        ):
            for message in _opening(turn):
                process.send(message)
            async for message in process.messages():
                if message.get("type") == "control_request":
                    process.send(await process.while_alive(_respond(message, turn, tools)))
                    continue
                yield (event := translate(message, turn))
                if isinstance(event, Answer):
                    await process.release()
                    return
            raise await process.failure()

    def _argv(self, turn: Turn) -> list[str]:
        argv = [*self.argv, *_STREAMING]
        if turn.session:
            argv.append(f"--resume={turn.session}")
        if turn.model:
            argv.append(f"--model={turn.model}")
        if turn.role == "guest":
            return [*argv, *_LOCKDOWN, f"--settings={self._write_guest_settings()}"]
        # `full` also takes this road and allows each request: bypassing is refused to root.
        argv += ["--permission-mode=default", "--permission-prompt-tool=stdio"]
        argv.append(f"--disallowedTools={_LATER_TOOLS}")
        if turn.permissions == "read-only":
            argv += [f"--tools={','.join(_READING_TOOLS)},AskUserQuestion", "--strict-mcp-config"]
        elif turn.permissions == "full":
            argv.append('--settings={"sandbox":{"enabled":false}}')
        argv += [f"--add-dir={folder}" for folder in {file.path.parent for file in turn.files}]
        if turn.tools:
            # Left to itself, Claude Code has the model search for a tool before it can call it.
            server = {"type": "sdk", "name": TOOL_SERVER, "alwaysLoad": True}
            argv.append(f"--mcp-config={json.dumps({'mcpServers': {TOOL_SERVER: server}})}")
            argv.append(f"--allowedTools=mcp__{TOOL_SERVER}")
        return argv

    def _write_guest_settings(self) -> Path:
        """A guest turn loads no settings, so those that choose the model and log in are copied."""
        home = Path(self.env.get("HOME") or Path.home())
        source = Path(self.env.get("CLAUDE_CONFIG_DIR") or home / ".claude", "settings.json")
        settings = read_object(source.read_text("utf-8-sig")) if source.is_file() else {}
        draft = self._guest_settings.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps({k: settings[k] for k in _LOGIN_SETTINGS if k in settings}))
        return draft.replace(self._guest_settings)


def _opening(turn: Turn) -> list[Json]:
    # The instructions go through stdin, because an argv is there for every user to read.
    prompt_key = "systemPrompt" if turn.role == "guest" else "appendSystemPrompt"
    initialize = {"subtype": "initialize", prompt_key: turn.instructions}
    content: list[Json] = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": file.image_type, "data": file.as_base64()},
        }
        for file in turn.files
        if file.image_type
    ]
    content.append({"type": "text", "text": turn.prompt})
    return [
        {"type": "control_request", "request_id": "initialize", "request": initialize},
        # Without `client_composed`, "/clear" would run and "@/path" would be inlined.
        {"type": "user", "message": {"role": "user", "content": content}, "client_composed": True},
    ]


def translate(message: Json, turn: Turn) -> Event:
    """Turn one line of output into an event, or raise the failure that it reports."""
    match message:
        case {"type": "system", "subtype": "init", "session_id": str(session)}:
            if turn.role == "guest" and message.get("tools"):
                raise HostError("It offered tools to a guest, so the turn was ended.")
            return SessionOpened(session, as_text(message.get("model")))
        case {"type": "system", "subtype": "api_retry"}:
            error = f"{message.get('error')} (HTTP {message.get('error_status')})"
            attempt = as_count(message.get("attempt"))
            if attempt > _ATTEMPTS_WORTH_WAITING.get(cause_of(error), attempt):
                raise HostError(error, cause_of(error))
            return Retrying()
        case {"type": "assistant", "message": {"content": [*_, {"type": "tool_use"} as call]}}:
            given = as_object(call.get("input"))
            subject = as_text(given.get("description") or given.get("file_path"))
            return Working(f"{call.get('name')}: {subject}".removesuffix(": "))
        case {"type": "result", "is_error": True}:  # Its `subtype` may still be "success".
            error = as_text(message.get("result")) or " ".join(map(str, message.get("errors", [])))
            if any(sign in error for sign in _NO_SUCH_SESSION):
                raise SessionLostError(error)
            raise HostError(error, cause_of(f"{message.get('api_error_status')} {error}"))
        case {"type": "result"}:
            return Answer(as_text(message.get("result")))
    return Working()


async def _respond(message: Json, turn: Turn, tools: Exchange) -> Json:
    request = as_object(message.get("request"))
    response: Json = {"subtype": "error", "error": "This client does not support that request."}
    if request.get("subtype") == "can_use_tool":
        given = as_object(request.get("input"))
        allowed = await _permit(as_text(request.get("tool_name")), given, turn)
        verdict: Json = {"behavior": "allow", "updatedInput": allowed}
        if allowed is None:
            verdict = {"behavior": "deny", "message": "The owner did not allow this."}
        response = {"subtype": "success", "response": verdict}
    elif request.get("subtype") == "mcp_message":
        answer = await tools(as_object(request.get("message")))
        response = {"subtype": "success", "response": {"mcp_response": answer}}
    return {
        "type": "control_response",
        "response": {**response, "request_id": message["request_id"]},
    }


async def _permit(tool: str, given: Json, turn: Turn) -> Json | None:
    """Return the input that the tool may run with, or None to deny it."""
    if tool == "AskUserQuestion":
        answers = {}
        for asked in as_objects(given.get("questions")):
            question = as_text(asked.get("question"))
            options = [(o["label"], o.get("description", "")) for o in asked["options"]]
            chosen = await turn.owner.choose(
                Choice(question, options, bool(asked.get("multiSelect")))
            )
            if not chosen:
                return None
            answers[question] = ", ".join(chosen)
        return {**given, "answers": answers}
    if turn.permissions == "ask":
        return given if await turn.owner.approve(describe(tool, given)) else None
    return given if turn.permissions == "full" or tool in _READING_TOOLS else None


def describe(tool: str, given: Json) -> Action:
    match tool, given:
        case "Bash", {"command": str(command)}:
            unconfined = "\n# outside the sandbox" if given.get("dangerouslyDisableSandbox") else ""
            return Action("run", command + unconfined)
        case "Write", {"file_path": str(path), "content": str(content)}:
            return Action("change", as_diff(f"{path} (the whole file)", "", content))
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            where = f"{path} (every occurrence)" if given.get("replace_all") else path
            return Action("change", as_diff(where, old, new))
    return Action("use", as_fields(tool, given))
