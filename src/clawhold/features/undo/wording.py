"""Changes and plans as lists that fit a phone."""

import stat
from collections.abc import Iterable, Sequence

from clawhold.commands.phrasebook import Phrasebook
from clawhold.features.undo.patch import Patch
from clawhold.features.undo.restore import Plan
from clawhold.features.undo.snapshot import Change, parents
from clawhold.protocol.outgoing import code_span

MOST_LISTED = 20
_LONGEST_PATH = 60


def as_text(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def shown(path: bytes) -> str:
    """Of a long path, the end says the most."""
    text = as_text(path)
    return code_span(text if len(text) <= _LONGEST_PATH else f"…{text[-_LONGEST_PATH:]}")


def worth_naming(changes: Sequence[Change]) -> list[Change]:
    """Without the folders that only came or went with what is in them."""
    implied = {parent for change in changes for parent in parents(change.path)}
    return [c for c in changes if not (c.is_folder and c.path in implied) or (c.old and c.new)]


def describe_changes(changes: Sequence[Change], patch: Patch, phrases: Phrasebook) -> str:
    named = worth_naming(changes)
    lines = (f"{_name(change)} {_details(change, patch, phrases)}" for change in named)
    counts = [count for count in patch.counts.values() if count]
    added, removed = sum(count[0] for count in counts), sum(count[1] for count in counts)
    total = phrases.say("diff.total", count=len(named), added=added, removed=removed)
    return _list(total, lines, len(named), phrases)


def describe_steps(plan: Plan, phrases: Phrasebook) -> list[str]:
    named = worth_naming(plan.steps)
    groups = {
        "undo.restore": [change for change in named if change.new],
        "undo.delete": [change for change in named if not change.new],
    }
    return [
        _list(phrases.say(key), map(_name, changes), len(changes), phrases)
        for key, changes in groups.items()
        if changes
    ]


def describe_left(plan: Plan, phrases: Phrasebook) -> list[str]:
    groups = {"undo.changed_since": plan.changed_since, "undo.without_copy": plan.without_copy}
    lists = [
        _list(phrases.say(key), map(shown, paths), len(paths), phrases)
        for key, paths in groups.items()
        if paths
    ]
    if plan.failed:
        lines = (f"{shown(path)} {code_span(why)}" for path, why in plan.failed.items())
        lists.append(_list(phrases.say("undo.failed"), lines, len(plan.failed), phrases))
    return lists


def _list(heading: str, lines: Iterable[str], count: int, phrases: Phrasebook) -> str:
    listed = [line for _, line in zip(range(MOST_LISTED), lines, strict=False)]
    if count > MOST_LISTED:
        listed.append(phrases.say("diff.more", count=count - MOST_LISTED))
    return "\n- ".join([heading, *listed])


def _name(change: Change) -> str:
    return shown(change.path + b"/" * change.is_folder)


def _details(change: Change, patch: Patch, phrases: Phrasebook) -> str:
    old, new, details = change.old, change.new, []
    if not (old and new):
        details.append(phrases.say("diff.new" if new else "diff.deleted"))
    if not change.has_copies:
        details.append(phrases.say("diff.without_copy"))
    elif old and new and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
        details.append(phrases.say("diff.replaced"))
    elif old and new and old.mode != new.mode:
        details.append(f"{stat.S_IMODE(old.mode):o} → {stat.S_IMODE(new.mode):o}")
    if change.path in patch.counts:
        count = patch.counts[change.path]
        details.append(f"+{count[0]} −{count[1]}" if count else phrases.say("diff.binary"))
    return ", ".join(details)
