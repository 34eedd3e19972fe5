"""Reading when a schedule is to run, and working out its next time. No I/O."""

import re
from datetime import date, datetime, tzinfo
from functools import partial

from clawhold.errors import ToolError
from clawhold.lenient import well_formed
from clawhold.store.schedules import Plan

LONGEST_TEXT = 3000
_JUST_PAST = 60
"""A model that was asked for "in one minute" may take most of that to call the tool."""
_FARTHEST = 20 * 365 * 86400
_FIVE_FIELDS = (
    "It has five fields: minute, hour, day of month, month and day of week, as in"
    ' "0 9 * * MON-FRI".'
)
_FIELDS = (
    ("minutes", 0, 59, ""),
    ("hours", 0, 23, ""),
    ("days", 1, 31, ""),
    ("months", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"),
    ("days", 0, 6, "SUN MON TUE WED THU FRI SAT"),
)
_RANGE = re.compile(r"(\w{1,3})-(\w{1,3})(?:/([1-9]\d?))?")
_SET_BACK = 7 * 86400
_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def read_request(
    text: str, at: str, cron: str, *, is_reminder: bool, now: float, zone: tzinfo
) -> tuple[float, Plan]:
    """Return the first due time and the plan, or raise an error that says what to change."""
    if not 0 < len(text := well_formed(text).strip()) <= LONGEST_TEXT:
        raise ToolError(f"A schedule needs a text of at most {LONGEST_TEXT} characters.")
    at, cron = at.strip(), " ".join(cron.split())
    if bool(at) == bool(cron):
        raise ToolError("Give either a time (at) or a cron expression (cron), and not both.")
    plan = Plan(text, _CRON_NAMES.get(cron.lower(), cron), is_reminder)
    # With a sixth field, for seconds, a schedule could flood the chat.
    if cron and len(plan.cron.split()) != 5:
        raise ToolError(f"{cron[:100]!r} is no cron expression. {_FIVE_FIELDS}")
    _refuse_uneven_steps(plan.cron)
    due = _read_time(at, now, zone) if at else next_time(plan.cron, now, zone)
    if due is None:
        raise ToolError(f"The cron expression {cron!r} matches no day. Check its day and month.")
    return due, plan


def next_time(cron: str, after: float, zone: tzinfo) -> float | None:
    """As in Debian's cron, a fixed time that daylight saving skips or repeats comes once."""
    from cronsim import CronSim, CronSimError  # Only a bridge with schedules pays for this.

    try:
        start = datetime.fromtimestamp(after, zone)
        times = (each.timestamp() for each in CronSim(unwrapped(cron), start))
        return next((each for each in times if each > after), None)
    except CronSimError as error:
        raise ToolError(f"{cron[:100]!r} is no cron expression ({error}). {_FIVE_FIELDS}") from None


def replanned(cron: str, due: float, now: float, zone: tzinfo) -> float:
    """A time to come that was worked out by another clock or zone is worked out again.

    One within a week is kept: after a clock was set back that little, nothing is repeated.
    """
    if due <= now or not (coming := next_time(cron, now, zone)):
        return due
    is_its_time = next_time(cron, due - 1, zone) == due
    return due if is_its_time and (due == coming or due - now < _SET_BACK) else coming


def _refuse_uneven_steps(cron: str) -> None:
    """Cron counts anew each hour, so that "*/90" means hourly, and "*/45" twice an hour."""
    for field, (unit, first, last, _) in zip(cron.split(), _FIELDS, strict=False):
        for span, step in re.findall(r"([^,]*)/(\d{1,9})", field):
            count = last - first + 1
            is_uneven = span == "*" and unit != "days" and int(step) and count % int(step)
            if is_uneven or int(step) > count:
                raise ToolError(
                    f"In cron, {span}/{step} does not mean every {step} {unit}: it counts anew"
                    f" after {count}. Use a step that divides {count}, or list the times, as in"
                    " 0,45. An uneven interval takes several schedules."
                )


def unwrapped(cron: str) -> str:
    """With each range that passes the end, such as SAT-SUN or 22-2, written as a list."""

    def listed(found: re.Match[str], first: int, last: int, names: str) -> str:
        numbers = {name: number for number, name in enumerate(names.split(), first)}
        start, end = (int(w) if w.isdecimal() else numbers.get(w, -1) for w in found.group(1, 2))
        if not first <= end < start <= last + (names[:3] == "SUN"):
            return found[0]
        values = [*range(start, last + 1), *range(first, end + 1)]
        return ",".join(map(str, values[:: int(found[3] or 1)]))

    return " ".join(
        _RANGE.sub(partial(listed, first=first, last=last, names=names), field.upper())
        for field, (_, first, last, names) in zip(cron.split(), _FIELDS, strict=True)
    )


def _read_time(at: str, now: float, zone: tzinfo) -> float:
    present = datetime.fromtimestamp(now, zone).isoformat(timespec="minutes")
    try:
        moment = datetime.fromisoformat(at.upper())
        due = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        raise ToolError(f"{at[:100]!r} is no ISO 8601 time. Write it like {present}.") from None
    if _is_only_a_date(at):
        raise ToolError(f"{at} has no time of day. Write it like {present}.")
    if not now - _JUST_PAST < due < now + _FARTHEST:
        raise ToolError(f"{at} is past, or more than 20 years away. It is now {present}.")
    return due


def _is_only_a_date(text: str) -> bool:
    try:
        return bool(date.fromisoformat(text))
    except ValueError:
        return False
