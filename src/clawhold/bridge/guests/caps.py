"""The caps on what friends and groups can set off."""

import asyncio
import time
from collections.abc import Iterable

from clawhold.bridge.job import Job
from clawhold.bridge.options import Limits
from clawhold.protocol.directory import Person
from clawhold.store.store import Store


class GuestCaps:
    """Counts the guests' turns, and the notices that their failures send the owner."""

    def __init__(self, store: Store, limits: Limits) -> None:
        self.slots = asyncio.Semaphore(limits.guest_slots)
        self._store = store
        self._limits = limits
        self._causes_told: set[str] = set()

    def charge_senders(self, job: Job) -> bool:
        """Count a turn against each of its senders. False if none has any left this hour."""
        store, now = self._store, time.time()
        senders = {message.sender_id for message in job.messages}
        able = [s for s in senders if store.guest_turns(s, now) < self._limits.guest_turns_an_hour]
        for sender in able:
            store.count_guest_turn(sender, now)
        return bool(able)

    def count_agent_streak(self, job: Job, speakers: Iterable[Person]) -> int:
        """How many turns in a row, with this one, only other agents have asked for.

        A person ends the streak by speaking. In a direct chat there is none, so a pause does.
        """
        sessions, now = self._store.sessions, time.time()
        session = sessions.get(job.chat_id)
        if not all(speaker.is_agent for speaker in speakers):
            sessions.update(job.chat_id, agent_streak=0)
            return 0
        has_paused = not job.in_group and now - session.agent_streak_at > self._limits.agent_pause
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
