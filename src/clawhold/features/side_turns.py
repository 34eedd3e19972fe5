"""The one kind of turn that may run in a folder while another writes there."""

from clawhold.bridge.plugin import Job
from clawhold.hosts.host import Turn


def is_side_turn(job: Job, turn: Turn) -> bool:
    """Whatever changes while it runs is another's work, so nothing is watched for it."""
    return bool(job.place.thread) and turn.permissions == "read-only"
