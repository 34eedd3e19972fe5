"""One ACP prompt as it runs: the agent's updates become events, and its requests questions."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from clawhold.hosts.acp.actions import describe, lacks_folder, merged, unwrapped
from clawhold.hosts.acp.connection import Connection
from clawhold.hosts.acp.offer import usage_of
from clawhold.hosts.acp.watch import Watch
from clawhold.hosts.asking import REFUSED, Decision
from clawhold.hosts.host import (
    Answer,
    Event,
    HostError,
    Said,
    ToolEnded,
    ToolStarted,
    Turn,
    Working,
)
from clawhold.hosts.planning import permit_while_planning
from clawhold.lenient import Json, as_object, as_objects, as_text

_ENDED = ("completed", "failed")
_ABOUT_A_CALL = ("tool_call", "tool_call_update")
_NAMES_FOLDER_WITHIN = 1
_STOPS_WITHIN = 1
"""Seconds for an agent to end a cancelled prompt and save its session, before it is killed."""
_UNFINISHED = {
    "max_tokens": "It stopped at its token limit before it was done. Ask it to continue.",
    "max_turn_requests": "It stopped at its step limit before it was done. Ask it to continue.",
    "refusal": "It ended the turn with: refusal",
    "cancelled": "It ended the turn with: cancelled",
}


class RunningPrompt:
    """What is known of one turn so far: its unsent text, its tool calls and its open questions."""

    def __init__(self, turn: Turn, session: str, watch: Watch) -> None:
        self.refusals: list[tuple[str, Decision]] = []
        """Those that have more to say than "no", each with the title of its tool call."""
        self.is_over = False
        self._turn = turn
        self._session = session
        self._watch = watch
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._text: list[str] = []
        """Held until what follows shows whether it is commentary or the answer."""
        self._message_id: str | None = None
        self._calls: dict[str, Json] = {}
        self._calls_changed = asyncio.Event()
        self._open_calls: set[str] = set()
        self._questions: dict[asyncio.Task[Json], str] = {}
        """Each open question, with the id of the tool call that it is about."""
        self._in_order = asyncio.Lock()

    @property
    def has_feedback(self) -> bool:
        return any(decision.feedback for _, decision in self.refusals)

    async def events(
        self, connection: Connection, blocks: list[Json]
    ) -> AsyncGenerator[Event, None]:
        """Send the prompt, and yield what happens until its response."""
        response = connection.request(
            "session/prompt", {"sessionId": self._session, "prompt": blocks}
        )
        response.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            while event := await self._events.get():
                await self._watch.settle()
                yield event
                self._events.task_done()
            await self._watch.settle()
        finally:
            self.is_over = True
            self._watch.close()
            tasks = [response, *self._questions]
            for question in self._questions:
                question.cancel()
            try:
                # A halted agent is not woken for this: it would go on with its unasked work.
                if not (response.done() or self._watch.has_halted):
                    connection.send(method="session/cancel", params={"sessionId": self._session})
                    await asyncio.wait([response], timeout=_STOPS_WITHIN)
            finally:
                response.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        text = self._take_text()
        failure = response.exception()
        if not failure and (why := _UNFINISHED.get(as_text(response.result().get("stopReason")))):
            failure = HostError(why)
        if not failure:
            yield Answer(text)
            return
        if text:
            yield Said(text, "answer")
        raise failure

    def hear(self, session: str, update: Json) -> None:
        """Take an update. One from another session, a sub-agent's, is only a sign of life."""
        if (kind := update.get("sessionUpdate")) in _ABOUT_A_CALL:
            self._watch.hear(self._merge(update), self._wake)
        match kind if session == self._session else None:
            case "agent_message_chunk":
                message_id = as_text(update.get("messageId"))
                if self._text and message_id and self._message_id not in (None, message_id):
                    self._text.append("\n\n")
                self._message_id = message_id or self._message_id
                self._text.append(_text_of(update.get("content")))
                self._wake()
            case "tool_call" | "tool_call_update":
                self._hear_of_call(update)
            case "usage_update":
                self._events.put_nowait(usage_of(update))
            case _:
                self._wake()

    def _wake(self) -> None:
        self._events.put_nowait(Working())

    def ask(self, request: Json, *, is_planning: bool) -> asyncio.Task[Json]:
        """Take a permission request. The task gives its outcome, unless it is cancelled."""
        call = self._merge(unwrapped(as_object(request.get("toolCall"))))
        options = as_objects(request.get("options"))
        question = asyncio.create_task(self._decide(call, options, is_planning))
        self._questions[question] = call["toolCallId"]
        question.add_done_callback(self._questions.pop)
        self._watch.note_request(call, question)
        return question

    async def _decide(self, call: Json, options: list[Json], is_planning: bool) -> Json:
        turn = self._turn
        self._say_commentary()
        async with self._in_order:
            action = await asyncio.to_thread(describe, await self._with_folder(call), turn.workdir)
        await self._events.join()  # What the agent said before it asked goes out first.
        decision = await (
            permit_while_planning(turn, action) if is_planning else turn.permit(action)
        )
        if not decision.is_granted and decision != REFUSED:
            self.refusals.append((as_text(call.get("title")), decision))
        # Never "always": the agent would remember that past /new, and for more than this action.
        wanted = "allow_once" if decision.is_granted else "reject_once"
        for option in options:
            if option.get("kind") == wanted and "optionId" in option:
                return {"outcome": "selected", "optionId": option["optionId"]}
        return {"outcome": "cancelled"}

    async def _with_folder(self, call: Json) -> Json:
        """OpenCode's request may overtake the update that names a command's folder."""
        call_id = call["toolCallId"]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_NAMES_FOLDER_WITHIN):
                while lacks_folder(call := merged(self._calls.get(call_id, {}), call)):
                    self._calls_changed.clear()
                    await self._calls_changed.wait()
        return call

    def _hear_of_call(self, update: Json) -> None:
        call_id = as_text(update.get("toolCallId"))
        is_new = update["sessionUpdate"] == "tool_call" and call_id not in self._open_calls
        activity = as_text(self._calls[call_id].get("title"))
        if is_new:
            self._say_commentary()
            self._open_calls.add(call_id)
        self._events.put_nowait(ToolStarted(call_id, activity) if is_new else Working(activity))
        if update.get("status") not in _ENDED:
            return
        del self._calls[call_id]
        for question, about in self._questions.items():
            if about == call_id:
                question.cancel()
        if call_id in self._open_calls:
            self._open_calls.remove(call_id)
            self._events.put_nowait(ToolEnded(call_id))

    def _merge(self, update: Json) -> Json:
        call_id = as_text(update.get("toolCallId"))
        self._calls[call_id] = merged(self._calls.get(call_id, {}), update)
        self._calls_changed.set()
        return self._calls[call_id]

    def _say_commentary(self) -> None:
        if text := self._take_text():
            self._events.put_nowait(Said(text))

    def _take_text(self) -> str:
        text, self._text = "".join(self._text), []
        return text if text.strip() else ""


def _text_of(content: object) -> str:
    match content:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource_link", "name": str(name), "uri": str(uri)}:
            return f"[{name}]({uri})"
        case {"type": "resource", "resource": {"text": str(text)}}:
            return f"\n\n{text}\n\n"
        case {"type": "image" | "audio" as kind}:
            return f"[{kind} not passed on]"
    return ""
