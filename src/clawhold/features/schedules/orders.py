"""Adding, listing and removing schedules. This needs only the store, and no running bridge."""

import time
from datetime import datetime, tzinfo

from msgspec.structs import replace

from clawhold.errors import ToolError
from clawhold.features.schedules.timetable import LONGEST_TEXT, read_request
from clawhold.hosts.host import MODEL_NAME
from clawhold.lenient import Json, as_text, well_formed
from clawhold.store.schedules import Plan, Schedule, Schedules

MOST = 2000


def add(schedules: Schedules, due: float, plan: Plan) -> Schedule:
    if schedules.count() >= MOST:
        raise ToolError(f"There are already {MOST} schedules. Remove some first.")
    return schedules.add(due, plan)


def with_extras(plan: Plan, model: str, check: str) -> Plan:
    if plan.is_reminder and (model or check):
        raise ToolError("A reminder has no turn, so it takes no model and no check.")
    if model and not MODEL_NAME.fullmatch(model):
        raise ToolError("model must be a model's name, without spaces.")
    if "\0" in check or len(check) > LONGEST_TEXT:
        raise ToolError(f"A check is a shell command of up to {LONGEST_TEXT} characters.")
    return replace(plan, model=model, check=well_formed(check).strip())


def remove(schedules: Schedules, id_: int) -> Schedule:
    if id_ < 1 or not (schedule := schedules.find(id_)):
        raise ToolError(f"There is no schedule with the id {id_}. List them to see their ids.")
    schedules.remove(schedule)
    return schedule


def carry_out(order: Json, schedules: Schedules, zone: tzinfo) -> list[Schedule]:
    """Do what `clawhold schedule` asks. Returns what was added, removed or listed."""
    match order:
        case {"text": str(text), "at": str(at), "cron": str(cron), "reminder": bool(is_reminder)}:
            due, plan = read_request(
                text, at, cron, is_reminder=is_reminder, now=time.time(), zone=zone
            )
            plan = with_extras(plan, as_text(order.get("model")), as_text(order.get("check")))
            return [add(schedules, due, plan)]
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
        "folder": plan.folder or None,
        "model": plan.model or None,
        "check": plan.check or None,
        "next": due and datetime.fromtimestamp(due, zone).isoformat(timespec="seconds"),
        "paused": due is None,
    }
