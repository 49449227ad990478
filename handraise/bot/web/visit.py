"""One browser request: who is there, what they sent, and how to answer them."""

import hmac
import re
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from msgspec import Struct

from handraise.bot.commands.access import all_open, list_cases, urgency
from handraise.bot.directory.setup import Caller
from handraise.bot.http.context import context_of
from handraise.bot.web import sessions
from handraise.model.case import Case
from handraise.store.coordination import sessions as expiring
from handraise.store.coordination.rate_limit import within_limit
from handraise.util.i18n import Locale, translate

# A path on this site. Browsers read "//host" and "/\host" as another one.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_NOTICE_SECONDS = 60
_REFUSALS_RECORDED_PER_MINUTE = 60


class Notice(Struct, frozen=True):
    tone: Literal["yes", "warn", "no"]
    text: str
    link: str | None = None


def own_path(path: str | None) -> str:
    return path if path and _OWN_PATH.fullmatch(path) else "/"


class Visit:
    def __init__(self, request: Request, fields: list[tuple[str, str]] | None = None) -> None:
        self.request = request
        self.commands = context_of(request).commands
        self.setup = self.commands.setup
        self.now = self.commands.clock()
        self.path: str = request.scope["path"]
        self.query = request.query_params
        self.fields = fields or []
        self.form = dict(self.fields)
        public = urlsplit(self.setup.public_url)
        self.base = public.path  # where a proxy serves the bot under a path
        self.secure = public.scheme == "https"
        self.person: str | None = None
        self.link = ""  # the token of a personal link, where that is the credential
        self.session: sessions.WebSession | None = None  # may be one that the provider must confirm first

    def identify(self) -> None:
        session = self.session = sessions.look_up(self.commands, "session", self.cookie("session"))
        self.person = session.person if session and not session.needs_provider(self.now) else None

    @property
    def caller(self) -> Caller:
        assert self.person is not None, "this page needs a signed-in person"
        return Caller("person", self.person)

    def cases(self, **filters: Any) -> tuple[list[Case], str | None]:
        return list_cases(self.commands.store, self.setup, self.caller, self.now, **filters)

    def all_open(self, **filters: Any) -> list[Case]:
        return all_open(self.commands.store, self.setup, self.caller, self.now, **filters)

    @cached_property
    def waiting(self) -> list[Case]:
        """What waits for this person, the most urgent first."""
        return sorted(self.all_open(mine=True), key=urgency)

    @property
    def sees_all(self) -> bool:
        return self.person is not None and self.setup.router.sees_all(self.person, self.now)

    @property
    def is_admin(self) -> bool:
        return self.person is not None and self.setup.router.is_admin(self.person, self.now)

    @property
    def csrf(self) -> str:
        return hmac.digest(self.cookie("session").encode(), b"forms", "sha256").hex()

    @property
    def here(self) -> str:
        return self.path + (f"?{urlencode(self.query.multi_items())}" if self.query else "")

    @cached_property
    def locale(self) -> Locale:
        return self.locale_for(self.person)

    def locale_for(self, person: str | None) -> Locale:
        known = self.setup.config.people.get(person or "")
        accepted = self.request.headers.get("accept-language", "").lower().split(",")
        for wish in (self.cookie("language"), (known and known.locale) or "", *accepted):
            if wish.strip().startswith("zh"):
                return "zh-CN"
            if wish.strip().startswith("en"):
                return "en"
        return self.setup.config.locale

    def say(self, sentence: str, /, **values: object) -> str:
        return translate(self.locale, sentence, **values)

    def url(self, path: str, /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return self.base + path + (f"?{urlencode(given)}" if given else "")

    def redirect(self, path: str, /, **query: object) -> Response:
        return RedirectResponse(self.url(path, **query), 303)

    def _cookie_name(self, name: str) -> str:
        # The prefix keeps a neighbouring subdomain from planting one.
        return f"{'__Host-' if self.secure else ''}handraise-{name}"

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(self._cookie_name(name), "")

    def set_cookie(self, response: Response, name: str, value: str, seconds: float) -> None:
        response.set_cookie(
            self._cookie_name(name), value, int(seconds), secure=self.secure, httponly=True, samesite="lax"
        )

    def tell(self, *notices: Notice) -> None:
        """Show these once, on the page that the redirect leads to."""
        expiring.put(self.commands.store, "notices", self._notices_name, notices, _NOTICE_SECONDS)

    def take_notices(self) -> list[Notice]:
        # Another tab's live refresh must not swallow them.
        if not (self.person or self.link) or "x-live" in self.request.headers:
            return []
        found = expiring.find(self.commands.store, "notices", [self._notices_name], list[Notice])
        return found if found and expiring.drop(self.commands.store, "notices", [self._notices_name]) else []

    @property
    def _notices_name(self) -> str:
        return hmac.digest((self.link or self.cookie("session")).encode(), b"notices", "sha256").hex()

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    def within_limit(self, name: str, most: int, seconds: int) -> bool:
        """Count one, across all bot processes."""
        return within_limit(self.commands.store, name, most, seconds, self.now)

    def record_refusal(self, command: str, reason: str, **detail: str) -> None:
        # Anyone can cause one, so a flood must not fill the record.
        if self.within_limit(f"refusals:{self.person or ''}", _REFUSALS_RECORDED_PER_MINUTE, 60):
            self.commands.record(
                "refused", self.person, "web", command=command, reason=reason, address=self.address, **detail
            )
