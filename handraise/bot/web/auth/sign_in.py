"""Signing in and out, and the viewer's preferences."""

import hmac
import logging
from typing import NoReturn

from cryptography.fernet import InvalidToken
from fastapi import Response
from fastapi.responses import RedirectResponse
from starlette.background import BackgroundTask

from handraise.bot.config.sign_in import OidcSettings
from handraise.bot.directory.setup import Setup
from handraise.bot.web import sessions
from handraise.bot.web.auth import oidc
from handraise.bot.web.auth.sign_in_links import by_name, link_carriers, send_link
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render
from handraise.bot.web.visit import Visit, own_path
from handraise.util import exact_json
from handraise.util.problem import Problem

pages = Pages()

_WINDOW_SECONDS = 600
_TRIES_PER_ADDRESS, _LINKS_PER_PERSON = 30, 5
_PREFERENCES = {"language": ("en", "zh-CN"), "theme": ("light", "dark", "system")}
_PREFERENCE_SECONDS = 365 * 86400
_ATTEMPT_COOKIE_SECONDS = 86400  # it outlives the attempt, to remember which page was wanted
_OIDC_CIPHER = "oidc attempts"

log = logging.getLogger("handraise.web")


@pages.get("/sign-in", "anyone")
def sign_in_page(visit: Visit) -> Response:
    next_path = own_path(visit.query.get("next"))
    if visit.person:
        return visit.redirect(next_path)
    response = _form(visit, next_path)
    if visit.session and visit.setup.config.sign_in.oidc and "unsent" not in visit.query:
        # Not a redirect: after a form, the pages' CSP would keep the browser from leaving the site.
        response.headers["Refresh"] = f"0; url={visit.url('/sign-in/oidc', next=next_path)}"
    return response


def _form(visit: Visit, next_path: str, *, sent: bool = False) -> Response:
    return render(
        visit,
        "sign_in.html",
        next_path=next_path,
        sent=sent,
        oidc=visit.setup.config.sign_in.oidc,
        carriers=link_carriers(visit.setup),
    )


@pages.post("/sign-in", "anyone")
def ask_for_link(visit: Visit) -> Response:
    """Answers alike, and as fast, whether or not the address is known."""
    _count_try(visit)
    via, next_path = visit.form.get("via", ""), own_path(visit.form.get("next"))
    if via not in link_carriers(visit.setup):
        raise Problem(422, "invalid", visit.say("Sign-in links are not sent that way here."))
    response = _form(visit, next_path, sent=True)
    response.background = BackgroundTask(_send_if_known, visit, via, next_path)
    return response


def _send_if_known(visit: Visit, via: str, next_path: str) -> None:
    typed = visit.form.get("who", "").strip()
    person = _by_email(visit.setup, typed) or by_name(visit.setup, typed) or _by_mobile(visit.setup, typed)
    if person is None or not visit.setup.router.is_active(person):
        visit.record_refusal("SignIn", "unknown_person")
    elif not visit.within_limit(f"links:{person}", _LINKS_PER_PERSON, _WINDOW_SECONDS):
        visit.record_refusal("SignIn", "too_many_links", person=person)
    else:
        send_link(visit.commands, person, via, next_path)


def _by_email(setup: Setup, email: str) -> str | None:
    # Only ASCII letters fold: the Kelvin sign must not pass for a k.
    people, wanted = setup.config.people.items(), email.encode().lower()
    return next((name for name, each in people if each.email and each.email.encode().lower() == wanted), None)


def _by_mobile(setup: Setup, mobile: str) -> str | None:
    people, wanted = setup.config.people.items(), mobile.replace(" ", "").replace("-", "")
    return next((name for name, each in people if wanted and each.mobile == wanted), None)


@pages.get("/sign-in/link/{token}", "anyone")
def link_page(visit: Visit) -> Response:
    """Uses nothing up, since chat apps and mail scanners fetch links."""
    link = sessions.look_up(visit.commands, "sign-in-link", visit.request.path_params["token"])
    if link is None:
        if visit.person:
            return visit.redirect("/")
        raise _spent(visit)
    return _link_form(visit, link)


