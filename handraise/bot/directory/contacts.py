"""Who is who on each platform. Ids come from the config, or are found by email or mobile."""

from handraise.bot.bot import Bot
from handraise.bot.directory.setup import Setup
from handraise.connectors.base import Connector, Contact, DeliveryError, Finds

_FOUND_SECONDS = 30 * 86400
_MISSING_SECONDS = 600


def _identity(setup: Setup, person: str) -> str:
    """A found id holds only while the config still gives this person the same email and mobile."""
    known = setup.config.people[person]
    return f"{person} {known.email or ''} {known.mobile or ''}"


def _account_key(connector: str, identity: str) -> str:
    return f"handraise:account:{connector}:{identity}"


def _owner_key(connector: str, account: str) -> str:
    return f"handraise:account-owner:{connector}:{account}"


def contact_of(bot: Bot, connector: Connector, person: str, *, again: bool = False) -> Contact:
    """May ask the platform, so never call it in the path of a click. Raises DeliveryError."""
    setup = bot.setup
    known = setup.config.people.get(person)
    if known is None:
        raise DeliveryError(f"{person} is no longer in the config", retryable=False)
    contact = Contact(
        person, known.name or person, known.accounts.get(connector.name), known.email, known.mobile
    )
    if contact.account is not None or not isinstance(connector, Finds):
        return contact
    identity = _identity(setup, person)
    account = None if again else bot.redis.get(_account_key(connector.name, identity))
    if account is None:
        account = connector.find(contact) or ""
        pipeline = bot.redis.pipeline()
        pipeline.set(
            _account_key(connector.name, identity),
            account,
            ex=_FOUND_SECONDS if account else _MISSING_SECONDS,
        )
        if account:
            pipeline.set(_owner_key(connector.name, account), identity, ex=2 * _FOUND_SECONDS)
        pipeline.execute()
    return Contact(person, contact.name, account or None, known.email, known.mobile)


def person_of(bot: Bot, connector: str, account: str) -> str | None:
    setup = bot.setup
    if not account:
        return None
    person = setup.people_by_account.get((connector, account))
    if person is None and (identity := bot.redis.get(_owner_key(connector, account))):
        name = identity.partition(" ")[0]
        known = setup.config.people.get(name)
        if known and connector not in known.accounts and identity == _identity(setup, name):
            person = name
    return person if person is not None and setup.router.is_active(person) else None
