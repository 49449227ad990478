"""Random tokens that stand for a person for a while: sessions and one-time links."""

import hmac
import secrets
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.commands.handler import Desk
from handraise.bot.directory.setup import Setup
from handraise.store.coordination import sessions

Kind = Literal["session", "sign-in-link"]

FORMAT = 1
_CONFIRMED_SECONDS = 3600


class Pass(Struct, frozen=True, kw_only=True):
    format: int
    person: str
    email: str | None  # so that a name given to someone else does not hand over the pass
    via: str
    expires_at: float
    next_path: str = "/"
    confirmed_at: float = 0  # when the person last proved who they are

    def needs_provider(self, now: float) -> bool:
        """Someone who is disabled at the identity provider must not stay in for long."""
        return self.via == "oidc" and now >= self.confirmed_at + _CONFIRMED_SECONDS


def _names(setup: Setup, kind: Kind, token: str) -> list[str]:
    """Keyed, so that what Redis holds gives away no token."""
    return [hmac.digest(key, token.encode(), "sha256").hex() for key in setup.keyring.derive(kind)]


def issue(desk: Desk, kind: Kind, person: str, via: str, lifetime: float, next_path: str = "/") -> str:
    token = secrets.token_urlsafe(32)
    issued = Pass(
        format=FORMAT,
        person=person,
        email=desk.setup.config.people[person].email,
        via=via,
        expires_at=desk.clock() + lifetime,
        next_path=next_path,
        confirmed_at=desk.clock(),
    )
    sessions.put(desk.store, kind, _names(desk.setup, kind, token)[0], issued, lifetime)
    return token


def confirm(desk: Desk, token: str, session: Pass) -> None:
    """The session stays the same one, so that its lifetime and the forms in other tabs hold."""
    now, name = desk.clock(), _names(desk.setup, "session", token)[0]
    sessions.put(
        desk.store, "session", name, replace(session, confirmed_at=now), max(session.expires_at - now, 1)
    )


def look_up(desk: Desk, kind: Kind, token: str) -> Pass | None:
    """The pass, if it is still good under the config in force."""
    setup = desk.setup
    found = sessions.find(desk.store, kind, _names(setup, kind, token), Pass) if token else None
    if found is None:
        return None
    same_person = (
        setup.router.is_active(found.person) and setup.config.people[found.person].email == found.email
    )
    if same_person and desk.clock() < found.expires_at:
        return found
    revoke(desk, kind, token)
    return None


def revoke(desk: Desk, kind: Kind, token: str) -> bool:
    """True for only one of any number of callers."""
    return sessions.drop(desk.store, kind, _names(desk.setup, kind, token))
