from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from handraise.routing.oncall.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")


def on_call(schedule, moment):
    return Schedule.model_validate(schedule).on_call(datetime.fromisoformat(moment).timestamp(), BERLIN, [])


def rotation(**more):
    return {"rotation": {"people": ["mei", "omar"], "start": "2026-03-23 09:00", **more}}


@pytest.mark.parametrize(
    ("moment", "people"),
    [
        ("2026-03-23T08:59+01:00", []),
        ("2026-03-23T09:00+01:00", ["mei"]),
        ("2026-03-30T08:59+02:00", ["mei"]),
        ("2026-03-30T09:00+02:00", ["omar"]),
        ("2026-10-26T08:59+01:00", ["mei"]),
        ("2026-10-26T09:00+01:00", ["omar"]),
    ],
)
def test_the_hand_over_stays_at_nine_across_daylight_saving(moment, people):
    assert on_call(rotation(), moment) == people


def test_a_hand_over_in_the_repeated_hour_happens_once():
    schedule = rotation(start="2026-10-24 02:30", every="1d")
    moments = ["02:29+02:00", "02:31+02:00", "02:10+01:00", "02:40+01:00"]
    assert [on_call(schedule, f"2026-10-25T{each}") for each in moments] == [
        ["mei"],
        ["omar"],
        ["omar"],
        ["omar"],
    ]


def test_a_night_belongs_to_the_day_it_began():
    schedule = rotation(hours="22:00-06:00", days=["Mon", "tue", "wed", "thu", "FRIDAY"])
    moments = ["27T21:59", "27T22:00", "28T05:59", "28T06:00", "28T23:00", "29T01:00"]
    assert [bool(on_call(schedule, f"2026-03-{each}+01:00")) for each in moments] == [0, 1, 1, 0, 0, 0]


def test_an_override_wins_in_the_schedules_own_zone():
    schedule = rotation() | {
        "timezone": "Asia/Shanghai",
        "overrides": [{"person": "lena", "start": "2026/3/25", "end": "2026年3月26日"}],
    }
    moments = ["24T23:59", "25T00:00", "26T00:00"]
    assert [on_call(schedule, f"2026-03-{each}+08:00") for each in moments] == [["mei"], ["lena"], ["mei"]]


def test_a_date_that_could_mean_two_things_is_refused():
    with pytest.raises(ValidationError, match="write it like 2026-03-31 09:00"):
        Schedule.model_validate(rotation(start="03/04/2026"))


@pytest.mark.parametrize(
    ("moment", "people"),
    [
        ("2026-02-13T10:00", ["mei"]),
        ("2026-02-14T10:00", ["mei"]),  # a Saturday that is worked, to make up for the Spring Festival
        ("2026-02-15T10:00", []),
        ("2026-02-17T10:00", []),
        ("2026-02-15T01:00", ["mei"]),  # still Saturday's shift
    ],
)
def test_working_days_follow_chinas_moved_days(moment, people):
    rotation = {"people": "mei", "start": "2026-01-05", "workdays": "cn", "hours": "09:00-02:00"}
    now = datetime.fromisoformat(f"{moment}+08:00").timestamp()
    assert Schedule(rotation=rotation).on_call(now, ZoneInfo("Asia/Shanghai"), []) == people
