"""The ways that a turn ends. Each is one transaction: the inbox, the session and the reply."""

import contextlib
from collections.abc import Iterator

from clawhold.bridge.job import Job, Outcome, Phase, Stop
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import log_fault
from clawhold.bridge.turn.prompt import Prompt, transcript_entry
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.host import Cause, Compacted, HostError
from clawhold.protocol import outgoing
from clawhold.store.inbox import State
from clawhold.store.sessions import Note
from clawhold.store.unsent import Ordering

_PAUSING = (Cause.USAGE_LIMIT, Cause.NO_CREDIT)
_OF_ONE_HOST = (*_PAUSING, Cause.MISSING, Cause.LOGGED_OUT)


class Outcomes:
    """Takes a job from ENDING to DONE, in one of these ways."""

    def __init__(self, services: Services, job: Job, voice: Voice | None = None) -> None:
        self._services = services
        self._sessions = services.store.sessions
        self._job = job
        self._voice = voice or Voice(services, job)
        self._chat_id = job.chat_id
        self._is_owners = job.role == "owner"

    def answered(self, answer: str, prompt: Prompt) -> None:
        services, answer = self._services, outgoing.tidied(answer)
        is_silent, reply = self._voice.is_silence(answer), self._voice.reply(answer)
        if not self._is_owners:
            services.guests.count_answer()
        with self._closing(Outcome.ANSWERED, "answered with silence" if is_silent else "answered"):
            services.store.inbox.remove(prompt.context)
            notes = self._sessions.get(self._chat_id).notes - prompt.notes
            self._sessions.update(self._chat_id, notes=notes, briefing=prompt.briefing, failures=0)
            services.store.drop_news(prompt.news)
            if not services.host.remembers:
                said = [] if is_silent else [transcript_entry({"from": "you", "text": answer})]
                heard = [e for e in prompt.entries if e.message_id not in self._job.recalled]
                self._sessions.extend_transcript(self._chat_id, added := [*heard, *said])
                if not self._is_owners:
                    self._sessions.trim_guests_transcripts(services.me.owner_chat, added)
            if reply := self._with_marks_followed(reply):
                self._voice.conclude(reply)
            elif self._job.is_awaited and not (
                is_silent or self._voice.has_spoken or self._job.in_group
            ):
                self._voice.conclude(services.phrases.say("turn.empty"))

    def compacted(self, sizes: Compacted) -> None:
        """The model was given no prompt, so the notes and news still wait for the next turn."""
        key = "from_to" if sizes.before and sizes.after else "to" if sizes.after else "done"
        before, after = f"{sizes.before:,}", f"{sizes.after:,}"
        with self._closing(Outcome.ANSWERED, "compacted"):
            self._sessions.update(self._chat_id, failures=0)
            self.tell_owner(
                self._services.phrases.say(f"compact.{key}", before=before, after=after)
            )

    def stopped(self, waiting: int, survivors: int = 0) -> None:
        services = self._services
        services.outbox.take_back(self._chat_id, self._job.id)
        with self._closing(
            Outcome.STOPPED, f"left {survivors} processes" if survivors else "stopped"
        ):
            self._sessions.add_note(self._chat_id, Note.STOPPED)
            stopped = services.phrases.stopped(waiting, survivors)
            if self._job.stops and not (self._job.is_awaited or self._job.has_reached_host):
                stopped = self._voice.headed(stopped)  # The owner may not know that it was due.
            if self._is_owners:
                for reply in self._replies_to_stops(stopped):
                    services.outbox.post(self._chat_id, reply, Ordering.AT_ONCE)
        for stop in self._job.stops:
            if not stop.result.done():
                stop.result.set_result(Stop.SURVIVORS if survivors else Stop.DONE)

    def interrupted(self) -> None:
        notice = self._services.phrases.say("turn.interrupted")
        with self._closing(Outcome.INTERRUPTED, "interrupted"):
            self._send_what_was_said()
            self._sessions.add_note(self._chat_id, Note.INTERRUPTED)
            if self._job.expects_reply(self._services.me):
                self._voice.conclude(notice)
            else:
                self.tell_owner(notice)

    def timed_out(self, survivors: int, *, was_silent: bool) -> None:
        services, phrases = self._services, self._services.phrases
        key, seconds = "timeout", services.options.turn_timeout
        if was_silent:
            key, seconds = "silent", services.limits.silence
        if survivors or (self._job.has_reached_host and not services.host.stoppable):
            key = "abandoned"
        time = phrases.duration(seconds)
        summary = phrases.say(f"failure.{key}", time=time, host=services.host.name)
        self._report_failure(key, summary, Note.INTERRUPTED)

    def failed(self, error: BaseException, model: str) -> None:
        services, phrases = self._services, self._services.phrases
        if not isinstance(error, HostError):
            log_fault(services.log, "a turn", error)
            error = HostError(f"{type(error).__name__}: {error}")
        if error.cause in _PAUSING and self._is_owners and services.host.is_coding_agent:
            self._paused(error)
            return
        summary = phrases.say(f"failure.{error.cause}", host=services.host.name)
        summary += self._way_out(error.cause) if self._is_owners else ""
        may_be_the_model = self._is_owners and error.cause in (Cause.CRASH, Cause.USAGE_LIMIT)
        if may_be_the_model and services.settings.model_failed(model):
            summary += " " + phrases.say("setting.reverted", model=model)
        if self._is_owners and error.cause is Cause.CRASH and self._count_failure() > 1:
            summary += " " + phrases.say("failure.again")
        if detail := outgoing.error_block(error):
            summary += "\n" + detail
        self._report_failure(error.cause, summary)

    def found_session_open(self) -> None:
        """No model has seen the job's items, so they wait again, in their old place."""
        self._services.store.inbox.move(self._job.items, State.WAITING)
        self._job.found_session_open = True
        self._job.enter(Phase.DONE)
        self._services.log.info("owner chat: the session is open at the desk")

    def passed_over(self, why: str, notice: str = "") -> None:
        with self._closing(Outcome.NOT_RUN, f"not run ({why})"):
            if notice and self._job.expects_reply(self._services.me):
                self._services.outbox.post(self._chat_id, notice)

    def tell_owner(self, text: str) -> None:
        services = self._services
        if not self._is_owners:
            chat = outgoing.code_span(self._job.title)
            text = f"{services.phrases.say('failure.in_chat', chat=chat)}\n{text}"
        services.outbox.post(services.me.owner_chat, self._voice.headed(text))

    def _replies_to_stops(self, stopped: str) -> Iterator[str]:
        phrases = self._services.phrases
        if not self._job.stops:  # The request was made before a restart, and a reply is still owed.
            yield stopped
        for stop in self._job.stops:
            reply = phrases.already_stopping() if stop.only_joins else stopped
            yield phrases.without_attachment(reply) if stop.has_attachment else reply

    def _paused(self, error: HostError) -> None:
        """The job's items wait again, in their old place."""
        services, phrases, pause = self._services, self._services.phrases, self._services.pause
        with services.store.transaction():
            self._send_what_was_said()
            services.store.inbox.move(self._job.items, State.WAITING)
            has_credit = error.cause is not Cause.NO_CREDIT
            pause.begin(self._job, error.until if has_credit else None)
            key = "limit.unknown_end" if has_credit else "limit.no_credit"
            notice = phrases.say(key, host=services.host.name)
            if pause.until:
                when = services.when(pause.until)
                notice = phrases.say("limit.until", host=services.host.name, when=when)
            notice += self._way_out(error.cause)
            if not pause.until and (detail := outgoing.error_block(error)):
                notice += "\n" + detail
            self.tell_owner(notice)
        self._job.outcome = Outcome.PAUSED
        self._job.enter(Phase.DONE)
        services.log.info("owner chat: waiting for a usage limit to end")

    def _way_out(self, cause: Cause) -> str:
        """A further sentence, if a command may help."""
        services, phrases = self._services, self._services.phrases
        if cause is Cause.CONTEXT_FULL:
            can_compact = "/compact" in services.features.commands()
            return " " + phrases.say("way_out.compact" if can_compact else "way_out.new")
        if cause in _OF_ONE_HOST and (others := services.hosts.others):
            return " " + phrases.say("way_out.other_host", host=others[0].name)
        return ""

    def _count_failure(self) -> int:
        """How many turns in a row have now failed in this session."""
        session = self._sessions.get(self._chat_id)
        self._sessions.update(self._chat_id, failures=session.failures + 1)
        return session.failures + 1

    def _report_failure(self, cause: str, summary: str, note: Note | None = None) -> None:
        """Only the owner is told why: a host's own words may hold paths or keys."""
        services = self._services
        with self._closing(Outcome.FAILED, f"failed ({cause})"):
            self._send_what_was_said()
            if note:
                self._sessions.add_note(self._chat_id, note)
            if self._is_owners or services.guests.count_failure(cause):
                self.tell_owner(summary)
            if not self._is_owners and self._job.expects_reply(services.me):
                services.outbox.post(self._chat_id, services.phrases.say("failure.for_guest"))

    def _send_what_was_said(self) -> None:
        """Text that was held back for a reply that will not come."""
        if not self._job.expects_reply(self._services.me):
            return
        if text := self._with_marks_followed(self._voice.reply()):
            self._voice.conclude(text)

    def _with_marks_followed(self, reply: str) -> str:
        lines = self._services.features.follow_guest_marks(self._job, self._voice.marks)
        return "\n\n".join(filter(None, [reply, *lines]))

    @contextlib.contextmanager
    def _closing(self, outcome: Outcome, how: str) -> Iterator[None]:
        store = self._services.store
        with store.transaction():
            store.inbox.remove(self._job.items)
            yield
        self._job.outcome = outcome
        self._job.enter(Phase.DONE)
        self._services.log.info("%s: turn %s", self._services.label(self._chat_id), how)
