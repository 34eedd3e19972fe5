"""A hub that keeps all that passes through it in order, to show with a failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clawhold.check.wording import quote
from clawhold.hub.hub import Hub
from clawhold.lenient import Json, as_object, as_objects, as_text

_SHOWN = ("message.send", "message.reply", "message.reaction")
_SIGNS = {"hub": "→", "client": "←", "check": "·"}
_MOST_EVENTS = 24


@dataclass(frozen=True)
class Event:
    """A frame from the hub or the client, or something that the check did or its host saw."""

    source: Literal["hub", "client", "check"]
    summary: str
    data: Json | None = None

    def __str__(self) -> str:
        return f"{_SIGNS[self.source]} {self.summary}"


def abridged(events: Sequence[Event]) -> list[Event]:
    shown = list(events)
    if (excess := len(shown) - _MOST_EVENTS) > 1:
        start = _MOST_EVENTS // 3
        shown[start : start + excess] = [Event("check", f"{excess} more are left out")]
    return shown


class RecordingHub(Hub):
    """The hub of one copy of the client."""

    def __init__(self) -> None:
        super().__init__()
        self._events: list[Event] = []
        self._frames_recorded = self._trial_began = self._trial_ended = 0
        self._commands: list[int] = []
        """Where among the events this scenario's commands are, and what looks like one."""

    @property
    def events(self) -> list[Event]:
        for frame in self.frames[self._frames_recorded :]:
            # The others are left out, since they show nothing, and `connect` holds the token.
            if frame.get("event") in _SHOWN:
                self._events.append(Event("client", self._summary(frame), frame))
        self._frames_recorded = len(self.frames)
        return self._events

    def deliver(self, frame: Json | str) -> None:
        if isinstance(frame, dict):
            self.events.append(Event("hub", self._summary(frame), frame))
        super().deliver(frame)

    def note(self, what: str, details: Json | None = None) -> None:
        self.events.append(Event("check", what, details))
        self.announce_change()

    def begin_scenario(self) -> None:
        self._trial_began = self._trial_ended = len(self.events)
        self._commands.clear()

    def mark_command(self) -> None:
        self._commands.append(len(self.events))

    def end_trial(self) -> list[Event]:
        """The traffic from the trial's first command on, or else from the last command before it.

        Verdicts with no message between them are of one trial.
        """
        events = self.events
        if any(each.source == "hub" for each in events[self._trial_ended :]):
            self._trial_began = self._trial_ended
        self._trial_ended = len(events)
        starts = [place for place in self._commands if place >= self._trial_began]
        return events[(starts or self._commands[-1:] or [self._trial_began])[0] :]

    def _summary(self, frame: Json) -> str:
        payload, chat = as_object(frame.get("payload")), self.chats.get(str(frame.get("chat_id")))
        fragments = as_objects(
            as_object(as_object(payload.get("message")).get("body")).get("fragments")
        )
        texts = [as_text(each.get("text", f"<{each.get('kind')}>")) for each in fragments]
        about = [frame["event"], quote(*texts or [as_text(payload.get("emoji"))])]
        if (sender := as_text(as_object(frame.get("sender")).get("id"))) not in ("", self.owner.id):
            about.append(f"from {self.users[sender].name if sender in self.users else 'system'}")
        if chat and chat is not self.agent.chat:
            about.append(f"in {chat.title}" if chat.is_group else "in a friend's chat")
        return " ".join(about)
