"""Second thoughts: one's yes in an open case, or an approval that has not been claimed."""

from collections.abc import Mapping

from msgspec.structs import replace

from handraise.engine.actions import void
from handraise.engine.actions.checks import require_open
from handraise.engine.approvers import escalation
from handraise.engine.approvers.eligibility import is_admin
from handraise.engine.change import Change
from handraise.engine.notes import add_note
from handraise.engine.policy import Policy
from handraise.model.case import LEARNED_BASIS, OWN_AGENT, YES, Case, Decision, Revocation
from handraise.model.commands import Actor
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem


def standing_yes(case: Case) -> Decision | None:
    """The yes of a closed case, while its agent could still claim it."""
    decision = case.decision
    if decision is None or case.own_rule or case.is_taken_up or case.undo or decision.withdrawn:
        return None
    return decision if decision.status in YES else None


def whose_yes(case: Case) -> list[str]:
    return case.decision.by if case.decision else void.yes_sayers(case)


def is_on_card(case: Case, policy: Policy, now: float) -> bool:
    """Only where taking it back is sure to stop the agent."""
    is_in_time = case.is_open or (standing_yes(case) is not None and (case.withheld or case.expects_claim))
    return is_in_time and bool(whose_yes(case)) and now <= (case.valid_until or now)


def admit(change: Change, actor: Actor) -> None:
    case = change.case
    if not (case.is_open or (case.status in YES and case.is_taken_up) or standing_yes(case)):
        require_open(case, change.policy)
    if actor.person not in whose_yes(case) and not is_admin(actor.person, change.policy, change.now):
        raise Problem(403, "forbidden", Phrase("Only whoever gave a yes, or an admin, can take it back."))
    if case.is_taken_up:
        raise Problem(409, "claimed", Phrase("Too late: the agent has already taken this up."))
    if case.is_open and not whose_yes(case):
        raise Problem(409, "not_approved", Phrase("Nobody has said yes to this yet."))


def take_back(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    case, note = change.case, values.get("note")
    if case.decision is not None:
        change.record("revoked", actor.person, actor.via, people=case.decision.by, text=note)
        revoke(
            change, case.decision, Revocation(actor.person, actor.via, change.now, not case.withheld), note
        )
        return
    # An admin who gave none takes back everyone's.
    people = [actor.person] if actor.person in whose_yes(case) else whose_yes(case)
    change.record("taken_back", actor.person, actor.via, people=people)
    void.void(change, people, actor.person, "taken_back")
    add_note(change, actor, note)
    escalation.reconsider(change)


def revoke(
    change: Change, yes: Decision, revocation: Revocation, note: str | None, *, tell: bool = True
) -> None:
    """It stops reading as a yes, so that an agent which comes late and takes no claim does not act either."""
    decision = replace(
        yes,
        status="cancelled",
        withdrawn="revoked",
        revocation=revocation,
        choice=None,
        values=None,
        secret_fields=[],
        feedback=note,
    )
    change.set(status="cancelled", decision=decision, withheld=False, valid_until=None, undo_until=None)
    void.drop_words(change, [*yes.by, *void.yes_sayers(change.case)])
    if tell:
        void.tell(change, yes.by, revocation.by, "taken_back")


def halt(change: Change, actor: Actor, note: str | None) -> None:
    """An item of a stopped plan, unless it has run. The plan's card tells its approvers, once for all."""
    note = note or "The plan was stopped."
    if change.case.is_open:
        void.drop_words(change, void.yes_sayers(change.case))
        no = Decision(status="rejected", via=actor.via, at=change.now, by=[actor.person], feedback=note)
        change.close(no, [])
    elif yes := standing_yes(change.case):
        change.record("revoked", actor.person, actor.via, people=yes.by, text=note)
        revocation = Revocation(actor.person, actor.via, change.now, not change.case.withheld)
        revoke(change, yes, revocation, note, tell=False)


def revoke_by_rule(change: Change, yes: Decision, reason: str) -> None:
    change.record("revoked", OWN_AGENT, "rule", people=yes.by, text=reason)
    revoke(change, yes, Revocation(OWN_AGENT, "rule", change.now, not change.case.withheld), reason)


def may_have_acted(case: Case) -> bool:
    """The yes was taken back after an agent that takes no claims could read it."""
    revocation = case.decision and case.decision.revocation
    return bool(revocation and revocation.was_told and revocation.via != "rule" and not case.expects_claim)


def outcome(case: Case) -> Phrase:
    """What to tell whoever just took a yes back."""
    if not (case.decision and case.decision.revocation):
        return Phrase("Taken back. The request is still open.") if case.is_open else Phrase("Taken back")
    if may_have_acted(case):
        done = Phrase(
            "Taken back. But the agent already had the yes, and is not known to claim before it acts:"
            " check whether it has acted."
        )
    else:
        done = Phrase("Taken back. The agent cannot use this approval.")
    return with_what_ended(done, case)


def with_what_ended(done: Phrase, case: Case) -> Phrase:
    """Second thoughts about one use also end the learned rule, or the grant, that allowed it."""
    if case.basis.startswith(LEARNED_BASIS):
        return Phrase("{done} The learned rule that let it through no longer applies.", done=done)
    if case.grant or (case.decision and case.decision.grant):
        return Phrase("{done} Its grant has ended too.", done=done)
    return done
