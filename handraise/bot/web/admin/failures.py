"""Failed deliveries on the operations page: listing, retrying and dismissing them."""

from typing import NamedTuple

from fastapi import Response

from handraise.bot.delivery.reconciler import retry
from handraise.bot.web.pages import Pages
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.model.event import Event
from handraise.store.delivery import failures
from handraise.store.delivery.outbox import Delivery, deliveries_at
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import read_cases, write_events

pages = Pages()

PAGE_SIZE = 25


class Failure(NamedTuple):
    request_id: str
    title: str
    destination: str
    delivery: Delivery
    is_over: bool  # nothing will try it again by itself


def connector_of(destination: str) -> str:
    return destination.partition(":")[0]


def describe(visit: Visit, failed: list[tuple[str, str]]) -> list[Failure]:
    store, found = visit.commands.store, []
    titles = {case.id: case.request.title for case in read_cases(store, [each for each, _ in failed])}
    for request_id, destination in failed:
        (delivery,) = deliveries_at(store, [request_id], destination)
        is_over = delivery.given_up or connector_of(destination) not in visit.setup.connectors
        found.append(Failure(request_id, titles.get(request_id, request_id), destination, delivery, is_over))
    return found


def _chosen(visit: Visit) -> list[tuple[str, str]]:
    if "all" in visit.form:
        return failures.all_failed(visit.commands.store)
    return [(visit.form.get("request", ""), visit.form.get("destination", ""))]


@pages.post("/operations/retry", "admin")
def retry_deliveries(visit: Visit) -> Response:
    chosen = _chosen(visit)
    gone = {where for _, where in chosen if connector_of(where) not in visit.setup.connectors}
    tried = sum(
        retry(visit.commands, visit.caller, "web", each, where) for each, where in chosen if where not in gone
    )
    notices = (
        [Notice("yes", visit.say("Deliveries being tried again: {count}", count=tried))] if tried else []
    )
    for connector in sorted(set(map(connector_of, gone))):
        text = visit.say(
            "{connector} is no longer in the config, so nothing can be sent there.", connector=connector
        )
        notices.append(Notice("no", text))
    visit.tell(*notices or [Notice("no", visit.say("That delivery no longer exists."))])
    return visit.redirect(own_path(visit.form.get("back", "/operations")))


@pages.post("/operations/dismiss", "admin")
def dismiss_deliveries(visit: Visit) -> Response:
    """One that is still being tried stays, since its next failure would bring it back."""
    listed = set(failures.all_failed(visit.commands.store))
    over = [
        each for each in describe(visit, [each for each in _chosen(visit) if each in listed]) if each.is_over
    ]

    def work(transaction: Transaction) -> None:
        for each in over:
            failures.dismiss(transaction, each.request_id, each.destination)
            detail = {"destination": each.destination}
            event = Event(
                type="dismissed",
                at=visit.now,
                request=each.request_id,
                by=visit.person,
                via="web",
                detail=detail,
            )
            write_events(transaction, [event], visit.setup.digest)

    visit.commands.store.transact(work)
    visit.tell(Notice("yes", visit.say("Failures dismissed: {count}", count=len(over))))
    return visit.redirect(own_path(visit.form.get("back", "/operations")))
