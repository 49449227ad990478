"""The copy of a card that belongs at one destination: with its picture, mentions and link."""

import logging

from msgspec.structs import replace

from handraise.bot.cards.audience import Audience, audience_of
from handraise.bot.cards.drawing import Drawn, draw
from handraise.bot.cards.links import personal_link
from handraise.bot.directory.setup import Setup
from handraise.connectors.base import Connector
from handraise.connectors.card import Card, Picture
from handraise.core import exact_json
from handraise.core.case import Case, Destination
from handraise.core.eligibility import rule_of, rules_of
from handraise.core.viewing import agent_view
from handraise.store.store import Store

_MOST_MENTIONS = 20

log = logging.getLogger("handraise.cards")


def copy_for(
    store: Store,
    setup: Setup,
    now: float,
    case: Case,
    connector: Connector,
    destination: Destination,
    room: int | None = None,
) -> Drawn:
    traits = connector.traits
    audience = audience_of(setup, connector, destination, room)
    card, whole = draw(case, setup, audience, now)
    if traits.pictures:
        card = with_picture(store, setup, case, card, audience)
    personal = traits.personal_links and destination.person
    done = {each.person for each in case.approvals}
    asked = [each for each in destination.people if each not in done and setup.router.is_active(each)]
    card = replace(
        card,
        url=personal_link(setup, case.id, personal) if personal else setup.request_url(case.id),
        mention=asked[:_MOST_MENTIONS] if case.is_open and destination.person is None else [],
        data=exact_json.loads(exact_json.encode(agent_view(case, setup, now))) if traits.wants_data else {},
    )
    return Drawn(card, whole)


def with_picture(store: Store, setup: Setup, case: Case, card: Card, audience: Audience) -> Card:
    if case.screenshot is None:
        return card
    router, say = setup.router, audience.say
    rules = [rule_of(case, case.rule, router), *rules_of(case, router)]
    if not case.request.scanned and any(rule and rule.require_scan for rule in rules):
        note = say("The screenshot was not scanned for personal data, so it is only on the request's page")
        return replace(card, footer=[note, *card.footer])
    try:
        png = store.screenshots.get(case.screenshot.marked)
    except OSError as error:
        log.warning("The screenshot could not be read: %s", error, extra={"request": case.id})
        png = None
    if png is None:
        return replace(card, footer=[say("The screenshot is not available"), *card.footer])
    notes = [] if case.request.scanned else [say("Screenshot not scanned for personal data")]
    return replace(
        card, picture=Picture(case.screenshot.marked, png, say("Screenshot")), footer=[*notes, *card.footer]
    )


def fingerprint(card: Card) -> str:
    return exact_json.digest(replace(card, picture=card.picture and replace(card.picture, png=b"")))[:32]
