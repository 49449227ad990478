"""The operations page: what is stuck, who is on call, and the stop switch."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from fastapi import Response

from handraise.bot.commands import stop_switch
from handraise.bot.directory.roster import all_states
from handraise.bot.web.admin import failures
from handraise.bot.web.answer_form import whole_number
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.rows import Row, row_of
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.engine.actions import revoke
from handraise.model.case import Case
from handraise.model.commands import Act, Actor
from handraise.store.coordination.rate_limit import paused_until
from handraise.store.coordination.stops import ALL, read_stops
from handraise.store.delivery import outbox
from handraise.store.delivery.failures import all_failed
from handraise.store.requests.cases import count, oldest_open
from handraise.util.problem import Problem, invalid

pages = Pages()

_MOST_HELD = 50


class Health(NamedTuple):
    name: str
    backlog: int
    failing: int
    paused_until: float | None  # the platform asked for a rest


class Held(NamedTuple):
    rows: list[Row]
    cursor: str | None  # of the next page


def _held_page(visit: Visit, cases: Iterable[Case]) -> Held:
    page = list(islice(cases, _MOST_HELD + 1))
    rows = [row_of(visit, case) for case in page[:_MOST_HELD]]
    return Held(rows, page[_MOST_HELD - 1].id if len(page) > _MOST_HELD else None)


@pages.get("/operations", "overseer")
def operations(visit: Visit) -> Response:
    store, setup = visit.commands.store, visit.setup
    failed, stops = all_failed(store), read_stops(store)
    failing = Counter(failures.connector_of(where) for _, where in failed)
    last_start = max(len(failed) - 1, 0) // failures.PAGE_SIZE * failures.PAGE_SIZE
    start = min(whole_number(visit.query.get("start", "")) or 0, last_start)
    # Enrolled agents are too many to list, so their page links to one here.
    picked = setup.enrolled_agents & {visit.query.get("agent")}
    agents = list(dict.fromkeys([ALL, *setup.config.agents, *picked, *stops]))
    return render_inside(
        visit,
        "operations.html",
        open_count=count(store, "open"),
        paused_count=count(store, "status:paused"),
        held=_held_page(visit, stop_switch.held_back(visit.commands, stops, visit.query.get("cursor"))),
        oldest=oldest_open(store),
        connectors=[
            Health(name, outbox.backlog(store, name), failing[name], paused_until(store, name, visit.now))
            for name in dict.fromkeys([*setup.connectors, *failing])
        ],
        failed_count=len(failed),
        failures=failures.describe(visit, failed[start : start + failures.PAGE_SIZE]),
        start=start,
        page_size=failures.PAGE_SIZE,
        on_call={name: setup.router.people([name], visit.now) for name in setup.config.schedules},
        problems=[
            (name, problem) for name, source in all_states(visit.setup).items() for problem in source.problems
        ],
        agents={name: count(store, "open" if name == ALL else f"agent-open:{name}") for name in agents},
    )


def _agent(visit: Visit, name: str) -> str:
    if name not in (
        ALL,
        *visit.setup.config.agents,
        *visit.setup.enrolled_agents,
        *read_stops(visit.commands.store),
    ):
        raise invalid(visit.say("There is no such agent."))
    return name


@pages.post("/operations/stop", "admin")
def switch_stop(visit: Visit) -> Response:
    agent, state = _agent(visit, visit.form.get("agent", "")), visit.form.get("state")
    if state not in ("on", "off"):
        raise invalid(visit.say("There is no such agent."))
    stop_switch.switch(visit.commands, visit.caller, "web", agent, on=state == "on")
    return visit.redirect("/operations")


@pages.post("/operations/revoke", "admin")
def revoke_held(visit: Visit) -> Response:
    command = Act(Actor(visit.caller.name, "web", signed_in=True), "revoke")
    try:
        case = visit.commands.apply(visit.form.get("request", ""), command)
        visit.tell(Notice("yes", revoke.outcome(case).text(visit.locale)))
    except Problem as problem:
        visit.tell(Notice("no", problem.detail.text(visit.locale)))
    return visit.redirect(own_path(visit.form.get("back", "/operations")))


@pages.get("/operations/lift", "admin")
def ask_before_lifting(visit: Visit) -> Response:
    """Lifting lets every held approval go at once, so it takes a look and a second press."""
    agent = _agent(visit, visit.query.get("agent", ""))
    stops = read_stops(visit.commands.store)
    if agent not in stops:
        return visit.redirect("/operations")

    def is_released(case: Case) -> bool:
        return {ALL, case.agent} & stops.keys() == {agent}

    held = list(filter(is_released, stop_switch.held_back(visit.commands, [agent])))
    lapsed = sum(each.valid_until is not None and each.valid_until < visit.now for each in held)
    cursor = visit.query.get("cursor")
    page = _held_page(visit, (each for each in held if cursor is None or each.id < cursor))
    return render_inside(visit, "lift.html", agent=agent, total=len(held), lapsed=lapsed, held=page)


@pages.get("/operations/reject", "admin")
def ask_before_rejecting(visit: Visit) -> Response:
    agent = _agent(visit, visit.query.get("agent", ""))
    cases, _ = visit.cases(status="open", agent=agent, limit=_MOST_HELD)
    total, rows = count(visit.commands.store, f"agent-open:{agent}"), [row_of(visit, case) for case in cases]
    return render_inside(visit, "reject_all.html", agent=agent, total=total, rows=rows)


@pages.post("/operations/reject", "admin")
def reject_all(visit: Visit) -> Response:
    agent = _agent(visit, visit.form.get("agent", ""))
    done = stop_switch.reject_all(visit.commands, visit.caller, "web", agent, visit.form.get("feedback", ""))
    visit.tell(Notice("yes", visit.say("You rejected {count}.", count=done)))
    return visit.redirect("/operations")
