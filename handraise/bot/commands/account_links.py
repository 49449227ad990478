"""A signed-in person links their account on a platform that has no directory in which to find it."""

import hashlib
import secrets

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.contacts import person_of
from handraise.model.event import Event, EventType
from handraise.store.coordination import sessions
from handraise.store.directory import set_link
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem

CODE_SECONDS = 600


def _name(connector: str, code: str) -> str:
    """The store holds no code that could be used."""
    return hashlib.sha256(f"{connector} {code}".encode()).hexdigest()


def issue_code(commands: Commands, connector: str, person: str) -> str:
    code, identity = secrets.token_urlsafe(24), commands.setup.config.people[person].identity(person)
    offer = identity, commands.clock() + CODE_SECONDS
    sessions.put(commands.store, "account-link", _name(connector, code), offer, CODE_SECONDS)
    return code


def link(commands: Commands, connector: str, account: str, code: str) -> str:
    """Returns the person whose code it was."""
    store, setup, names = commands.store, commands.setup, [_name(connector, code)]
    identity, until = sessions.find(store, "account-link", names, tuple[str, float]) or ("", 0)
    person = identity.partition(" ")[0]
    known = setup.config.people.get(person)
    is_current = known and known.identity(person) == identity and connector not in known.accounts
    is_good = is_current and commands.clock() < until and setup.router.is_active(person)
    if not (is_good and sessions.drop(store, "account-link", names)):
        commands.record("refused", via=connector, command="Link", account=account, reason="unknown_code")
        raise Problem(
            403, "unknown_code", Phrase("This link is used or out of date. Get a new one in the inbox.")
        )
    # Or else a link from a colleague would turn someone's clicks into the colleague's.
    if (owner := person_of(store, setup, connector, account)) not in (None, person):
        commands.record("refused", owner, connector, command="Link", account=account, reason="taken")
        who = setup.router.display_name(owner or "")
        raise Problem(409, "taken", Phrase("This account already answers for {who}.", who=who))
    _write(commands, "account_linked", connector, person, account)
    return person


def unlink(commands: Commands, connector: str, person: str) -> None:
    commands.current.look_at_roster()
    if account := commands.setup.router.linked_account(connector, person):
        _write(commands, "account_unlinked", connector, person, account)


def _write(commands: Commands, type: EventType, connector: str, person: str, account: str) -> None:
    setup, is_link = commands.setup, type == "account_linked"
    detail = {"connector": connector, "account": account}
    event = Event(
        type=type, at=commands.clock(), by=person, via=connector if is_link else "web", detail=detail
    )

    def work(transaction: Transaction) -> None:
        set_link(
            transaction, connector, setup.config.people[person].identity(person), account if is_link else None
        )
        write_events(transaction, [event], setup.digest)

    commands.store.transact(work)
    commands.current.look_at_roster()
