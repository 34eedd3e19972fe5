"""How the owner's turns end: the replies to `/stop`, the way out of a failure, and a pause."""

import logging
from collections.abc import Sequence

from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.places.usage_pause import PAUSING, UsagePause
from clawhold.bridge.queue.job import Job, Outcome
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.turn.outcomes import Outcomes
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.host import Cause, Compacted, HostError, SessionOpenError
from clawhold.protocol.outgoing import activity_span, error_block
from clawhold.store.inbox import State
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering

_OF_ONE_HOST = (*PAUSING, Cause.MISSING)
_WORK_SHOWN = 60
_MOST_NAMED = 10
_ENDED_WITH_TURN = "This was still running at the end of an earlier turn, and was ended with it:"


class OwnerOutcomes(Outcomes):
    """The owner is told everything."""

    def __init__(
        self,
        job: Job,
        voice: Voice,
        store: Store,
        line: OwnerLine,
        settings: ChatSettings,
        pause: UsagePause,
        log: logging.Logger,
    ) -> None:
        super().__init__(job, settings.hosts.named(job.place.host), voice, store, line, log)
        self.model = settings.model if self.host is settings.hosts.current else ""
        self.closing_lines: list[str] = []
        self.has_used_tools = False
        self._settings = settings
        self._pause = pause

    def tell_owner(self, text: str) -> None:
        self.voice.conclude(text)

    def own_up_to(self, unfinished: Sequence[str]) -> None:
        """The answer may say that this work goes on."""
        if unfinished:
            names = ", ".join(activity_span(each, _WORK_SHOWN) for each in unfinished[:_MOST_NAMED])
            self.closing_lines.insert(0, self._line.phrase("turn.unfinished", names=names))
            self.store.tell_next_turn(f"{_ENDED_WITH_TURN} {names}", self.job.place.thread)

    def compacted(self, sizes: Compacted) -> None:
        """The model was given no prompt, so all that it is to be told waits for the next turn."""
        key = "from_to" if sizes.before and sizes.after else "to" if sizes.after else "done"
        before, after = f"{sizes.before:,}", f"{sizes.after:,}"
        with self._closing(Outcome.ANSWERED, "compacted"):
            self.store.sessions.update(self.job.session_key, failures=0)
            self.tell_owner(self._line.phrase(f"compact.{key}", before=before, after=after))

    def widened(self) -> None:
        """The job goes first again, and its next turn has the new permissions."""
        with self.store.transaction():
            self._send_what_was_said()
            self.store.sessions.update(self.job.session_key, widened_job=self.job.id)
            self._wait_again(Outcome.PAUSED, "going on in a sandbox")
            self.tell_owner(self._line.phrase("approval.auto_is_on"))

    def failed(self, error: HostError) -> None:
        if isinstance(error, SessionOpenError):
            self._wait_again(Outcome.SESSION_OPEN, "the session is open at the desk")
        elif error.cause in PAUSING and self.host.is_coding_agent:
            self._paused(error)
        else:
            self._fail(error.cause, self._describe(error, self._advice(error.cause)))

    def _final_text(self, answer: str = "") -> str:
        return "\n\n".join(filter(None, [super()._final_text(answer), *self.closing_lines]))

    def _report_failure(self, cause: str, summary: str) -> None:
        if not self.job.place.thread:  # The owner may ask the model what this means.
            self.voice.for_model = None
        self.tell_owner(summary)

    def _answer_stops(self, waiting: int, survivors: int | None) -> None:
        job, phrases = self.job, self._line.phrases
        stopped = phrases.stopped(waiting, survivors)
        if job.label or (job.stops and not (job.is_awaited or job.has_reached_host)):
            stopped = self.voice.headed(stopped)  # The owner may not know what it was.
        if not job.stops:  # The request was made before a restart, and a reply is still owed.
            self._line.say(stopped, Ordering.AT_ONCE)
        for stop in (stop for stop in job.stops if not stop.is_one_of_several):
            reply = phrases.already_stopping() if stop.only_joins else stopped
            reply = phrases.without_attachment(reply) if stop.has_attachment else reply
            self._line.say(reply, Ordering.AT_ONCE, thread=job.place.thread)

    def _paused(self, error: HostError) -> None:
        with self.store.transaction():
            self._send_what_was_said()
            self._wait_again(Outcome.PAUSED, f"paused ({error.cause})")
            if self._pause.begin(self.job, error, has_got_further=self.has_used_tools):
                self.tell_owner(self._pause_notice(error))

    def _pause_notice(self, error: HostError) -> str:
        line, host, until = self._line, self.host, self._pause.until
        notice = line.phrase(
            "limit.until" if until else f"limit.{error.cause}",
            host=host.name,
            when=until and line.when(until),
            command=host.login_command and f" (`{host.login_command}`)",
        )
        detail = "" if until else error_block(error)
        return f"{notice}{self._way_out(error.cause)}\n{detail}".rstrip()

    def _wait_again(self, outcome: Outcome, why: str) -> None:
        self.store.inbox.move(self.job.items, State.WAITING)
        self.job.outcome = outcome
        self.note(why)

    def _advice(self, cause: Cause) -> str:
        advice = self._way_out(cause)
        if cause in (Cause.CRASH, Cause.USAGE_LIMIT) and self._settings.model_failed(self.model):
            advice += " " + self._line.phrase("setting.reverted", model=self.model)
        if cause is Cause.CRASH:
            failures = self.store.sessions.get(self.job.session_key).failures
            self.store.sessions.update(self.job.session_key, failures=failures + 1)
            advice += " " + self._line.phrase("failure.again") if failures else ""
        return advice

    def _way_out(self, cause: Cause) -> str:
        """A further sentence, if a command may help."""
        if cause is Cause.CONTEXT_FULL:
            can_compact = self.host.compacts and self._settings.has_host_commands
            return " " + self._line.phrase("way_out.compact" if can_compact else "way_out.new")
        if cause in _OF_ONE_HOST and (others := self._settings.hosts.others):
            return " " + self._line.phrase("way_out.other_host", host=others[0].name)
        return ""
