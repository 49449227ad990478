"""The operations page: what is stuck, who is on call, and the stop switch."""

from typing import NamedTuple

from fastapi import Response

from handraise.bot.delivery.courier import retry
from handraise.bot.delivery.pace import pause_key
from handraise.bot.desk import stop_switch
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.core.problem import invalid
from handraise.routing.roster import Source
from handraise.store import keys, outbox
from handraise.store.cases import read_cases

pages = Pages()

_MOST_FAILURES = 100


class Health(NamedTuple):
    name: str
    backlog: int
    failing: int
    paused_until: float | None  # the platform asked for a rest


@pages.get("/operations", "overseer")
def operations(visit: Visit) -> Response:
    redis, setup = visit.bot.redis, visit.setup
    failures = outbox.failures(redis, _MOST_FAILURES)
    stops = stop_switch.stops(visit.bot)
    oldest = read_cases(redis, redis.zrange(keys.index("open"), 0, 0))
    return render_inside(
        visit,
        "operations.html",
        open_count=redis.zcard(keys.index("open")),
        paused_count=redis.zcard(keys.index("status:paused")),
        withheld_count=redis.zcard(keys.index("withheld")),
        failed_count=redis.zcard(outbox.FAILED),
        oldest=next(iter(oldest), None),
        connectors=[_health(visit, name, [where for _, where, _ in failures]) for name in setup.connectors],
        failures=failures,
        titles={case.id: case.request.title for case in read_cases(redis, [each for each, _, _ in failures])},
        on_call={name: setup.router.people([name], visit.now) for name in setup.config.schedules},
        problems=[(name, problem) for name, source in _sources(visit).items() for problem in source.problems],
        stops=stops,
        agents=list(dict.fromkeys([stop_switch.ALL, *setup.config.agents, *stops])),
    )


def _health(visit: Visit, connector: str, failed_destinations: list[str]) -> Health:
    until = float(visit.bot.redis.get(pause_key(connector)) or 0)
    failing = sum(each.partition(":")[0] == connector for each in failed_destinations)
    return Health(
        connector, outbox.backlog(visit.bot.redis, connector), failing, until if until > visit.now else None
    )


def _sources(visit: Visit) -> dict[str, Source]:
    roster = visit.setup.router.roster
    calendars = {
        name: roster.schedules.get(schedule.source_id, Source())
        for name, schedule in visit.setup.config.schedules.items()
    }
    return roster.groups | roster.deactivated | calendars


@pages.post("/operations/retry", "admin")
def retry_delivery(visit: Visit) -> Response:
    request_id, destination = visit.form.get("request", ""), visit.form.get("destination", "")
    if retry(visit.bot, request_id, destination, by=visit.caller.name, via="web"):
        visit.tell(Notice("yes", visit.say("Trying {destination} again.", destination=destination)))
    else:
        visit.tell(Notice("no", visit.say("That delivery no longer exists.")))
    return visit.redirect(own_path(visit.form.get("back", "/operations")))


@pages.post("/operations/stop", "admin")
def switch_stop(visit: Visit) -> Response:
    agent, state = visit.form.get("agent", ""), visit.form.get("state")
    known = (stop_switch.ALL, *visit.setup.config.agents, *stop_switch.stops(visit.bot))
    if agent not in known or state not in ("on", "off"):
        raise invalid(visit.say("There is no such agent."))
    stop_switch.switch(visit.bot, agent, on=state == "on", by=visit.caller.name, via="web")
    return visit.redirect("/operations")
