"""The page on which someone links their account on a chat platform, or unlinks it."""

from fastapi import Response

from handraise.bot.commands import account_links
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Visit
from handraise.connectors.base import DeliveryError, Links
from handraise.util.problem import Problem, not_found

_CODES_PER_MINUTE = 10

pages = Pages()


@pages.get("/accounts", "person")
def accounts_page(visit: Visit) -> Response:
    return _show(visit, {})


def _show(visit: Visit, offers: dict[str, str]) -> Response:
    setup, me = visit.setup, visit.caller.name
    names = [name for name, each in setup.connectors.items() if isinstance(each, Links)]
    return render_inside(
        visit,
        "accounts.html",
        200,
        linked={name: setup.router.linked_account(name, me) for name in names},
        configured=setup.config.people[me].accounts,
        offers=offers,
        minutes=account_links.CODE_SECONDS // 60,
    )


@pages.post("/accounts", "person")
def change_account(visit: Visit) -> Response:
    name, me = visit.form.get("connector", ""), visit.caller.name
    if not isinstance(connector := visit.setup.connectors.get(name), Links):
        raise not_found()
    if "unlink" in visit.form:
        account_links.unlink(visit.commands, name, me)
        return visit.redirect("/accounts")
    if not visit.within_limit(f"account-links:{me}", _CODES_PER_MINUTE, 60):
        raise Problem(429, "rate_limited", visit.say("That is enough links for now. Try again in a minute."))
    try:
        return _show(visit, {name: connector.link_url(account_links.issue_code(visit.commands, name, me))})
    except DeliveryError as error:
        raise Problem(503, "unavailable", str(error)) from None
