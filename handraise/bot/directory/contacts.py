"""Who is who on each platform. Ids come from the config, are found by email or mobile, or are linked."""

from handraise.bot.directory.setup import Setup
from handraise.connectors.base import Connector, Contact, DeliveryError, Finds
from handraise.store.directory import read_account, read_owner, write_account
from handraise.store.store import Store


def identity_of(setup: Setup, person: str) -> str:
    """A found id holds only while the config still gives this person the same email and mobile."""
    known = setup.config.people[person]
    return f"{person} {known.email or ''} {known.mobile or ''}"


def contact_of(
    store: Store, setup: Setup, connector: Connector, person: str, *, again: bool = False
) -> Contact:
    """May ask the platform, so never call it in the path of a click. Raises DeliveryError."""
    known = setup.config.people.get(person)
    if known is None:
        raise DeliveryError(f"{person} is no longer in the config", retryable=False)
    account = known.accounts.get(connector.name) or setup.router.linked_account(connector.name, person)
    contact = Contact(person, known.name or person, account, known.email, known.mobile)
    if contact.account is not None or not isinstance(connector, Finds):
        return contact
    identity = identity_of(setup, person)
    account = None if again else read_account(store, connector.name, identity)
    if account is None:
        account = connector.find(contact) or ""
        write_account(store, connector.name, identity, account)
    return Contact(person, contact.name, account or None, known.email, known.mobile)


def _linker_of(setup: Setup, connector: str, account: str) -> str | None:
    links = setup.router.roster.links.get(connector, {})
    name = next((identity.partition(" ")[0] for identity, each in links.items() if each == account), "")
    known = setup.config.people.get(name)
    is_theirs = known and connector not in known.accounts and links.get(known.identity(name)) == account
    return name if is_theirs else None


def person_of(store: Store, setup: Setup, connector: str, account: str) -> str | None:
    if not account:
        return None
    person = setup.people_by_account.get((connector, account)) or _linker_of(setup, connector, account)
    if person is None and (identity := read_owner(store, connector, account)):
        name = identity.partition(" ")[0]
        known = setup.config.people.get(name)
        if known and connector not in known.accounts and identity == identity_of(setup, name):
            person = name
    return person if person is not None and setup.router.is_active(person) else None
