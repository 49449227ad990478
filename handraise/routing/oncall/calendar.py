"""Reads shifts from an iCal calendar. Whoever edits it picks the approver, so no name is guessed."""

import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from handraise.privacy.invisible import one_line
from handraise.routing.oncall.repeats import check_repeats
from handraise.routing.oncall.schedule import Schedule
from handraise.routing.people.person import Person, folded
from handraise.routing.people.roster import Shift
from handraise.util.files import text_of
from handraise.util.spelling import nearest
from handraise.util.text import shorten

_PARSING = threading.Lock()
_MOST_SHIFTS = 5000
_OVERRIDE_RANK = 100
_LEVEL = re.compile(r"\[L(\d)\]\s*", re.IGNORECASE)
_PAGERDUTY = re.compile(r"On Call - (.+?)(?: - .*)?", re.IGNORECASE)
_OPSGENIE = re.compile(r"(.+?) \(user\) is on call for schedule\b.*", re.IGNORECASE)
_LABELLED = re.compile(r"(?:on[ -]?call|值班)\s*:\s*(.+)|(.+?)\s*(?:\(?on[ -]?call\)?|值班)", re.IGNORECASE)


class BrokenCalendar(Exception):
    pass


class Names:
    """Every way in which an outside source may name a person."""

    def __init__(self, people: Mapping[str, Person]) -> None:
        self._people: defaultdict[str, set[str]] = defaultdict(set)
        self.problems: dict[str, None] = {}
        for key, person in people.items():
            for name in filter(None, (key, person.name, person.email, *person.aliases)):
                self._people[folded(name)].add(key)

    def knows(self, name: str) -> bool:
        return folded(name) in self._people

    def people(self, names: Iterable[str]) -> list[str]:
        found: list[str] = []
        for name in names:
            matches, shown = self._people.get(folded(name), set()), repr(shorten(one_line(name.strip()), 80))
            if len(matches) == 1:
                found += matches
            elif matches:
                self.problems[f"{shown} could be {' or '.join(sorted(matches))}; use an email address"] = None
            else:
                hint = nearest(folded(name), self._people)
                self.problems[f"{shown} is nobody in the config; add it to a person's aliases ({hint})"] = (
                    None
                )
        return found


def read_shifts(
    data: bytes, schedule: Schedule, zone: ZoneInfo, names: Names, start: float, end: float
) -> list[Shift]:
    import recurring_ical_events  # with icalendar, only where there is a calendar

    try:
        calendar = _parse(data)
        # A day's margin, since floating and all-day events are placed in another zone.
        until = datetime.fromtimestamp(end + 86400, UTC)
        check_repeats(_rules(calendar), until)
        own_zone = _own_zone(calendar)
        zone = schedule.timezone or own_zone or zone
        _check_events(calendar, zone)
        _align_repeats(calendar, zone)
        shifts, since = [], datetime.fromtimestamp(start, zone)
        for event in recurring_ical_events.of(calendar).between(since, until.astimezone(zone)):
            first, last = (_instant(event[name].dt, zone) for name in ("DTSTART", "DTEND"))
            if str(event.get("STATUS", "")).upper() != "CANCELLED":
                shifts.append(_shift(event, first, last, schedule, names))
            if len(shifts) > _MOST_SHIFTS:
                raise ValueError(f"it has more than {_MOST_SHIFTS} shifts in the coming weeks")
        return sorted(shifts, key=lambda each: each.start)
    except Exception as error:  # on bad input the libraries raise almost anything, even OSError
        cause = shorten(one_line(str(error)), 200)
        raise BrokenCalendar(
            f"this is not a calendar that can be read ({cause}); export it again as UTF-8 iCal"
        ) from None


def _parse(data: bytes) -> Any:
    from icalendar import Calendar
    from icalendar.timezone import tzp

    # Lines are folded by bytes, so a fold may lie inside a character.
    text = text_of(re.sub(rb"\r?\n[ \t]", b"", data))
    with _PARSING:
        # The library keeps the first zone of each name for ever, and Outlook gives many zones one name.
        tzp.use_zoneinfo()
        calendar = Calendar.from_ical("\n".join(line.rstrip() for line in text.split("\n")))
    if calendar.name != "VCALENDAR":
        raise ValueError("it has no VCALENDAR")
    return calendar


def _own_zone(calendar: Any) -> ZoneInfo | None:
    from icalendar.timezone import tzp

    if not (name := str(calendar.pop("X-WR-TIMEZONE", ""))):
        return None
    if not isinstance(zone := tzp.timezone(name), ZoneInfo):
        raise ValueError(f"unknown time zone {name!r}")
    calendar["X-WR-TIMEZONE"] = zone.key
    return zone


