"""The last good copy of the roster, the accounts found for people, and the config last put on record."""

from handraise.core import exact_json
from handraise.routing.roster import Roster
from handraise.store.store import Store
from handraise.store.transaction import Transaction

_ROSTER, _ROSTER_VERSION = "handraise:roster", "handraise:roster-version"
_ACCOUNT, _OWNER = "handraise:account:{}:{}", "handraise:account-owner:{}:{}"
_CONFIG = "handraise:config"
_FOUND_SECONDS = 30 * 86400
_MISSING_SECONDS = 600


def roster_version(store: Store) -> str:
    return str(store.redis.get(_ROSTER_VERSION) or "")


def read_roster(store: Store) -> Roster:
    return exact_json.decode(store.redis.get(_ROSTER) or "{}", Roster)


def write_roster(store: Store, roster: Roster) -> None:
    store.redis.mset({_ROSTER: exact_json.dumps(roster), _ROSTER_VERSION: exact_json.digest(roster)})


def read_account(store: Store, connector: str, identity: str) -> str | None:
    """Empty where the platform was lately asked, and knew nobody."""
    account = store.redis.get(_ACCOUNT.format(connector, identity))
    return None if account is None else str(account)


def read_owner(store: Store, connector: str, account: str) -> str:
    return str(store.redis.get(_OWNER.format(connector, account)) or "")


def write_account(store: Store, connector: str, identity: str, account: str) -> None:
    pipeline = store.redis.pipeline()
    pipeline.set(
        _ACCOUNT.format(connector, identity), account, ex=_FOUND_SECONDS if account else _MISSING_SECONDS
    )
    if account:
        pipeline.set(_OWNER.format(connector, account), identity, ex=2 * _FOUND_SECONDS)
    pipeline.execute()


def swap_config(transaction: Transaction, digest: str) -> str | None:
    """Returns the digest that was there."""
    if (previous := transaction.read(_CONFIG)) != digest:
        transaction.write("SET", _CONFIG, digest)
    return previous
