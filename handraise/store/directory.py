"""The last good copy of the roster, absences, the accounts found for people, and the config on record."""

from collections.abc import Callable
from weakref import WeakValueDictionary

from msgspec.structs import replace

from handraise.routing.people.roster import Roster
from handraise.routing.people.table_file import TableFile
from handraise.store import enrollments
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

_ROSTER, _ROSTER_VERSION = "handraise:roster", "handraise:roster-version"
_ACCOUNT, _OWNER = "handraise:account:{}:{}", "handraise:account-owner:{}:{}"
_SHEET, _AWAY = "handraise:sheet:{}", "handraise:away"
_CONFIG = "handraise:config"
_COPIES = "handraise:copies:{}"  # host -> "stamp time"
_COPY_SECONDS = 90  # longer than a read of every source takes
_FOUND_SECONDS = 30 * 86400
_MISSING_SECONDS = 600

_known: WeakValueDictionary[str, TableFile] = WeakValueDictionary()


def roster_version(store: Store) -> str:
    return str(store.redis.mget(_ROSTER_VERSION, _AWAY, enrollments.VERSION))


def read_roster(store: Store, *, whole: bool = True) -> Roster:
    """`whole`: with its sheets. Each is fetched only once, and none is held longer than it serves."""
    while True:
        stored, away = store.redis.mget(_ROSTER, _AWAY)
        roster = exact_json.decode(stored or "{}", Roster)
        if not whole:
            return roster
        sheets = {each: _known.get(each) or read_sheet_in_force(store, each) for each in _digests(roster)}
        found = {digest: sheet for digest, sheet in sheets.items() if sheet is not None}
        _known.update(found)
        # A sheet goes when the roster stops naming it, so a missing one means a newer roster.
        if len(found) == len(sheets) or store.redis.get(_ROSTER) == stored:
            absences = exact_json.decode(away or "{}", dict[str, float])
            return replace(
                roster, sheets=found, away=absences, enrollments=enrollments.read_enrollments(store)
            )


def _digests(roster: Roster) -> set[str]:
    return {each.sheet for each in roster.listings.values() if each.sheet}


def read_sheet_in_force(store: Store, digest: str) -> TableFile | None:
    return store.load(_SHEET.format(digest), TableFile)


def update_roster(store: Store, update: Callable[[Roster], Roster], sheet: TableFile | None = None) -> None:
    """`sheet` is the one that the update may start to name."""

    def work(transaction: Transaction) -> None:
        old = transaction.load(_ROSTER, Roster) or Roster()
        if (new := update(old)) == old:
            return
        for digest in _digests(new) - _digests(old):
            transaction.save(_SHEET.format(digest), sheet)
        for digest in _digests(old) - _digests(new):
            transaction.write("DEL", _SHEET.format(digest))
        transaction.save(_ROSTER, new)
        transaction.write("SET", _ROSTER_VERSION, exact_json.digest(new))

    store.transact(work)


def set_link(transaction: Transaction, connector: str, identity: str, account: str | None) -> None:
    """An account has one owner, and a person one account. With None, they have none."""
    old = transaction.load(_ROSTER, Roster) or Roster()
    others = {
        key: each for key, each in old.links.get(connector, {}).items() if key != identity and each != account
    }
    new = replace(old, links=old.links | {connector: others | ({identity: account} if account else {})})
    transaction.save(_ROSTER, new)
    transaction.write("SET", _ROSTER_VERSION, exact_json.digest(new))


def compare_copies(store: Store, source_id: str, host: str, stamp: str | None, now: float) -> set[str]:
    """Says which copy of a file this host has, and returns those of all the hosts that are running."""
    key = _COPIES.format(source_id)
    hosts = {name: str(value).split() for name, value in store.redis.hgetall(key).items()}
    live = {name: each for name, (each, at) in hosts.items() if abs(now - float(at)) < _COPY_SECONDS}
    if stamp is None:
        return set(live.values())
    if live.get(host) != stamp or now - float(hosts[host][1]) > _COPY_SECONDS / 3:
        with store.redis.pipeline() as pipeline:
            for gone in hosts.keys() - live.keys():
                pipeline.hdel(key, gone)
            pipeline.hset(key, host, f"{stamp} {now}")
            pipeline.expire(key, 86400)
            pipeline.execute()
    return set((live | {host: stamp}).values())


def load_absences(transaction: Transaction) -> dict[str, float]:
    return transaction.load(_AWAY, dict[str, float]) or {}


def write_absences(transaction: Transaction, absences: dict[str, float]) -> None:
    transaction.save(_AWAY, absences)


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
