"""A guest's "tell your owner that I am late" reaches the owner, as quoted words and no more.

The guest's model has no tool. It marks its reply, and the guest's own words are sent.
"""

import re
import time
from collections.abc import Iterable, Mapping

from clawhold.bridge.queue.job import Job
from clawhold.protocol.messages import Me
from clawhold.store.store import Store

MARK = "<clawhold:tell-owner/>"
MARKS = re.compile(r"`?<clawhold:([^<>\n]{1,200})>`?", re.IGNORECASE)
INSTRUCTIONS = (
    f"When someone asks you to tell your owner something, put {MARK} into your reply. Their"
    " new message is then passed on word for word, so it must make sense by itself. Do not"
    " say that it was passed on: a line that says whether it was is added for you. If"
    ' several people wrote, name the one who asked: <clawhold:tell-owner from="NAME"/>'
)
_TELL_OWNER = re.compile(r"""tell[-_]owner(?:\s+from=["'](.*)["'])?""", re.IGNORECASE)
_PER_SENDER = 3
_IN_ALL = 20
"""Both are for one hour."""


def words_to_pass_on(
    job: Job, marks: Iterable[str], members: Mapping[str, str], me: Me
) -> dict[str, str] | None:
    """By sender. None if nothing was marked, and empty if it is unclear who asked."""
    if not (names := {found[1] or "" for found in map(_TELL_OWNER.match, marks) if found}):
        return None
    heard = [m for m in job.messages if m.text and m.id not in job.recalled]
    heard = [message for message in heard if message.sender_id != me.owner_id]
    words = {}
    for name in sorted(names):
        theirs = heard
        if name and job.in_group:
            theirs = [
                m for m in heard if members.get(m.sender_id, "").casefold() == name.casefold()
            ]
        senders = {m.sender_id for m in [m for m in theirs if m.addresses(me)] or theirs}
        if len(senders) == 1:  # Nobody's words go to the owner on a guess.
            sender = senders.pop()
            words[sender] = " ".join(m.text for m in heard if m.sender_id == sender)
    return words


def charge(store: Store, sender_id: str) -> bool:
    """Count one passing on. False if the sender, or all guests, have had theirs this hour."""
    caps, now = {f"word from {sender_id}": _PER_SENDER, "word from anyone": _IN_ALL}, time.time()
    if any(store.guest_turns(counter, now) >= cap for counter, cap in caps.items()):
        return False
    for counter in caps:
        store.count_guest_turn(counter, now)
    return True
