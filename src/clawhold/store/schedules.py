"""What is planned for later. It outlasts `/new`."""

from typing import NamedTuple

import msgspec

from clawhold.store.database import Database


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a schedule does, and how often."""

    text: str
    cron: str = ""
    """Empty for one that runs once."""
    is_reminder: bool = False
    """True if the text only goes to the owner, with no turn."""
    failures: int = 0
    """Its turns that have failed in a row."""
    folder: str = ""
    """Where its turns run."""
    model: str = ""
    check: str = ""
    """A shell command that runs first. Exit code 1 says that there is nothing to do."""
    last_result: str = ""


class Schedule(NamedTuple):
    """One row of the table."""

    id: int
    due: float | None
    """In seconds since the epoch. None while it is paused."""
    plan: Plan


def _decode(id_: int, due: float | None, plan: bytes) -> Schedule:
    return Schedule(id_, due and float(due), msgspec.json.decode(plan, type=Plan))


class Schedules:
    """The table `schedules`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, due: float, plan: Plan) -> Schedule:
        sql = "INSERT INTO schedules (due, is_reminder, plan) VALUES (?, ?, ?)"
        self._db.run(sql, due, plan.is_reminder, msgspec.json.encode(plan))
        return Schedule(self._db.run("SELECT last_insert_rowid()")[0][0], due, plan)

    def save(self, schedule: Schedule) -> None:
        sql = "UPDATE schedules SET due = ?, plan = ? WHERE id = ?"
        self._db.run(sql, schedule.due, msgspec.json.encode(schedule.plan), schedule.id)

    def remove(self, schedule: Schedule) -> None:
        self._db.run("DELETE FROM schedules WHERE id = ?", schedule.id)

    def count(self) -> int:
        return int(self._db.run("SELECT count(*) FROM schedules")[0][0])

    def find(self, id_: int) -> Schedule | None:
        return next(iter(self._select("WHERE id = ?", min(abs(id_), 2**62))), None)

    def soonest(self, most: int = -1) -> list[Schedule]:
        """The paused ones come first, for they need the owner."""
        return self._select("ORDER BY due, id LIMIT ?", most)

    def due(self, now: float, *, reminders: bool, most: int) -> list[Schedule]:
        where = "WHERE due <= ? AND is_reminder = ? ORDER BY due, id LIMIT ?"
        return self._select(where, now, reminders, most)

    def first_due_after(self, moment: float) -> float | None:
        [(due,)] = self._db.run("SELECT min(due) FROM schedules WHERE due > ?", moment)
        return due and float(due)

    def _select(self, rest: str, *values: object) -> list[Schedule]:
        rows = self._db.run(f"SELECT id, due, plan FROM schedules {rest}", *values)
        return self._db.decoded("a schedule", _decode, rows)
