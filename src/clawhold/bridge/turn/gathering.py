"""A phone sends each photo as a message of its own, and the question last. They make one turn."""

from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.turn.attachments import MOST_PER_TURN

_LONGEST_GAP_MS = 120_000


def awaits_more(job: Job) -> bool:
    """Whether a job is nothing but attachments so far. A voice message says what it wants."""
    if job.request or job.command or job.in_group or not job.has_not_begun:
        return False
    return not any(
        message.text or any(attachment.kind == "audio" for attachment in message.attachments)
        for message in job.messages
    )


def join(later: Job, queue: Queue) -> bool:
    """Add a job's messages to the last one in the queue, if they belong together."""
    earlier = next(reversed(queue.jobs), None)
    if later.request or later.command or not (earlier and awaits_more(earlier)):
        return False
    count = sum(len(message.attachments) for message in earlier.messages + later.messages)
    gap = later.messages[0].sent_at - earlier.messages[-1].sent_at
    if count > MOST_PER_TURN or gap > _LONGEST_GAP_MS:
        return False
    earlier.messages += later.messages
    queue.prepare_again(earlier)
    return True
