"""The ways that a turn ends. Each is one transaction: the inbox, the session and the reply."""

import contextlib
import itertools
from collections.abc import Iterator

from clawhold.bridge.job import Job, Stop
from clawhold.bridge.services import Services
from clawhold.bridge.turn.prompt import Prompt, transcript_entry
from clawhold.lenient import well_formed
from clawhold.protocol import outgoing, splitting
from clawhold.protocol.frames import text_fragment
from clawhold.store.sessions import Note
from clawhold.store.unsent import Ordering

_DETAIL_SHOWN = 600


class Outcomes:
    def __init__(self, services: Services, job: Job) -> None:
        self.is_closed = False
        self._services = services
        self._sessions = services.store.sessions
        self._job = job
        self._chat_id = job.chat_id
        self._is_owners = job.chat_id == services.me.owner_chat

    def answered(self, text: str, prompt: Prompt) -> None:
        services, text = self._services, well_formed(text)
        is_silent = outgoing.is_silence(text)
        if not self._is_owners:
            services.guest_failures.clear()
        with self._closing("answered with silence" if is_silent else "answered"):
            services.store.inbox.remove(prompt.context)
            notes = self._sessions.get(self._chat_id).notes - prompt.notes
            self._sessions.update(self._chat_id, notes=notes, briefing=prompt.briefing)
            if not services.host.remembers:
                said = [] if is_silent else [transcript_entry({"from": "you", "text": text})]
                self._sessions.extend_transcript(self._chat_id, [*prompt.entries, *said])
            if text.strip() and not is_silent:
                services.outbox.post(self._chat_id, map(text_fragment, self._parts(text)))
            elif not is_silent and not self._job.in_group:
                services.outbox.post(self._chat_id, services.phrases.say("turn.empty"))

    def stopped(self, waiting: int, survivors: int = 0) -> None:
        with self._closing(f"left {survivors} processes" if survivors else "stopped"):
            self._sessions.add_note(self._chat_id, Note.STOPPED)
            # After a restart there is no one left who waits for the result, but a reply is owed.
            for _ in range(max(1, len(self._job.stops)) if self._is_owners else 0):
                reply = self._services.phrases.stopped(waiting, survivors)
                self._services.outbox.post(self._chat_id, reply, Ordering.AT_ONCE)
        for stop in self._job.stops:
            if not stop.done():
                stop.set_result(Stop.SURVIVORS if survivors else Stop.DONE)

    def interrupted(self) -> None:
        notice = self._services.phrases.say("turn.interrupted")
        with self._closing("interrupted"):
            self._sessions.add_note(self._chat_id, Note.INTERRUPTED)
            if self._job.expects_reply(self._services.me):
                self._services.outbox.post(self._chat_id, notice)
            else:
                self.tell_owner(notice)

    def failed(self, cause: str, summary: str, detail: str = "", note: Note | None = None) -> None:
        """Only the owner is told why: a host's own words may hold paths or keys."""
        services = self._services
        if detail := well_formed(detail).strip():
            summary += "\n" + outgoing.code_block(detail[-_DETAIL_SHOWN:])
        with self._closing(f"failed ({cause})"):
            if note:
                self._sessions.add_note(self._chat_id, note)
            if self._is_owners:
                self.tell_owner(summary)
            elif cause not in services.guest_failures:
                services.guest_failures.add(cause)
                self.tell_owner(summary)
            if not self._is_owners and self._job.expects_reply(services.me):
                services.outbox.post(self._chat_id, services.phrases.say("failure.for_guest"))

    def passed_over(self, why: str, notice: str = "") -> None:
        with self._closing(f"not run ({why})"):
            if notice and self._job.expects_reply(self._services.me):
                self._services.outbox.post(self._chat_id, notice)

    def tell_owner(self, text: str) -> None:
        services = self._services
        if not self._is_owners:
            chat = outgoing.code_span(self._job.title)
            text = f"{services.phrases.say('failure.in_chat', chat=chat)}\n{text}"
        services.outbox.post(services.me.owner_chat, text)

    @contextlib.contextmanager
    def _closing(self, how: str) -> Iterator[None]:
        store = self._services.store
        with store.transaction():
            store.inbox.remove(self._job.messages)
            yield
        self.is_closed = True
        self._services.log.info("%s: turn %s", self._services.label(self._chat_id), how)

    def _parts(self, text: str) -> list[str]:
        most = self._services.limits.reply_parts
        text = text.lstrip("\n").rstrip()
        kept = text[: most * outgoing.LONGEST_MESSAGE]
        parts = list(itertools.islice(splitting.split_markdown(kept), most + 1))
        if len(parts) > most or len(kept) < len(text):
            parts[most - 1 :] = [self._services.phrases.say("turn.cut")]
        return parts
