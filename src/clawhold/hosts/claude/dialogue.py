"""What is written to Claude Code in a turn, and when."""

import functools
import uuid
from collections.abc import Iterator, Sequence

from clawhold.hosts.claude.output import Output
from clawhold.hosts.claude.requests import HOOKS, Requests
from clawhold.hosts.dialogue import Dialogue
from clawhold.hosts.host import Event, File, FollowUp, HostError, Turn
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json


class ClaudeDialogue(Dialogue):
    """One turn over stream-json. The prompt and each follow-up are a user line with a uuid."""

    def __init__(self, process: Process, turn: Turn, working_mode: str) -> None:
        super().__init__(process, turn)
        prompt_uuid = str(uuid.uuid4())
        self._output = Output(prompt_uuid, turn.role, is_planning=turn.is_planning)
        self._requests = Requests(turn, working_mode)
        # The instructions go through stdin, because an argv is there for every user to read.
        prompt_key = "systemPrompt" if turn.role == "guest" else "appendSystemPrompt"
        initialize: Json = {"subtype": "initialize", prompt_key: turn.instructions}
        if turn.role == "owner":
            initialize["hooks"] = HOOKS
        process.send({"type": "control_request", "request_id": "initialize", "request": initialize})
        process.send(_user_line(prompt_uuid, turn.prompt, turn.files))

    def _translate(self, message: Json) -> Iterator[Event | HostError]:
        return self._output.translate(message)

    def _last_words(self) -> Iterator[Event]:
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
            case {"type": "system", "subtype": "init"} if self._output.gives_receipts:
                self._begin_steering()

    def _steer(self, follow_up: FollowUp) -> None:
        line_uuid = str(uuid.uuid4())
        self._process.send(_user_line(line_uuid, follow_up.prompt, follow_up.files))
        self._output.expect(line_uuid, follow_up.id)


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
