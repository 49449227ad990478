"""The copy of a card that belongs at one destination: with its picture, mentions and link."""

import logging

from msgspec.structs import replace

from handraise.bot.cards.audience import Audience, audience_of
from handraise.bot.cards.drawing import Drawn, draw
from handraise.bot.cards.links import personal_link
from handraise.bot.cards.wording import can_decide
from handraise.bot.directory.setup import Setup
from handraise.connectors.base import Connector
from handraise.connectors.card import Card, Picture
from handraise.engine.approvers.eligibility import rule_of, rules_of, waiting_for
from handraise.engine.serializers import webhook_view
from handraise.model.case import Case, Destination
from handraise.store.store import Store
from handraise.util import exact_json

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
    waits = case.is_open and not case.grace
    mention = asked[:_MOST_MENTIONS] if waits and destination.person is None else []
    waiting = waiting_for(case, setup.router, now) if mention else []
    card = replace(
        card,
        url=personal_link(setup, case.id, personal) if personal else setup.request_url(case.id),
        mention=mention,
        mention_line=can_decide(waiting, setup, audience) if waiting and {*waiting} == {*mention} else "",
        data=exact_json.loads(exact_json.encode(webhook_view(case, setup, now))) if traits.wants_data else {},
    )
    return Drawn(card, whole)


def awaits_scan(case: Case, setup: Setup) -> bool:
    """Whether its screenshot stays off cards until the service has scanned it."""
    return case.scan is None and _needs_scan(case, setup)


def _needs_scan(case: Case, setup: Setup) -> bool:
    if case.screenshot is None or case.request.scanned:
        return False
    rules = [rule_of(case, case.rule, setup.router), *rules_of(case, setup.router)]
    # A rule that has left the config can no longer excuse it.
    return any(rule is None or rule.require_scan for rule in rules)


def with_picture(store: Store, setup: Setup, case: Case, card: Card, audience: Audience) -> Card:
    if case.screenshot is None:
        return card
    say, digest = audience.say, case.scan.picture if case.scan else None
    if digest is None and _needs_scan(case, setup):
        note = (
            say("The screenshot is on the request's page while it is scanned for personal data")
            if case.scan is None
            else say("The screenshot was not scanned for personal data, so it is only on the request's page")
        )
        return replace(card, footer=[note, *card.footer])
    notes = [] if digest or case.request.scanned else [say("Screenshot not scanned for personal data")]
    digest = digest or case.screenshot.marked
    try:
        png = store.screenshots.get(digest)
    except OSError as error:
        log.warning("The screenshot could not be read: %s", error, extra={"request": case.id})
        png = None
    if png is None:
        return replace(card, footer=[say("The screenshot is not available"), *card.footer])
    return replace(card, picture=Picture(digest, png, say("Screenshot")), footer=[*notes, *card.footer])


def fingerprint(card: Card) -> str:
    return exact_json.digest(replace(card, picture=card.picture and replace(card.picture, png=b"")))[:32]
