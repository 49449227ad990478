"""Refuses a calendar whose repeats would take hours, or all the memory, to work out.

The libraries keep every repeat since the first, and look for the next one until the year 9999.
"""

from calendar import monthrange
from collections.abc import Iterable
from datetime import MAXYEAR, date, datetime, time
from math import prod
from typing import Any

MOST_REPEATS = 500_000  # in one calendar

_HOUR, _DAY = 3600, 86400
_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": _HOUR, "DAILY": _DAY, "WEEKLY": 7 * _DAY}
_SECONDS |= {"MONTHLY": 30 * _DAY, "YEARLY": 365 * _DAY}
# Each of these multiplies the repeats of a longer period, and only filters those of any other.
_TIMES = {"BYSECOND": 1, "BYMINUTE": 60, "BYHOUR": _HOUR}
_DAYS = {"BYDAY": _DAY, "BYMONTHDAY": _DAY, "BYYEARDAY": _DAY, "BYMONTH": 30 * _DAY}
_CYCLE_YEARS = 28  # after which the weekdays and leap days come round again


def check_repeats(rules: Iterable[tuple[str, date, Any]], end: date) -> None:
    """Takes each rule with a name for its owner and its start. Raises ValueError."""
    total = 0.0
    for owner, start, rule in rules:
        unit, interval = _SECONDS[rule["FREQ"][0]], rule.get("INTERVAL", [1])[0]
        if interval < 1:
            raise ValueError(f"{owner} repeats at an interval of 0")
        times, days = (
            prod(len(rule.get(name, [0])) for name, seconds in parts.items() if seconds < unit)
            for parts in (_TIMES, _DAYS)
        )
        if min(unit * interval, _DAY) / times < _HOUR:
            raise ValueError(f"{owner} repeats more often than once an hour")
        last = min(each.toordinal() for each in (end, *rule.get("UNTIL", [])))
        repeats = max(last - start.toordinal(), 0) * _DAY / (unit * interval) * times * days
        total += min([repeats, *(count for count in rule.get("COUNT", []) if count > 0)])
        if total > MOST_REPEATS:
            raise ValueError(
                f"with {owner}, it has more than {MOST_REPEATS:,} repeats; start the series later"
            )
        if not _ever_occurs(start, rule):
            raise ValueError(f"{owner} repeats on a day or at a time that never comes")


def _ever_occurs(start: date, rule: Any) -> bool:
    """Tried from a like year near 9999, where the search soon ends."""
    from dateutil.rrule import rrulestr

    endless = type(rule)({name: value for name, value in rule.items() if name not in ("UNTIL", "COUNT")})
    years = range(MAXYEAR - _CYCLE_YEARS, 0, -1)
    year = next(each for each in years if monthrange(each, 2) == monthrange(start.year, 2))
    first = datetime.combine(
        start.replace(year=year), start.time() if isinstance(start, datetime) else time()
    )
    return any(True for _ in rrulestr(endless.to_ical().decode(), dtstart=first))
