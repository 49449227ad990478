"""Random tokens that stand for a person for a while: sessions and one-time links."""

import hmac
import secrets
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Setup
from handraise.store.coordination import sessions

Kind = Literal["session", "sign-in-link"]

FORMAT = 1
_CONFIRMED_SECONDS = 3600


class WebSession(Struct, frozen=True, kw_only=True):
    format: int
    person: str
    email: str | None  # so that a name given to someone else does not hand over the pass
    via: str
    expires_at: float
    next_path: str = "/"
    confirmed_at: float = 0  # when the person last proved who they are
    authenticated_at: float = 0  # when they last logged in at the identity provider, if it says so

    def needs_provider(self, now: float) -> bool:
        """Someone who is disabled at the identity provider must not stay in for long."""
        return self.via == "oidc" and now >= self.confirmed_at + _CONFIRMED_SECONDS


def _names(setup: Setup, kind: Kind, token: str) -> list[str]:
    """Keyed, so that what Redis holds gives away no token."""
    return [hmac.digest(key, token.encode(), "sha256").hex() for key in setup.keyring.derive(kind)]


def issue(
    commands: Commands,
    kind: Kind,
    person: str,
    via: str,
    lifetime: float,
    next_path: str = "/",
    authenticated_at: float = 0,
) -> str:
    token = secrets.token_urlsafe(32)
    issued = WebSession(
        format=FORMAT,
        person=person,
        email=commands.setup.config.people[person].email,
        via=via,
        expires_at=commands.clock() + lifetime,
        next_path=next_path,
        confirmed_at=commands.clock(),
        authenticated_at=authenticated_at,
    )
    sessions.put(commands.store, kind, _names(commands.setup, kind, token)[0], issued, lifetime)
    return token


def confirm(commands: Commands, token: str, session: WebSession, authenticated_at: float) -> None:
    """The session stays the same one, so that its lifetime and the forms in other tabs hold."""
    now, name = commands.clock(), _names(commands.setup, "session", token)[0]
    confirmed = replace(session, confirmed_at=now, authenticated_at=authenticated_at)
    sessions.put(commands.store, "session", name, confirmed, max(session.expires_at - now, 1))


def look_up(commands: Commands, kind: Kind, token: str) -> WebSession | None:
    """The pass, if it is still good under the config in force."""
    setup = commands.setup
    found = sessions.find(commands.store, kind, _names(setup, kind, token), WebSession) if token else None
    if found is None:
        return None
    same_person = (
        setup.router.is_active(found.person) and setup.config.people[found.person].email == found.email
    )
    if same_person and commands.clock() < found.expires_at:
        return found
    revoke(commands, kind, token)
    return None


def revoke(commands: Commands, kind: Kind, token: str) -> bool:
    """True for only one of any number of callers."""
    return sessions.drop(commands.store, kind, _names(commands.setup, kind, token))
