"""After the decision: the one right to act on it, the result, and undo."""

from msgspec.structs import replace

from handraise.engine.actions.checks import require_eligible
from handraise.engine.change import Change
from handraise.model.case import YES, Claim, Result, Undo
from handraise.model.commands import Actor, Report, TakeClaim
from handraise.model.validation import check_name
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, too_large


def take_claim(change: Change, command: TakeClaim) -> None:
    case = change.case
    check_name("claim_id", command.claim_id)
    if len(command.together) > limits.CLAIMED_TOGETHER:
        raise too_large(f"At most {limits.CLAIMED_TOGETHER:,} requests can be claimed together.")
    held = case.claims.get(command.purpose)
    if held is not None:
        if held.id is not None and held.id == command.claim_id:
            return
        detail = "This was already claimed, and " + (
            "no result was reported: its outcome is unknown. Check by hand before you repeat it."
            if held.result is None
            else f"it {'was done' if held.result.ok else 'failed'}. Ask with a new key to act again."
        )
        raise Problem(409, "claimed", detail, result=held.result)
    if command.purpose == "undo":
        if case.undo is None:
            raise Problem(409, "not_approved", "Nobody asked to undo this.")
    elif (revoked := case.decision and case.decision.revocation) and (
        command.purpose == "act" or (revoked.was_told and not command.knows_revoked)
    ):
        note = case.decision and case.decision.feedback
        detail = f"{revoked.by} took this approval back. Do not act on it."
        raise Problem(409, "revoked", f"{detail} Feedback: {note}" if note else detail, by=revoked.by)
    elif change.stopped or case.withheld:
        raise Problem(409, "stopped", "An admin has stopped this agent. Claim again once that is lifted.")
    elif case.is_open or (command.purpose == "act" and case.status not in YES):
        raise Problem(409, "not_approved", f"This request is {case.status}, so there is nothing to claim.")
    elif command.purpose == "act":
        if case.replaced_by is not None:
            detail = f"This was replaced by {case.replaced_by}, so its approval no longer holds."
            raise Problem(409, "replaced", detail, replaced_by=case.replaced_by)
        if change.stopped_by is not None:
            raise Problem(409, "task_stopped", "A person stopped this task, so its approvals no longer hold.")
        if case.undo is not None:
            raise Problem(409, "not_approved", "A person asked to undo this before it was done.")
        if case.valid_until is not None and change.now > case.valid_until:
            raise Problem(409, "lapsed", "This approval is past its rule's valid_for. Ask with a new key.")
    change.set(claims=case.claims | {command.purpose: Claim(command.claim_id, change.now)})
    change.record("claimed", purpose=command.purpose)


def report(change: Change, command: Report) -> None:
    claim = change.case.claims.get(command.purpose)
    if claim is None:
        raise Problem(409, "not_claimed", "Claim this request before you report a result.")
    result = Result(command.ok, command.detail[: limits.FEEDBACK_LENGTH], change.now)
    if claim.result is not None:
        if (claim.result.ok, claim.result.detail) == (result.ok, result.detail):
            return
        raise Problem(409, "reported", "A different result is already on record, and it cannot be changed.")
    change.set(claims=change.case.claims | {command.purpose: replace(claim, result=result)})
    change.record("result", purpose=command.purpose, ok=result.ok, text=result.detail or None)


def ask_undo(change: Change, actor: Actor) -> None:
    case = change.case
    if case.undo is not None:
        who = change.policy.display_name(case.undo.by)
        raise Problem(409, "closed", Phrase("{who} has already asked to undo this.", who=who))
    if case.undo_until is None:
        raise Problem(409, "closed", Phrase("This cannot be undone from here any more."))
    # Undoing takes power from the agent, so an admin and the person it acts for may do it too.
    if actor.person not in (case.request.requester, *change.policy.people(["admin"], change.now)):
        require_eligible(case, actor.person, change.policy, change.now)
    change.set(undo=Undo(actor.person, actor.via, change.now), undo_until=None)
    change.record("undo_asked", actor.person, actor.via)
