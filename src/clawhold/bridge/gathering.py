"""A phone sends each photo as a message of its own, and the question last. They make one turn."""

from clawhold.bridge.job import Job, Phase
from clawhold.bridge.turn.attachments import MOST_PER_TURN

_LONGEST_GAP_MS = 120_000


def awaits_more(job: Job) -> bool:
    """Whether a job is nothing but attachments so far. A voice message says what it wants."""
    if job.request or job.in_group or job.phase is not Phase.QUEUED:
        return False
    return not any(
        message.text or any(attachment.kind == "audio" for attachment in message.attachments)
        for message in job.messages
    )


def belongs_with(later: Job, earlier: Job) -> bool:
    if later.request or later.command or not awaits_more(earlier):
        return False
    count = sum(len(message.attachments) for message in earlier.messages + later.messages)
    gap = later.messages[0].sent_at - earlier.messages[-1].sent_at
    return count <= MOST_PER_TURN and gap <= _LONGEST_GAP_MS
