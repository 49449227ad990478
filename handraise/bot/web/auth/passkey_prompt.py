"""The step between a form and its effect, at which a passkey is made or signs."""

import re
import secrets
from collections.abc import Sequence
from typing import Any, NoReturn
from urllib.parse import urlsplit

from msgspec.structs import replace

from handraise.bot.cards import plan_summary
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.facts import facts_of, formats_of
from handraise.bot.passkeys import registry
from handraise.bot.passkeys.assertions import NotVerified, Statement, read_assertion, site_of, verifying
from handraise.bot.web.pages import Detour
from handraise.bot.web.rendering import render
from handraise.bot.web.visit import Visit
from handraise.connectors.card import Fact
from handraise.engine import lifecycle
from handraise.model.case import Case
from handraise.model.commands import Decide, Signature
from handraise.privacy.cases import masked
from handraise.store.coordination import sessions
from handraise.store.passkeys import Passkey
from handraise.util.problem import Problem

_SECONDS = 300
_OWN_FIELDS = ("challenge", "credential")
_LABEL_LENGTH = 60


def origin_of(visit: Visit) -> str:
    """As a browser spells it."""
    url = urlsplit(visit.setup.public_url)
    host = url.hostname or ""
    if re.fullmatch(r"[\d.]+|.*:.*", host) or (
        url.scheme != "https" and host.rpartition(".")[2] != "localhost"
    ):
        detail = visit.say(
            "Passkeys need a public_url with https and a domain name, or with localhost. Tell an admin."
        )
        raise Problem(409, "no_passkeys", detail)
    port = "" if url.port in (None, 443 if url.scheme == "https" else 80) else f":{url.port}"
    return f"{url.scheme}://{host.encode('idna').decode()}{port}"


def with_signatures(visit: Visit, answers: Sequence[tuple[Case, Decide]]) -> list[tuple[str, Decide]]:
    """By request id. One signature covers each yes that needs it, which is found by trying."""
    router, lines = visit.setup.router, []
    for case, command in answers if any(rule.require_passkey for rule in router.rules) else ():
        refusal = lifecycle.advance(case, command, router, visit.now).refusal
        if refusal and refusal.code == "passkey" and command.actor.signed_in:
            lines.append(refusal.members["to_sign"])
    signature = sign(visit, lines, *_about(visit, answers)) if lines else None
    return [(case.id, replace(command, signature=signature)) for case, command in answers]


def _about(visit: Visit, answers: Sequence[tuple[Case, Decide]]) -> tuple[str, list[Fact]]:
    yeses = [each for each in answers if each[1].answer.verdict in ("approve", "answer")]
    edited = [replace(case, args=case.args | (command.answer.args or {})) for case, command in yeses]
    if len(edited) > 1:
        about = visit.say("Approve {yes}, reject {no}", yes=len(yeses), no=len(answers) - len(yeses))
        reader = Audience(locale=visit.locale, room=0, person=visit.person)
        return about, plan_summary.totals(edited, edited, visit.setup, reader)
    case = masked(edited[0])
    return case.request.title, facts_of(case.args, formats_of(visit.setup, case), visit.locale, private=True)


def sign(visit: Visit, lines: list[str], about: str, facts: Sequence[Fact] = ()) -> Signature:
    """The viewer's signature of these very lines. If the form does not bring it, they are asked for it."""
    from webauthn import generate_authentication_options
    from webauthn.helpers.structs import PublicKeyCredentialDescriptor, UserVerificationRequirement

    person = visit.caller.name
    if not (held := registry.usable(visit.commands, person)):
        detail = visit.say(
            "This needs a passkey, and you have none that is confirmed. Add one under Passkeys."
        )
        visit.record_refusal("Sign", "passkey")
        raise Detour(render(visit, "passkey_prompt.html", 403, about=about, facts=facts, missing=detail))
    # If something changed meanwhile, what was signed is no longer what would happen.
    if (statement := _answered(visit, lines)) is None:
        options = generate_authentication_options(
            rp_id=site_of(origin_of(visit)),
            challenge=_new_challenge(visit, lines),
            timeout=1000 * _SECONDS,
            allow_credentials=[PublicKeyCredentialDescriptor(bytes.fromhex(each.id)) for each in held],
            user_verification=UserVerificationRequirement.REQUIRED,
        )
        _ask(visit, "get", options, about, facts)
    try:
        registry.use(visit.commands, person, read_assertion(statement, visit.form.get("credential", "")))
    except NotVerified as error:
        _refuse(visit, error)
    return Signature(statement.challenge(person), frozenset(lines))


