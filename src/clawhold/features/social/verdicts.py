"""The platform's permission gate: the calls that wait for the owner's card, and its verdicts.

On approval the server performs the call itself, so making it again would do it twice.
"""

import time

import msgspec
from msgspec.structs import replace

from clawhold.bridge.plugin import Threads
from clawhold.features.social.pages import as_line
from clawhold.lenient import Json, as_text
from clawhold.protocol.clipping import clipped
from clawhold.protocol.quoting import quoted
from clawhold.store.store import Store

_PENDING = (
    "It is pending, and not done yet: ClawChat has asked your owner, with a card in their app. If"
    " they approve, ClawChat does it itself, so do not make this call again. You are told the"
    " verdict with a later turn."
)
_DONE = "ClawChat has carried it out. Do not make the call again."
_MEANINGS = {
    "approved": f"Your owner approved it, and {_DONE}",
    "auto_allowed": f"Your owner's policy allows it, and {_DONE}",
    "approved_retry": "Your owner approved it, but it is not done yet. Make the call once more.",
    "denied": "Your owner denied it, so it was not done.",
    "auto_denied": "Your owner's policy forbids it, so it was not done.",
    "expired": "Your owner did not answer in time, so it was not done.",
    "failed": "It failed on the server.",
}
_UNKNOWN_MEANING = "What that means is not known here. Look before you make the call again."
_CARRIED_OUT = ("approved", "auto_allowed")
_LONGEST_WAIT = 15 * 60
"""A card lasts about five minutes. After this long, its verdict is taken to be lost."""
_MOST_KEPT = 500
_LONGEST_ID = 128
_LONGEST_CALL = 12_000


def named(call: str, longest: int = 300) -> str:
    """A call, as the model is reminded of it."""
    return quoted({"call": clipped(call, longest)})


class _Card(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of one request. Its verdict may be known before its call is."""

    request_id: str
    key: str = ""
    """The same for a repeat of its call."""
    call: str = ""
    """As the owner was asked about it."""
    files: Json = {}
    """The fields that name its uploads."""
    thread: str = ""
    """The one that made the call."""
    raised_at: float = 0
    outcome: str = ""
    notice: str = ""


class Verdicts:
    """The stored cards. A verdict is told once, to the next turn of the thread that called."""

    def __init__(self, store: Store, threads: Threads) -> None:
        self._store = store
        self._threads = threads
        self._cards = store.fact("permission_cards", tuple[_Card, ...], ())

    def objection_to(self, key: str) -> str:
        """Why this call must not be made now, if it must not."""
        for card in self._cards.value:
            if card.key != key:
                continue
            if not card.outcome and time.time() < card.raised_at + _LONGEST_WAIT:
                return f"Nothing was sent: you have made this call already. {_PENDING}"
            if card.outcome in _CARRIED_OUT and self._is_untold(card):
                return f"Nothing was sent: you have made this call already. {card.notice}"
        return ""

    def note_sending(self, key: str) -> None:
        """A verdict that asks for this call once more is now answered, and is not told again."""
        for card in self._to_retry(key):
            self._store.mark_told([card.notice], self._thread_of(card))

    def files_to_retry(self, key: str) -> Json:
        """Uploaded anew, they would have other addresses than those that the owner approved."""
        return next((card.files for card in self._to_retry(key)), {})

    def expect(self, request_id: str, key: str, call: str, files: Json, thread: str) -> str:
        """Note that a call has raised a card, and return what to tell the model.

        A verdict that came first is told at once. It is kept for the next turn all the same,
        for this turn may fail.
        """
        card = self._find(request_id) or _Card(request_id[:_LONGEST_ID])
        call = clipped(call, _LONGEST_CALL)
        if card.notice and thread:  # Its thread was not known when it came.
            self._store.mark_told([card.notice])
            self._store.tell_next_turn(card.notice, thread)
        self._keep(
            replace(card, key=key, call=call, files=files, thread=thread, raised_at=time.time())
        )
        return card.notice or _PENDING

    def take(self, verdict: Json) -> None:
        request_id = as_text(verdict.get("request_id"))[:_LONGEST_ID]
        card, outcome = self._find(request_id) or _Card(request_id), as_text(verdict.get("outcome"))
        if card.outcome or not (request_id and outcome):
            return
        names = ("request_id", "operation", "outcome", "reason", "result")
        facts = as_line({name: verdict[name] for name in names if verdict.get(name)})
        # A call that is to be made again is told whole: this may be a new conversation.
        call = named(card.call, _LONGEST_CALL) if outcome == "approved_retry" else named(card.call)
        subject = f"your earlier call {call}" if card.call else "an earlier call of yours"
        meaning = _MEANINGS.get(outcome, _UNKNOWN_MEANING)
        notice = f"ClawChat's verdict on {subject}: {meaning} As data: {facts}"
        with self._store.transaction():
            self._store.tell_next_turn(notice, self._thread_of(card))
            self._keep(replace(card, outcome=outcome[:_LONGEST_ID], notice=notice))

    def _thread_of(self, card: _Card) -> str:
        return self._threads.named(card.thread).id

    def _is_untold(self, card: _Card) -> bool:
        return bool(card.notice) and card.notice in self._store.for_next_turn(self._thread_of(card))

    def _to_retry(self, key: str) -> list[_Card]:
        return [c for c in self._cards.value if (c.key, c.outcome) == (key, "approved_retry")]

    def _find(self, request_id: str) -> _Card | None:
        cards = self._cards.value if request_id else ()
        return next((card for card in cards if card.request_id == request_id), None)

    def _keep(self, card: _Card) -> None:
        """Once a verdict has been told, only its id is needed, to know it if it comes again."""
        old = self._find(card.request_id)
        others = [
            each
            if not each.outcome or self._is_untold(each)
            else _Card(each.request_id, outcome=each.outcome)
            for each in self._cards.value[-_MOST_KEPT:]
            if each is not old
        ]
        self._cards.set((*others, card))
