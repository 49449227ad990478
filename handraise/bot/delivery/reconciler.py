"""Makes one copy of one card match its case. Safe to repeat at any point."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from handraise.bot.cards.audience import audience_of, parcel_id
from handraise.bot.cards.copies import awaits_scan, copy_for, fingerprint
from handraise.bot.cards.drawing import Drawn
from handraise.bot.cards.wording import voided_message
from handraise.bot.commands.handler import Commands
from handraise.bot.delivery.rate_limit import TooSoon, take_turn
from handraise.bot.delivery.statuses import statuses_of
from handraise.bot.directory.contacts import contact_of
from handraise.bot.directory.setup import Caller
from handraise.connectors.base import (
    Connector,
    Contact,
    DeliveryError,
    Nudges,
    Parcel,
    Ref,
    Tells,
    Threads,
    TooLarge,
    Withdraws,
)
from handraise.connectors.card import Card
from handraise.engine.change import event_about
from handraise.model.case import Case, Destination
from handraise.model.commands import Delivered, Undelivered
from handraise.model.event import Event, EventType
from handraise.privacy.detectors import mask_secrets
from handraise.store.coordination.lease import Lease
from handraise.store.coordination.rate_limit import pause
from handraise.store.delivery import outbox, scans
from handraise.store.delivery.outbox import Delivery
from handraise.store.redis.connection import StoreError
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import guard_case, write_events

SMALLEST_ROOM = 200
_LONGEST_BACKOFF = 300
_LONGEST_WAIT_FOR_SCAN = 30

log = logging.getLogger("handraise.delivery")


class Reconciler:
    """Works for one connector, at the destination that it has the lease on."""

    def __init__(self, commands: Commands, connector: Connector, lease: Lease) -> None:
        self.commands = commands
        self.connector = connector
        self.lease = lease

    def reconcile(self, case: Case, destination: Destination, delivery: Delivery) -> None:
        """Raises TooSoon when the rate limit is reached."""
        events: list[Event] = []
        if self._waits_for_scan(case, destination, delivery):
            return
        try:
            if destination.occasion == "voided":
                delivery = self._tell_voided(case, destination, delivery, events)
            else:
                delivery = self._show(case, destination, delivery, events)
                delivery = self._nudge(case, destination, delivery, events)
        except Exception as error:
            self.fail([case], destination, self.as_failure(error, case))
        else:
            self.finish(case, destination, delivery, events)

    def _waits_for_scan(self, case: Case, destination: Destination, delivery: Delivery) -> bool:
        """Asks for the scan that its picture needs. A card that can gain the picture later goes at once."""
        store, traits, now = self.commands.store, self.connector.traits, self.commands.clock()
        if not traits.pictures or not awaits_scan(case, self.commands.setup):
            return False
        waited = now - scans.want(store, case.id, now)
        if traits.edits or delivery.ref is not None or not 0 <= waited < _LONGEST_WAIT_FOR_SCAN:
            return False
        store.transact(lambda each: outbox.put_off(each, [case.id], destination.key, now + 0.5))
        return True

    def _show(
        self, case: Case, destination: Destination, delivery: Delivery, events: list[Event]
    ) -> Delivery:
        room = None if destination.occasion == "review" else delivery.room
        card, whole = self._copy(case, destination, room)
        if delivery.ref is not None and fingerprint(card) == delivery.shown:
            return delivery
        take_turn(self.commands.store, self.connector, destination.key, update=delivery.ref is not None)
        statuses = statuses_of(self.commands.store, case) if self.connector.traits.wants_data else []
        while True:
            parcel = self.parcel(parcel_id(case.id, destination.key), card, destination, delivery.tried_at)
            # Noted first: after a crash the next try must know that this one may have got through, and a
            # typed answer may come before the platform's reply does.
            attempt = replace(
                delivery,
                tried_at=delivery.tried_at or self.commands.clock(),
                whole_revision=case.revision if whole else None,
                room=room,
            )
            if attempt != delivery:
                self.save(case, destination, attempt)
            try:
                thread = self._thread(case, destination) if delivery.ref is None else None
                ref = self.put(delivery.ref, replace(parcel, thread=thread, statuses=statuses))
                break
            except TooLarge:
                room = audience_of(self.commands.setup, self.connector, destination, room).room * 2 // 3
                delivery = replace(delivery, whole_revision=attempt.whole_revision)
                if room < SMALLEST_ROOM:
                    raise
                card, whole = self._copy(case, destination, room)
        if delivery.ref is None:
            said = {"whole": whole, "picture": card.picture and card.picture.digest}
            events.append(self.event(case, "delivered", destination, **said, warning=ref.get("warning")))
        delivery = replace(
            attempt,
            ref=ref,
            shown=fingerprint(card),
            sent_at=delivery.sent_at or self.commands.clock(),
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
            take_turn(self.commands.store, self.connector, destination.key, update=False)
            card = self._copy(case, destination, delivery.room).card
            say = audience_of(self.commands.setup, self.connector, destination).say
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

    def _tell_voided(
        self, case: Case, destination: Destination, delivery: Delivery, events: list[Event]
    ) -> Delivery:
        setup, person = self.commands.setup, destination.person or ""
        if delivery.nudges < destination.nudges and isinstance(self.connector, Tells):
            take_turn(self.commands.store, self.connector, destination.key, update=False)
            audience = audience_of(setup, self.connector, destination)
            card = self._copy(case, destination, None).card
            voided = next(each for each in reversed(case.voided) if each.person == person != each.by)
            self.connector.tell(
                contact_of(self.commands.store, setup, self.connector, person),
                audience.say("Your approval no longer counts: {title}", title=card.title),
                voided_message(voided, case, setup, audience),
                card.url,
            )
            events.append(self.event(case, "delivered", destination))
        return replace(delivery, nudges=destination.nudges, sent_at=delivery.sent_at or self.commands.clock())

    def put(self, ref: Ref | None, parcel: Parcel) -> Ref:
        """Posts the card, or changes the one that is there."""
        self.commands.store.transact(self.commands.store.confirm)
        if self.lease.may_have_lapsed:
            raise TooSoon(0)
        ref = self._post(parcel) if ref is None else self.connector.update(ref, parcel)
        outbox.note_reached(self.commands.store, self.connector.name, self.commands.clock())
        return ref

    def _post(self, parcel: Parcel) -> Ref:
        """A lease cannot hold back a worker that was paused inside the call, so the first to report wins."""
        ref = self.connector.send(parcel)
        if not isinstance(self.connector, Withdraws):
            return ref
        if (first := outbox.note_posted(self.commands.store, parcel.id, ref)) is None:
            return ref
        warning = {}
        try:
            self.connector.withdraw(ref, first)
        except DeliveryError as error:
            warning = {"warning": f"a second copy could not be deleted: {error}"}
        return self.connector.update(first, parcel) | warning

    def as_failure(self, error: Exception, case: Case) -> DeliveryError:
        """A fault in drawing or sending one card is that card's failure, and holds up no other."""
        if isinstance(error, TooSoon | StoreError):
            raise error
        if isinstance(error, DeliveryError):
            return error
        log.error("A card for %s broke", self.connector.name, exc_info=error, extra={"request": case.id})
        return DeliveryError(f"unexpected {error!r}", retryable=True)

    def waits_for_hold(self, ids: Sequence[str], destination: Destination) -> bool:
        """Puts these off while the platform is still applying its answer to a click."""
        if hold := outbox.held_for(self.commands.store, ids, self.connector.name):
            until = self.commands.clock() + hold
            self.commands.store.transact(lambda each: outbox.put_off(each, ids, destination.key, until))
        return bool(hold)

    def _copy(self, case: Case, destination: Destination, room: int | None) -> Drawn:
        commands = self.commands
        return copy_for(
            commands.store, commands.setup, commands.clock(), case, self.connector, destination, room
        )

    def _thread(self, case: Case, destination: Destination) -> Ref | None:
        revised = case.request.revises
        return (
            outbox.deliveries_at(self.commands.store, [revised], destination.key)[0].ref if revised else None
        )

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
        if person not in self.commands.setup.config.people and not card.buttons:
            return Contact(person, person)
        return contact_of(self.commands.store, self.commands.setup, self.connector, person)

    def _mention(self, person: str) -> Contact | None:
        try:
            return contact_of(self.commands.store, self.commands.setup, self.connector, person)
        except DeliveryError as error:
            log.warning("%s was not found on %s: %s", person, self.connector.name, error)
            return None

    def event(self, case: Case, type: EventType, destination: Destination, /, **detail: object) -> Event:
        return event_about(
            case,
            type,
            self.commands.clock(),
            None,
            self.connector.name,
            destination=destination.key,
            **detail,
        )

    def save(
        self, case: Case, destination: Destination, delivery: Delivery, events: Sequence[Event] = ()
    ) -> None:
        self.commands.store.transact(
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
        current = guard_case(transaction, case.id)
        if current is not None:
            outbox.write_delivery(transaction, case.id, destination.key, delivery, self.commands.clock())
            write_events(transaction, events, self.commands.setup.digest)
            if case.is_open and delivery.ref and any(each.type == "delivered" for each in events):
                self._note_thread(transaction, case, delivery.ref)
        return current

    def _note_thread(self, transaction: Transaction, case: Case, ref: Ref) -> None:
        if isinstance(self.connector, Threads) and (thread := self.connector.thread_of(ref)):
            seconds = self.commands.setup.router.max_age
            outbox.note_thread(transaction, self.connector.name, thread, case.id, seconds)

    def finish(
        self, case: Case, destination: Destination, delivery: Delivery, events: Sequence[Event] = ()
    ) -> None:
        if destination.failed and case.is_open:
            self.commands.apply(case.id, Delivered(destination.key))
        done = replace(delivery, failures=0, failing_since=None, error=None, given_up=False)

        def work(transaction: Transaction) -> None:
            current = self._write(transaction, case, destination, done, events)
            # If the case moved on meanwhile, the copy is still owed.
            if current is None or current.version == case.version:
                outbox.settle(transaction, case.id, destination.key)

        self.commands.store.transact(work)

    def fail(self, cases: Sequence[Case], destination: Destination, error: DeliveryError) -> None:
        now, message = self.commands.clock(), mask_secrets(str(error))[:1000]
        if error.retry_after:
            pause(self.commands.store, self.connector.name, now, error.retry_after)
        stored = outbox.deliveries_at(self.commands.store, [case.id for case in cases], destination.key)
        for case, old in zip(cases, stored, strict=True):
            since = now if old.failing_since is None or old.given_up else old.failing_since
            for_good = not error.retryable or now - since > self.connector.traits.give_up_after
            delivery = replace(
                old, failures=old.failures + 1, failing_since=since, error=message, given_up=for_good
            )
            log.warning("Delivery to %s failed: %s", destination.key, message, extra={"request": case.id})
            # First, so that a crash in between still leaves the entry to be tried again.
            if for_good and old.sent_at is None:
                self.commands.apply(case.id, Undelivered(destination.key, message))
            news = old.error != message or for_good != old.given_up
            self._note_failure(case, destination, delivery, error.retry_after, news)

    def _note_failure(
        self, case: Case, destination: Destination, delivery: Delivery, retry_after: float | None, news: bool
    ) -> None:
        kind: EventType = "delivery_failed" if delivery.sent_at is None else "update_failed"
        events = (
            [self.event(case, kind, destination, error=delivery.error, for_good=delivery.given_up)]
            if news
            else []
        )
        delay = retry_after or min(2 ** min(delivery.failures - 1, 10), _LONGEST_BACKOFF)

        def work(transaction: Transaction) -> None:
            self._write(transaction, case, destination, delivery, events)
            if delivery.given_up:
                outbox.settle(transaction, case.id, destination.key)
                outbox.stop_watching(transaction, case.id, destination.key)
            else:
                outbox.put_off(transaction, [case.id], destination.key, self.commands.clock() + delay)

        self.commands.store.transact(work)


def retry(commands: Commands, caller: Caller, via: str, request_id: str, destination_key: str) -> bool:
    """Owe a failed copy again, now."""
    commands.admit_admin(caller, via, "Retry")

    def work(transaction: Transaction) -> bool:
        case = guard_case(transaction, request_id)
        destination = case.destination(destination_key) if case else None
        if case is None or destination is None:
            return False
        outbox.owe(transaction, case.id, destination, commands.clock())
        event = event_about(
            case, "retried", commands.clock(), caller.person, via, destination=destination_key
        )
        write_events(transaction, [event], commands.setup.digest)
        return True

    return commands.store.transact(work)
