"""The page on which people add and remove passkeys, and admins confirm someone's first."""

from fastapi import Response
from starlette.background import BackgroundTask

from handraise.bot.passkeys import registry
from handraise.bot.web.auth import oidc, passkey_prompt
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit
from handraise.store.passkeys import Passkey, holders
from handraise.util.problem import Problem, invalid

pages = Pages()


def _is_vouched_for(visit: Visit) -> bool:
    """A link proves only the chat account or the mailbox, which is what a passkey must not rest on."""
    return bool(visit.session and visit.now < visit.session.authenticated_at + oidc.FRESH_SECONDS)


@pages.get("/passkeys", "person")
def passkeys_page(visit: Visit) -> Response:
    commands, me = visit.commands, visit.caller.name
    others = [each for each in holders(commands.store) if each != me] if visit.is_admin else []
    theirs = [(person, held) for person in others if (held := registry.passkeys_of(commands, person))]
    return render_inside(
        visit,
        "passkeys.html",
        mine=registry.passkeys_of(commands, me),
        theirs=sorted(theirs, key=lambda each: any(passkey.confirmed_by for passkey in each[1])),
        is_vouched_for=_is_vouched_for(visit),
    )


@pages.post("/passkeys", "person")
def change_passkeys(visit: Visit) -> Response:
    what, me = visit.form.get("do", ""), visit.caller.name
    person = me if what == "add" else visit.form.get("person", me)
    if what == "add":
        made = passkey_prompt.create(visit)
        passkey = registry.add(visit.commands, me, made, is_vouched_for=_is_vouched_for(visit))
    elif what in ("confirm", "remove"):
        passkey = _confirm_or_remove(visit, what, person, visit.form.get("fingerprint", "").strip().upper())
    else:
        raise invalid(visit.say("Press one of the buttons to answer."))
    is_pending = what == "add" and not passkey.confirmed_by
    visit.tell(
        Notice("warn", visit.say("Added. It works once it is confirmed."))
        if is_pending
        else Notice("yes", visit.say("Done"))
    )
    response = visit.redirect("/passkeys")
    response.background = BackgroundTask(registry.tell, visit.commands, person, passkey, what)
    return response


def _confirm_or_remove(visit: Visit, what: str, person: str, fingerprint: str) -> Passkey:
    commands, me = visit.commands, visit.caller.name
    own = registry.usable(commands, me)
    may = (own or what == "remove") if person == me else visit.is_admin
    if not may:
        visit.record_refusal("Passkey", "forbidden", person=person[:64])
        raise Problem(403, "forbidden", visit.say("Only an admin may do this, and only for someone else."))
    is_harmless = (person, what) == (me, "remove") and all(each.fingerprint != fingerprint for each in own)
    # Otherwise whoever has the account could remove its passkeys, and then add a first one of their own.
    if own and not is_harmless:
        values = {"fingerprint": fingerprint, "who": visit.setup.router.display_name(person)}
        about = (
            visit.say("Confirm the passkey {fingerprint} of {who}", **values)
            if what == "confirm"
            else visit.say("Remove the passkey {fingerprint} of {who}", **values)
        )
        passkey_prompt.sign(visit, [f"{what} {fingerprint[:20]} of {person[:64]}"], about)
    return (registry.confirm if what == "confirm" else registry.remove)(
        commands, person, fingerprint, me, "web"
    )
