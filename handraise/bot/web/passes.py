"""Random tokens that stand for a person for a while: sessions and one-time links."""

import hmac
import math
import secrets
from typing import Literal

from msgspec import Struct

from handraise.bot.bot import Bot
from handraise.core import exact_json

Kind = Literal["session", "sign-in-link"]

FORMAT = 1


class Pass(Struct, frozen=True, kw_only=True):
    format: int
    person: str
    email: str | None  # so that a name given to someone else does not hand over the pass
    via: str
    expires_at: float
    next_path: str = "/"


def _keys(bot: Bot, kind: Kind, token: str) -> list[str]:
    """Keyed, so that what Redis holds gives away no token."""
    return [
        f"handraise:{kind}:{hmac.digest(key, token.encode(), 'sha256').hex()}"
        for key in bot.keyring.derive(kind)
    ]


def issue(bot: Bot, kind: Kind, person: str, via: str, lifetime: float, next_path: str = "/") -> str:
    token = secrets.token_urlsafe(32)
    issued = Pass(
        format=FORMAT,
        person=person,
        email=bot.setup.config.people[person].email,
        via=via,
        expires_at=bot.clock() + lifetime,
        next_path=next_path,
    )
    bot.redis.set(_keys(bot, kind, token)[0], exact_json.dumps(issued), ex=math.ceil(lifetime))
    return token


def look_up(bot: Bot, kind: Kind, token: str) -> Pass | None:
    """The pass, if it is still good under the config in force."""
    stored = next(filter(None, bot.redis.mget(_keys(bot, kind, token))), None) if token else None
    if stored is None:
        return None
    found, setup = exact_json.decode(stored, Pass), bot.setup
    same_person = (
        setup.router.is_active(found.person) and setup.config.people[found.person].email == found.email
    )
    if same_person and bot.clock() < found.expires_at:
        return found
    revoke(bot, kind, token)
    return None


def revoke(bot: Bot, kind: Kind, token: str) -> bool:
    """True for only one of any number of callers."""
    return bool(bot.redis.delete(*_keys(bot, kind, token)))
