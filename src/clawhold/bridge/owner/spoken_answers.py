"""A voice message that comes while a turn waits for an answer. It is heard at once."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from clawhold.bridge.asking.answers import No, OwnWords, Picked, normalised
from clawhold.bridge.asking.questions import Kind, Questions
from clawhold.bridge.queue.job import Job
from clawhold.bridge.speech.hearing import Hearing, is_only_speech
from clawhold.bridge.tasks import Tasks
from clawhold.bridge.turn.attachments import Downloads
from clawhold.commands.phrasebook import Phrasebook
from clawhold.protocol.messages import Message
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering


class SpokenAnswers:
    """Stands between the inbox and the queues, so a message is stored while it is being heard."""

    def __init__(
        self,
        questions: Questions,
        hearing: Hearing,
        new_downloads: Callable[[], Downloads],
        store: Store,
        tasks: Tasks,
        enqueue: Callable[[Job], None],
    ) -> None:
        self._questions = questions
        self._hearing = hearing
        self._new_downloads = new_downloads
        self._store = store
        self._tasks = tasks
        self._enqueue = enqueue
        self._held: deque[Job] = deque()

    def may_answer(self, message: Message) -> bool:
        is_asking = any(question.kind is Kind.OF_A_TURN for question in self._questions.open)
        return is_asking and is_only_speech(message)

    def admit(self, job: Job) -> None:
        """Queue a stored job, unless it is an answer. None overtakes one that is being heard."""
        if not (self._held or self.may_answer(job.messages[0])):
            self._enqueue(job)
            return
        self._held.append(job)
        if len(self._held) == 1:
            self._tasks.spawn(self._sort_out())

    async def _sort_out(self) -> None:
        while self._held:
            job, inbox = self._held[0], self._store.inbox
            words = await self._hear(job) if self.may_answer(job.messages[0]) else None
            self._held.popleft()
            if not inbox.find(job.id):  # It was recalled.
                continue
            with self._store.transaction():
                if is_taken := words is not None and self._take(job, words):
                    inbox.remove(job.items)
            if not is_taken:
                self._enqueue(job)

    async def _hear(self, job: Job) -> str | None:
        """None if no question waits for it any longer, as after a stop. That ends the hearing."""
        message, downloads = job.messages[0], self._new_downloads()

        async def listen() -> str:
            await downloads.fetch(message)
            described, workdir = downloads.descriptions[message.id], Path(job.place.workdir)
            return await self._hearing.listen(message, described, workdir, self._say)

        listening = self._tasks.spawn_watched(listen())
        while not listening.done() and self.may_answer(message):
            answers: list[asyncio.Future[Any]] = [each.answer for each in self._questions.open]
            await asyncio.wait([listening, *answers], return_when=asyncio.FIRST_COMPLETED)
        # After a fault it is queued too: its own turn knows how to report one.
        return None if listening.cancel() or listening.exception() else listening.result()

    def _take(self, job: Job, words: str) -> bool:
        if not words:  # The owner has been told why.
            return True
        questions = self._questions
        if not self._picks(words) and self._picks(
            digits := as_digits(words, questions.line.phrases)
        ):
            words = digits
        for question in questions.open:
            # A mishearing, or someone else in the room, must not let anything run.
            if not isinstance(question.read(words), Picked | OwnWords | No | None):
                self._say(f"{questions.line.phrase('speech.must_be_typed')}\n\n{question.hint}")
                return True
        message, thread = job.messages[0], job.place.thread
        return questions.take(message, words, thread, is_command=False, only_looks=False)

    def _picks(self, text: str) -> bool:
        answers = (question.read(text) for question in self._questions.open)
        return any(isinstance(answer, Picked) and answer.labels for answer in answers)

    def _say(self, text: str) -> None:
        """In this way it does not count as said between a question and its answer."""
        self._questions.line.say(text, Ordering.AT_ONCE)


def as_digits(words: str, phrases: Phrasebook) -> str:
    """From "Number two." to "2". Empty if anything but numbers was said."""
    digits: dict[str, str] = {}
    for book in (Phrasebook(), phrases):
        digits |= dict.fromkeys(book.words("around_numbers"), "")
        digits |= {word: str(number) for number, word in enumerate(book.words("numbers"), 1)}
    said = [digits.get(word, word) for word in re.findall(r"\w+", normalised(words))]
    numbers = list(filter(None, said))
    return " ".join(numbers) if all(map(str.isdecimal, numbers)) else ""
