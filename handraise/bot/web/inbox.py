"""The queue: its views, their order and their pages."""

import re
from collections.abc import Callable
from typing import NamedTuple

from fastapi import Response

from handraise.bot.cards.wording import RISKS, last_news
from handraise.bot.commands.access import may_see, urgency
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.rows import row_of
from handraise.bot.web.search.history import History
from handraise.bot.web.search.words import has_words, words_of
from handraise.bot.web.visit import Visit
from handraise.engine.approvers.eligibility import waiting_for
from handraise.model.case import OWN_AGENT, Case
from handraise.store.requests.lookup import find_case
from handraise.util.problem import invalid

pages = Pages()

PAGE_SIZE = 50
_MOST_WORDS = 12
_TIME = re.compile(r"[0-9]{1,12}(\.[0-9]{1,12})?")
_OPEN_ORDERS = ("urgent", "oldest", "newest")
# The first of each is its default.
_ORDERS = {"mine": _OPEN_ORDERS, "open": _OPEN_ORDERS, "paused": _OPEN_ORDERS, "closed": ("newest", "oldest")}


class Query(NamedTuple):
    view: str
    order: str
    words: list[str]
    agent: str
    risk: str
    cursor: str | None


class Page(NamedTuple):
    cases: list[Case]
    cursor: str | None  # of the next
    before: int = 0  # how many are on earlier pages
    total: int | None = None  # unknown for the plain list of closed requests, which reads only its page
    is_all: bool = True  # false while closed requests are still being read for the search


@pages.get("/", "person")
def inbox(visit: Visit) -> Response:
    view = visit.query.get("view", "mine")
    filters = {name: visit.query.get(name, "").strip() for name in ("q", "agent", "risk")}
    order, words = visit.query.get("order", ""), words_of(filters["q"])
    if view not in _ORDERS or filters["risk"] not in ("", *RISKS) or order not in ("", *_OPEN_ORDERS):
        raise invalid(visit.say("There is no such view or filter."))
    if len(words) > _MOST_WORDS:
        raise invalid(visit.say("Search for at most {count} words.", count=_MOST_WORDS))
    order = order if order in _ORDERS[view] else _ORDERS[view][0]
    query = Query(view, order, words, filters["agent"], filters["risk"], visit.query.get("cursor"))
    matching = [] if view == "closed" else _open_cases(visit, query)
    page = _closed_page(visit, query) if view == "closed" else _open_page(matching, query)
    agents = {*visit.setup.config.agents, *(each.agent for each in page.cases), query.agent}
    # A page that is open says which rows it has, and since when, so that none of them has to move.
    since = visit.request.headers.get("x-since", "")
    shown = set(visit.request.headers.get("x-shown", "").split()[:PAGE_SIZE])
    arrivals = [each for each in matching or page.cases if each.id not in shown]
    return render_inside(
        visit,
        "inbox.html",
        view=view,
        order=order,
        orders=_ORDERS[view],
        filters=filters,
        agents=sorted((agents | {OWN_AGENT} if visit.sees_all else agents) - {""}),
        page=page,
        rows=[row_of(visit, case) for case in page.cases],
        kept=[row_of(visit, case) for case in _visible(visit, shown - {each.id for each in page.cases})],
        new=sum(last_news(each) > float(since) for each in arrivals) if _TIME.fullmatch(since) else 0,
    )


def _open_cases(visit: Visit, query: Query) -> list[Case]:
    setup = visit.setup
    cases = visit.waiting if query.view == "mine" else visit.all_open(status=query.view)
    return [
        case
        for case in cases
        if query.agent in ("", case.agent)
        and query.risk in ("", case.request.risk)
        and (
            not query.words or has_words(case, query.words, setup, waiting_for(case, setup.router, visit.now))
        )
    ]


def _open_page(cases: list[Case], query: Query) -> Page:
    by_key = {urgency(case) if query.order == "urgent" else case.id: case for case in cases}
    return _page_of(sorted(by_key), query, lambda keys: [by_key[key] for key in keys])


def _closed_page(visit: Visit, query: Query) -> Page:
    if query.order == "newest" and not (query.words or query.agent or query.risk):
        return Page(*visit.cases(status="closed", cursor=query.cursor, limit=PAGE_SIZE))
    history: History = visit.request.app.state.history
    seer = "" if visit.sees_all else visit.caller.name
    ids, is_all = history.find(
        visit.setup, visit.now, query.words, agent=query.agent, risk=query.risk, seer=seer
    )
    return _page_of(ids, query, lambda ids: _visible(visit, ids))._replace(is_all=is_all)


def _page_of(keys: list[str], query: Query, read: Callable[[list[str]], list[Case]]) -> Page:
    """`keys` ascend. A cursor is a key and not a number, so a request that closes makes no page skip one."""
    cursor, backwards = query.cursor, query.order == "newest"
    rest = keys[::-1] if backwards else keys
    if cursor:
        rest = [key for key in rest if (key < cursor if backwards else key > cursor)]
    after = rest[PAGE_SIZE - 1] if len(rest) > PAGE_SIZE else None
    return Page(read(rest[:PAGE_SIZE]), after, len(keys) - len(rest), len(keys))


def _visible(visit: Visit, ids: list[str] | set[str]) -> list[Case]:
    cases = filter(None, (find_case(visit.commands.store, each) for each in ids))
    return [case for case in cases if may_see(visit.setup, visit.caller, case, visit.now)]
