"""The caps on what friends and groups can set off."""

import time
from collections.abc import Iterable

from clawhold.bridge.job import Job
from clawhold.bridge.services import Services
from clawhold.protocol.directory import Person


def charge_senders(services: Services, job: Job) -> bool:
    """Count a turn against each of its senders. False if none has any left this hour."""
    store, now = services.store, time.time()
    senders = {message.sender_id for message in job.messages}
    able = [s for s in senders if store.guest_turns(s, now) < services.limits.guest_turns_an_hour]
    for sender in able:
        store.count_guest_turn(sender, now)
    return bool(able)


def count_agent_streak(services: Services, job: Job, speakers: Iterable[Person]) -> int:
    """How many turns in a row, with this one, only other agents have asked for.

    A person ends the streak by speaking. In a direct chat there is none, so a pause does.
    """
    sessions, now = services.store.sessions, time.time()
    session = sessions.get(job.chat_id)
    if not all(speaker.is_agent for speaker in speakers):
        sessions.update(job.chat_id, agent_streak=0)
        return 0
    has_paused = not job.in_group and now - session.agent_streak_at > services.limits.agent_pause
    streak = 1 if has_paused else session.agent_streak + 1
    sessions.update(job.chat_id, agent_streak=streak, agent_streak_at=now)
    return streak
