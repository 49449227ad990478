"""What waits for one person, in the inbox's order, a page at a time."""

from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.cards import wording
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.button_payload import ButtonPayload
from handraise.bot.cards.drawing import draw
from handraise.bot.commands.access import all_open, urgency
from handraise.bot.directory.setup import Caller, Setup
from handraise.connectors.card import Button, Card
from handraise.model.case import Case
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal, without_secrets
from handraise.store.coordination import sessions
from handraise.store.store import Store
from handraise.util.text import shorten

TURN = "page"  # the verb of a button's token

_PAGE_SIZE = 10
# A list is drawn again after each press on it. After this long it starts from the most urgent again.
_PAGE_KEPT_SECONDS = 300


class Waiting(NamedTuple):
    cases: list[Case]
    total: int
    page: int
    pages: int


def waiting_page(store: Store, setup: Setup, person: str, now: float, page: int) -> Waiting:
    cases = sorted(all_open(store, setup, Caller("person", person), now, mine=True), key=urgency)
    pages = max(ceil(len(cases) / _PAGE_SIZE), 1)
    page = min(max(page, 1), pages)
    return Waiting(cases[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE], len(cases), page, pages)


def turn_to(store: Store, connector: str, person: str, page: int) -> None:
    sessions.put(store, "list-page", f"{connector}:{person}", page, _PAGE_KEPT_SECONDS)


def page_turned_to(store: Store, connector: str, person: str) -> int:
    return sessions.find(store, "list-page", [f"{connector}:{person}"], int) or 1


def as_cards(waiting: Waiting, setup: Setup, audience: Audience, now: float) -> list[Card]:
    cards = [
        replace(draw(case, setup, audience, now).card, url=setup.request_url(case.id))
        for case in waiting.cases
    ]
    # First, since a platform that runs out of room shortens the last cards to lines without buttons.
    return [_pager(waiting, setup, audience), *cards] if waiting.pages > 1 else cards


def _pager(waiting: Waiting, setup: Setup, audience: Audience) -> Card:
    say = audience.say
    turns = {waiting.page - 1: say("Previous page"), waiting.page + 1: say("Next page")}
    title = say("Page {page} of {pages}", page=waiting.page, pages=waiting.pages)
    return Card(
        request_id="list",
        locale=audience.locale,
        is_open=True,
        tone="quiet",
        title=title,
        subtitle=say("Most urgent first"),
        summary=title,
        buttons=[
            Button(str(ButtonPayload(TURN, "list", page)), label)
            for page, label in turns.items()
            if 0 < page <= waiting.pages
        ],
        url=f"{setup.public_url}/",
        url_label=say("Open the inbox"),
    )


def as_lines(waiting: Waiting, setup: Setup, audience: Audience) -> list[str]:
    """These may be read in a group, so personal data is masked."""
    say, lines = audience.say, []
    for case in waiting.cases:
        title = shorten(without_personal(one_line(without_secrets(case.request.title))), 150)
        deadline = case.timeout_at and say(
            "Answer by {time}", time=wording.clock_time(case.timeout_at, setup)
        )
        risk = wording.RISKS[case.request.risk].text(audience.locale)
        lines.append(" · ".join((case.code, title, risk, deadline or say("Paused"))))
    if waiting.pages > 1:
        after = waiting.page % waiting.pages + 1
        lines.append(
            say(
                "Page {page} of {pages}. Type list {after} to go on.",
                page=waiting.page,
                pages=waiting.pages,
                after=after,
            )
        )
    return [*lines, say("Type review and a code to see one.")] if lines else []
