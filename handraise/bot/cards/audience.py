"""Who will read a copy of a card, and so how it is drawn."""

import hashlib
from dataclasses import dataclass

from handraise.bot.directory.setup import Setup
from handraise.connectors.base import Connector
from handraise.model.case import Destination
from handraise.util.i18n import Locale, translate


@dataclass(frozen=True, kw_only=True)
class Audience:
    locale: Locale
    room: int
    person: str | None = None  # set where only this person reads it, so personal data is shown whole
    review: bool = False
    interactive: bool = True
    commands: bool = False  # as in `Traits`
    is_late: bool = False  # it had been given up on, so whoever reads it has been reached after all

    def say(self, sentence: str, /, **values: object) -> str:
        return translate(self.locale, sentence, **values)


def audience_of(
    setup: Setup, connector: Connector, destination: Destination, room: int | None = None
) -> Audience:
    review, traits = destination.occasion == "review", connector.traits
    # Mail is forwarded, scanned and kept, so it is masked like a group's card.
    private = destination.person if traits.interactive else None
    return Audience(
        locale=setup.locale(connector.name, destination.person),
        room=room or (traits.review_room if review else traits.room),
        person=private,
        review=review,
        interactive=traits.interactive,
        commands=traits.commands,
        is_late=destination.failed and destination.occasion == "ask",
    )


def parcel_id(request_id: str, destination_key: str) -> str:
    return hashlib.sha256(f"{request_id} {destination_key}".encode()).hexdigest()[:32]
