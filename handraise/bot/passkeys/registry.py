"""Adding, confirming, using and removing passkeys. Whoever calls these has checked that the actor may."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict, replace

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.contacts import contact_of
from handraise.bot.passkeys.assertions import Assertion, NotVerified, verify
from handraise.connectors.base import DeliveryError, Tells
from handraise.model.event import Event, EventType
from handraise.store.passkeys import Passkey, load_passkeys, write_passkeys
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.util import limits
from handraise.util.i18n import Phrase, translate
from handraise.util.problem import Problem

log = logging.getLogger("handraise.web")


def passkeys_of(commands: Commands, person: str, transaction: Transaction | None = None) -> list[Passkey]:
    known = commands.setup.config.people.get(person)
    stored = load_passkeys(transaction or commands.store.reading(), person)
    return [each for each in stored if known and each.email == known.email]


def usable(commands: Commands, person: str, transaction: Transaction | None = None) -> list[Passkey]:
    return [each for each in passkeys_of(commands, person, transaction) if each.confirmed_by]


def _record(
    commands: Commands, transaction: Transaction, type: EventType, by: str | None, via: str, **detail: Any
) -> None:
    event = Event(type=type, at=commands.clock(), by=by, via=via, detail=detail)
    write_events(transaction, [event], commands.setup.digest)


def add(commands: Commands, person: str, new: Passkey, *, is_vouched_for: bool) -> Passkey:
    """`is_vouched_for`: the identity provider has just confirmed them, which is enough for a first one."""

    def work(transaction: Transaction) -> Passkey:
        held, about = passkeys_of(commands, person, transaction), {"person": person, "passkey": new.id}
        if len(held) >= limits.PASSKEYS or any(each.id == new.id for each in held):
            detail = Phrase("You have this passkey already, or {count} others.", count=limits.PASSKEYS)
            raise Problem(409, "full", detail)
        added = new
        _record(commands, transaction, "passkey_added", person, "web", **about, public_key=new.public_key)
        if is_vouched_for and not usable(commands, person, transaction):
            added = replace(new, confirmed_by=person)
            _record(commands, transaction, "passkey_confirmed", person, "oidc", **about)
        write_passkeys(transaction, person, [*held, added])
        return added

    return commands.store.transact(work)


def _change(
    commands: Commands, person: str, fingerprint: str, change: Callable[[Transaction, Passkey], list[Passkey]]
) -> Passkey:
    def work(transaction: Transaction) -> Passkey:
        held = passkeys_of(commands, person, transaction)
        found = next((each for each in held if each.fingerprint == fingerprint.strip().upper()), None)
        if found is None:
            raise Problem(404, "not_found", Phrase("{who} has no passkey with this fingerprint.", who=person))
        write_passkeys(
            transaction, person, [*(each for each in held if each != found), *change(transaction, found)]
        )
        return found

    return commands.store.transact(work)


def confirm(commands: Commands, person: str, fingerprint: str, by: str | None, via: str) -> Passkey:
    """By the person, with a passkey that they have, or else by an admin or the operator."""

    def change(transaction: Transaction, found: Passkey) -> list[Passkey]:
        if found.confirmed_by or (by != person and usable(commands, person, transaction)):
            detail = Phrase(
                "{who} has a confirmed passkey, and confirms any further one with that.", who=person
            )
            raise Problem(409, "has_passkey", detail)
        _record(commands, transaction, "passkey_confirmed", by, via, person=person, passkey=found.id)
        return [replace(found, confirmed_by=by or via)]

    return _change(commands, person, fingerprint, change)


def remove(commands: Commands, person: str, fingerprint: str, by: str | None, via: str) -> Passkey:
    def change(transaction: Transaction, found: Passkey) -> list[Passkey]:
        _record(commands, transaction, "passkey_removed", by, via, person=person, passkey=found.id)
        return []

    return _change(commands, person, fingerprint, change)


def use(commands: Commands, person: str, assertion: Assertion) -> None:
    """Verify it and put it on record, or raise NotVerified."""

    def work(transaction: Transaction) -> None:
        held = passkeys_of(commands, person, transaction)
        found = next((each for each in held if each.confirmed_by and each.id == assertion.passkey), None)
        if found is None:
            raise NotVerified("this is none of the person's confirmed passkeys")
        used = replace(found, sign_count=verify(assertion, person, found.public_key, found.sign_count))
        write_passkeys(transaction, person, [used if each == found else each for each in held])
        _record(commands, transaction, "asserted", person, "web", **asdict(assertion))

    commands.store.transact(work)


def tell(commands: Commands, person: str, passkey: Passkey, what: str) -> None:
    """On every connector that can, since the one that someone has taken over would hide it."""
    setup, fingerprint = commands.setup, passkey.fingerprint
    subject = {
        "add": Phrase("The passkey {fingerprint} was added to your account", fingerprint=fingerprint),
        "confirm": Phrase("Your passkey {fingerprint} was confirmed", fingerprint=fingerprint),
        "remove": Phrase("Your passkey {fingerprint} was removed", fingerprint=fingerprint),
    }[what]
    for via, connector in setup.connectors.items():
        locale = setup.locale(via, person)
        try:
            if isinstance(connector, Tells):
                text = translate(locale, "If you did not ask for this, tell an admin at once.")
                contact = contact_of(commands.store, setup, connector, person)
                connector.tell(contact, subject.text(locale), text, f"{setup.public_url}/passkeys")
        except DeliveryError as error:
            log.warning("%s was not told of a passkey by %s: %s", person, via, error)
            commands.record("passkey_notice_failed", via=via, person=person, error=str(error))
