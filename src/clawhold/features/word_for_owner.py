"""A guest's "tell your owner that I am late" reaches the owner, as quoted words and no more."""

import re
import time

from clawhold.bridge.feature import Feature
from clawhold.bridge.job import Job
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span, quote_block

MARK = "<clawhold:tell-owner/>"
_MARKS = re.compile(r"`?<clawhold:tell[-_]owner ?/?>`?", re.IGNORECASE)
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
            " say that it was passed on: a line that says whether it was is added for you."
        )

    def shape_guest_reply(self, job: Job, text: str) -> str:
        text, marks = _MARKS.subn("", text)
        if not marks:
            return text
        me = self.services.me
        by_guests = [m for m in job.messages if m.sender_id != me.owner_id and m.text]
        asking = [message for message in by_guests if message.addresses(me)] or by_guests[-1:]
        passed = [self._pass_on(job, m) for m in asking if m.id not in job.recalled]
        key = "passed" if passed and all(passed) else "over_limit" if passed else "not_passed"
        return f"{text.strip()}\n\n{self.services.phrases.say(f'word.{key}')}".strip()

    def _pass_on(self, job: Job, message: Message) -> bool:
        services, store, now = self.services, self.services.store, time.time()
        caps = {f"word from {message.sender_id}": _PER_SENDER, "word from anyone": _IN_ALL}
        if any(store.guest_turns(counter, now) >= cap for counter, cap in caps.items()):
            return False
        for counter in caps:
            store.count_guest_turn(counter, now)
        name = job.members.get(message.sender_id) if job.in_group else job.title
        heading = services.phrases.say(
            "word.from_group" if job.in_group else "word.from_friend",
            name=code_span(name or message.sender_id),
            group=code_span(job.title),
        )
        quoted = quote_block(message.text, _LONGEST)
        services.outbox.post(services.me.owner_chat, f"{heading}\n{quoted}")
        return True
