"""What the model says on its way, and how it reaches the chat: once, in order, and quietly."""

from collections import deque
from collections.abc import Iterable

from clawhold.bridge.queue.job import Job
from clawhold.bridge.sending.addressing import Addressing
from clawhold.bridge.sending.outbox import Outbox, Posted
from clawhold.hosts.host import Said
from clawhold.lenient import Json
from clawhold.protocol.frames import Mode
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import bounded, tidied
from clawhold.protocol.silence import is_silence, without_silence
from clawhold.store.unsent import Ordering

_LONGEST_NARRATION = 160
"""In bytes, for a character of Chinese says about as much as three of English."""
_NARRATION_KEPT = 100
_LEAD_UP_LINES = 3


def is_narration(said: Said) -> bool:
    """Whether this is a line such as "Now the tests.", which needs no message of its own."""
    if said.kind != "commentary" or len(said.text) > 2 * _LONGEST_NARRATION:
        return False
    line = tidied(said.text)
    return "\n" not in line and len(line.encode()) <= _LONGEST_NARRATION and not is_silence(line)


class Voice:
    """All that one turn sends to its chat before its outcome, and what it holds back until then."""

    def __init__(self, job: Job, outbox: Outbox, peer: str | None) -> None:
        self.typing = outbox.typing(job.chat_id, peer)
        self.claim_work = outbox.claim_work
        self.job = job
        self.sent_ids: set[str] = set()
        self.has_spoken = False
        """Whether the chat got anything of the model's own."""
        self.for_model: str | None = ""
        """None if the main thread's model is to learn of what is said here."""
        self._outbox = outbox
        self._narration: deque[str] = deque(maxlen=_NARRATION_KEPT)
        self._gathered: list[str] = []
        self._last_text = ""

    def headed(self, text: str) -> str:
        """A text that answers no message in the chat must say what it is about."""
        label, heading = self.job.label, self.job.heading
        text = f"{heading}\n\n{text}" if heading else text
        return text if text.startswith(label) else self.job.labelled(text)

    def is_silence(self, text: str) -> bool:
        return is_silence(text, in_owner_chat=True) or bool(text.strip() and not self._words(text))

    def hear(self, said: Said, *, is_quiet: bool) -> Posted | None:
        """Take the model's text, and return the message if that made one."""
        if self.is_silence(bounded(said.text)) or not (text := self._words(said.text)):
            return None
        if is_narration(said):
            self._narration.append(text.strip())
            return None
        self._gather(text)
        return None if is_quiet and said.kind in ("commentary", "answer") else self.send_gathered()

    def send(self, content: str | Iterable[Json], quoted: Message | None = None) -> Posted:
        """Send something of the model's now, after all that it said before."""
        self.send_gathered()
        if isinstance(content, str):
            self._last_text = content = self._words(content)
        return self._speak(content, quoted)

    def tell(
        self,
        content: str | Iterable[Json],
        *,
        transient: bool = False,
        mode: Mode = "normal",
        quoted: Message | None = None,
    ) -> Posted:
        """Send a message that a stop takes back. A `transient` one also ends with the turn."""
        if isinstance(content, str):
            content = self.job.labelled(content) if self.sent_ids else self.headed(content)
        addressing = self._addressing(content if isinstance(content, str) else "")
        if quoted:
            addressing = (addressing or Addressing("", {}))._replace(quoted=quoted)
        posted = self._outbox.post(
            self.job.chat_id,
            content,
            job_id=self.job.id,
            transient=transient,
            mode=mode,
            addressing=addressing,
            thread=self.job.place.thread,
            for_model=self.for_model,
        )
        self.sent_ids.update(posted.message_ids)
        return posted

    def conclude(self, text: str, ordering: Ordering = Ordering.IN_ORDER) -> None:
        """Send a part of the turn's outcome, which no stop takes back."""
        self._outbox.post(
            *(self.job.chat_id, self.headed(text), ordering),
            addressing=self._addressing(text),
            thread=self.job.place.thread,
            for_model=self.for_model,
        )

    def acknowledge(self, follow_up: Message) -> None:
        self._outbox.react(follow_up.chat_id, follow_up.id, "👀")

    def react(self, message: Message, emoji: str) -> None:
        """The model's own reaction, which may be all of its answer."""
        self.has_spoken = True
        self._outbox.react(message.chat_id, message.id, emoji)

    def take_back(self) -> None:
        """Give up all that the hub has not accepted yet."""
        self._outbox.take_back(self.job.chat_id, self.job.id)

    def drop_transient(self) -> None:
        self._outbox.drop_transient(self.job.chat_id, self.job.id)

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
        if not self.is_silence(answer):
            self._gather(self._words(answer))
        return self._take_gathered()

    @property
    def _may_talk_of_tokens(self) -> bool:
        """Whether a silence token that is quoted as code may be the answer to a question."""
        return self.job.is_awaited

    def _words(self, text: str) -> str:
        return without_silence(bounded(text), even_as_code=not self._may_talk_of_tokens)

    def _speak(self, content: str | Iterable[Json], quoted: Message | None = None) -> Posted:
        self.has_spoken = True
        return self.tell(content, quoted=quoted)

    def _addressing(self, text: str) -> Addressing | None:
        return None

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
