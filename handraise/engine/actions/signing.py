"""A yes that a passkey must sign, and what exactly it signs."""

from handraise.engine.approvers.eligibility import rule_of, rules_of
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.model.case import Case
from handraise.model.commands import Decide
from handraise.model.form import form_fields
from handraise.model.kinds import kind_of
from handraise.util import exact_json
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem


def needs_passkey(case: Case, policy: Policy) -> bool:
    rules = [rule_of(case, case.rule, policy), *rules_of(case, policy)]
    return any(rule and rule.require_passkey for rule in rules)


def line_for(request_id: str, revision: int | None, args_digest: str | None) -> str:
    return f"{request_id} {revision} {args_digest}"


def require_signature(change: Change, command: Decide) -> bool:
    """Whether the yes is signed. It comes after the edits, so it is for the values that will be used."""
    case, answer = change.case, command.answer
    if not needs_passkey(case, change.policy):
        return False
    line = line_for(case.id, case.revision, exact_json.digest(case.args))
    if kind_of(case.request).takes_answer:
        # Even the digest of a secret stays off the record.
        secret = (
            [each.name for each in form_fields(case.request.form) if each.secret] if answer.values else []
        )
        values = {name: value for name, value in (answer.values or {}).items() if name not in secret}
        line += f" {exact_json.digest([answer.choice, values])}"
    if command.signature is None or line not in command.signature.lines:
        detail = Phrase("A yes to this needs your passkey. Sign in, and give it on the request's page.")
        raise Problem(403, "passkey", detail, to_sign=line)
    change.record("signed", command.actor.person, command.actor.via, challenge=command.signature.challenge)
    return True
