"""A guest's "tell your owner that I am late" reaches the owner, as quoted words and no more."""

import re
import time
from collections.abc import Sequence

from clawhold.bridge.feature import Feature
from clawhold.bridge.job import Job
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span, quote_block

MARK = "<clawhold:tell-owner/>"
_MARK = re.compile(r"""tell[-_]owner(?:\s+from=["'](.*)["'])?""", re.IGNORECASE)
_PER_SENDER = 3
_IN_ALL = 20
"""Both are for one hour."""
_LONGEST = 1000


class WordForOwner(Feature):
    """The guest's model has no tool. It marks its reply, and the guest's own words are sent."""

    def guest_instructions(self) -> str:
        return (
            f"When someone asks you to tell your owner something, put {MARK} into your reply. Their"
            " new message is then passed on word for word, so it must make sense by itself. Do not"
            " say that it was passed on: a line that says whether it was is added for you. If"
            ' several people wrote, name the one who asked: <clawhold:tell-owner from="NAME"/>'
        )

    def follow_guest_marks(self, job: Job, marks: Sequence[str]) -> str:
        if not (names := {found[1] or "" for found in map(_MARK.match, marks) if found}):
            return ""
        heard = [m for m in job.messages if m.text and m.id not in job.recalled]
        by_guests = [m for m in heard if m.sender_id != self.services.me.owner_id]
        senders = {self._who_asked(job, by_guests, name) for name in names}
        passed = [
            self._pass_on(job, sender, [m.text for m in by_guests if m.sender_id == sender])
            for sender in sorted(filter(None, senders))
        ]
        key = "passed" if passed and all(passed) else "over_limit" if passed else "not_passed"
        return self.services.phrases.say(f"word.{key}")

    def _who_asked(self, job: Job, messages: Sequence[Message], name: str) -> str | None:
        """None if that is unclear: nobody's words go to the owner on a guess."""
        if name and job.in_group:
            name = name.casefold()
            messages = [m for m in messages if job.members.get(m.sender_id, "").casefold() == name]
        asking = [message for message in messages if message.addresses(self.services.me)]
        senders = {message.sender_id for message in asking or messages}
        return senders.pop() if len(senders) == 1 else None

    def _pass_on(self, job: Job, sender_id: str, texts: Sequence[str]) -> bool:
        services, store, now = self.services, self.services.store, time.time()
        caps = {f"word from {sender_id}": _PER_SENDER, "word from anyone": _IN_ALL}
        if any(store.guest_turns(counter, now) >= cap for counter, cap in caps.items()):
            return False
        for counter in caps:
            store.count_guest_turn(counter, now)
        name = job.members.get(sender_id) if job.in_group else job.title
        heading = services.phrases.say(
            "word.from_group" if job.in_group else "word.from_friend",
            name=code_span(name or sender_id),
            group=code_span(job.title),
        )
        self.chats.interject(f"{heading}\n{quote_block(' '.join(texts), _LONGEST)}")
        return True
