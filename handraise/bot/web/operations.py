"""The operations page: what is stuck, who is on call, and the stop switch."""

from typing import NamedTuple

from fastapi import Response

from handraise.bot.delivery.courier import retry
from handraise.bot.desk import stop_switch
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.core.problem import invalid
from handraise.routing.roster import Source
from handraise.store import outbox
from handraise.store.cases import count, oldest_open, read_cases
from handraise.store.limits import paused_until
from handraise.store.stops import ALL, read_stops

pages = Pages()

_MOST_FAILURES = 100


class Health(NamedTuple):
    name: str
    backlog: int
    failing: int
    paused_until: float | None  # the platform asked for a rest


@pages.get("/operations", "overseer")
def operations(visit: Visit) -> Response:
    store, setup = visit.desk.store, visit.setup
    failures = outbox.failures(store, _MOST_FAILURES)
    stops = read_stops(visit.desk.store)
    return render_inside(
        visit,
        "operations.html",
        open_count=count(store, "open"),
        paused_count=count(store, "status:paused"),
        withheld_count=count(store, "withheld"),
        failed_count=outbox.failure_count(store),
        oldest=oldest_open(store),
        connectors=[_health(visit, name, [where for _, where, _ in failures]) for name in setup.connectors],
        failures=failures,
        titles={case.id: case.request.title for case in read_cases(store, [each for each, _, _ in failures])},
        on_call={name: setup.router.people([name], visit.now) for name in setup.config.schedules},
        problems=[(name, problem) for name, source in _sources(visit).items() for problem in source.problems],
        stops=stops,
        agents=list(dict.fromkeys([ALL, *setup.config.agents, *stops])),
    )


def _health(visit: Visit, connector: str, failed_destinations: list[str]) -> Health:
    until = paused_until(visit.desk.store, connector, visit.now)
    failing = sum(each.partition(":")[0] == connector for each in failed_destinations)
    return Health(connector, outbox.backlog(visit.desk.store, connector), failing, until)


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
    if retry(visit.desk, visit.caller, "web", request_id, destination):
        visit.tell(Notice("yes", visit.say("Trying {destination} again.", destination=destination)))
    else:
        visit.tell(Notice("no", visit.say("That delivery no longer exists.")))
    return visit.redirect(own_path(visit.form.get("back", "/operations")))


@pages.post("/operations/stop", "admin")
def switch_stop(visit: Visit) -> Response:
    agent, state = visit.form.get("agent", ""), visit.form.get("state")
    known = (ALL, *visit.setup.config.agents, *read_stops(visit.desk.store))
    if agent not in known or state not in ("on", "off"):
        raise invalid(visit.say("There is no such agent."))
    stop_switch.switch(visit.desk, visit.caller, "web", agent, on=state == "on")
    return visit.redirect("/operations")
