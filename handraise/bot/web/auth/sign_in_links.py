"""One-time sign-in links: making one, and sending one to its owner."""

import logging

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.contacts import contact_of
from handraise.bot.directory.setup import Setup
from handraise.bot.web import sessions
from handraise.connectors.base import DeliveryError, Tells
from handraise.util.i18n import translate
from handraise.util.problem import invalid
from handraise.util.spelling import nearest

log = logging.getLogger("handraise.web")


def sign_in_link(commands: Commands, person: str, next_path: str = "/", *, via: str = "cli") -> str:
    """A URL that signs this person in once, then leads to `next_path`."""
    setup = commands.setup
    person = by_name(setup, person) or person
    if person not in setup.config.people:
        raise invalid(f"{person!r} is not among the config's people; {nearest(person, setup.config.people)}")
    if not setup.router.is_active(person):
        raise invalid(f"{person}'s chat account is deactivated, so they cannot sign in.")
    token = sessions.issue(
        commands, "sign-in-link", person, via, setup.config.sign_in.link_lifetime, next_path
    )
    commands.record("sign_in_link", via=via, person=person)
    return f"{setup.public_url}/sign-in/link/{token}"


def by_name(setup: Setup, typed: str) -> str | None:
    """In any letter case, unless that would leave a doubt. A phone begins each word with a capital."""
    alike = [each for each in setup.config.people if each.encode().lower() == typed.encode().lower()]
    return typed if typed in alike else alike[0] if len(alike) == 1 else None


def link_carriers(setup: Setup) -> list[str]:
    """The connectors that send links. With OIDC, none unless named: a link would bypass its second factor."""
    settings = setup.config.sign_in
    able = [name for name, connector in setup.connectors.items() if isinstance(connector, Tells)]
    if settings.links_via is None:
        return [] if settings.oidc else able
    return [name for name in settings.links_via if name in able]


def send_link(commands: Commands, person: str, via: str, next_path: str) -> None:
    setup = commands.setup
    connector, locale = setup.connectors[via], setup.locale(via, person)
    text = translate(
        locale,
        "This link works once, for {minutes} minutes. If you did not ask for it, ignore it.",
        minutes=round(setup.config.sign_in.link_lifetime / 60),
    )
    try:
        contact = contact_of(commands.store, commands.setup, connector, person)
        assert isinstance(connector, Tells)
        url = sign_in_link(commands, person, next_path, via=via)
        connector.tell(contact, translate(locale, "Sign in to Handraise"), text, url)
    except DeliveryError as error:
        log.warning("A sign-in link for %s was not sent by %s: %s", person, via, error)
        commands.record("sign_in_link_failed", via=via, person=person, error=str(error))