def _align_repeats(calendar: Any, zone: ZoneInfo) -> None:
    """Producers mix dates and times within a series, and the library would compare them in UTC."""

    def day_of(value: date) -> date:
        if not isinstance(value, datetime):
            return value
        return (value.astimezone(zone) if value.tzname() == "UTC" else value).date()

    events = calendar.walk("VEVENT")
    all_day = {e.get("UID") for e in events if "RRULE" in e and not isinstance(e.start, datetime)}
    for event in events:
        if event.get("UID") in all_day:
            skipped = [each for line in _every(event, "EXDATE") for each in line.dts]
            for each in (*skipped, *_every(event, "RECURRENCE-ID")):
                each.dt = day_of(each.dt)
                each.params.pop("TZID", None)
        for rule in _every(event, "RRULE"):
            for until in rule.get("UNTIL", []):
                if not isinstance(event.start, datetime):
                    rule["UNTIL"] = [day_of(until)]
                elif not isinstance(until, datetime):
                    last = datetime.combine(until, time(23, 59, 59), event.start.tzinfo)
                    rule["UNTIL"] = [last.astimezone(UTC) if last.tzinfo else last]


def _every(event: Any, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _rules(calendar: Any) -> Iterator[tuple[str, date, Any]]:
    """A time zone's changes repeat too. An event with errors is refused later, with their cause."""
    for part in calendar.walk():
        owner = f"the event {str(part.get('SUMMARY', ''))!r}" if part.name == "VEVENT" else "a time zone"
        if part.name in ("VEVENT", "STANDARD", "DAYLIGHT") and not part.errors:
            for rule in filter(None, (*_every(part, "RRULE"), *_every(part, "EXRULE"))):
                yield owner, part["DTSTART"].dt, rule


def _check_events(calendar: Any, zone: ZoneInfo) -> None:
    events = calendar.walk("VEVENT")
    for event in events:
        # Skipping a broken swap or exception would put someone back on call who was taken off.
        for name, cause in event.errors:
            raise ValueError(f"{name or 'a line'} of the event {str(event.get('SUMMARY', ''))!r}: {cause}")
        for name in ("DTSTART", "DTEND"):
            if (
                name in event
                and "TZID" in event[name].params
                and getattr(event[name].dt, "tzinfo", True) is None
            ):
                raise ValueError(f"unknown time zone {event[name].params['TZID']!r}")
        title = repr(str(event.get("SUMMARY", "")))
        # The library would turn it round, and a mistyped year would put someone on call for a year.
        if _instant(event.end, zone) < _instant(event.start, zone):
            raise ValueError(f"the event {title} ends before it starts")
    # The library keeps only one of several plain events that share a UID, as PagerDuty's may.
    plain = [event for event in events if not {"RRULE", "RDATE", "RECURRENCE-ID"} & set(event)]
    counts = Counter((event.get("UID"), event.get("SEQUENCE")) for event in plain)
    for number, event in enumerate(plain):
        if counts[event.get("UID"), event.get("SEQUENCE")] > 1:
            event["UID"] = f"{event.get('UID')}-{number}"


def _instant(value: date, zone: ZoneInfo) -> float:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def _shift(event: Any, start: float, end: float, schedule: Schedule, names: Names) -> Shift:
    summary = unicodedata.normalize("NFKC", str(event.get("SUMMARY", ""))).strip()
    level = _LEVEL.match(summary)
    rank = _OVERRIDE_RANK if event.get("PRIORITY") == 1 else int(level[1]) if level else 0
    named = _named(event, summary[level.end() if level else 0 :], schedule, names)
    return Shift(start, end, names.people(named), rank)


def _named(event: Any, summary: str, schedule: Schedule, names: Names) -> list[str]:
    guests = [
        str(each)
        for each in _every(event, "ATTENDEE")
        if str(each.params.get("PARTSTAT", "")).upper() != "DECLINED"
    ]
    if schedule.layout == "attendee":
        return guests
    if schedule.pattern is not None:
        found = schedule.pattern.search(summary)
        return [found[1] if found and found[1] else f"(no match in: {summary})"]
    # Elsewhere a guest may be just a guest, so only PagerDuty's are taken to be on call.
    if schedule.layout == "auto" and guests and _PAGERDUTY.fullmatch(summary):
        return guests
    if names.knows(summary):
        return [summary]
    found = _PAGERDUTY.fullmatch(summary) or _OPSGENIE.fullmatch(summary) or _LABELLED.fullmatch(summary)
    text = next(filter(None, found.groups())) if found else summary
    parts = re.split(r"\s*[,、&/]\s*", text)
    # "Mei, on holiday" names a person too, so a list counts only if all of it is people.
    return parts if all(map(names.knows, parts)) else [text]
