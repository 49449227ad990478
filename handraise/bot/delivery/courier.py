"""Makes one copy of one card match its case. Safe to repeat at any point."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from handraise.bot.bot import Bot
from handraise.bot.cards.audience import audience_of, parcel_id
from handraise.bot.cards.copies import copy_for, fingerprint
from handraise.bot.delivery.pace import pause_key, take_turn
from handraise.bot.desk import desk
from handraise.bot.directory.contacts import contact_of
from handraise.connectors.base import Connector, Contact, DeliveryError, Nudges, Parcel, Ref, TooLarge
from handraise.connectors.card import Card
from handraise.core.case import Case, Destination
from handraise.core.change import event_about
from handraise.core.commands import Delivered, Undelivered
from handraise.core.event import Event
from handraise.core.privacy.detectors import mask_secrets
from handraise.store import keys, outbox
from handraise.store.cases import write_events
from handraise.store.outbox import Delivery
from handraise.store.transaction import Transaction

SMALLEST_ROOM = 200
_LONGEST_BACKOFF = 300

log = logging.getLogger("handraise.delivery")


class Courier:
    """Works for one connector."""

    def __init__(self, bot: Bot, connector: Connector) -> None:
        self.bot = bot
        self.connector = connector

    def reconcile(self, case: Case, destination: Destination, delivery: Delivery) -> None:
        """Raises TooSoon when the rate limit is reached."""
        events: list[Event] = []
        try:
            delivery = self._show(case, destination, delivery, events)
            delivery = self._nudge(case, destination, delivery, events)
        except DeliveryError as error:
            self.fail([case], destination, error)
        else:
            self.finish(case, destination, delivery, events)

    def _show(
        self, case: Case, destination: Destination, delivery: Delivery, events: list[Event]
    ) -> Delivery:
        room = None if destination.occasion == "review" else delivery.room
        card, whole = copy_for(self.bot, case, self.connector, destination, room)
        if delivery.ref is not None and fingerprint(card) == delivery.shown:
            return delivery
        take_turn(self.bot.redis, self.connector, destination.key, update=delivery.ref is not None)
        while True:
            parcel = self.parcel(parcel_id(case.id, destination.key), card, destination, delivery.tried_at)
            # Noted first: after a crash the next try must know that this one may have got through, and a
            # typed answer may come before the platform's reply does.
            attempt = replace(
                delivery,
                tried_at=delivery.tried_at or self.bot.clock(),
                whole_revision=case.revision if whole else None,
                room=room,
            )
            if attempt != delivery:
                self.save(case, destination, attempt)
            try:
                if delivery.ref is None:
                    ref = self.connector.send(replace(parcel, thread=self._thread(case, destination)))
                else:
                    ref = self.connector.update(delivery.ref, parcel)
                break
            except TooLarge:
                room = audience_of(self.bot.setup, self.connector, destination, room).room * 2 // 3
                delivery = replace(delivery, whole_revision=attempt.whole_revision)
                if room < SMALLEST_ROOM:
                    raise
                card, whole = copy_for(self.bot, case, self.connector, destination, room)
        if delivery.ref is None:
            events.append(self.event(case, "delivered", destination, whole=whole, warning=ref.get("warning")))
        delivery = replace(
            attempt,
            ref=ref,
            shown=fingerprint(card),
            sent_at=delivery.sent_at or self.bot.clock(),
        )
        if delivery.nudges < destination.nudges:
            self.save(case, destination, delivery, events)
            events.clear()
        return delivery

    def _nudge(
        self, case: Case, destination: Destination, delivery: Delivery, events: list[Event]
    ) -> Delivery:
        if delivery.nudges >= destination.nudges or delivery.ref is None:
            return delivery
        if case.is_open and isinstance(self.connector, Nudges):
            take_turn(self.bot.redis, self.connector, destination.key, update=False)
            card = copy_for(self.bot, case, self.connector, destination, delivery.room).card
            say = audience_of(self.bot.setup, self.connector, destination).say
            text = (
                say("Urgent: {title}", title=card.title)
                if destination.urgent
                else say("Still waiting: {title}", title=card.title)
            )
            nudge_id = parcel_id(case.id, f"{destination.key} {destination.nudges}")
            try:
                self.connector.nudge(
                    delivery.ref, self.parcel(nudge_id, card, destination), text, urgent=destination.urgent
                )
                events.append(self.event(case, "nudged", destination, urgent=destination.urgent))
            except DeliveryError as error:
                if error.retryable:
                    raise
                events.append(self.event(case, "nudge_failed", destination, error=str(error)))
        return replace(delivery, nudges=destination.nudges)

    def _thread(self, case: Case, destination: Destination) -> Ref | None:
        revised = case.request.revises
        return outbox.deliveries_at(self.bot.redis, [revised], destination.key)[0].ref if revised else None

    def parcel(self, id: str, card: Card, destination: Destination, tried_at: float | None = None) -> Parcel:
        recipient = None if destination.person is None else self._recipient(destination.person, card)
        mentions = [contact for person in card.mention if (contact := self._mention(person))]
        return Parcel(
            id=id,
            card=card,
            address=destination.address,
            recipient=recipient,
            mentions=mentions,
            tried_at=tried_at,
        )

    def _recipient(self, person: str, card: Card) -> Contact:
        # The card that a person had before they were removed must still end true.
        if person not in self.bot.setup.config.people and not card.buttons:
            return Contact(person, person)
        return contact_of(self.bot, self.connector, person)

    def _mention(self, person: str) -> Contact | None:
        try:
            return contact_of(self.bot, self.connector, person)
        except DeliveryError as error:
            log.warning("%s was not found on %s: %s", person, self.connector.name, error)
            return None

    def event(self, case: Case, type: str, destination: Destination, /, **detail: object) -> Event:
        return event_about(
            case, type, self.bot.clock(), None, self.connector.name, destination=destination.key, **detail
        )

    def save(
        self, case: Case, destination: Destination, delivery: Delivery, events: Sequence[Event] = ()
    ) -> None:
        self.bot.store.transact(
            lambda transaction: self._write(transaction, case, destination, delivery, events)
        )

    def _write(
        self,
        transaction: Transaction,
        case: Case,
        destination: Destination,
        delivery: Delivery,
        events: Sequence[Event],
    ) -> Case | None:
        current = transaction.load(keys.case(case.id), Case)
        if current is not None:
            outbox.write_delivery(transaction, case.id, destination.key, delivery, self.bot.clock())
            write_events(transaction, events, self.bot.setup.digest)
        return current

    def finish(
        self, case: Case, destination: Destination, delivery: Delivery, events: Sequence[Event] = ()
    ) -> None:
        if destination.failed and case.is_open:
            desk.apply(self.bot, case.id, Delivered(destination.key))
        done = replace(delivery, failures=0, failing_since=None, error=None, given_up=False)

        def work(transaction: Transaction) -> None:
            current = self._write(transaction, case, destination, done, events)
            # If the case moved on meanwhile, the copy is still owed.
            if current is None or current.version == case.version:
                transaction.write("ZREM", outbox.entries_key(destination.key), case.id)

        self.bot.store.transact(work)

    def fail(self, cases: Sequence[Case], destination: Destination, error: DeliveryError) -> None:
        now, message = self.bot.clock(), mask_secrets(str(error))[:1000]
        if error.retry_after:
            self.bot.redis.set(
                pause_key(self.connector.name), now + error.retry_after, ex=int(error.retry_after) + 1
            )
        stored = outbox.deliveries_at(self.bot.redis, [case.id for case in cases], destination.key)
        for case, old in zip(cases, stored, strict=True):
            since = now if old.failing_since is None or old.given_up else old.failing_since
            for_good = not error.retryable or now - since > self.connector.traits.give_up_after
            delivery = replace(
                old, failures=old.failures + 1, failing_since=since, error=message, given_up=for_good
            )
            log.warning("Delivery to %s failed: %s", destination.key, message, extra={"request": case.id})
            # First, so that a crash in between still leaves the entry to be tried again.
            if for_good and old.sent_at is None:
                desk.apply(self.bot, case.id, Undelivered(destination.key, message))
            news = old.error != message or for_good != old.given_up
            self._note_failure(case, destination, delivery, error.retry_after, news)

    def _note_failure(
        self, case: Case, destination: Destination, delivery: Delivery, retry_after: float | None, news: bool
    ) -> None:
        kind = "delivery_failed" if delivery.sent_at is None else "update_failed"
        events = (
            [self.event(case, kind, destination, error=delivery.error, for_good=delivery.given_up)]
            if news
            else []
        )
        delay = retry_after or min(2 ** min(delivery.failures - 1, 10), _LONGEST_BACKOFF)

        def work(transaction: Transaction) -> None:
            self._write(transaction, case, destination, delivery, events)
            if delivery.given_up:
                transaction.write("ZREM", outbox.entries_key(destination.key), case.id)
                transaction.write("ZREM", outbox.UNSENT, outbox.member(case.id, destination.key))
            else:
                transaction.write(
                    "ZADD", outbox.entries_key(destination.key), self.bot.clock() + delay, case.id
                )

        self.bot.store.transact(work)


def retry(bot: Bot, request_id: str, destination_key: str, *, by: str, via: str) -> bool:
    """Owe a failed copy again, now. The caller checks that `by` is an admin."""

    def work(transaction: Transaction) -> bool:
        case = transaction.load(keys.case(request_id), Case)
        destination = case.destination(destination_key) if case else None
        if case is None or destination is None:
            return False
        outbox.owe(transaction, case.id, destination, bot.clock())
        event = event_about(case, "retried", bot.clock(), by, via, destination=destination_key)
        write_events(transaction, [event], bot.setup.digest)
        return True

    return bot.store.transact(work)
