"""The queue: its views, their order and their pages."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from fastapi import Response

from handraise.bot.cards.wording import RISKS
from handraise.bot.commands.access import MOST_PER_PAGE, may_see, urgency
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.rows import row_of
from handraise.bot.web.search.history import History
from handraise.bot.web.search.terms import LONGEST_QUERY, Term, terms_of
from handraise.bot.web.search.words import has_terms
from handraise.bot.web.visit import Visit
from handraise.engine.approvers.eligibility import waiting_for
from handraise.model.case import OWN_AGENT, Case
from handraise.store.requests.cases import read_cases
from handraise.store.requests.closed import closing_keys, id_in
from handraise.store.requests.lookup import find_case
from handraise.util.problem import invalid

pages = Pages()

PAGE_SIZE = 50
_CLOSING_KEY = re.compile(r"[0-9]{10}\.[0-9]{6}-\w{1,64}")
_OPEN_ORDERS = ("urgent", "oldest", "newest")
# The first of each is its default.
_ORDERS = {"mine": _OPEN_ORDERS, "open": _OPEN_ORDERS, "paused": _OPEN_ORDERS, "closed": ("newest", "oldest")}


class Query(NamedTuple):
    view: str
    order: str
    terms: list[Term]
    agent: str
    risk: str
    cursor: str | None


class Page(NamedTuple):
    cases: list[Case]
    cursor: str | None  # of the next
    previous: str | None = None  # the cursor of the one before, unless that is the first
    before: int = 0  # how many are on earlier pages
    total: int | None = None  # unknown for the plain list of closed requests, which reads only its page
    is_all: bool = True  # false while closed requests are still being read for the search


@pages.get("/", "person")
def inbox(visit: Visit) -> Response:
    view = visit.query.get("view", "mine")
    filters = {name: visit.query.get(name, "").strip() for name in ("q", "agent", "risk")}
    order = visit.query.get("order", "")
    if view not in _ORDERS or filters["risk"] not in ("", *RISKS) or order not in ("", *_OPEN_ORDERS):
        raise invalid(visit.say("There is no such view or filter."))
    if len(filters["q"]) > LONGEST_QUERY:
        raise invalid(visit.say("Search for at most {count} characters.", count=LONGEST_QUERY))
    order = order if order in _ORDERS[view] else _ORDERS[view][0]
    query = Query(
        view, order, terms_of(filters["q"]), filters["agent"], filters["risk"], visit.query.get("cursor")
    )
    matching = [] if view == "closed" else _open_cases(visit, query)
    page = _closed_page(visit, query) if view == "closed" else _open_page(matching, query)
    agents = {*visit.setup.config.agents, *(each.agent for each in page.cases), query.agent}
    # A page that is open says which rows it has, so that none of them has to move.
    shown = set(visit.request.headers.get("x-shown", "").split()[:MOST_PER_PAGE])
    row = partial(row_of, visit, by_closing=view == "closed")
    return render_inside(
        visit,
        "inbox.html",
        view=view,
        order=order,
        orders=_ORDERS[view],
        filters=filters,
        agents=sorted((agents | {OWN_AGENT} if visit.sees_all else agents) - {""}),
        page=page,
        rows=[row(case) for case in page.cases],
        kept=[row(case) for case in _visible(visit, shown - {each.id for each in page.cases})],
        listed=[each.id for each in matching or page.cases],
        longest_query=LONGEST_QUERY,
    )


def _open_cases(visit: Visit, query: Query) -> list[Case]:
    def is_found(case: Case) -> bool:
        # A row names those whom it waits for only to someone who is not among them.
        waiting = waiting_for(case, visit.setup.router, visit.now)
        return has_terms(case, query.terms, visit.setup, [] if visit.person in waiting else waiting)

    cases = visit.waiting if query.view == "mine" else visit.all_open(status=query.view)
    return [
        case
        for case in cases
        if query.agent in ("", case.agent)
        and query.risk in ("", case.request.risk)
        and (not query.terms or is_found(case))
    ]


def _open_page(cases: list[Case], query: Query) -> Page:
    by_key = {urgency(case) if query.order == "urgent" else case.id: case for case in cases}
    return _page_of(sorted(by_key), query, lambda keys: [by_key[key] for key in keys])


def _closed_page(visit: Visit, query: Query) -> Page:
    if query.cursor and not _CLOSING_KEY.fullmatch(query.cursor):
        query = query._replace(cursor=None)
    seer = "" if visit.sees_all else visit.caller.name
    if query.order == "newest" and not (query.terms or query.agent or query.risk):
        return _latest_closed(visit, f"person:{seer}" if seer else None, query.cursor)
    history: History = visit.request.app.state.history
    keys, is_all = history.find(
        visit.setup, visit.now, query.terms, agent=query.agent, risk=query.risk, seer=seer
    )
    return _page_of(keys, query, lambda keys: _visible(visit, list(map(id_in, keys))))._replace(is_all=is_all)


def _latest_closed(visit: Visit, index: str | None, cursor: str | None) -> Page:
    store = visit.commands.store
    keys = list(islice(closing_keys(store, index, cursor, backwards=True), PAGE_SIZE + 1))
    newer = list(islice(closing_keys(store, index, cursor, backwards=False), PAGE_SIZE)) if cursor else []
    cases = read_cases(store, list(map(id_in, keys[:PAGE_SIZE])))
    return Page(
        [case for case in cases if may_see(visit.setup, visit.caller, case, visit.now)],
        cursor=keys[PAGE_SIZE - 1] if len(keys) > PAGE_SIZE else None,
        previous=newer[-1] if len(newer) == PAGE_SIZE else None,
    )


def _page_of(keys: list[str], query: Query, read: Callable[[list[str]], list[Case]]) -> Page:
    """`keys` ascend. A cursor is a key and not a number, so a request that closes makes no page skip one."""
    cursor, backwards = query.cursor, query.order == "newest"
    rest = keys = keys[::-1] if backwards else keys
    if cursor:
        rest = [key for key in rest if (key < cursor if backwards else key > cursor)]
    after = rest[PAGE_SIZE - 1] if len(rest) > PAGE_SIZE else None
    before = len(keys) - len(rest)
    previous = keys[before - PAGE_SIZE - 1] if before > PAGE_SIZE else None
    return Page(read(rest[:PAGE_SIZE]), after, previous, before, len(keys))


def _visible(visit: Visit, ids: list[str] | set[str]) -> list[Case]:
    cases = filter(None, (find_case(visit.commands.store, each) for each in ids))
    return [case for case in cases if may_see(visit.setup, visit.caller, case, visit.now)]
