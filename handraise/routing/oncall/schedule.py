"""Who is on call: rotations in the config, and shifts read from a calendar or PagerDuty."""

import hashlib
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from handraise.engine.rule import Duration, Names, Settings
from handraise.routing.people.roster import Shift

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MOMENT = re.compile(r"([12]\d{3})[-/.年](\d{1,2})[-/.月](\d{1,2})日?(?:[ T]+(\d{1,2}):(\d\d.*))?")
_HOURS = re.compile(r"(\d{1,2}):(\d\d)\s*[-–~]\s*(\d{1,2}):(\d\d)")


def read_moment(value: Any) -> datetime:
    """A date or time with the year first. Any other order could mean two things, so it is refused."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    found = _MOMENT.fullmatch(str(value).strip())
    if found:
        year, month, day, hour, rest = found.groups()
        try:
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour or 0:0>2}:{rest or '00'}")
        except ValueError:
            pass
    raise ValueError(f"{value!r} is not a time that can be read one way only; write it like 2026-03-31 09:00")


def _weekday(value: Any) -> int:
    text = str(value).strip().lower()
    for number, name in enumerate(_DAYS):
        if len(text) >= 3 and name.startswith(text):
            return number
    raise ValueError(f"{value!r} is not a day; use mon, tue, wed, thu, fri, sat or sun")


def _hours(value: Any) -> tuple[int, int]:
    found = _HOURS.fullmatch(str(value).strip())
    if found:
        first_hour, first_minute, last_hour, last_minute = map(int, found.groups())
        start, end = first_hour * 60 + first_minute, last_hour * 60 + last_minute
        if max(first_minute, last_minute) < 60 and start < 1440 and end <= 1440 and start != end:
            return start, end
    raise ValueError(f"{value!r} is not a span of hours; write it like 09:00-18:00 or 22:00-06:00")


def _holidays(region: str, year: int | None = None) -> Any:
    import holidays

    country, _, part = region.partition("-")
    return holidays.country_holidays(country, subdiv=part or None, years=year)


def _known_region(region: str) -> str:
    try:
        _holidays(region.upper())
    except NotImplementedError:
        raise ValueError(
            f"no holidays are known for {region!r}; write a code such as CN, US or DE-BY"
        ) from None
    return region.upper()


@lru_cache(maxsize=4096)
def _is_workday(region: str, day: date) -> bool:
    return bool(_holidays(region, day.year).is_working_day(day))


Moment = Annotated[datetime, BeforeValidator(read_moment)]


def in_zone(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


class Rotation(Settings):
    people: Annotated[Names, Field(min_length=1)]
    start: Moment  # the first person's first hand-over; its time of day is that of every hand-over
    every: Duration = 7 * 86400
    hours: Annotated[tuple[int, int], BeforeValidator(_hours)] | None = None
    days: list[Annotated[int, BeforeValidator(_weekday)]] = list(range(7))
    workdays: Annotated[str, AfterValidator(_known_region)] | None = None  # such as CN or DE-BY

    def on_call(self, now: float, zone: ZoneInfo) -> list[str]:
        start, local = in_zone(self.start, zone), datetime.fromtimestamp(now, zone)
        if now < start.timestamp() or not self._covers(local):
            return []
        # Aware datetimes in one zone add by the wall clock, which keeps a 09:00 hand-over at 09:00
        # across daylight saving. Each hand-over is then compared as an instant, so none happens twice.
        length = timedelta(seconds=self.every)
        turn = (local - start) // length
        while (start + (turn + 1) * length).timestamp() <= now:
            turn += 1
        while (start + turn * length).timestamp() > now:
            turn -= 1
        return [self.people[turn % len(self.people)]]

    def _covers(self, local: datetime) -> bool:
        start, end = self.hours or (0, 1440)
        minute = local.hour * 60 + local.minute
        if start < end or minute >= start:
            return start <= minute < (end if start < end else 1440) and self._works(local.date())
        # The small hours belong to the night that began the day before.
        return minute < end and self._works(local.date() - timedelta(days=1))

    def _works(self, day: date) -> bool:
        return day.weekday() in self.days and (self.workdays is None or _is_workday(self.workdays, day))


class Override(Settings):
    person: str
    start: Moment
    end: Moment

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end.replace(tzinfo=None) <= self.start.replace(tzinfo=None):
            raise ValueError("the override ends before it starts; `end` is the first moment after it")
        return self


class PagerDutySchedule(Settings):
    token: SecretStr
    schedule: str | None = None
    escalation_policy: str | None = None
    api_url: str = "https://api.pagerduty.com"

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.schedule is None) == (self.escalation_policy is None):
            raise ValueError("give the id of either a `schedule` or an `escalation_policy`")
        return self


class Schedule(Settings):
    rotation: Rotation | None = None
    ical: SecretStr | None = None
    headers: dict[str, SecretStr] = {}
    layout: Literal["auto", "summary", "attendee"] = "auto"
    pattern: re.Pattern[str] | None = None
    pagerduty: PagerDutySchedule | None = None
    timezone: ZoneInfo | None = None
    overrides: list[Override] = []

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(source is not None for source in (self.rotation, self.ical, self.pagerduty)) != 1:
            raise ValueError("a schedule needs exactly one of rotation, ical and pagerduty")
        if self.pattern is not None and self.pattern.groups != 1:
            raise ValueError("pattern needs exactly one group in parentheses, around the name")
        return self

    @cached_property
    def source_id(self) -> str:
        """Names the outside source, so that a copy of the old one never stands in for a new one."""
        source = self.ical.get_secret_value() if self.ical else repr(self.pagerduty)
        return hashlib.sha256(f"{source} {self.layout} {self.pattern} {self.timezone}".encode()).hexdigest()[
            :16
        ]

    def on_call(self, now: float, default_zone: ZoneInfo, shifts: Sequence[Shift]) -> list[str]:
        zone = self.timezone or default_zone
        for override in reversed(self.overrides):
            if in_zone(override.start, zone).timestamp() <= now < in_zone(override.end, zone).timestamp():
                return [override.person]
        if self.rotation:
            return self.rotation.on_call(now, zone)
        current = [shift for shift in shifts if shift.start <= now < shift.end]
        top = max((shift.rank for shift in current), default=0)
        return list(dict.fromkeys(name for shift in current if shift.rank == top for name in shift.people))
