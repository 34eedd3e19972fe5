"""How a guest's turn speaks: once, at its end, with mentions and a quote where they help."""

from collections import deque
from collections.abc import Mapping

from clawhold.bridge.guests.word_for_owner import MARKS
from clawhold.bridge.queue.job import Job
from clawhold.bridge.sending.addressing import Addressing
from clawhold.bridge.sending.outbox import Outbox, Posted
from clawhold.bridge.turn.voice import Voice
from clawhold.hosts.host import Said
from clawhold.protocol.mentions import with_mentions
from clawhold.protocol.messages import Me, Message
from clawhold.protocol.outgoing import LONGEST_MESSAGE
from clawhold.protocol.silence import is_silence

_MOST_MARKS = 20


class GuestVoice(Voice):
    """It also knows who is in the chat, once they have been looked up."""

    def __init__(self, job: Job, outbox: Outbox, me: Me) -> None:
        super().__init__(job, outbox, None if job.in_group else job.messages[0].sender_id)
        self.title = job.chat_id
        """How to name the chat to the owner."""
        self.members: Mapping[str, str] = {}
        """In a group, each member's name by their id."""
        self.marks: deque[str] = deque(maxlen=_MOST_MARKS)
        """The model has no tools, so it asks for things by marks, anywhere in its text."""
        self.me = me

    def is_silence(self, text: str) -> bool:
        return is_silence(text)

    def hear(self, said: Said, *, is_quiet: bool) -> Posted | None:
        return super().hear(Said(self._unmarked(said.text), said.kind), is_quiet=is_quiet)

    def reply(self, answer: str = "") -> str:
        # In a shared room, the way to a silence is no more for the others than the token.
        return "" if self.is_silence(answer := self._unmarked(answer)) else super().reply(answer)

    @property
    def _may_talk_of_tokens(self) -> bool:
        return False

    def _unmarked(self, text: str) -> str:
        self.marks += (marks := MARKS.findall(text))
        return MARKS.sub("", text).strip() if marks else text

    def _addressing(self, text: str) -> Addressing:
        """For the message sent now. The first quotes what it answers, if talk has followed."""
        answered, newest = None if self.sent_ids else self._answered_by(text), self._outbox.newest
        is_far = answered and newest.has_talk_followed(answered)
        newest.note(self.job.chat_id, "the agent's own")
        return Addressing(self.me.user_id, self.members, answered if is_far else None)

    def _answered_by(self, text: str) -> Message | None:
        """None if several people wrote, and nothing shows which of them this is for."""
        heard = [message for message in self.job.messages if message.id not in self.job.recalled]
        likely = [message for message in heard if message.addresses(self.me)] or heard
        latest = {message.sender_id: message for message in likely}
        senders = set(latest)
        if len(senders) > 1:
            fragments = with_mentions(text[:LONGEST_MESSAGE], self.members, self.me.user_id)
            senders &= {fragment.get("user_id") for fragment in fragments}
        return latest[senders.pop()] if len(senders) == 1 else None
