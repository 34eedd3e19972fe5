"""How each API words an answer: as one object, and as a stream of events."""

import json
import time
import uuid
from abc import ABC, abstractmethod

from clawhold.lenient import Json


class Format(ABC):
    """The wording of one answer."""

    def __init__(self, model: str) -> None:
        self.id = f"check_{uuid.uuid4().hex}"
        self._model = model

    @abstractmethod
    def whole(self, text: str) -> Json: ...

    @abstractmethod
    def opening(self) -> str: ...

    @abstractmethod
    def piece(self, text: str) -> str: ...

    @abstractmethod
    def closing(self, text: str) -> str:
        """The end of a stream whose pieces add up to `text`."""

    def _event(self, kind: str, **fields: object) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


class ChatCompletion(Format):
    """OpenAI's `/chat/completions`."""

    def whole(self, text: str) -> Json:
        message = {"role": "assistant", "content": text}
        return self._object("chat.completion", "stop", message=message)

    def opening(self) -> str:
        return self._chunk(None, role="assistant", content="")

    def piece(self, text: str) -> str:
        return self._chunk(None, content=text)

    def closing(self, text: str) -> str:
        return f"{self._chunk('stop')}data: [DONE]\n\n"

    def _chunk(self, reason: str | None, **delta: str) -> str:
        return f"data: {json.dumps(self._object('chat.completion.chunk', reason, delta=delta))}\n\n"

    def _object(self, kind: str, reason: str | None, **choice: object) -> Json:
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return {
            "id": self.id,
            "object": kind,
            "created": int(time.time()),
            "model": self._model,
            "choices": [{"index": 0, "finish_reason": reason, **choice}],
            "usage": usage if reason else None,
        }


class Response(Format):
    """OpenAI's `/responses`."""

    _events_sent = 0

    def whole(self, text: str) -> Json:
        return {
            "id": self.id,
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": self._model,
            "output": [self._item("completed", self._part(text))],
            "parallel_tool_calls": False,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 1,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": 1,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": 2,
            },
        }

    def opening(self) -> str:
        begun: Json = self.whole("") | {"status": "in_progress", "output": [], "usage": None}
        return (
            self._step("created", response=begun)
            + self._step("output_item.added", output_index=0, item=self._item("in_progress"))
            + self._text_step("content_part.added", part=self._part(""))
        )

    def piece(self, text: str) -> str:
        return self._text_step("output_text.delta", delta=text, logprobs=[])

    def closing(self, text: str) -> str:
        whole = self.whole(text)
        return (
            self._text_step("output_text.done", text=text, logprobs=[])
            + self._text_step("content_part.done", part=self._part(text))
            + self._step("output_item.done", output_index=0, item=whole["output"][0])
            + self._step("completed", response=whole)
        )

    def _part(self, text: str) -> Json:
        return {"type": "output_text", "text": text, "annotations": []}

    def _item(self, status: str, *parts: Json) -> Json:
        head = {"id": f"msg_{self.id}", "type": "message", "role": "assistant"}
        return {**head, "status": status, "content": parts}

    def _step(self, kind: str, **fields: object) -> str:
        self._events_sent += 1
        return self._event(f"response.{kind}", sequence_number=self._events_sent - 1, **fields)

    def _text_step(self, kind: str, **fields: object) -> str:
        return self._step(kind, item_id=f"msg_{self.id}", output_index=0, content_index=0, **fields)


class Message(Format):
    """Anthropic's `/messages`."""

    def whole(self, text: str) -> Json:
        return {
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def opening(self) -> str:
        begun: Json = self.whole("") | {"content": [], "stop_reason": None}
        block = {"type": "text", "text": ""}
        return self._event("message_start", message=begun) + self._event(
            "content_block_start", index=0, content_block=block
        )

    def piece(self, text: str) -> str:
        delta = {"type": "text_delta", "text": text}
        return self._event("content_block_delta", index=0, delta=delta)

    def closing(self, text: str) -> str:
        delta = {"stop_reason": "end_turn", "stop_sequence": None}
        return (
            self._event("content_block_stop", index=0)
            + self._event("message_delta", delta=delta, usage={"output_tokens": 1})
            + self._event("message_stop")
        )


FORMATS: dict[str, type[Format]] = {
    "chat/completions": ChatCompletion,
    "responses": Response,
    "messages": Message,
}
