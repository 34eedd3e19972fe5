"""What the commands show and do. All of it runs in a child, and hands back little but text."""

import json
import os
import pickle
import time
from typing import NamedTuple

from clawhold.commands.phrasebook import Phrasebook
from clawhold.features.undo import wording
from clawhold.features.undo.heads import has_moved, moved_by_git, read_heads, switched
from clawhold.features.undo.history import History
from clawhold.features.undo.limits import SnapshotError
from clawhold.features.undo.patch import make_patch
from clawhold.features.undo.record import Record, Why
from clawhold.features.undo.restore import Plan, Restorer
from clawhold.features.undo.snapshot import Change, is_within, parents, without


class TurnLabel(NamedTuple):
    """What a heading says of a turn."""

    number: int
    folder: bytes
    began: float
    is_late: bool


class Diff(NamedTuple):
    """The answer to `/diff`, without its heading."""

    turn: TurnLabel
    has_changes: bool
    parts: list[str]
    attachment: bytes = b""


class Offer(NamedTuple):
    """An undo or a redo, as the owner is asked about it."""

    turn: TurnLabel
    is_undo: bool
    is_doubtful: bool
    """It is about the files that may not be the turn's."""
    parts: list[str]
    attachment: bytes
    """The whole lists, if `parts` had to shorten them."""
    for_model: str
    plan: bytes
    """Packed, as the bridge only hands it back. Empty if there is nothing to do."""

    @property
    def command(self) -> str:
        return "undo" if self.is_undo else "redo"


def show_diff(
    history: History, folder: bytes, number: int, phrases: Phrasebook, *, may_look_back: bool
) -> Diff | None:
    """Without a number, the folder's newest turn is shown."""
    if not (record := history.record(number) if number else next(history.records(folder), None)):
        return None
    if record.is_open:
        history.compare(record)
    elif may_look_back and not record.changes:
        earlier = history.to_undo(folder)
        record = earlier if earlier and earlier.changes else record
    lists = wording.Lists(phrases)
    patch = make_patch(history.objects.folder, record.changes)
    if record.changes:
        lists.add_changes(record.changes, patch)
    lists.add_paths("undo.made", sorted(record.made))
    lists.add_paths("undo.lost", sorted(record.lost))
    if record.can_redo:
        lists.parts.append(phrases.say("diff.undone"))
    attachment = lists.add_patch(patch)
    return Diff(_label(record), bool(record.changes or record.made), lists.parts, attachment)


def make_offer(
    history: History, folder: bytes, phrases: Phrasebook, *, is_undo: bool
) -> Offer | None:
    """A turn of which nothing can be done is closed, so that the command goes on to the next."""
    if not (record := history.to_undo(folder) if is_undo else history.to_redo(folder)):
        return None
    offer = _offer(history, record, phrases, is_undo=is_undo, with_doubtful=not is_undo)
    if not offer.plan and record.doubtful:
        offer = _offer(history, record, phrases, is_undo=is_undo, with_doubtful=True)
    if not offer.plan:
        _close(history, record, is_undo=is_undo)
    return offer


def carry_out(history: History, offer: Offer, phrases: Phrasebook) -> tuple[str, Offer | None]:
    """What to tell the owner, and the offer for the doubtful files if there are any."""
    if not (record := history.record(offer.turn.number)):
        raise SnapshotError("expired")
    plan: Plan = pickle.loads(offer.plan)
    plan.leave(_moved_since(record, plan.steps)[0])  # HEAD may have moved since the question.
    record.can_undo = record.can_redo = True
    if offer.is_undo:
        record.undone_at = time.time()
        record.taken_back |= {change.path.lower() for change in plan.steps}
    history.save(record)
    result = Restorer(record.folder, history.objects).carry_out(plan)
    record.has_failed = bool(result.failed) and not record.has_failed
    if record.has_failed:
        history.save(record)
    else:
        _close(history, record, is_undo=offer.is_undo)
    further = None
    if offer.is_undo and not offer.is_doubtful and record.doubtful and not record.has_failed:
        further = _offer(history, record, phrases, is_undo=True, with_doubtful=True)
        further = further if further.plan and further.is_doubtful else None
    lists = wording.Lists(phrases)
    lists.add_left(result)
    outcome = "partly" if lists.parts or further else "done"
    said = phrases.say(f"{offer.command}.{outcome}" if result.steps else "undo.denied")
    retry = [phrases.say("undo.retry")] if record.has_failed else []
    return "\n\n".join([said, *lists.parts, *retry]), further


