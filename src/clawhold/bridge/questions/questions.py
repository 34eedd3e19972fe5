"""A host's questions to the owner, one at a time, and telling an answer from a message."""

import asyncio
import contextlib
import hashlib
import itertools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from clawhold.bridge.outbox import Posted
from clawhold.bridge.services import Services
from clawhold.bridge.turn.voice import Voice
from clawhold.commands.recognition import bare_text
from clawhold.hosts.host import Action, Choice, Owner
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import LONGEST_MESSAGE, code_block, units
from clawhold.store.unsent import Ordering

_APPROVE, _ALWAYS, _DENY = "/approve", "/approve always", "/deny"
_MOST_PARTS = 10
_NUMBERS = re.compile(r"\d{1,3}([ ,、]+\d{1,3})*\.?")


@dataclass
class _Question:
    """The question that is open."""

    choice: Choice | None
    hint: str
    posted: Posted
    answer: asyncio.Future[list[str]]
    has_reminded: bool = False


class Questions(Owner):
    """The owner, as one turn's host can reach them."""

    def __init__(
        self,
        services: Services,
        voice: Voice,
        waiting: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        """`waiting` stops the turn's clocks."""
        self._services = services
        self._chat_id = services.me.owner_chat
        self._workdir = services.settings.workdir
        self._voice = voice
        self._waiting = waiting
        self._one_at_a_time = asyncio.Lock()
        self._open: _Question | None = None
        self._is_closed = False

    @property
    def is_open(self) -> bool:
        return self._open is not None and not self._open.answer.done()

    async def approve(self, action: Action) -> bool:
        phrases, sessions = self._services.phrases, self._services.store.sessions
        digest = hashlib.sha256(repr((action, self._workdir)).encode()).hexdigest()
        async with self._one_at_a_time:
            if self._is_closed or digest in sessions.get(self._chat_id).approved:
                return not self._is_closed
            shown = code_block(_visible(action.detail), "diff" if action.kind == "change" else "")
            question = f"{phrases.say(f'approval.{action.kind}')}\n{shown}"
            answer = await self._ask(question, phrases.say("approval.how"), None)
            if answer == [_ALWAYS]:
                approved = sessions.get(self._chat_id).approved | {digest}
                sessions.update(self._chat_id, approved=approved)
            return bool(answer)

    async def choose(self, choice: Choice) -> list[str]:
        lines = [
            f"{number}. {label}" + (f": {description}" if description else "")
            for number, (label, description) in enumerate(choice.options, _first_number(choice))
        ]
        hint = self._services.phrases.say("approval.pick_many" if choice.many else "approval.pick")
        async with self._one_at_a_time:
            return await self._ask(_visible("\n".join([choice.question, *lines, ""])), hint, choice)

    def take(self, message: Message) -> bool:
        """Take the owner's message if it is an answer to the open question."""
        question, phrases = self._open, self._services.phrases
        if not question or question.answer.done():
            return False
        text = unicodedata.normalize("NFKC", bare_text(message, self._services.me)[1])
        if (answer := self._read(" ".join(text.casefold().split()), question.choice)) is None:
            # An "ok" that met only silence would pass for an approval.
            if question.posted.came_before(message) and not question.has_reminded:
                question.has_reminded = True
                reminder = phrases.say("approval.still_open")
                self._voice.tell(reminder, fleeting=True)
            return False
        if not question.posted.came_before(message):
            self._services.outbox.post(
                self._chat_id, phrases.say("approval.early"), Ordering.AT_ONCE
            )
        elif question.choice and not _fits(answer, question.choice):
            self._services.outbox.post(self._chat_id, question.hint, Ordering.AT_ONCE)
        else:
            self._services.store.after_commit(lambda: question.answer.set_result(answer))
        return True

    def withdraw(self) -> None:
        """Close the open question, which the host no longer waits for, and say so."""
        question, self._open = self._open, None
        if not question or (question.answer.done() and not question.answer.cancelled()):
            return
        if not question.answer.done():
            question.answer.set_result([])
        self._services.outbox.drop_fleeting(self._chat_id)
        self._voice.tell(self._services.phrases.say("approval.withdrawn"))

    def close(self) -> None:
        self._is_closed = True
        if self._open and not self._open.answer.done():
            self._open.answer.set_result([])

    def _read(self, text: str, choice: Choice | None) -> list[str] | None:
        """What a text picks: nothing if it denies, and None if it is no answer."""
        phrases = self._services.phrases
        if choice and text:
            labels = [label for label, _ in choice.options]
            if named := [label for label in labels if label.casefold() == text]:
                return named[:1]
            if _NUMBERS.fullmatch(text):
                by_number = dict(enumerate(labels, _first_number(choice)))
                return [by_number.get(int(n), n) for n in re.findall(r"\d+", text)]
        if text == _DENY or phrases.means("words.no", text):
            return []
        if text in (_APPROVE, _ALWAYS):
            return [text]
        return [_APPROVE] if phrases.means("words.yes", text) else None

    async def _ask(self, text: str, hint: str, choice: Choice | None) -> list[str]:
        services, phrases = self._services, self._services.phrases
        if self._is_closed:
            return []
        if units(text) > _MOST_PARTS * LONGEST_MESSAGE:
            services.outbox.post(self._chat_id, phrases.say("approval.too_long"))
            return []
        posted = self._voice.tell(f"{text}\n{hint}", fleeting=True)
        answer: asyncio.Future[list[str]] = asyncio.get_running_loop().create_future()
        self._open = _Question(choice, hint, posted, answer)
        services.log.info("owner chat: asking the owner")
        try:
            with self._waiting():
                async with asyncio.timeout(services.limits.question):
                    return await answer if await asyncio.shield(posted.acceptance) else []
        except asyncio.CancelledError:
            if not self._is_closed:
                self.withdraw()
            raise
        except TimeoutError:
            services.outbox.drop_fleeting(self._chat_id)
            waited = phrases.duration(services.limits.question)
            services.outbox.post(self._chat_id, phrases.say("approval.expired", time=waited))
            return []
        finally:
            self._open = None


def _first_number(choice: Choice) -> int:
    """Where the list starts: at 1, unless one option's number would then be another's label."""
    labels = [label for label, _ in choice.options]

    def is_clear(first: int) -> bool:
        return all(str(n) == label or str(n) not in labels for n, label in enumerate(labels, first))

    return next(filter(is_clear, itertools.count(1)))


def _fits(answer: list[str], choice: Choice) -> bool:
    return set(answer) <= {label for label, _ in choice.options} and (
        choice.many or len(answer) < 2
    )


def _visible(text: str) -> str:
    """Spell out the characters that would hide or reorder a part of what is shown."""

    def spell(found: re.Match[str]) -> str:
        is_hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return found[0].encode("unicode_escape").decode() if is_hidden else found[0]

    return re.sub(r"[^\n\t -~]", spell, text)
