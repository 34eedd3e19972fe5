"""The ways that a turn ends. Each is one transaction: the inbox, the session and the reply."""

import abc
import contextlib
import logging
from collections.abc import Iterator

from clawhold.bridge.queue.job import Job, Outcome, Stop
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.turn.prompt import Prompt, transcript_entry
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.host import Host, HostError
from clawhold.protocol import outgoing
from clawhold.store.sessions import Note, TranscriptEntry
from clawhold.store.store import Store


class Outcomes(abc.ABC):
    """Gives one job its outcome. A subclass says who is told what."""

    def __init__(
        self, job: Job, host: Host, voice: Voice, store: Store, line: OwnerLine, log: logging.Logger
    ) -> None:
        self.job = job
        self.host = host
        self.voice = voice
        self.log = log
        self.store = store
        self._line = line

    @abc.abstractmethod
    def tell_owner(self, text: str) -> None:
        """Only the owner is told why a turn went wrong: a host's words may hold paths or keys."""

    @abc.abstractmethod
    def failed(self, error: HostError) -> None: ...

    @abc.abstractmethod
    def _report_failure(self, cause: str, summary: str) -> None: ...

    @property
    def _expects_reply(self) -> bool:
        return True

    def answered(self, answer: str, prompt: Prompt) -> None:
        job, store, answer = self.job, self.store, outgoing.bounded(answer)
        is_silent = self.voice.is_silence(answer)
        with self._closing(Outcome.ANSWERED, "answered with silence" if is_silent else "answered"):
            store.inbox.remove(prompt.context)
            notes = store.sessions.get(job.session_key).notes - prompt.notes
            store.sessions.update(
                job.session_key, notes=notes, briefing=prompt.briefing, failures=0
            )
            store.mark_told(prompt.told, job.place.thread)
            if not self.host.remembers or (
                self.host.is_coding_agent and not self.host.copies_sessions
            ):
                said = [] if is_silent else [transcript_entry({"from": "you", "text": answer})]
                heard = [entry for entry in prompt.entries if entry.message_id not in job.recalled]
                self._extend_transcript([*heard, *said])
            if reply := self._final_text(answer):
                self.voice.conclude(reply)
            elif job.is_awaited and not (is_silent or self.voice.has_spoken or job.in_group):
                self.voice.conclude(self._line.phrase("turn.empty"))

    def stopped(self, waiting: int, survivors: int | None = 0) -> None:
        """`survivors` is None if the host cannot tell."""
        self.voice.take_back()
        how = {0: "stopped", None: "cancelled"}.get(survivors, f"left {survivors} processes")
        with self._closing(Outcome.STOPPED, how):
            self.store.sessions.add_note(self.job.session_key, Note.STOPPED)
            self._answer_stops(waiting, survivors)
        for stop in self.job.stops:
            if not stop.result.done():
                stop.result.set_result(Stop.DONE if survivors == 0 else Stop.SURVIVORS)

    def interrupted(self) -> None:
        with self._closing(Outcome.INTERRUPTED, "interrupted"):
            self._send_what_was_said()
            self.store.sessions.add_note(self.job.session_key, Note.INTERRUPTED)
            tell = self.voice.conclude if self._expects_reply else self.tell_owner
            request = self._owners_request()
            key = "turn.interrupted_request" if request else "turn.interrupted"
            tell(self._line.phrase(key, request=outgoing.code_span(request)))

    def timed_out(self, cause: str, seconds: float, survivors: int | None) -> None:
        if survivors != 0 or (self.job.has_reached_host and not self.host.stoppable):
            cause = "abandoned"
        time = self._line.phrases.duration(seconds)
        with self.store.transaction():
            self.store.sessions.add_note(self.job.session_key, Note.INTERRUPTED)
            self._fail(cause, self._line.phrase(f"failure.{cause}", time=time, host=self.host.name))

    def passed_over(self, why: str, key: str = "", **values: object) -> None:
        """`key` names the phrase for whoever waits for a reply."""
        with self._closing(Outcome.NOT_RUN, f"not run ({why})"):
            if key and self._expects_reply:
                self._line.outbox.post(self.job.chat_id, self._line.phrase(key, **values))

    def session_lost(self) -> None:
        """No outcome yet: the turn goes on in a fresh session, and in plan mode if it was."""
        with self.store.transaction():
            self.store.sessions.update(self.job.session_key, id="", resume_command="")
            self.tell_owner(self._line.phrase("turn.session_lost", host=self.host.name))

    def _owners_request(self) -> str:
        """Their first words, or else a file's name. Other work is named by its heading."""
        job = self.job
        messages = job.messages if job.chat_id == self._line.chat_id and not job.request else []
        names = [attachment.name for message in messages for attachment in message.attachments]
        return next(filter(None, [*(message.text for message in messages), *names]), "")

    def _answer_stops(self, waiting: int, survivors: int | None) -> None:
        return

    def _final_text(self, answer: str = "") -> str:
        return self.voice.reply(answer)

    def _extend_transcript(self, entries: list[TranscriptEntry]) -> None:
        self.store.sessions.extend_transcript(self.job.session_key, entries)

    def _describe(self, error: HostError, advice: str = "") -> str:
        summary = self._line.phrase(f"failure.{error.cause}", host=self.host.name)
        return f"{summary}{advice}\n{outgoing.error_block(error)}".rstrip()

    def _fail(self, cause: str, summary: str) -> None:
        with self._closing(Outcome.FAILED, f"failed ({cause})"):
            self._send_what_was_said()
            self._report_failure(cause, summary)

    def _send_what_was_said(self) -> None:
        """Text that was held back for a reply that will not come."""
        if self._expects_reply and (text := self._final_text()):
            self.voice.conclude(text)

    @contextlib.contextmanager
    def _closing(self, outcome: Outcome, how: str) -> Iterator[None]:
        with self.store.transaction():
            self.store.inbox.remove(self.job.items)
            yield
        self.job.outcome = outcome
        self.note(f"turn {how}")

    def note(self, what: str) -> None:
        is_owners = self.job.chat_id == self._line.chat_id
        self.log.info("%s: %s", "owner chat" if is_owners else self.job.chat_id, what)
