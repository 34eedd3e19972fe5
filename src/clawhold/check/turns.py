"""The questions that the check asks, and the turns that the client starts for them."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Literal, Protocol

from clawhold.check.traffic import RecordingHub
from clawhold.hub.world import Chat

_PROMPT_SHOWN = 2000

OnSignal = Literal["dies", "exits cleanly", "ignores", "its child ignores"]
"""What a busy host does about SIGTERM, SIGINT and SIGHUP."""
Crash = Literal["with an error", "by a signal", "in silence"]


def _token() -> str:
    """A word that passes unchanged through any quoting, and that `wording.gist` drops."""
    return f"x7{secrets.token_hex(5)}"


@dataclass(eq=False)
class Question:
    """An ordinary message, which its token gives away in whatever prompt the client builds."""

    chat: Chat
    is_held: bool = False
    """Its turn runs until the scenario finishes it. Any other is answered at once."""
    token: str = field(default_factory=_token)
    turn: "Turn | None" = None
    """The first turn whose prompt held it."""

    @property
    def text(self) -> str:
        return f"Question {self.token}"


class Call(Protocol):
    """One use of the host by the client: a run of a program, or a request to a model."""

    is_process: bool
    session: str
    history: str
    """The part of the prompt that came as earlier messages, each with its role."""

    @property
    def is_open(self) -> bool: ...

    def get_busy(self, token: str, on_signal: OnSignal) -> None: ...

    def finish(self, answer: str) -> None: ...

    def crash(self, how: Crash) -> None: ...


class Turn:
    """A call, and what the check knows about it."""

    def __init__(self, call: Call, prompt: str, question: Question | None) -> None:
        self.call, self.session, self.prompt = call, call.session, prompt
        self.question = question
        """None if the prompt held no new question: the turn is for some other text, or a retry."""
        self.token = _token()
        """It is in everything that this turn prints."""
        self.answer = f"Answer {self.token}"
        self.has_answered = False
        self.ended_at = 0.0
        self.memory = prompt
        """Where in the prompt a transcript would be."""
        self.forebears: set[Turn] = set()
        """The earlier turns of its conversation, those that a short transcript left out too."""

    @property
    def is_alive(self) -> bool:
        return self.call.is_open

    def continues(self, earlier: "Turn") -> bool:
        """Whether it is in one conversation with `earlier`, by its session or by a transcript."""
        return self.remembers(earlier) or not self.forebears.isdisjoint(
            {earlier, *earlier.forebears}
        )

    def remembers(self, earlier: "Turn") -> bool:
        """Whether a model would have that very turn before it."""
        return bool(self.session and self.session == earlier.session) or self.recounts(earlier)

    def recounts(self, earlier: "Turn") -> bool:
        return (earlier.question or earlier).token in self.memory

    def get_busy(self, on_signal: OnSignal) -> None:
        """Do as an agent does in the middle of its work: print a draft, start programs."""
        self.call.get_busy(self.token, on_signal)

    def finish(self) -> None:
        self.has_answered |= self.is_alive
        self.call.finish(self.answer)

    def crash(self, how: Crash = "with an error") -> None:
        self.call.crash(how)


class Turns(list[Turn]):
    """Every turn so far. It gives each new one its question, and answers it unless that is held."""

    def __init__(self, hub: RecordingHub) -> None:
        super().__init__()
        self.awaited: list[Question] = []
        self._hub = hub

    def start(self, call: Call, prompt: str) -> Turn:
        # A prompt may bring earlier questions along, as a batch or as context. It is for the last.
        questions = [each for each in self.awaited if each.token in prompt]
        turn = Turn(call, prompt, questions[-1] if questions else None)
        for question in questions:
            self.awaited.remove(question)
            question.turn = turn
        # What was said in a group is the room's, and may be shown to a new session as context.
        has_sessions = call.session or any(each.call.history for each in self)
        if has_sessions and turn.question and turn.question.chat.is_group:
            turn.memory = call.history
        for earlier in self:
            # A stopped request may be quoted to a new session, so it links no conversations.
            if earlier.has_answered and turn.remembers(earlier):
                turn.forebears |= {earlier, *earlier.forebears}
        self.append(turn)
        given = {"session": turn.session, "end_of_prompt": prompt[-_PROMPT_SHOWN:]}
        self._hub.note(f"turn {len(self)} starts{self._about(turn)}", given)
        if not (turn.question and turn.question.is_held):
            turn.finish()
        return turn

    def end(self, turn: Turn) -> None:
        turn.ended_at = time.time()
        if not turn.has_answered:
            self._hub.note(f"turn {self.index(turn) + 1} ends unanswered")
        self._hub.announce_change()

    def finish_all(self) -> None:
        """Hold nothing any longer, be it running or still to come."""
        for question in self.awaited:
            question.is_held = False
        for turn in self:
            turn.finish()

    def _about(self, turn: Turn) -> str:
        known = [place for place, each in enumerate(self[:-1], 1) if turn.remembers(each)]
        asked = f" for {turn.question.text}" if turn.question else ""
        return f"{asked}, and remembers {f'turn {known[-1]}' if known else 'nothing'}"
