"""The one place that knows which questions are open, and what was said to the owner since.

An answer is never guessed at. Where it could be meant for something else, the owner is told how to
make it plain.
"""

import asyncio
import contextlib
import enum
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from clawhold.bridge.asking.answers import No, Picked, Yes, is_acknowledgement, is_answer_command
from clawhold.bridge.queue.job import Job
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.sending.outbox import Posted
from clawhold.protocol.messages import Message
from clawhold.protocol.reactions import Thumb
from clawhold.store.unsent import Ordering, Outgoing

T = TypeVar("T")


class Kind(enum.Enum):
    """What becomes of a question when something else comes."""

    OF_A_TURN = enum.auto()
    """A host waits for it, so it stays open."""
    CONFIRMATION = enum.auto()
    """Any other message closes it."""
    LIST = enum.auto()
    """So does a newer question, which a number could as well be meant for."""
    WAY_OUT = enum.auto()
    """A list without which a turn cannot start. A look at `/status` leaves it open."""


@dataclass(eq=False)
class Question(Generic[T]):
    """Something that was asked. `answer` becomes None if it is closed without one."""

    kind: Kind
    posted: Posted
    hint: str
    """How to answer it."""
    read: Callable[[str], T | None]
    """From a message's text to the answer that it gives, if any."""
    object_to: Callable[[T], str] = lambda _: ""
    """Why an answer does not settle it. This is called once for each answer that counts."""
    job: Job | None = None
    """The one that waits for the answer."""
    text: str = ""
    answer: asyncio.Future[T | None] = field(default_factory=asyncio.Future)
    said_since: Posted | None = None
    """The first later message that the owner might be answering instead."""
    outlived: list[Callable[[str], object]] = field(default_factory=list)
    """The `read` of each later question that closed unanswered, which the owner may not know."""
    reminders: set[str] = field(default_factory=set)
    has_reminded: bool = False

    @property
    def thread(self) -> str:
        return self.job.place.thread if self.job else ""

    def is_quoted_by(self, message: Message) -> bool:
        if not (quote := message.quote):
            return False
        is_its_text = bool(self.text) and quote.text == self.text
        return is_its_text or quote.message_id in (*self.posted.message_ids, *self.reminders)

    def may_be_mistaken(self, message: Message, text: str, answer: T) -> bool:
        """Whether an answer with no quote could as well be meant for something later."""
        if any(read(text) is not None for read in self.outlived):
            return True
        return not _is_command(answer) and self.was_talked_over_before(message)

    def was_talked_over_before(self, message: Message) -> bool:
        """Where the hub's stamp on the later message is not known yet, it may have been seen."""
        since = self.said_since
        return bool(since and (not since.acceptance.done() or since.came_before(message)))

    def close(self, answer: T | None = None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


def numbered(heading: str, options: Sequence[str], how_to_answer: str) -> str:
    lines = [f"{number}. {option}" for number, option in enumerate(options, 1)]
    return "\n".join([heading, *lines, "", how_to_answer])


class Questions:
    """All that is open in the owner chat, oldest first."""

    def __init__(self, line: OwnerLine) -> None:
        self.line = line
        self._asked: list[Question[Any]] = []
        line.outbox.on_posted = self._see_posted

    @property
    def open(self) -> list[Question[Any]]:
        return [question for question in self._asked if not question.answer.done()]

    def is_open_for(self, job_id: str) -> bool:
        return any(question.job and question.job.id == job_id for question in self.open)

    @contextlib.contextmanager
    def asking(self, question: Question[Any]) -> Iterator[None]:
        """Call this right after posting it."""
        self.close(Kind.LIST, Kind.WAY_OUT)
        earlier = self.open
        self._asked.append(question)
        try:
            yield
        finally:
            question.close()
            is_answered = not question.answer.cancelled() and question.answer.result() is not None
            if question.kind is not Kind.OF_A_TURN and not is_answered:
                for each in earlier:
                    each.outlived.append(question.read)
            self._asked.remove(question)

    def close(self, *kinds: Kind) -> None:
        for question in self.open:
            if question.kind in kinds:
                question.close()

    def take(
        self, message: Message, text: str, thread: str, *, is_command: bool, only_looks: bool
    ) -> bool:
        """Take a message that is an answer, or an attempt at one.

        `text` has no leading mentions, and `thread` is where the message goes if it is not taken.
        """
        if not is_command and self._take(message, text):
            return True
        self.close(Kind.CONFIRMATION, Kind.LIST, *([] if only_looks else [Kind.WAY_OUT]))
        if is_command:
            return False
        if is_answer_command(text):
            self._say(None, self.line.phrase("approval.none"))
            return True
        for question in [each for each in self.open if each.thread == thread][-1:]:
            if question.posted.came_before(message) and not question.has_reminded:
                question.has_reminded = True
                self._remind(question)
        return False

    def take_reaction(self, thumb: Thumb) -> None:
        """It names its question, so it is never in doubt. A replayed one finds that closed."""
        for question in self.open:
            if thumb.message_id not in (*question.posted.message_ids, *question.reminders):
                continue
            if (answer := question.read("/approve" if thumb.is_up else "/deny")) is None:
                self._remind(question)
            elif not question.posted.acceptance.done():  # A part of it may be unseen.
                self._say(question, self.line.phrase("approval.early"))
            else:
                self._settle(question, answer)

    def _settle(self, question: Question[T], answer: T) -> None:
        if objection := question.object_to(answer):
            self._say(question, objection)
        else:
            question.close(answer)

    def _take(self, message: Message, text: str) -> bool:
        meant = [each for each in self.open if each.is_quoted_by(message)]
        quotes_another = bool(message.quote and not meant)
        answers = {each: each.read(text) for each in meant or self.open}
        readers = [each for each, answer in answers.items() if answer is not None]
        # Words that quote nothing are the main thread's, whatever another thread has asked.
        readers = [each for each in readers if meant or not each.thread or _is_terse(answers[each])]
        if not readers:
            near = [
                q for q in answers if meant or not (q.thread and q.was_talked_over_before(message))
            ]
            if near and not quotes_another and is_acknowledgement(text):
                self._remind(near[-1])
                return True
            return False
        question, answer = readers[-1], answers[readers[-1]]
        is_list = question.kind in (Kind.LIST, Kind.WAY_OUT)
        if quotes_another:
            doubt = "misplaced"
        elif len(readers) > 1 and not is_list:
            doubt = "several"
        elif not meant and question.may_be_mistaken(message, text, answer):
            doubt = "unclear"
        elif not question.posted.came_before(message):
            doubt = "early"
        else:
            self._settle(question, answer)
            return True
        # What makes sense as a message of its own goes on to the model.
        is_only_answer = _is_command(answer) or (_is_bare(answer) and not quotes_another)
        if is_only_answer or (doubt in ("unclear", "several") and not is_list):
            self._say(
                question if doubt != "several" else None, self.line.phrase(f"approval.{doubt}")
            )
            question.has_reminded = True
        return is_only_answer

    def _remind(self, question: Question[Any]) -> None:
        key = "approval.still_open" if question.kind is Kind.OF_A_TURN else "command.not_an_answer"
        question.has_reminded = True
        self._say(question, f"{self.line.phrase(key)}\n\n{question.hint}")

    def _say(self, question: Question[Any] | None, text: str) -> None:
        line, job = self.line, question.job if question else None
        posted = line.outbox.post(
            line.chat_id,
            job.labelled(text) if job else text,
            Ordering.AT_ONCE,
            job_id=job.id if job else "",
            transient=True,
            thread=job.place.thread if job else "",
        )
        if question:
            question.reminders.update(posted.message_ids)

    def _see_posted(self, message: Outgoing, posted: Posted) -> None:
        """Progress lines, and replies to the owner's own commands, invite no answer."""
        is_plain = message.ordering is Ordering.IN_ORDER and message.mode == "normal"
        if is_plain and message.chat_id == self.line.chat_id:
            for question in self.open:
                question.said_since = question.said_since or posted


def _is_command(answer: object) -> bool:
    return isinstance(answer, Yes | No) and answer.is_command


def _is_bare(answer: object) -> bool:
    return isinstance(answer, Yes | Picked) or answer == No()


def _is_terse(answer: object) -> bool:
    return _is_command(answer) or _is_bare(answer) or isinstance(answer, int)
