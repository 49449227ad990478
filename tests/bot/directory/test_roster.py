"""Schedules and directories that live outside the config."""

from datetime import UTC, datetime

import pytest
from aiohttp import web

from handraise.bot.directory.roster import refresh_roster
from handraise.store.directory import update_roster
from tests.commands import still_commands
from tests.fakes.server import Server
from tests.routing.oncall.test_calendar import calendar
from tests.world import BASE

ALWAYS = "DTSTART:20200101T000000Z\nDURATION:P1D\nRRULE:FREQ=DAILY"
RULES = [{"name": "r", "steps": [{"to": ["night"]}, {"to": ["admin"]}]}]


class Feeds(Server):
    """An iCal feed, and PagerDuty's /oncalls."""

    def __init__(self):
        self.calendar, self.rows = calendar(f"{ALWAYS}\nSUMMARY:lena"), []
        super().__init__([web.get("/s3cret.ics", self._calendar), web.get("/oncalls", self._oncalls)])

    async def _calendar(self, request):
        return web.Response(body=self.calendar, status=200 if self.calendar else 503)

    async def _oncalls(self, request):
        if request.headers.get("Authorization") != "Token token=pd-key":
            return web.json_response({"error": {"message": "Unauthorized", "code": 2006}}, status=401)
        query = request.query
        days = (datetime.fromisoformat(query["until"]) - datetime.now(UTC)).days
        if "version=2" not in request.headers["Accept"] or int(query["limit"]) > 100 or days > 90:
            return web.json_response(
                {"error": {"message": "Invalid Input Provided", "code": 2001}}, status=400
            )
        rows = [
            {
                "user": {"summary": "Someone"}
                | ({"email": email} if query.get("include[]") == "users" else {}),
                "escalation_level": level,
                "start": None,
                "end": None,
            }
            for email, level in (self.rows if query.get("escalation_policy_ids[]") == "PPOLICY" else [])
        ]
        start, end = int(query["offset"]), int(query["offset"]) + int(query["limit"])
        return web.json_response({"oncalls": rows[start:end], "more": end < len(rows)})


@pytest.fixture
def feeds():
    with Feeds() as server:
        yield server


def asked(world, **later):
    world.clock.offset += sum(later.values())
    refresh_roster(world.commands.store, world.commands.setup, world.commands.clock())
    world.commands.current.reload()
    return world.submit()["waiting_for"]


def problems(world):
    roster = world.commands.setup.router.roster
    return " ".join(
        each for source in (roster.schedules | roster.groups).values() for each in source.problems
    )


def test_the_last_good_copy_serves_through_an_outage_but_not_for_ever(world, feeds):
    world.start(schedules={"night": {"ical": f"{feeds.url}/s3cret.ics"}}, rules=RULES)
    assert asked(world) == ["lena"]
    for broken, words in ((b"", "answered 503"), (b"BEGIN:VCALENDAR\nBEGIN:VEV", "not a calendar")):
        feeds.calendar = broken
        assert asked(world, seconds=301) == ["lena"]
        assert words in problems(world) and "s3cret" not in problems(world)
    assert asked(world, seconds=8 * 86400) == ["ada"]
    feeds.calendar = calendar(f"{ALWAYS}\nSUMMARY:lina")
    assert asked(world, seconds=301) == ["ada"] and "did you mean 'lena'" in problems(world)


def test_pagerduty_gives_the_lowest_level_across_pages(world, feeds):
    feeds.rows = [("omar@example.com", 2)] * 120 + [("LENA@example.com", 1)] * 2
    settings = {"token": "pd-key", "escalation_policy": "PPOLICY", "api_url": feeds.url}
    world.start(schedules={"night": {"pagerduty": settings}}, rules=RULES)
    assert asked(world) == ["lena"]
    world.configure(schedules={"night": {"pagerduty": settings | {"token": "wrong"}}})
    assert asked(world) == ["lena"] and "API Access Keys" in problems(world)


def test_a_role_follows_its_directory_and_a_deactivated_account_loses_its_rights(world, slack):
    slack.add_user_group("S0FIN", ["U_MEI", "U_OTTO", "U_UNKNOWN"])
    world.start(roles={"finance": ["slack:S0FIN", "omar"]})
    assert asked(world) == ["mei", "otto", "omar"] and "U_UNKNOWN" in problems(world)
    request = world.submit()
    slack.add_user_group("S0FIN", ["U_MEI"])
    slack.deactivate("U_OMAR")
    assert asked(world, seconds=301) == ["mei"]
    slack.fail("down", times=None)
    assert [world.decide(request, each).status_code for each in ("otto", "omar", "mei")] == [403, 401, 200]


def test_a_leaver_who_was_found_by_email_stays_out_once_the_found_id_has_expired(world, slack):
    world.start(people=BASE["people"])
    assert asked(world) == ["mei", "omar"]
    slack.deactivate("U_OMAR")
    for _ in range(2):
        world.commands.store.redis.delete(*world.commands.store.redis.keys("handraise:account*"))
        assert asked(world, seconds=301) == ["mei"]
    slack.add_user("U_REHIRED", email="omar@example.com")
    world.commands.store.redis.delete(*world.commands.store.redis.keys("handraise:account*"))
    assert asked(world, seconds=301) == ["mei", "omar"]


def test_a_leaver_is_known_before_a_group_gives_them_a_role(world, slack, monkeypatch):
    slack.add_user_group("S0FIN", ["U_MEI", "U_OTTO"])
    slack.deactivate("U_OTTO")
    commands, seen = still_commands(world, roles={"finance": ["slack:S0FIN"]}), set()

    def update_and_look(*arguments):
        update_roster(*arguments)
        commands.current.reload()
        seen.update(commands.setup.router.people(["finance"], commands.clock()))

    monkeypatch.setattr("handraise.bot.directory.roster.update_roster", update_and_look)
    refresh_roster(commands.store, commands.setup, commands.clock())
    assert seen == {"mei"}
