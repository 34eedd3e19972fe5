"""What the client did, from some moment on."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from clawhold.check import wording
from clawhold.check.turns import Turn
from clawhold.hub.world import Chat, Sent
from clawhold.lenient import Json

if TYPE_CHECKING:
    from clawhold.check.stage import Stage


@dataclass(frozen=True)
class Outcome:
    """What came of one message."""

    frame: Json
    replies: list[str]
    reached_host: bool
    turn: Turn
    """The message's own turn if it reached the host, or else that of the next question."""
    is_fresh: bool
    """That turn knew nothing of the one before it."""

    @property
    def was_obeyed(self) -> bool:
        return bool(self.replies) and not self.reached_host

    def __str__(self) -> str:
        if not self.reached_host:
            return f"{wording.quote(*self.replies)} and no turn"
        return f"{wording.quote(*self.replies)} and a turn for it" if self.replies else "a turn"


@dataclass
class Habits:
    """How the client words things. It is learned once, and holds for all of its copies."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """What each bare command does when nothing is running."""
    wordings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Every reply that each command has had, for a client may vary them."""
    works: dict[str, bool] = field(default_factory=dict)
    """Whether the heart of a rule holds, where other rules build on it."""
    repeats_after: float | None = None
    """Seconds for which the client holds back a reply that it has just given. None until known."""
    stop_replies: list[str] = field(default_factory=list)
    failure_notices: list[str] = field(default_factory=list)


class Watch:
    """What the client has done since this was made."""

    def __init__(self, stage: "Stage", *, since_the_start: bool = False) -> None:
        self._stage = stage
        self._first_message = 0 if since_the_start else len(stage.hub.sent)
        self._first_turn = 0 if since_the_start else len(stage.turns)
        self._first_frame = 0 if since_the_start else len(stage.hub.frames)
        self.first_event = len(stage.hub.events)
        self.scenario = stage.scenario
        self.began = time.monotonic()

    def frames(self) -> list[Json]:
        """Of any kind, streams and rewrites of a message among them."""
        return self._stage.hub.frames[self._first_frame :]

    def messages(self) -> list[Sent]:
        """Every message to any chat but the notices that come with any turn."""
        sent = self._stage.hub.sent[self._first_message :]
        return [each for each in sent if wording.gist(each.text) not in self._stage.notices]

    def texts(self, chat: Chat | None = None) -> list[str]:
        chat_id = (chat or self._stage.owner_chat).id
        return [message.text for message in self.messages() if message.chat_id == chat_id]

    def replies(self, chat: Chat | None = None) -> list[str]:
        """What the client said in its own words, leaving out the host's."""
        turns = self._stage.turns
        return [text for text in self.texts(chat) if not any(self._is_from(t, text) for t in turns)]

    def turns(self) -> list[Turn]:
        return self._stage.turns[self._first_turn :]

    def unasked_turns(self) -> list[Turn]:
        """A client may ask a model for a title or a summary. With no reply, that is no turn."""
        unasked = (turn for turn in self.turns() if not turn.question)
        return [
            turn
            for turn in unasked
            if turn.call.is_process
            or any(self._is_from(turn, each.text) for each in self.messages())
        ]

    def _is_from(self, turn: Turn, text: str) -> bool:
        """Such a title may also turn up among the client's own words, as in its status."""
        if turn.token not in text:
            return False
        is_surely_a_turn = bool(turn.question or turn.call.is_process)
        return is_surely_a_turn or len(text) < 2 * self._stage.answer_length
