"""What the model says on its way, and how it reaches the chat: once, in order, and quietly."""

import re
from collections import deque
from collections.abc import Iterable

from clawhold.bridge.addressing import Addressing
from clawhold.bridge.job import Job
from clawhold.bridge.outbox import Posted
from clawhold.bridge.services import Services
from clawhold.hosts.host import Said
from clawhold.lenient import Json
from clawhold.protocol.frames import Mode
from clawhold.protocol.mentions import with_mentions
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import LONGEST_MESSAGE, is_silence, tidied
from clawhold.store.unsent import Ordering

_LONGEST_NARRATION = 160
"""In bytes, for a character of Chinese says about as much as three of English."""
_NARRATION_KEPT = 100
_LEAD_UP_LINES = 3
_MARKS = re.compile(r"`?<clawhold:([^<>\n]{1,200})>`?", re.IGNORECASE)
_MOST_MARKS = 20


def is_narration(said: Said) -> bool:
    """Whether this is a line such as "Now the tests.", which needs no message of its own."""
    if said.kind != "commentary" or len(said.text) > 2 * _LONGEST_NARRATION:
        return False
    line = tidied(said.text)
    return "\n" not in line and len(line.encode()) <= _LONGEST_NARRATION and not is_silence(line)


class Voice:
    """All that one turn sends to its chat before its outcome, and what it holds back until then."""

    def __init__(self, services: Services, job: Job) -> None:
        self.sent_ids: set[str] = set()
        self.has_spoken = False
        """Whether the chat got anything of the model's own."""
        self.marks: deque[str] = deque(maxlen=_MOST_MARKS)
        """A guest's model has no tools, so it asks for things by marks, anywhere in its text."""
        self._services = services
        self._job = job
        self._narration: deque[str] = deque(maxlen=_NARRATION_KEPT)
        self._gathered: list[str] = []
        self._last_text = ""

    def headed(self, text: str) -> str:
        """A text that answers no message in the chat must say what it is about."""
        return f"{self._job.heading}\n\n{text}" if self._job.heading else text

    def is_silence(self, text: str) -> bool:
        return is_silence(text, in_owner_chat=self._job.role == "owner")

    def hear(self, said: Said) -> Posted | None:
        """Take the model's text. Returns the message, if that made one."""
        if not (text := self._unmarked(tidied(said.text))) or self.is_silence(text):
            return None
        if is_narration(said):
            self._narration.append(text.strip())
            return None
        self._gather(text)
        is_quiet = self._job.role == "guest" or self._services.settings.progress == "off"
        if is_quiet and said.kind in ("commentary", "answer"):
            return None
        return self.send_gathered()

    def send(self, content: str | Iterable[Json]) -> Posted:
        """Send something of the model's now, after all that it said before."""
        self.send_gathered()
        if isinstance(content, str):
            self._last_text = content = tidied(content)
        return self._speak(content)

    def tell(
        self,
        content: str | Iterable[Json],
        *,
        fleeting: bool = False,
        at_once: bool = False,
        mode: Mode = "normal",
    ) -> Posted:
        """Send a message that a stop takes back. A `fleeting` one also ends with the turn."""
        job, ordering = self._job, Ordering.AT_ONCE if at_once else Ordering.IN_ORDER
        if isinstance(content, str) and not self.sent_ids:
            content = self.headed(content)
        posted = self._services.outbox.post(
            job.chat_id,
            content,
            ordering,
            job_id=job.id,
            fleeting=fleeting,
            mode=mode,
            addressing=self._addressing(content if isinstance(content, str) else ""),
        )
        self.sent_ids.update(posted.message_ids)
        return posted

    def conclude(self, text: str) -> None:
        """Send a part of the turn's outcome, which no stop takes back."""
        posted = self._services.outbox.post(
            self._job.chat_id, self.headed(text), addressing=self._addressing(text)
        )
        self._talk_over_list(posted)

    def send_gathered(self) -> Posted | None:
        return self._speak(text) if (text := self._take_gathered()) else None

    def lead_up(self) -> str:
        """Send what was gathered, and return the last narration, to go ahead of a question."""
        self.send_gathered()
        lines = list(self._narration)[-_LEAD_UP_LINES:]
        self._narration.clear()
        return "\n".join(lines)

    def reply(self, answer: str = "") -> str:
        """The turn's last words: what was held back, and then its answer, if it has one."""
        if self.is_silence(answer := self._unmarked(answer)):
            # In a shared room, the way to that decision is no more for the others than the token.
            return "" if self._job.role == "guest" else self._take_gathered()
        self._gather(answer)
        return self._take_gathered()

    def _speak(self, content: str | Iterable[Json]) -> Posted:
        self.has_spoken = True
        self._talk_over_list(posted := self.tell(content))
        return posted

    def _talk_over_list(self, posted: Posted) -> None:
        if self._job.role == "owner":
            self._services.menu.talk_over(posted)

    def _unmarked(self, text: str) -> str:
        if self._job.role == "owner" or not (marks := _MARKS.findall(text)):
            return text
        self.marks += marks
        return _MARKS.sub("", text).strip()

    def _addressing(self, text: str) -> Addressing | None:
        """For the message sent now. The first quotes what it answers, if talk has followed."""
        job, me, last_words = self._job, self._services.me, self._services.last_words
        if job.role == "owner":
            return None
        answered = None if self.sent_ids else self._answered_by(text)
        is_far = answered and last_words.has_talk_followed(answered)
        last_words.note(job.chat_id, "the agent's own")
        return Addressing(me.user_id, job.members, answered if is_far else None)

    def _answered_by(self, text: str) -> Message | None:
        """None if several people wrote, and nothing shows which of them this is for."""
        job, me = self._job, self._services.me
        heard = [message for message in job.messages if message.id not in job.recalled]
        likely = [message for message in heard if message.addresses(me)] or heard
        latest = {message.sender_id: message for message in likely}
        senders = set(latest)
        if len(senders) > 1:
            fragments = with_mentions(text[:LONGEST_MESSAGE], job.members, me.user_id)
            senders &= {fragment.get("user_id") for fragment in fragments}
        return latest[senders.pop()] if len(senders) == 1 else None

    def _gather(self, text: str) -> None:
        """Narration is kept only where the text that follows it says less."""
        size = len(text[:_LONGEST_NARRATION].encode())
        self._gathered += [line for line in self._narration if len(line.encode()) > size]
        self._narration.clear()
        if text and text != self._last_text:
            self._gathered.append(text)
            self._last_text = text

    def _take_gathered(self) -> str:
        text, self._gathered = "\n\n".join(self._gathered), []
        return text
