"""A cron expression in the owner's words. No I/O."""

from collections.abc import Callable, Collection
from datetime import datetime
from itertools import groupby

from clawhold.commands.phrasebook import Phrasebook
from clawhold.features.schedules.timetable import unwrapped

_MOST_TIMES = 6


def in_words(cron: str, phrases: Phrasebook) -> str:
    """Such as "Monday–Friday at 07:30"."""
    from cronsim import CronSim  # Only a bridge with schedules pays for this.

    rule, say = CronSim(unwrapped(cron), datetime.min), phrases.say
    # Counted from Monday, where cron has Sunday as both 0 and 7.
    weekdays = {(day - 1) % 7 for day in rule.weekdays if isinstance(day, int)}
    by_weekday, by_date = len(weekdays) < 7, len(rule.days) < 31
    is_rare = min(rule.days) < 0 or not all(isinstance(day, int) for day in rule.weekdays)
    if is_rare or (by_weekday and by_date):
        return str(rule.explain())  # Such as the last Friday of a month. This is English only.
    days = say("cron.daily")
    if by_weekday and rule.day_and:
        days = _ranges(weekdays, say("when.weekdays").split(",").__getitem__)
    elif by_date and rule.day_and:
        days = say("cron.dates", dates=_ranges(rule.days))
    if len(rule.months) < 12:
        days = say("cron.in_months", days=days, months=_ranges(rule.months, _month_in(phrases)))
    return f"{days}, {_times(rule.hours, rule.minutes, phrases)}"


def _month_in(phrases: Phrasebook) -> Callable[[int], str]:
    return lambda month: phrases.say("cron.months").split(",")[month - 1]


def _times(hours: Collection[int], minutes: Collection[int], phrases: Phrasebook) -> str:
    if len(hours) * len(minutes) <= _MOST_TIMES:
        times = (f"{hour:02}:{minute:02}" for hour in sorted(hours) for minute in sorted(minutes))
        return phrases.say("cron.at", times=", ".join(times))
    step = 60 // len(minutes)
    if step < 60 and sorted(minutes) == list(range(0, 60, step)):
        often = phrases.say("cron.every_minute" if step == 1 else "cron.every", count=step)
    else:
        often = phrases.say("cron.hourly", minutes=_ranges(minutes, ":{:02}".format))
    if len(hours) == 24:
        return often
    return phrases.say("cron.in_hours", often=often, hours=_ranges(hours))


def _ranges(numbers: Collection[int], name: Callable[[int], str] = str) -> str:
    """Such as "1–5, 7, 8"."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        names = [name(number) for _, number in pairs]
        parts += [f"{names[0]}–{names[-1]}"] if names[2:] else names
    return ", ".join(parts)
