from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from handraise.routing.calendar import BrokenCalendar, Names, read_shifts
from handraise.routing.people import Person
from handraise.routing.schedule import Schedule

ZONE = ZoneInfo("Asia/Shanghai")
PEOPLE = {
    "mei": Person(name="李梅", email="mei@example.com", aliases=["Li Mei"]),
    "omar": Person(email="omar@example.com", name="Sam"),
    "lena": Person(name="Sam"),
}
DAY = "DTSTART:20260302T000000Z\nDTEND:20260303T000000Z"
NOON = "2026-03-02T12:00Z"


def calendar(*events):
    body = "".join(
        f"BEGIN:VEVENT\n{each if 'UID' in each else f'UID:{n}{chr(10)}{each}'}\nEND:VEVENT\n"
        for n, each in enumerate(events)
    )
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{body}END:VCALENDAR\n".encode()


def on_call(data, moment=NOON, names=None, **settings):
    schedule, now = Schedule(ical="x.ics", **settings), datetime.fromisoformat(moment).timestamp()
    shifts = read_shifts(data, schedule, ZONE, names or Names(PEOPLE), now - 86400, now + 86400)
    return schedule.on_call(now, ZONE, shifts)


@pytest.mark.parametrize(
    "lines",
    [
        "SUMMARY:On Call - Mei L - Nights\nATTENDEE:mei@exam\n ple.com",
        "SUMMARY:Li Mei (user) is on call for schedule: Nights.",
        "SUMMARY:[L1] mei",
        "SUMMARY:@MEI@Example.com\nATTENDEE;CN=Omar:mailto:omar@example.com",
        "SUMMARY:值班：李梅",
    ],
    ids=["pagerduty", "opsgenie", "grafana", "google", "chinese"],
)
def test_each_producers_layout(lines):
    assert on_call(calendar(f"{DAY}\n{lines}")) == ["mei"]


def test_a_file_as_people_save_it():
    data = calendar(f"{DAY}\nSUMMARY:mei\\, omar")
    assert on_call(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n\r\n") == ["mei", "omar"]


def test_cancelled_shifts_overrides_and_shared_ids():
    assert on_call(calendar(f"{DAY}\nSUMMARY:mei\nSTATUS:CANCELLED")) == []
    assert on_call(calendar(f"{DAY}\nSUMMARY:mei", f"{DAY}\nSUMMARY:omar\nPRIORITY:1")) == ["omar"]
    assert sorted(on_call(calendar(f"UID:a\n{DAY}\nSUMMARY:mei", f"UID:a\n{DAY}\nSUMMARY:omar"))) == [
        "mei",
        "omar",
    ]


def test_a_swap_in_a_recurring_event_across_daylight_saving():
    weekly = (
        "UID:w\nDTSTART;TZID=Europe/Berlin:20260316T090000\nDURATION:PT8H\nRRULE:FREQ=WEEKLY\nSUMMARY:mei"
    )
    swap = (
        "UID:w\nRECURRENCE-ID;TZID=Europe/Berlin:20260323T090000\nDTSTART;TZID=Europe/Berlin:20260323T090000"
    )
    data = calendar(weekly, f"{swap}\nDURATION:PT8H\nSUMMARY:omar")
    moments = ["23T09:00+01:00", "30T08:59+02:00", "30T09:00+02:00", "30T17:00+02:00"]
    assert [on_call(data, f"2026-03-{each}") for each in moments] == [["omar"], [], ["mei"], []]


def test_an_all_day_event_is_in_the_configured_zone():
    data = calendar("DTSTART;VALUE=DATE:20260302\nDTEND;VALUE=DATE:20260303\nSUMMARY:mei")
    assert [on_call(data, f"2026-03-{each}+08:00") for each in ("01T23:59", "02T00:00")] == [[], ["mei"]]


def test_guests_count_only_when_asked_for():
    guests = "ATTENDEE:mailto:mei@example.com\nATTENDEE;PARTSTAT=DECLINED:mailto:omar@example.com"
    data = calendar(f"{DAY}\nSUMMARY:Team lunch\n{guests}")
    assert (on_call(data), on_call(data, layout="attendee")) == ([], ["mei"])
    assert on_call(calendar(f"{DAY}\nSUMMARY:Primary [omar]"), pattern=r"\[(.+)\]") == ["omar"]


@pytest.mark.parametrize(
    ("summary", "message"),
    [("meii", "did you mean 'mei'"), ("Sam", "lena or omar"), ("mei\\, on holiday", "nobody")],
)
def test_an_unknown_name_is_nobody_even_over_someone_known(summary, message):
    names = Names(PEOPLE)
    assert on_call(calendar(f"{DAY}\nSUMMARY:omar", f"{DAY}\nSUMMARY:[L2] {summary}"), names=names) == []
    assert message in next(iter(names.problems))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"<html>Sign in</html>",
        calendar(f"{DAY}\nSUMMARY:mei")[:-20],
        calendar(f"{DAY}\nSUMMARY:mei", "DTSTART:tomorrow\nSUMMARY:omar"),
        calendar("DTSTART;TZID=Mars/Base:20260302T000000\nDURATION:P1D\nSUMMARY:mei"),
        calendar("DTSTART:20260302T000000Z\nDURATION:PT1S\nRRULE:FREQ=SECONDLY\nSUMMARY:mei"),
        calendar(f"{DAY}\nRRULE:FREQ=DAILY;INTERVAL=0\nSUMMARY:mei"),
        calendar("DTSTART:20260303T000000Z\nDTEND:20250303T000000Z\nSUMMARY:mei"),
        calendar(f"{DAY}\nSUMMARY:李梅").decode().encode("gbk"),
    ],
    ids=[
        "empty",
        "login page",
        "cut short",
        "bad date",
        "unknown zone",
        "endless",
        "stuck",
        "backwards",
        "gbk",
    ],
)
def test_a_broken_calendar_is_refused_whole(data):
    with pytest.raises(BrokenCalendar, match="export it again"):
        on_call(data)
