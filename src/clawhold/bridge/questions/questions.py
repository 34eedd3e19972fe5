"""A host's questions to the owner, one at a time, and telling an answer from a message."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from clawhold.bridge.outbox import Posted
from clawhold.bridge.questions import showing
from clawhold.bridge.questions.answers import (
    Answer,
    No,
    OwnWords,
    Picked,
    Yes,
    read_choice,
    read_verdict,
)
from clawhold.bridge.questions.grants import Grants
from clawhold.bridge.services import Services
from clawhold.bridge.turn.voice import Voice
from clawhold.commands.recognition import bare_text
from clawhold.errors import RefusedError, UnreachableError
from clawhold.hosts.asking import GRANTED, REFUSED, Action, Choice, Decision, Owner
from clawhold.hosts.policy import Policy
from clawhold.link.media import upload
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import LONGEST_MESSAGE, units

_MOST_PARTS = 10
_CLOSED = Decision(False, "The turn ended before the owner answered.")
_UNDELIVERED = Decision(False, "The owner was not asked: the chat did not take the question.")
_TOO_LONG = Decision(False, "The owner was not asked: it is too large to show. Do it in parts.")


@dataclass
class _Question:
    """The question that is open."""

    subject: Action | Choice
    text: str
    hint: str
    """How to answer it."""
    posted: Posted
    message_ids: set[str]
    """Of all that was said about it, which an answer may quote."""
    decision: asyncio.Future[Decision]
    has_reminded: bool = False
    talked_over_by: Posted | None = None

    def is_unclear(self, message: Message, answer: Answer) -> bool:
        """Whether an answer may as well be meant for what was said since the question."""
        if message.quote or (isinstance(answer, Yes | No) and answer.is_command):
            return False
        return self.talked_over_by is not None and self.talked_over_by.came_before(message)

    def may_be_meant_by(self, message: Message) -> bool:
        quote = message.quote
        return not quote or quote.message_id in self.message_ids or quote.text == self.text


class Questions(Owner):
    """The owner, as one turn's host can reach them."""

    def __init__(
        self,
        services: Services,
        policy: Policy,
        voice: Voice,
        waiting: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        """`waiting` stops the turn's clocks."""
        self.grants = Grants(services, policy)
        self._services = services
        self._chat_id = services.me.owner_chat
        self._voice = voice
        self._waiting = waiting
        self._one_at_a_time = asyncio.Lock()
        self._open: _Question | None = None
        self._is_closed = False

    @property
    def is_open(self) -> bool:
        return self._open is not None and not self._open.decision.done()

    async def approve(self, action: Action) -> bool:
        return (await self.ask(action)).is_granted

    async def choose(self, choice: Choice) -> list[str]:
        return list((await self.ask(choice)).chosen)

    async def ask(self, question: Action | Choice) -> Decision:
        async with self._one_at_a_time:
            if self._is_closed:
                return _CLOSED
            if isinstance(question, Action) and (standing := self.grants.standing(question)):
                return standing
            with self._waiting():
                text = await self._show(question)
                if self._is_closed:
                    return _CLOSED
                if text is None:
                    self._voice.tell(self._services.phrases.say("approval.too_long"))
                    return _TOO_LONG
                async with self._services.features.around_question():
                    if self._is_closed:
                        return _CLOSED
                    return await self._wait_for_answer(question, text)

    def take(self, message: Message) -> bool:
        """Take the owner's message if it is an answer to the open question."""
        question, phrases = self._open, self._services.phrases
        if not question or question.decision.done():
            return False
        _, text = bare_text(message, self._services.me)
        answer: Answer | None = (
            read_choice(text, question.subject, phrases)
            if isinstance(question.subject, Choice)
            else read_verdict(text, phrases)
        )
        is_later = question.posted.came_before(message)
        if answer is not None and question.is_unclear(message, answer):
            self._say(question, phrases.say("approval.unclear"))
            return _is_only_an_answer(answer, quotes_another=False)
        if answer is not None and is_later and question.may_be_meant_by(message):
            self._follow(answer, question)
            return True
        if _is_only_an_answer(answer, quotes_another=not question.may_be_meant_by(message)):
            self._say(question, phrases.say("approval.misplaced" if is_later else "approval.early"))
            return True
        if is_later and not question.has_reminded:
            # An "ok" that met only silence would pass for an approval.
            question.has_reminded = True
            self._say(question, f"{phrases.say('approval.still_open')}\n\n{question.hint}")
        return False

    def talk_over(self, posted: Posted) -> None:
        if question := self._open:
            question.talked_over_by = question.talked_over_by or posted

    def withdraw(self) -> None:
        """Close the open question, which the host no longer waits for, and say so."""
        question, self._open = self._open, None
        if not question or (question.decision.done() and not question.decision.cancelled()):
            return
        if not question.decision.done():
            question.decision.set_result(_CLOSED)
        self._services.outbox.drop_fleeting(self._chat_id)
        self._voice.tell(self._services.phrases.say("approval.withdrawn"))

    def close(self) -> None:
        self._is_closed = True
        if self._open and not self._open.decision.done():
            self._open.decision.set_result(_CLOSED)

    def _follow(self, answer: Answer, question: _Question) -> None:
        subject, phrases = question.subject, self._services.phrases
        match answer:
            case Yes(scope):
                assert isinstance(subject, Action)
                if not self.grants.allow(subject, scope):
                    key = "not_an_edit" if self.grants.can_allow_edits else "still_open"
                    self._say(question, f"{phrases.say(f'approval.{key}')}\n\n{question.hint}")
                    return
                decision = GRANTED
            case No(words):
                if isinstance(subject, Action):
                    self.grants.refuse(subject)
                reason = f"{REFUSED.reason} They said: {words}" if words else REFUSED.reason
                decision = Decision(False, reason, feedback=words)
            case Picked([]):
                self._say(question, question.hint)
                return
            case Picked(labels):
                decision = Decision(True, chosen=labels)
            case OwnWords(words):
                decision = Decision(True, chosen=[words])
        self._services.store.after_commit(lambda: question.decision.set_result(decision))

    def _say(self, question: _Question, text: str) -> None:
        question.message_ids.update(self._voice.tell(text, fleeting=True, at_once=True).message_ids)

    async def _show(self, subject: Action | Choice) -> str | None:
        """Return the question's text, once its file is sent. None if it is too long to show."""
        phrases = self._services.phrases
        try:
            if isinstance(subject, Choice):
                shown = await asyncio.to_thread(showing.show_choice, subject)
            else:
                shown = await asyncio.to_thread(showing.show_action, subject, phrases)
                if shown.file_name and not await self._send_file(shown):
                    shown = await asyncio.to_thread(
                        showing.show_action, subject, phrases, may_use_file=False
                    )
        except showing.TooLongToShowError:
            return None
        return shown.text if units(shown.text) <= _MOST_PARTS * LONGEST_MESSAGE else None

    async def _send_file(self, shown: showing.Shown) -> bool:
        try:
            file = await upload(self._services.account, shown.file_name, shown.file_text.encode())
        except (RefusedError, UnreachableError):
            return False
        if self._is_closed:
            return False
        self._voice.send_gathered()
        return bool(await asyncio.shield(self._voice.tell([file], fleeting=True).acceptance))

    def _hint(self, subject: Action | Choice) -> str:
        phrases = self._services.phrases
        if isinstance(subject, Action):
            return showing.how_to_approve(phrases, self.grants.scopes_for(subject))
        if not subject.options:
            return phrases.say("approval.write")
        return phrases.say("approval.pick_many" if subject.many else "approval.pick")

    async def _wait_for_answer(self, subject: Action | Choice, text: str) -> Decision:
        services, phrases, hint = self._services, self._services.phrases, self._hint(subject)
        gap = "\n" if text.endswith(("\n", "```")) else "\n\n"
        text = f"{self._voice.lead_up()}\n\n{text}{gap}{hint}".lstrip()
        posted = self._voice.tell(text, fleeting=True)
        services.menu.close()  # A number or a yes is meant for whichever was asked last.
        decision: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()
        self._open = _Question(subject, text, hint, posted, set(posted.message_ids), decision)
        services.log.info("owner chat: asking the owner")
        patience = services.options.question_timeout
        try:
            async with asyncio.timeout(patience):
                return await decision if await asyncio.shield(posted.acceptance) else _UNDELIVERED
        except asyncio.CancelledError:
            if not self._is_closed:
                self.withdraw()
            raise
        except TimeoutError:
            services.outbox.drop_fleeting(self._chat_id)
            self._voice.tell(phrases.say("approval.expired", time=phrases.duration(patience)))
            return Decision(False, f"The owner did not answer within {patience:g} seconds.")
        finally:
            self._open = None


def _is_only_an_answer(answer: Answer | None, *, quotes_another: bool) -> bool:
    """Whether an answer that does not count would make no sense as a message for the model."""
    match answer:
        case Yes(is_command=True) | No(is_command=True):
            return True
        case Yes() | No("") | Picked():
            return not quotes_another
    return False
