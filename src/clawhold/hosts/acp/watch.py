"""Halting an ACP agent that works unasked, until the owner has said whether it may."""

import asyncio
from collections.abc import Callable

from clawhold.hosts.acp.actions import describe
from clawhold.hosts.acp.unasked import Consent, Requests
from clawhold.hosts.asking import Action
from clawhold.hosts.host import HostError, Turn
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json

_ASKS_WITHIN = 1
"""Seconds in which a call that is "in progress" may still be asked about, as some agents do it."""
_NOT_ALLOWED = (
    "It works without asking, and you have not allowed that, so I ended its turn. Set the agent to"
    " ask before it writes or runs anything, and restart clawhold. Or send your message again, and"
    " answer yes."
)


async def seek_consent(turn: Turn, consent: Consent, detail: str) -> None:
    """Raise `HostError` unless the owner lets the agent work unasked."""
    if turn.permissions == "full" or consent.is_given:
        return
    consent.refused = detail
    # Not `turn.permit`: under read-only, where the kernel keeps it from writing, it is asked too.
    if not (await turn.owner.ask(Action("unasked", detail))).is_granted:
        raise HostError(_NOT_ALLOWED)
    consent.give()


class Watch:
    """Follows the tool calls and the permission requests of one prompt."""

    def __init__(self, turn: Turn, process: Process, consent: Consent, *, has_addon: bool) -> None:
        self._turn = turn
        self._process = process
        self._consent = consent
        readable = [turn.workdir, *filter(None, [turn.attachments_folder, turn.notes_folder])]
        self._requests = Requests(readable, has_addon=has_addon)
        self._open_requests: set[asyncio.Task[Json]] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._halted_for: Json | None = None
        self._is_off = turn.permissions == "full"

    @property
    def has_halted(self) -> bool:
        return self._halted_for is not None

    def hear(self, call: Json, on_halt: Callable[[], None]) -> None:
        """Take all that is known of a tool call. After `on_halt`, `settle` must follow."""
        if self._is_off or self._consent.is_given:
            return
        if call.get("status") in ("completed", "failed"):
            if timer := self._timers.pop(call["toolCallId"], None):
                timer.cancel()
            self._halt_if_unasked(call, on_halt)
            self._requests.forget(call)
        elif call["toolCallId"] not in self._timers and self._requests.is_unasked(call):
            self._look_again(call, on_halt)

    def note_request(self, call: Json, question: asyncio.Task[Json]) -> None:
        self._requests.note(call)
        self._open_requests.add(question)
        question.add_done_callback(self._open_requests.discard)

    async def settle(self) -> None:
        """If the agent is halted, ask the owner. After a no it stays halted until it is killed."""
        if call := self._halted_for:
            action = await asyncio.to_thread(describe, call, self._turn.workdir)
            await self._process.until_suspended()
            await seek_consent(self._turn, self._consent, action.detail)
            self._halted_for = None
            self._process.resume()

    def close(self) -> None:
        self._is_off = True
        for timer in self._timers.values():
            timer.cancel()

    def _look_again(self, call: Json, on_halt: Callable[[], None]) -> None:
        def look() -> None:
            if self._open_requests:  # This call's request may be waiting behind another.
                self._look_again(call, on_halt)
            else:
                self._halt_if_unasked(call, on_halt)

        loop = asyncio.get_running_loop()
        self._timers[call["toolCallId"]] = loop.call_later(_ASKS_WITHIN, look)

    def _halt_if_unasked(self, call: Json, on_halt: Callable[[], None]) -> None:
        if not (self._halted_for or self._consent.is_given) and self._requests.is_unasked(call):
            self._halted_for = call
            self._process.suspend()
            on_halt()
