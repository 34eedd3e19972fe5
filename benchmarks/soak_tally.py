"""Counting the soak's faults, from what reached the chat and what the host wrote down."""

import re

from clawhold import Phrasebook

_NOTICE = Phrasebook().say("turn.interrupted_request", request="`N`")
_NAME = re.compile(r"(?:task|plan|side|fork|more)-\d+")
_PROMISE = re.compile("^Planned:|It has the branch|These go on:")


def is_notice(reply):
    """Whether it says that a numbered message's turn was cut short."""
    return re.sub(r"\d+", "N", reply) == _NOTICE


def is_follow_up(number):
    """Every fourth message quotes the one before it."""
    return number % 4 == 3


def answered_by(reply):
    words = reply.split()
    return [int(word) for word in words] if all(map(str.isdigit, words)) else []


def repeats(numbers):
    return len(numbers) - len(set(numbers))


def tally(messages, replies, ledger, joined):
    """A message is accounted for by its answer, or by a notice in its answer's place.

    A follow-up may share the notice of the message that it quotes, if it `joined` that turn.
    """
    answers = [number for reply in replies for number in answered_by(reply)]
    lost = surplus = notices = expected = 0
    for reply in [*replies, str(messages)]:
        notices += is_notice(reply)
        for number in answered_by(reply):
            if number < expected:
                continue
            skipped = range(expected, number)
            needed = sum(n not in joined or n == expected for n in skipped)
            # A turn can be cut short between its answer and its follow-up's receipt.
            allowed = len(skipped) + is_follow_up(expected)
            lost += max(0, needed - notices)
            surplus += max(0, notices - allowed)
            notices, expected = 0, number + 1
    return {"lost": lost, "doubled": repeats(ledger) + repeats(answers) + surplus}


def tally_named_work(accepted, replies, *books):
    """Each task, schedule and thread's turn has one outcome, and is in each book at most once."""
    outcomes = [reply for reply in replies if not _PROMISE.search(reply)]
    told = [name for reply in outcomes for name in _NAME.findall(reply)]
    return {"lost": len({*accepted} - {*told}), "doubled": sum(map(repeats, [told, *books]))}


def misplaced(places, workdir):
    """A fork, and the quote that goes on with it, have its worktree. All else has the workdir."""
    count = 0
    for name, _, folder in (place.partition(":") for place in places):
        kind, _, number = name.partition("-")
        count += f"-fork-{number}-" not in folder if kind in ("fork", "more") else folder != workdir
    return count