def _link_form(visit: Visit, link: sessions.WebSession, status: int = 200) -> Response:
    visit.locale = visit.locale_for(link.person)
    mailed = _was_mailed(visit, link)
    return render(
        visit, "sign_in_link.html", status, person=link.person, mailed=mailed, unticked=status != 200
    )


def _was_mailed(visit: Visit, link: sessions.WebSession) -> bool:
    connector = visit.setup.connectors.get(link.via)
    return connector is not None and connector.traits.fallback


@pages.post("/sign-in/link/{token}", "anyone")
def use_link(visit: Visit) -> Response:
    token = visit.request.path_params["token"]
    link = sessions.look_up(visit.commands, "sign-in-link", token)
    # Some mail scanners press buttons, and with a session one could go on to press Approve.
    if link is not None and _was_mailed(visit, link) and visit.form.get("confirm") != "yes":
        return _link_form(visit, link, 422)
    if link is None or not sessions.revoke(visit.commands, "sign-in-link", token):
        _refuse(visit, _spent(visit))
    return _admit(visit, link.person, link.via, link.next_path)


def _spent(visit: Visit) -> Problem:
    return Problem(
        410, "spent_link", visit.say("This sign-in link was used or has expired. Ask for a new one.")
    )


@pages.get("/sign-in/oidc", "anyone")
def leave_for_provider(visit: Visit) -> Response:
    next_path = own_path(visit.query.get("next"))
    try:
        url, attempt = oidc.begin(_oidc(visit), _callback(visit), next_path, fresh="fresh" in visit.query)
    except oidc.ProviderError as error:
        _provider_failed(visit, error, next_path)
    response = RedirectResponse(url, 303)
    sealed = visit.commands.setup.keyring.cipher(_OIDC_CIPHER).encrypt_at_time(
        exact_json.encode(attempt), int(visit.now)
    )
    visit.set_cookie(response, "attempt", sealed.decode(), _ATTEMPT_COOKIE_SECONDS)
    return response


@pages.get("/sign-in/oidc/callback", "anyone")
def return_from_provider(visit: Visit) -> Response:
    settings, (attempt, is_current) = _oidc(visit), _attempt(visit)
    next_path = attempt.next_path if attempt else "/"
    if attempt is None or not is_current or "code" not in visit.query:
        if is_current:
            _end_oidc_session(visit)
        detail = visit.say(
            "This sign-in was cancelled, took too long, or began in another browser. Try again."
        )
        _refuse(visit, Problem(400, "bad_attempt", detail, next=next_path))
    try:
        claims = oidc.finish(settings, _callback(visit), attempt, visit.query["code"])
    except oidc.ProviderError as error:
        _provider_failed(visit, error, next_path)
    account = str(claims.get(settings.claim, ""))
    person = _by_account(visit.setup, settings, account)
    if settings.claim == "email" and settings.require_verified_email and not oidc.has_verified_email(claims):
        _end_oidc_session(visit)
        detail = visit.say("Your identity provider has not verified {account}.", account=account)
        _refuse(visit, Problem(403, "unverified_email", detail, next=next_path), account=account)
    if person is None or not visit.setup.router.is_active(person):
        _end_oidc_session(visit)
        detail = visit.say("{account} has no access here. Ask an admin to add you.", account=account)
        _refuse(visit, Problem(403, "unknown_person", detail, next=next_path), account=account)
    logged_in = oidc.authenticated_at(claims, visit.now)
    if visit.session and (visit.session.person, visit.session.via) == (person, "oidc"):
        sessions.confirm(visit.commands, visit.cookie("session"), visit.session, logged_in)
        response = visit.redirect(own_path(next_path))
    else:
        response = _admit(visit, person, "oidc", next_path, logged_in)
    visit.set_cookie(response, "attempt", "", 0)
    return response


