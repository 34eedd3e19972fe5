"""Reading when a schedule is to run, and working out its next time. No I/O."""

from datetime import date, datetime, tzinfo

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
    due = _read_time(at, now, zone) if at else next_time(plan.cron, now, zone)
    if due is None:
        raise ToolError(f"The cron expression {cron!r} matches no day. Check its day and month.")
    return due, plan


def next_time(cron: str, after: float, zone: tzinfo) -> float | None:
    """As in Debian's cron, a fixed time that daylight saving skips or repeats comes once."""
    from cronsim import CronSim, CronSimError  # Only a bridge with schedules pays for this.

    try:
        times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, zone)))
        return next((each for each in times if each > after), None)
    except CronSimError as error:
        raise ToolError(f"{cron[:100]!r} is no cron expression ({error}). {_FIVE_FIELDS}") from None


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
