"""The owner as one turn's host can reach them: one question at a time, with a time limit."""

import asyncio
import contextlib
from collections.abc import Callable, Container
from dataclasses import replace

from clawhold.bridge.asking import showing
from clawhold.bridge.asking.answers import (
    Answer,
    No,
    OwnWords,
    Picked,
    Scope,
    Yes,
    read_choice,
    read_verdict,
)
from clawhold.bridge.asking.grants import Grants, Offer
from clawhold.bridge.asking.questions import Kind, Question, Questions
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.turn.sandbox import why_no_sandbox
from clawhold.bridge.turn.voice import Voice
from clawhold.errors import ToolError
from clawhold.hosts.asking import GRANTED, REFUSED, Action, Choice, Decision, Owner
from clawhold.protocol.outgoing import LONGEST_MESSAGE, units

_MOST_PARTS = 10
_NO_SANDBOX = "no sandbox"
"""Like an answer, what to install is explained once."""
_CLOSED = Decision(False, "The turn ended before the owner answered.")
_UNDELIVERED = Decision(False, "The owner was not asked: the chat did not take the question.")
_TOO_LONG = Decision(False, "The owner was not asked: it is too large to show. Do it in parts.")


class Approvals(Owner):
    """Shows a host's question, and turns the answer into a decision."""

    def __init__(
        self,
        questions: Questions,
        grants: Grants,
        voice: Voice,
        uploads: Uploads,
        patience: float,
        waiting: Callable[[], contextlib.AbstractAsyncContextManager[None]],
    ) -> None:
        """`waiting` is entered for as long as the turn waits for the owner."""
        self.grants = grants
        self._questions = questions
        self._line = questions.line
        self._voice = voice
        self._uploads = uploads
        self._patience = patience
        self._waiting = waiting
        self._one_at_a_time = asyncio.Lock()
        self._open: Question[Answer] | None = None
        self._is_closed = False

    async def approve(self, action: Action) -> bool:
        return (await self.ask(action)).is_granted

    async def choose(self, choice: Choice) -> list[str]:
        return list((await self.ask(choice)).chosen)

    async def ask(self, question: Action | Choice) -> Decision:
        async with self._one_at_a_time:
            offer = (
                await self.grants.consider(question) if isinstance(question, Action) else Offer()
            )
            if self._is_closed:
                return _CLOSED
            if isinstance(offer, Decision):
                return offer
            async with self._waiting():
                text = await self._show(question)
                if self._is_closed:
                    return _CLOSED
                if text is None:
                    self._voice.tell(self._line.phrase("approval.too_long"))
                    return _TOO_LONG
                return await self._wait_for_answer(question, offer, text)

    def withdraw(self) -> None:
        """Close the open question, which the host no longer waits for, and say so."""
        if self._open and not self._open.answer.done():
            self._open.close()
            self._voice.drop_transient()
            self._voice.tell(self._line.phrase("approval.withdrawn"))

    def close(self) -> None:
        self._is_closed = True
        if self._open:
            self._open.close()

    async def _show(self, subject: Action | Choice) -> str | None:
        """Return the question's text, once its file is sent. None if it is too long to show."""
        phrases = self._line.phrases
        match subject:
            case Action("run", runs_later=False) if subject.folder == self.grants.policy.workdir:
                subject = replace(subject, folder=None)  # That goes without saying.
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
            file = await self._uploads.fragment(shown.file_name, shown.file_text.encode())
        except ToolError:
            return False
        if self._is_closed:
            return False
        self._voice.send_gathered()
        return bool(await asyncio.shield(self._voice.tell([file], transient=True).acceptance))

    def _hint(self, subject: Action | Choice, offer: Offer, explained: Container[str] = ()) -> str:
        phrases = self._line.phrases
        if isinstance(subject, Choice):
            key = "pick_many" if subject.many else "pick"
            return phrases.say(f"approval.{key if subject.options else 'write'}")
        hint = showing.how_to_approve(phrases, offer, explained)
        if offer.lacks_sandbox and _NO_SANDBOX not in explained:
            return f"{hint}\n\n{why_no_sandbox(self.grants.host, phrases)}"
        return hint

    async def _wait_for_answer(self, subject: Action | Choice, offer: Offer, text: str) -> Decision:
        phrases, grants, hint = self._line.phrases, self.grants, self._hint(subject, offer)

        def read(text: str) -> Answer | None:
            if isinstance(subject, Choice):
                return read_choice(text, subject, phrases)
            return read_verdict(text, phrases)

        def object_to(answer: Answer) -> str:
            match subject, answer:
                case Action() as action, Yes(scope) if not grants.allow(action, scope, offer):
                    has_edits = scope is Scope.EDITS and grants.can_allow_edits
                    key = "not_an_edit" if has_edits else "still_open"
                    return f"{phrases.say(f'approval.{key}')}\n\n{hint}"
                case Action() as action, No():
                    grants.refuse(action)
            return hint if answer == Picked([]) else ""

        gap = "\n" if text.endswith(("\n", "```")) else "\n\n"
        footer = self._hint(subject, offer, grants.explained)
        text = f"{self._voice.lead_up()}\n\n{text}{gap}{footer}".lstrip()
        posted = self._voice.tell(text, transient=True)
        question = Question(Kind.OF_A_TURN, posted, hint, read, object_to, self._voice.job, text)
        self._open = question
        with self._questions.asking(question):
            try:
                async with asyncio.timeout(self._patience):
                    if not await asyncio.shield(posted.acceptance):
                        return _CLOSED if self._is_closed else _UNDELIVERED
                    if isinstance(subject, Action):
                        lack = [_NO_SANDBOX] if offer.lacks_sandbox else []
                        grants.mark_explained([Scope.ONCE, *offer.scopes, *lack])
                    answer = await asyncio.shield(question.answer)
            except asyncio.CancelledError:
                self.withdraw()
                raise
            except TimeoutError:
                self._voice.drop_transient()
                time = phrases.duration(self._patience)
                self._voice.tell(phrases.say("approval.expired", time=time))
                return Decision(
                    False, f"The owner did not answer within {self._patience:g} seconds."
                )
        if isinstance(answer, Yes) and answer.scope is Scope.AUTO:
            # The host is told neither yes nor no: the action is to run in the sandbox, and once.
            grants.start_again()
            raise asyncio.CancelledError
        return _as_decision(answer)


def _as_decision(answer: Answer | None) -> Decision:
    match answer:
        case Yes():
            return GRANTED
        case No(words):
            reason = f"{REFUSED.reason} They said: {words}" if words else REFUSED.reason
            return Decision(False, reason, feedback=words)
        case Picked(labels):
            return Decision(True, chosen=labels)
        case OwnWords(words):
            return Decision(True, chosen=[words])
    return _CLOSED
