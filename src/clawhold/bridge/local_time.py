"""The owner's time zone, and times as they would say them."""

import contextlib
import time
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from clawhold.commands.phrasebook import Phrasebook
from clawhold.errors import SetupError


def zone_of(configured: str) -> tzinfo:
    """The configured zone, or else the machine's, with its rules for daylight saving."""
    if configured:
        try:
            return ZoneInfo(configured)
        except (LookupError, ValueError, OSError):
            raise SetupError(
                f"{configured!r} is no time zone. Use a name such as Europe/Madrid or UTC."
            ) from None
    import tzlocal  # Only a bridge that speaks of times pays for this.

    try:
        return tzlocal.get_localzone()
    except (LookupError, ValueError):  # As with TZ=CET-1CEST, which names no zone.
        return datetime.now().astimezone().tzinfo or UTC


def reread_machines_zone() -> None:
    """A laptop travels, and both Python and tzlocal keep the zone that they first saw."""
    import tzlocal

    time.tzset()
    with contextlib.suppress(LookupError, ValueError):
        tzlocal.reload_localzone()


def in_words(moment: float, zone: tzinfo, phrases: Phrasebook) -> str:
    """Such as "tomorrow at 09:00 (CET)"."""
    then = datetime.fromtimestamp(moment, zone)
    days = (then.date() - datetime.now(zone).date()).days
    key = {0: "today", 1: "tomorrow"}.get(days, "on")
    weekday = phrases.say("when.weekdays").split(",")[then.weekday()]
    clock = f"{then:%H:%M} ({then:%Z})"
    return phrases.say(f"when.{key}", time=clock, weekday=weekday, date=f"{then:%Y-%m-%d}")