def create(visit: Visit) -> Passkey:
    """A new passkey of the viewer's, not yet stored. If the form does not bring it, they are asked for it."""
    from webauthn import generate_registration_options, verify_registration_response
    from webauthn.helpers import structs

    person, origin, lines = visit.caller.name, origin_of(visit), ["add a passkey"]
    email = visit.setup.config.people[person].email
    if (statement := _answered(visit, lines)) is None:
        held = registry.passkeys_of(visit.commands, person)
        options = generate_registration_options(
            rp_id=site_of(origin),
            rp_name="Handraise",
            user_name=email or person,
            challenge=_new_challenge(visit, lines),
            timeout=1000 * _SECONDS,
            authenticator_selection=structs.AuthenticatorSelectionCriteria(
                resident_key=structs.ResidentKeyRequirement.PREFERRED,
                user_verification=structs.UserVerificationRequirement.REQUIRED,
            ),
            exclude_credentials=[structs.PublicKeyCredentialDescriptor(bytes.fromhex(e.id)) for e in held],
        )
        _ask(visit, "create", options, visit.say("Add a passkey"), [])
    try:
        with verifying():
            made = verify_registration_response(
                credential=visit.form.get("credential", ""),
                expected_challenge=bytes.fromhex(statement.challenge(person)),
                expected_rp_id=site_of(origin),
                expected_origin=origin,
                require_user_verification=True,
            )
    except NotVerified as error:
        _refuse(visit, error)
    return Passkey(
        id=made.credential_id.hex(),
        public_key=made.credential_public_key.hex(),
        label=visit.form.get("label", "").strip()[:_LABEL_LENGTH],
        email=email,
        added_at=visit.now,
        sign_count=made.sign_count,
    )


def _new_challenge(visit: Visit, lines: list[str]) -> bytes:
    statement = Statement(origin_of(visit), secrets.token_hex(16), lines)
    challenge = statement.challenge(visit.caller.name)
    sessions.put(visit.commands.store, "passkey-challenge", challenge, statement, _SECONDS)
    return bytes.fromhex(challenge)


def _answered(visit: Visit, lines: list[str]) -> Statement | None:
    """The statement that this form answers, if it is the viewer's and about these lines. Each serves once."""
    store, names = visit.commands.store, [visit.form.get("challenge", "")[:64]]
    found = sessions.find(store, "passkey-challenge", names, Statement)
    is_right = found and found.lines == lines and [found.challenge(visit.caller.name)] == names
    return found if is_right and sessions.drop(store, "passkey-challenge", names) else None


def _ask(visit: Visit, method: str, options: Any, about: str, facts: Sequence[Fact]) -> NoReturn:
    from webauthn import options_to_json

    response = render(
        visit,
        "passkey_prompt.html",
        about=about,
        facts=facts,
        missing="",
        method=method,
        options=options_to_json(options),
        challenge=options.challenge.hex(),
        fields=[each for each in visit.fields if each[0] not in _OWN_FIELDS],
        is_again="challenge" in visit.form,
    )
    raise Detour(response)


def _refuse(visit: Visit, error: NotVerified) -> NoReturn:
    visit.record_refusal("Sign", "bad_signature", text=str(error)[:200])
    raise Problem(403, "bad_signature", visit.say("The passkey's answer could not be verified. Try again."))
