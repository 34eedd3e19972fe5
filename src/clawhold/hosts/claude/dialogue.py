"""What is written to Claude Code in a turn, and when."""

import functools
import uuid
from collections.abc import Iterator, Sequence

from clawhold.hosts.claude.output import Output, folder_named_in
from clawhold.hosts.claude.requests import HOOKS, Requests
from clawhold.hosts.claude.sandbox import STATE_REQUEST, holds_every_command
from clawhold.hosts.claude.usage import CONTEXT_REQUEST
from clawhold.hosts.dialogue import Dialogue
from clawhold.hosts.host import Event, File, FolderChanged, FollowUp, HostError, Turn
from clawhold.hosts.policy import real_path
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json, as_object, as_objects


class ClaudeDialogue(Dialogue):
    """One turn over stream-json. The prompt and each follow-up are a user line with a uuid."""

    def __init__(self, process: Process, turn: Turn, requests: Requests) -> None:
        super().__init__(process, turn)
        self._prompt_uuid = str(uuid.uuid4())
        self._output = Output(
            self._prompt_uuid, turn.role, is_planning=turn.is_planning, compacts=turn.compacts
        )
        self._requests = requests
        self._folder = real_path(turn.workdir)
        # The instructions go through stdin, because an argv is there for every user to read.
        prompt_key = "systemPrompt" if turn.role == "guest" else "appendSystemPrompt"
        initialize: Json = {"subtype": "initialize", prompt_key: turn.instructions}
        if turn.role == "owner":
            initialize["hooks"] = HOOKS
        process.send({"type": "control_request", "request_id": "initialize", "request": initialize})
        if turn.permissions == "auto":
            process.send(STATE_REQUEST)
        if turn.compacts:
            process.send(_command_line(self._prompt_uuid, "/compact", []))
        elif not turn.slash_text:  # That waits for the list of commands.
            self._send_prompt(_user_line(self._prompt_uuid, turn.prompt, turn.files))

    def _translate(self, message: Json) -> Iterator[Event | HostError]:
        yield from self._output.translate(message)
        if (folder := folder_named_in(message)) and real_path(folder) != self._folder:
            self._folder = real_path(folder)
            yield FolderChanged(self._folder)

    def _unsent_text(self) -> Iterator[Event]:
        return self._output.release("answer")

    def _react(self, message: Json) -> None:
        match message:
            case {"type": "control_request", "request_id": str(request_id)}:
                respond = functools.partial(
                    self._requests.respond, message, is_planning=self._output.is_planning
                )
                self._answer(request_id, respond)
            case {"type": "control_cancel_request", "request_id": str(request_id)}:
                self._withdraw(request_id)
            case {"response": {"request_id": "initialize"} as answer} if self._turn.slash_text:
                self._send_slash_text(as_objects(as_object(answer.get("response")).get("commands")))
            case {"response": {"request_id": "sandbox", "response": dict(state)}}:
                self._requests.is_confined = holds_every_command(state)
            case {"type": "system", "subtype": "init"}:
                if self._turn.measures_context:
                    self._process.send(CONTEXT_REQUEST)
                if self._output.gives_receipts and not self._turn.compacts:
                    self._begin_steering()

    def _send_slash_text(self, commands: list[Json]) -> None:
        turn = self._turn
        line = _user_line(self._prompt_uuid, turn.prompt, turn.files)
        named = [command for command in commands if command.get("name") == turn.slash_name]
        if named and not any(command.get("builtin") for command in named):
            line = _command_line(self._prompt_uuid, turn.slash_command, line["message"]["content"])
        self._send_prompt(line)

    def _send_prompt(self, line: Json) -> None:
        async def send() -> None:
            await self._turn.until_prepared()
            self._process.send(line)

        self._start(self._prompt_uuid, send())

    def _steer(self, follow_up: FollowUp) -> None:
        line_uuid = str(uuid.uuid4())
        self._process.send(_user_line(line_uuid, follow_up.prompt, follow_up.files))
        self._output.expect(line_uuid, follow_up.id)
        self._start(line_uuid, self._cancel_if_recalled(follow_up, line_uuid))

    async def _cancel_if_recalled(self, follow_up: FollowUp, line_uuid: str) -> None:
        await follow_up.recalled.wait()
        request = {"subtype": "cancel_async_message", "message_uuid": line_uuid}
        self._process.send({"type": "control_request", "request_id": line_uuid, "request": request})


def _command_line(line_uuid: str, command: str, before: list[Json]) -> Json:
    """Claude Code runs a line's last block as a command, and shows the model the others."""
    message = {"role": "user", "content": [*before, {"type": "text", "text": command}]}
    return {"type": "user", "message": message, "uuid": line_uuid}


def _user_line(line_uuid: str, prompt: str, files: Sequence[File]) -> Json:
    content: list[Json] = [
        {
            "type": "image",
            "source": {
                "type": "base64",
                "media_type": file.image_type,
                "data": file.path.read_bytes(),
            },
        }
        for file in files
        if file.image_type
    ]
    content.append({"type": "text", "text": prompt})
    message = {"role": "user", "content": content}
    # Without `client_composed`, "/clear" would run and "@/path" would be inlined.
    return {"type": "user", "message": message, "uuid": line_uuid, "client_composed": True}
