"""The caps on what friends and groups can set off."""

import asyncio
import time
from collections.abc import Mapping

from clawhold.bridge.lookups import Latch
from clawhold.bridge.options import Limits
from clawhold.bridge.queue.job import Job
from clawhold.bridge.tasks import Tasks
from clawhold.protocol.directory import Person
from clawhold.protocol.messages import Me
from clawhold.store.store import Store

_IDS_BETWEEN_TRIMS = 500
_MOST_REFUSED = 2000
_OWNERS_HEAD_START = 0.03


class GuestCaps:
    """Counts what guests hold and set off, and the notices that this causes."""

    def __init__(self, store: Store, limits: Limits, tasks: Tasks) -> None:
        self.owner_first = Latch(tasks, _OWNERS_HEAD_START)
        """Held at each of the owner's messages, whose first steps share the loop with guests'."""
        self.owner_first.release()
        self.slots = asyncio.Semaphore(limits.guest_slots)
        self.store = store
        self.limits = limits
        self._causes_told: set[str] = set()
        self._refused: set[tuple[str, str]] = set()
        """Guests who were told no, and are not told again until something of theirs gets in."""
        self._ids = 0

    def mark_handled(self, message_id: str, sent_at: int) -> bool:
        """Put an id from a guest's chat into the handled set. False if it was there already."""
        if self._ids % _IDS_BETWEEN_TRIMS == 0:
            self.store.trim_guests_ids(self.limits.guests_ids)
        self._ids += 1
        return self.store.inbox.mark_handled(message_id, sent_at, is_guests=True)

    def has_room(self, chat_id: str, me: Me) -> bool:
        """Whether one more message may wait in this chat."""
        backlog, limits = self.store.inbox.guests_backlog(me.owner_chat, chat_id), self.limits
        return (
            backlog.messages < limits.guests_waiting
            and backlog.size < limits.guests_bytes
            and backlog.size_in_chat < limits.guests_bytes / 2
        )

    def count_refusal(self, job: Job) -> bool:
        """True if it is the sender's first in this chat since something of theirs got in."""
        guest = job.chat_id, job.messages[-1].sender_id
        if guest in self._refused:
            return False
        if len(self._refused) >= _MOST_REFUSED:
            self._refused.pop()
        self._refused.add(guest)
        return True

    def count_admission(self, job: Job) -> None:
        self._refused.discard((job.chat_id, job.messages[-1].sender_id))

    def charge_senders(self, job: Job) -> bool:
        """Count a turn against each of its senders. False if none has any left this hour."""
        store, now = self.store, time.time()
        senders = {message.sender_id for message in job.messages}
        able = [s for s in senders if store.guest_turns(s, now) < self.limits.guest_turns_an_hour]
        for sender in able:
            store.count_guest_turn(sender, now)
        return bool(able)

    def count_agent_streak(self, job: Job, speakers: Mapping[str, Person], me: Me) -> int:
        """How many turns in a row, with this one, only other agents have asked for.

        A person ends the streak by speaking. In a direct chat there is none, so a pause does.
        A sender who could not be looked up may be an agent, and counts as one.
        """
        sessions, now = self.store.sessions, time.time()
        session = sessions.get(job.chat_id)
        if me.owner_id in speakers or any(speaker.is_human for speaker in speakers.values()):
            sessions.update(job.chat_id, agent_streak=0)
            return 0
        has_paused = not job.in_group and now - session.agent_streak_at > self.limits.agent_pause
        streak = 1 if has_paused else session.agent_streak + 1
        sessions.update(job.chat_id, agent_streak=streak, agent_streak_at=now)
        return streak

    def count_failure(self, cause: str) -> bool:
        """True if it is the first with this cause since a guest was last answered."""
        is_first = cause not in self._causes_told
        self._causes_told.add(cause)
        return is_first

    def count_answer(self) -> None:
        self._causes_told.clear()