def _by_account(setup: Setup, settings: OidcSettings, account: str) -> str | None:
    if settings.accounts:
        return next((person for person, each in settings.accounts.items() if each == account), None)
    # An id is compared exactly: at the provider, "Mei" and "mei" may be two people.
    is_name = settings.claim != "email" and account in setup.config.people
    return _by_email(setup, account) or (account if is_name else None)


def _end_oidc_session(visit: Visit) -> None:
    """The provider no longer vouches for it, so it must not send the browser there again by itself."""
    if visit.session and visit.session.via == "oidc":
        sessions.revoke(visit.commands, "session", visit.cookie("session"))
        visit.person = None


def _oidc(visit: Visit) -> OidcSettings:
    settings = visit.setup.config.sign_in.oidc
    if settings is None:
        raise Problem(404, "not_found", visit.say("Single sign-on is not set up here."))
    return settings


def _callback(visit: Visit) -> str:
    return f"{visit.setup.public_url}/sign-in/oidc/callback"


def _attempt(visit: Visit) -> tuple[oidc.Attempt | None, bool]:
    """The one that this browser began, and whether this callback ends it in time."""
    cipher, sealed = visit.commands.setup.keyring.cipher(_OIDC_CIPHER), visit.cookie("attempt").encode()
    try:
        attempt = exact_json.decode(cipher.decrypt(sealed), oidc.Attempt)
    except InvalidToken:
        return None, False
    is_ours = hmac.compare_digest(attempt.state.encode(), visit.query.get("state", "").encode())
    return attempt, is_ours and visit.now <= cipher.extract_timestamp(sealed) + _WINDOW_SECONDS


def _provider_failed(visit: Visit, error: oidc.ProviderError, next_path: str) -> NoReturn:
    log.warning("OIDC failed: %s. Check sign_in.oidc, and the redirect URI %s", error, _callback(visit))
    detail = visit.say("The identity provider did not confirm who you are. The bot's log has the cause.")
    _refuse(visit, Problem(502, "provider", detail, next=next_path))


def _count_try(visit: Visit) -> None:
    if not visit.within_limit(f"sign-in:{visit.address}", _TRIES_PER_ADDRESS, _WINDOW_SECONDS):
        visit.record_refusal("SignIn", "too_many_tries")
        raise Problem(429, "too_many_tries", visit.say("Too many tries. Wait ten minutes."))


def _refuse(visit: Visit, problem: Problem, **detail: str) -> NoReturn:
    # A good credential is never counted, so one noisy neighbour cannot lock an office out.
    _count_try(visit)
    visit.record_refusal("SignIn", problem.code, **detail)
    raise problem


def _admit(visit: Visit, person: str, via: str, next_path: str, authenticated_at: float = 0) -> Response:
    lifetime = visit.setup.config.sign_in.session_lifetime
    sessions.revoke(visit.commands, "session", visit.cookie("session"))
    visit.commands.record("signed_in", person, via, address=visit.address)
    response = visit.redirect(own_path(next_path))
    token = sessions.issue(
        visit.commands, "session", person, via, lifetime, authenticated_at=authenticated_at
    )
    visit.set_cookie(response, "session", token, lifetime)
    return response


@pages.post("/sign-out", "person")
def sign_out(visit: Visit) -> Response:
    sessions.revoke(visit.commands, "session", visit.cookie("session"))
    visit.commands.record("signed_out", visit.person, "web")
    response = visit.redirect("/sign-in")
    visit.set_cookie(response, "session", "", 0)
    return response


@pages.post("/preferences", "anyone")
def set_preferences(visit: Visit) -> Response:
    response = visit.redirect(own_path(visit.form.get("back")))
    for name, choices in _PREFERENCES.items():
        if visit.form.get(name) in choices:
            visit.set_cookie(response, name, visit.form[name], _PREFERENCE_SECONDS)
    return response
