"""A command's side of the chat: saying things, and asking for a number or a yes."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from clawhold.bridge.asking.answers import No, Scope, Yes, read_numbers, read_verdict
from clawhold.bridge.asking.questions import Kind, Question, Questions, numbered
from clawhold.bridge.sending.outbox import Posted
from clawhold.lenient import Json
from clawhold.protocol.messages import Message
from clawhold.store.sessions import Place
from clawhold.store.unsent import Ordering

T = TypeVar("T")

_LONGEST_WAIT = 600
"""A list holds up the queue, and a due schedule with it."""


class Reply:
    """One run of a command."""

    def __init__(
        self,
        questions: Questions,
        patience: float,
        place: Place,
        message: Message | None = None,
        text: str = "",
    ) -> None:
        self.place = place
        """Of the thread that the command is meant for."""
        self.message = message
        self.text = text
        """What follows the command's word."""
        self.line = questions.line
        self.phrases = questions.line.phrases
        self._questions = questions
        self._patience = min(patience, _LONGEST_WAIT)

    @property
    def is_overtaken(self) -> bool:
        """Whether the owner has gone on to something else, and will not answer."""
        return False

    def say(self, content: str | Iterable[Json]) -> Posted:
        return self.line.say(content, Ordering.PASSES_STALLED, thread=self.place.thread)

    async def pick(self, heading: str, options: Sequence[str]) -> int | None:
        """Show a numbered list. Returns the index that the owner picked, if they did."""

        def read(text: str) -> int | None:
            return numbers[0] - 1 if len(numbers := read_numbers(text)) == 1 else None

        def object_to(index: int) -> str:
            is_listed = 0 <= index < len(options)
            return "" if is_listed else self.phrases.say("command.out_of_range", count=len(options))

        hint = self.phrases.say("command.pick")
        posted = self.say(numbered(heading, options, hint))
        return await self._ask(Kind.LIST, posted, hint, read, object_to)

    async def confirm(self, text: str) -> bool | None:
        """Ask for a yes or a no. None means that the owner went on to something else."""

        def read(text: str) -> Yes | No | None:
            match verdict := read_verdict(text, self.phrases):
                case Yes(Scope.ONCE) | No("") | No(is_command=True):
                    return verdict
            return None

        hint = self.phrases.say("command.confirm")
        answer = await self._ask(Kind.CONFIRMATION, self.say(f"{text}\n\n{hint}"), hint, read)
        return None if answer is None else isinstance(answer, Yes)

    async def _ask(
        self,
        kind: Kind,
        posted: Posted,
        hint: str,
        read: Callable[[str], T | None],
        object_to: Callable[[T], str] = lambda _: "",
    ) -> T | None:
        if self.is_overtaken:
            self.say(self.phrases.say("command.overtaken"))
            return None
        with self._questions.asking(question := Question(kind, posted, hint, read, object_to)):
            await asyncio.wait([question.answer], timeout=self._patience)
        return question.answer.result()
