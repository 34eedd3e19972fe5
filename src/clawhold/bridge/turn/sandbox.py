"""Whether a host can confine the commands of a turn, in words for the owner."""

from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts.host import Host


def why_no_sandbox(host: Host, phrases: Phrasebook) -> str:
    """Empty if it has one that can run."""
    if not host.has_sandbox:
        return phrases.say("permissions.no_sandbox", host=host.name)
    missing = ", ".join(host.missing_for_sandbox())
    return missing and phrases.say("permissions.install", packages=missing)
