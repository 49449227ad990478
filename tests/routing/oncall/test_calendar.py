from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from handraise.routing.oncall.calendar import BrokenCalendar, Names, read_shifts
from handraise.routing.oncall.schedule import Schedule
from handraise.routing.people.person import Person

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
        calendar(f"{DAY}\nEXDATE;TZID=Asia:20260119T000000\nSUMMARY:mei"),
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
        "a folder of zones",
    ],
)
def test_a_broken_calendar_is_refused_whole(data):
    with pytest.raises(BrokenCalendar, match="export it again"):
        on_call(data)


@pytest.mark.parametrize(
    ("day", "rule", "cause"),
    [
        ("20200302", "FREQ=SECONDLY", "more often than once an hour"),
        ("20260302", "FREQ=HOURLY;BYMINUTE=0,1,2", "more often than once an hour"),
        ("02020302", "FREQ=DAILY", "more than 500,000 repeats"),
        ("20260302", "FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "never comes"),
        ("20260302", "FREQ=DAILY;INTERVAL=7;BYDAY=TU", "never comes"),
    ],
)
def test_repeats_that_would_never_be_worked_out_are_refused(day, rule, cause):
    with pytest.raises(BrokenCalendar, match=f"'mei'.* {cause}"):
        on_call(calendar(f"DTSTART:{day}T000000Z\nDURATION:PT1H\nRRULE:{rule}\nSUMMARY:mei"))


def test_a_time_zone_cannot_repeat_without_bound():
    change = "DTSTART:16010101T030000\nTZOFFSETFROM:+0200\nTZOFFSETTO:+0100\nRRULE:FREQ=SECONDLY"
    zone = f"BEGIN:VTIMEZONE\nTZID:Own\nBEGIN:STANDARD\n{change}\nEND:STANDARD\nEND:VTIMEZONE"
    with pytest.raises(BrokenCalendar, match="a time zone repeats more often"):
        on_call(with_header(zone, "DTSTART;TZID=Own:20260302T090000\nDURATION:PT8H\nSUMMARY:mei"))


@pytest.mark.parametrize(
    ("day", "rule"),
    [
        ("20240229", "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29"),
        ("02020302", "FREQ=DAILY;COUNT=3"),
        ("02020302", "FREQ=DAILY;UNTIL=02020402T000000Z"),
        ("70000302", "FREQ=HOURLY"),
        ("20260301", ""),
    ],
)
def test_a_rare_an_ended_or_a_far_series_does_not_disturb_the_rest(day, rule):
    other = f"DTSTART:{day}T000000Z\nDURATION:PT1H\nRRULE:{rule}\nSUMMARY:omar"
    assert on_call(calendar(other, f"{DAY}\nSUMMARY:mei")) == ["mei"]


def test_a_fold_inside_a_character_and_trailing_spaces():
    data = calendar(f"{DAY}\nSUMMARY:李梅")
    cut = data.index("梅".encode()) + 1
    assert on_call(data[:cut] + b"\r\n " + data[cut:]) == ["mei"]
    assert on_call(data.replace(b"\n", b" \t\r\n")) == ["mei"]
    assert on_call(calendar(f"{DAY}\nSUMMARY:Li \n Mei")) == ["mei"]


def with_header(header, *events):
    return calendar(*events).replace(b"VERSION:2.0\n", f"VERSION:2.0\n{header}\n".encode())


ALL_DAY = "UID:a\nDTSTART;VALUE=DATE:20260302\nDTEND;VALUE=DATE:20260303\nSUMMARY:mei"


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific Standard Time"])
def test_an_all_day_shift_is_a_day_in_the_calendars_zone(zone):
    data = with_header(f"X-WR-TIMEZONE:{zone}", ALL_DAY)
    moments = ["2026-03-02T07:59Z", "2026-03-02T08:00Z", "2026-03-03T07:59Z", "2026-03-03T08:00Z"]
    assert [on_call(data, each) for each in moments] == [[], ["mei"], ["mei"], []]
    assert on_call(data, moments[0], timezone="UTC") == ["mei"]


@pytest.mark.parametrize(
    ("lines", "days"),
    [
        ("RRULE:FREQ=DAILY;UNTIL=20260303T160000Z", [2, 3, 4]),
        ("RRULE:FREQ=DAILY;UNTIL=20260304T155959Z", [2, 3, 4]),
        ("RRULE:FREQ=DAILY;UNTIL=20260304", [2, 3, 4]),
        ("RRULE:FREQ=DAILY;COUNT=3\nEXDATE;TZID=China Standard Time:20260303T000000", [2, 4]),
        ("RRULE:FREQ=DAILY;COUNT=3\nEXDATE:20260302T160000Z", [2, 4]),
        ("RRULE:FREQ=DAILY;COUNT=3\nEXDATE;VALUE=DATE:20260303", [2, 4]),
    ],
)
def test_an_all_day_series_ends_and_skips_on_local_days(lines, days):
    data = calendar(f"{ALL_DAY}\n{lines}")
    assert [day for day in range(1, 7) if on_call(data, f"2026-03-0{day}T12:00+08:00")] == days


@pytest.mark.parametrize("instance", [";TZID=China Standard Time:20260303T000000", ":20260302T160000Z"])
def test_outlook_names_a_swapped_day_by_its_midnight(instance):
    swap = f"UID:a\nRECURRENCE-ID{instance}\nDTSTART;VALUE=DATE:20260303\nDTEND;VALUE=DATE:20260304"
    data = calendar(f"{ALL_DAY}\nRRULE:FREQ=DAILY", f"{swap}\nSUMMARY:omar")
    assert [on_call(data, f"2026-03-0{day}T12:00+08:00") for day in (2, 3, 4)] == [["mei"], ["omar"], ["mei"]]


@pytest.mark.parametrize(("zone", "offset"), [("America/Los_Angeles", "-08:00"), ("Asia/Tokyo", "+09:00")])
@pytest.mark.parametrize("hour", ["01", "22"])
def test_a_series_that_ends_on_a_date_includes_that_day(zone, offset, hour):
    data = calendar(
        f"DTSTART;TZID={zone}:20260302T{hour}0000\nDURATION:PT1H\nRRULE:FREQ=DAILY;UNTIL=20260304\nSUMMARY:mei"
    )
    assert [day for day in range(1, 7) if on_call(data, f"2026-03-0{day}T{hour}:30{offset}")] == [2, 3, 4]


def test_two_calendars_may_define_one_zone_name_differently():
    for offset in ("+0800", "-0500"):
        zone = (
            "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\nBEGIN:STANDARD\nDTSTART:16010101T000000\n"
            f"TZOFFSETFROM:{offset}\nTZOFFSETTO:{offset}\nEND:STANDARD\nEND:VTIMEZONE"
        )
        data = with_header(
            zone, "DTSTART;TZID=Customized Time Zone:20260302T090000\nDURATION:PT1H\nSUMMARY:mei"
        )
        assert on_call(data, f"2026-03-02T09:30{offset}") == ["mei"]