def _offer(
    history: History, record: Record, phrases: Phrasebook, *, is_undo: bool, with_doubtful: bool
) -> Offer:
    if is_undo:
        changes = [change.reversed() for change in record.changes]
        kept = record.kept | dict.fromkeys(record.later, Why.CHANGED_SINCE)
    else:
        # The records of earlier versions do not say what their undo took back.
        undone = record.taken_back
        changes, kept = [c for c in record.changes if not undone or c.path.lower() in undone], {}
    by_git, has_moved_since = _moved_since(record, changes)
    kept |= by_git
    apart = set() if with_doubtful else record.doubtful - kept.keys()
    restorer = Restorer(record.folder, history.objects)
    plan = restorer.plan(without(changes, apart | kept.keys()))
    if is_undo and (stuck := _last_copies(plan, changes, kept.keys() | plan.left.keys())):
        kept |= dict.fromkeys(stuck, Why.MOVED)
        plan = restorer.plan(without(changes, apart | kept.keys()))
    plan.left |= kept
    lists = wording.Lists(phrases)
    lists.add_steps(plan)
    lists.add_paths("undo.set_apart", [change.path for change in changes if change.path in apart])
    lists.add_left(plan)
    lists.add_paths("undo.made", sorted(record.made) if is_undo else [])
    lists.add_paths("undo.lost", sorted(record.lost) if is_undo else [])
    if record.has_moved_head or has_moved_since:
        lists.parts.append(phrases.say("undo.head_moved"))
    is_doubtful = is_undo and any(change.path in record.doubtful for change in plan.steps)
    for_model = _for_model(record, plan, is_undo=is_undo)
    packed = pickle.dumps(plan) if plan.steps else b""
    return Offer(
        _label(record), is_undo, is_doubtful, lists.parts, lists.in_full, for_model, packed
    )


def _moved_since(record: Record, changes: list[Change]) -> tuple[dict[bytes, Why], bool]:
    """The paths that git has moved or taken over since the turn, and whether HEAD has moved."""
    now = read_heads(record.folder, list(record.heads))
    places = moved_by_git(record.folder, record.heads, now) | switched(record.heads, now)
    moved = {change.path: Why.GIT for change in changes if is_within(change.path, places)}
    folders = {parent for change in changes for parent in parents(change.path)} - now.keys()
    made = {path for path in folders if os.path.lexists(b"%b/%b/.git" % (record.folder, path))}
    moved |= {change.path: Why.REPOSITORY for change in changes if is_within(change.path, made)}
    return moved, has_moved(record.heads, now)


def _last_copies(plan: Plan, changes: list[Change], left: set[bytes]) -> list[bytes]:
    """The renamed files that must keep their new names, as they cannot get their old ones back."""
    stuck = {c.new.blob for c in changes if c.path in left and c.new and c.new.blob}
    stuck -= {c.new.blob for c in plan.steps if c.new}
    return [c.path for c in plan.steps if c.old and c.old.blob in stuck]


def _close(history: History, record: Record, *, is_undo: bool) -> None:
    """The same command now goes on to another turn."""
    if is_undo:
        record.can_undo = False
    else:
        record.can_redo = False
    history.save(record)


def _label(record: Record) -> TurnLabel:
    return TurnLabel(record.number, record.folder, record.began, record.is_late)


def _for_model(record: Record, plan: Plan, *, is_undo: bool) -> str:
    paths = [wording.as_text(change.path) for change in plan.steps[: wording.MOST_LISTED]]
    deed = "/undo to take back" if is_undo else "/redo to bring back"
    return (
        f"Your owner used {deed} the file changes of an earlier turn in"
        f" {json.dumps(wording.as_text(record.folder))}. Read files again before you rely on them."
        f" Paths concerned: {len(plan.steps)}, among them {json.dumps(paths, ensure_ascii=False)}."
    )
