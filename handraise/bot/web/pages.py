"""The gate that every page passes: who may come, forged forms, headers and errors."""

import hmac
import logging
from collections.abc import Callable
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from handraise.bot.commands.access import require_admin, require_overseer
from handraise.bot.http.context import context_of, read_body
from handraise.bot.web.rendering import render_problem
from handraise.bot.web.visit import Visit
from handraise.store.redis.connection import StoreError
from handraise.util import limits
from handraise.util.problem import Problem, too_large

# overseer: an admin or an auditor.
Access = Literal["anyone", "person", "overseer", "admin"]
Page = Callable[[Visit], Response]

_CHECKS = {"admin": require_admin, "overseer": require_overseer}

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Robots-Tag": "noindex",
}
# Percent-encoding triples an answer's size.
_FORM_BYTES, _FORM_FIELDS = 4 * limits.FIELD_BYTES, 500

log = logging.getLogger("handraise.web")


class Detour(Exception):
    """Another page must come first. It then sends the same form again."""

    def __init__(self, response: Response) -> None:
        self.response = response


class Pages:
    def __init__(self) -> None:
        self.router = APIRouter(include_in_schema=False)

    def get(self, path: str, access: Access) -> Callable[[Page], Page]:
        return lambda page: self._add(path, ["GET", "HEAD"], access, page)

    def post(self, path: str, access: Access, *, most_fields: int = _FORM_FIELDS) -> Callable[[Page], Page]:
        return lambda page: self._add(path, ["POST"], access, page, most_fields)

    def _add(self, path: str, methods: list[str], access: Access, page: Page, most_fields: int = 0) -> Page:
        async def endpoint(request: Request) -> Response:
            body = await read_body(request, _FORM_BYTES) if request.method == "POST" else None
            # Drawing pages and waiting for an identity provider must not keep a decision waiting.
            run = (
                context_of(request).for_people
                if body is not None and access != "anyone"
                else run_in_threadpool
            )
            response: Response = await run(_serve, request, body, access, page, most_fields)
            response.headers.update(HEADERS)
            return response

        self.router.add_api_route(path, endpoint, methods=methods, name=page.__name__)
        return page


def _serve(request: Request, body: bytes | None, access: Access, page: Page, most_fields: int) -> Response:
    visit = Visit(request, None if body is None else _fields(body, most_fields))
    try:
        visit.identify()
        if access != "anyone" and visit.person is None:
            if body is None:
                return visit.redirect("/sign-in", next=visit.here)
            return visit.redirect("/sign-in", next=visit.form.get("back"), unsent=1)
        if body is not None:
            _refuse_forgery(visit, needs_token=access != "anyone")
        _require(visit, access)
        return page(visit)
    except Detour as detour:
        return detour.response
    except Problem as problem:
        return render_problem(visit, problem)
    except (StoreError, OSError) as error:
        log.warning("A store refused: %s", error)
        detail = visit.say("Handraise cannot reach its store. Try again in a moment.")
        return render_problem(visit, Problem(503, "unavailable", detail))


def _fields(body: bytes, most: int) -> list[tuple[str, str]]:
    try:
        return parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=most)
    except ValueError:
        raise too_large(f"A form may have {most} fields.") from None


def _refuse_forgery(visit: Visit, *, needs_token: bool) -> None:
    headers = visit.request.headers
    if site := headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    else:
        hosts = (headers.get("host"), urlsplit(visit.setup.public_url).netloc)
        is_ours = "origin" not in headers or headers["origin"].partition("://")[2] in hosts
    has_token = hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode())
    if not is_ours or (needs_token and not has_token):
        visit.record_refusal("Form", "forged")
        raise Problem(403, "forged", visit.say("This form is out of date. Go back, reload, and try again."))


def _require(visit: Visit, access: Access) -> None:
    try:
        if check := _CHECKS.get(access):
            check(visit.setup, visit.caller, visit.now)
    except Problem as problem:
        visit.record_refusal("Page", problem.code, target=visit.path)
        raise
