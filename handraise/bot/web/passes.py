"""Random tokens that stand for a person for a while: sessions and one-time links."""

import hmac
import secrets
from typing import Literal

from msgspec import Struct

from handraise.bot.desk.desk import Desk
from handraise.bot.directory.setup import Setup
from handraise.store import notes

Kind = Literal["session", "sign-in-link"]

FORMAT = 1


class Pass(Struct, frozen=True, kw_only=True):
    format: int
    person: str
    email: str | None  # so that a name given to someone else does not hand over the pass
    via: str
    expires_at: float
    next_path: str = "/"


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
    )
    notes.put(desk.store, kind, _names(desk.setup, kind, token)[0], issued, lifetime)
    return token


def look_up(desk: Desk, kind: Kind, token: str) -> Pass | None:
    """The pass, if it is still good under the config in force."""
    setup = desk.setup
    found = notes.find(desk.store, kind, _names(setup, kind, token), Pass) if token else None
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
    return notes.drop(desk.store, kind, _names(desk.setup, kind, token))
