"""How guests' turns end. A guest is told that one failed, and only the owner why."""

import logging

from clawhold.bridge.guests import word_for_owner
from clawhold.bridge.guests.caps import GuestCaps
from clawhold.bridge.guests.voice import GuestVoice
from clawhold.bridge.queue.job import Job
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.prompt import Prompt
from clawhold.hosts.host import Host, HostError
from clawhold.protocol.messages import Me
from clawhold.protocol.outgoing import code_span, quote_block
from clawhold.store.sessions import TranscriptEntry

_WORDS_WITHHELD = "(A guest's words for your owner. You see them only if your owner quotes them.)"
"""No stranger's words reach the agent that has a shell, unless the owner passes them on."""
_LONGEST_WORD = 1000


class GuestOutcomes(Outcomes):
    """The owner hears of each cause of failure once, however many guests meet it."""

    voice: GuestVoice

    def __init__(
        self, job: Job, host: Host, me: Me, caps: GuestCaps, line: OwnerLine, log: logging.Logger
    ) -> None:
        super().__init__(job, host, GuestVoice(job, line.outbox, me), caps.store, line, log)
        self.caps = caps

    def answered(self, answer: str, prompt: Prompt) -> None:
        self.caps.count_answer()
        super().answered(answer, prompt)

    def failed(self, error: HostError) -> None:
        self._fail(error.cause, self._describe(error))

    def tell_owner(self, text: str) -> None:
        heading = self._line.phrase("failure.in_chat", chat=code_span(self.voice.title))
        self._line.say(f"{heading}\n{text}", for_model="")

    @property
    def _expects_reply(self) -> bool:
        return self.job.expects_reply(self.voice.me)

    def _report_failure(self, cause: str, summary: str) -> None:
        if self.caps.count_failure(cause):
            self.tell_owner(summary)
        if self._expects_reply:
            self._line.outbox.post(self.job.chat_id, self._line.phrase("failure.for_guest"))

    def _extend_transcript(self, entries: list[TranscriptEntry]) -> None:
        super()._extend_transcript(entries)
        self.store.sessions.trim_guests_transcripts(self._line.chat_id, entries)

    def _final_text(self, answer: str = "") -> str:
        text, voice = super()._final_text(answer), self.voice
        words = word_for_owner.words_to_pass_on(self.job, voice.marks, voice.members, voice.me)
        if words is None:
            return text
        passed = [self._pass_on(sender, words[sender]) for sender in sorted(words)]
        key = "passed" if passed and all(passed) else "over_limit" if passed else "not_passed"
        return f"{text}\n\n{self._line.phrase(f'word.{key}')}".lstrip()

    def _pass_on(self, sender_id: str, words: str) -> bool:
        if not word_for_owner.charge(self.store, sender_id):
            return False
        voice, in_group = self.voice, self.job.in_group
        heading = self._line.phrase(
            "word.from_group" if in_group else "word.from_friend",
            name=code_span(
                (voice.members.get(sender_id) if in_group else voice.title) or sender_id
            ),
            group=code_span(voice.title),
        )
        self._line.say(f"{heading}\n{quote_block(words, _LONGEST_WORD)}", for_model=_WORDS_WITHHELD)
        return True
