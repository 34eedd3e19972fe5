"""Adding, listing and removing schedules. This needs only the store, and no running bridge."""

import time
from datetime import datetime, tzinfo

from clawhold.errors import ToolError
from clawhold.features.schedules.timetable import read_request
from clawhold.lenient import Json
from clawhold.store.schedules import Plan, Schedule, Schedules

MOST = 2000


def add(schedules: Schedules, due: float, plan: Plan) -> Schedule:
    if schedules.count() >= MOST:
        raise ToolError(f"There are already {MOST} schedules. Remove some first.")
    return schedules.add(due, plan)


def remove(schedules: Schedules, id_: int) -> Schedule:
    if id_ < 1 or not (schedule := schedules.find(id_)):
        raise ToolError(f"There is no schedule with the id {id_}. List them to see their ids.")
    schedules.remove(schedule)
    return schedule


def carry_out(order: Json, schedules: Schedules, zone: tzinfo) -> list[Schedule]:
    """Do what `clawhold schedule` asks. Returns what was added, removed or listed."""
    match order:
        case {"text": str(text), "at": str(at), "cron": str(cron), "reminder": bool(is_reminder)}:
            request = read_request(
                text, at, cron, is_reminder=is_reminder, now=time.time(), zone=zone
            )
            return [add(schedules, *request)]
        case {"remove": int(id_)}:
            return [remove(schedules, id_)]
    return schedules.soonest()


def describe(schedule: Schedule, zone: tzinfo) -> Json:
    due, plan = schedule.due, schedule.plan
    return {
        "id": schedule.id,
        "text": plan.text,
        "cron": plan.cron or None,
        "reminder": plan.is_reminder,
        "next": due and datetime.fromtimestamp(due, zone).isoformat(timespec="seconds"),
        "paused": due is None,
    }
