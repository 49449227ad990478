"""A person's answer: does it fit, and does it close the case?"""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from handraise.engine import tasks
from handraise.engine.actions import grant, judge, void
from handraise.engine.actions.checks import (
    has_spent_link,
    require_approver,
    require_sign_in,
)
from handraise.engine.actions.signing import require_signature
from handraise.engine.approvers import escalation
from handraise.engine.approvers.eligibility import eligible, on_behalf_of, quorums, rules_of
from handraise.engine.approvers.quorum import Quorum
from handraise.engine.approvers.stages import require_routable
from handraise.engine.change import Change
from handraise.engine.notes import add_note, with_notes
from handraise.model.case import YES, Approval, Case, Decision, Grace, Status
from handraise.model.commands import Actor, Answer, Decide
from handraise.model.form import checked_values, edit_fields, fault, form_fields, normal
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.privacy.cases import shown_values
from handraise.privacy.detectors import mask_secrets
from handraise.privacy.masking import HIDDEN, meanings, without_secrets
from handraise.util import exact_json, limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, invalid_fields, too_large


def decide(change: Change, command: Decide) -> None:
    case, answer = change.case, command.answer
    require_approver(change, command.actor)
    if answer.revision != case.revision:
        detail = Phrase("This was changed after you saw it. Look at it again before you decide.")
        raise Problem(409, "stale", detail, revision=case.revision)
    if has_spent_link(case, command.actor):
        raise Problem(409, "counted", Phrase("This link has given its answer. Sign in to change it."))
    feedback = (answer.feedback or "").strip() or None
    _check_answer(change, command, feedback)
    match answer.verdict:
        case "approve" | "answer" if case.grace:
            _add_to_waiting_yes(change, command, feedback)
        case "approve":
            _approve(change, command, feedback)
        case "answer":
            _answer(change, command, feedback)
        case "reject":
            _close(change, command, "rejected", feedback)
        case "return":
            _close(change, command, "returned", feedback)
    if change.refusal is not None:
        return
    if answer.grant is not None:
        grant.give(change, case, command)
    if answer.for_task and feedback is not None:
        tasks.instruct(
            change, command.actor.person, feedback, with_yes=answer.verdict in ("approve", "answer")
        )
    if answer.stop_task:
        tasks.stop(change, command.actor)


def _check_answer(change: Change, command: Decide, feedback: str | None) -> None:
    case, answer = change.case, command.answer
    rules = rules_of(case, change.policy)
    if len(feedback or "") > limits.FEEDBACK_LENGTH:
        error = Phrase("Enter at most {limit} characters.", limit=limits.FEEDBACK_LENGTH)
        raise invalid_fields({"feedback": error})
    exact_json.check_plain([answer.args, answer.values], "The answer")
    if len(exact_json.encode(answer)) > limits.FIELD_BYTES:
        raise too_large("An answer may be 256 KB. Shorten it.")
    kind = kind_of(case.request)
    yes = kind.yes
    if answer.verdict not in (yes, "reject", "return"):
        raise invalid(f"A request of kind {case.request.kind!r} takes the verdict {yes!r}, reject or return.")
    for name in ("args", "choice", "values"):
        if getattr(answer, name) and (name != kind.answer_field or answer.verdict != yes):
            raise invalid(f"{name} does not go with this verdict on this kind of request. Leave it out.")
    if answer.grant is not None and answer.verdict != "approve":
        raise invalid("grant goes with the verdict approve. Leave it out.")
    wants_reason = answer.verdict == "reject" and any(rule.require_reason for rule in rules)
    if feedback is None and (
        wants_reason or answer.for_task or (answer.verdict == "return" and not answer.correction)
    ):
        raise invalid_fields({"feedback": Phrase("Say why, so that the agent can do better.")})
    if (answer.for_task or answer.stop_task) and case.request.task is None:
        raise invalid(Phrase("This request is not part of a task."))
    if answer.stop_task and answer.verdict != "reject":
        raise invalid("stop_task goes with the verdict reject.")
    if kind.is_live and answer.verdict == yes and case.holder != command.actor.person:
        detail = Phrase("Only whoever has the screen can hand it back. Take over on the request's page.")
        raise Problem(409, "not_taken", detail)
    _check_correction(case, answer)
    if answer.verdict == yes and not (command.saw_whole or command.actor.person in case.reviewers):
        detail = Phrase("The card does not show all of this. Press Review to see the whole of it first.")
        raise Problem(409, "not_shown", detail)


def _check_correction(case: Case, answer: Answer) -> None:
    if answer.correction is None:
        return
    if len(answer.correction.label or "") > limits.NAME_LENGTH:
        raise invalid_fields({"label": Phrase("Enter at most {limit} characters.", limit=limits.NAME_LENGTH)})
    point, picture = answer.correction.point, case.screenshot
    if point and not (picture and 0 <= point[0] < picture.width and 0 <= point[1] < picture.height):
        raise invalid_fields({"point": Phrase("Pick a point inside the screenshot.")})


def _close(change: Change, command: Decide, status: Status, feedback: str | None, **fields: Any) -> None:
    if "by" not in fields:
        person = command.actor.person
        other = on_behalf_of(quorums(change.case, change.policy, change.now), person)
        fields |= {"by": [person], "on_behalf_of": {person: other} if other else {}}
    decision = Decision(
        status=status,
        via=command.actor.via,
        at=change.now,
        feedback=feedback,
        correction=command.answer.correction,
        stopped_task=command.answer.stop_task,
        **fields,
    )
    grace = max((rule.grace or 0 for rule in rules_of(change.case, change.policy)), default=0)
    if status not in YES:
        # Whoever had said yes has changed their mind.
        void.note_taken_back(change, [command.actor.person])
        void.drop_words(change, [command.actor.person])
        _conclude(change, decision)
    elif found := judge.objection(change.case, decision.by, change.policy, change.now):
        raise Problem(409, "stale", found.reason, revision=change.case.revision)
    elif grace:
        # A secret field is erased soon after the answer, and the agent must still get it.
        until = change.now + (min(grace, limits.SECRET_SECONDS / 2) if decision.secret_fields else grace)
        change.set(grace=Grace(decision, until))
        change.record("grace_began", command.actor.person, command.actor.via, people=decision.by, until=until)
    else:
        _conclude(change, decision)


def end_grace(change: Change, yes: Decision) -> None:
    found = judge.objection(change.case, yes.by, change.policy, change.now)
    if found is None:
        _conclude(change, yes)
        return
    change.set(grace=None)
    change.record("objected", via="rule", text=str(found.reason))
    if found.kind == "denied":
        void.drop_words(change, void.yes_sayers(change.case) + yes.by)
        change.close(Decision(status="rejected", via="rule", at=change.now, feedback=str(found.reason)), [])
        return
    if not change.case.approvals:
        void.drop_words(change, yes.by)
    # The last stage was marked as passed when the grace began.
    short = {each.track.rule for each in quorums(change.case, change.policy, change.now) if not each.is_met}
    escalation.reopen(change, short)
    with suppress(Problem):  # The next click is told why.
        route_again(change, edited=False)
    escalation.reconsider(change)


def _conclude(change: Change, decision: Decision) -> None:
    change.close(with_notes(decision, change.case), rules_of(change.case, change.policy))


def _add_to_waiting_yes(change: Change, command: Decide, feedback: str | None) -> None:
    answer = command.answer
    is_another = answer.verdict == "answer" or _edits(change.case, answer.args or {})
    if is_another or not add_note(change, command.actor, feedback, with_yes=True):
        detail = Phrase(
            "This already has its yes, which is about to go to the agent."
            " To stop it, reject it or take it back."
        )
        raise Problem(409, "counted", detail)


def _answer(change: Change, command: Decide, feedback: str | None) -> None:
    request, answer = change.case.request, command.answer
    route_again(change, edited=False)
    require_sign_in(change, command.actor)
    if command.actor.person not in eligible(change.case, change.policy, change.now):
        # Not raised, which would also undo the asking of the new rule's people.
        detail = Phrase("Its rule has changed, and other people are now asked.")
        change.refuse(Problem(403, "not_eligible", detail), command.actor, "Decide")
        return
    require_signature(change, command)
    if kind_of(request).is_live:
        _close(change, command, "answered", feedback)
        return
    if kind_of(request).has_options:
        options = options_of(request)
        option = next((each for each in options if each.id == answer.choice), None)
        if option is None:
            error = Phrase(
                "Pick one of: {choices}.", choices=mask_secrets(", ".join(each.id for each in options))
            )
            raise invalid_fields({"choice": error})
        if option.needs_text and feedback is None:
            raise invalid_fields({"feedback": Phrase("This option needs a few words from you.")})
        _close(change, command, "answered", feedback, choice=option.id)
        return
    fields = form_fields(request.form)
    values = checked_values(fields, answer.values or {})
    change.secrets = {f.name: values.pop(f.name) for f in fields if f.secret and f.name in values}
    _close(change, command, "answered", feedback, values=values, secret_fields=list(change.secrets))


def _approve(change: Change, command: Decide, feedback: str | None) -> None:
    person, before = command.actor.person, change.case
    edits = _edits(before, command.answer.args or {})
    if edits:
        void.void(change, void.yes_sayers(before), person, "edited")
        change.set(
            args=before.args | edits,
            revision=before.revision + 1,
            reviewers=[person] if person in before.reviewers else [],
            editors=list(dict.fromkeys([*before.editors, person])),
        )
        old, new = (
            {name: without_secrets(each.args[name], meanings(each.args)[name]) for name in edits}
            for each in (before, change.case)
        )
        change.record("edited", person, command.actor.via, before=old, after=new)
    route_again(change, edited=bool(edits))
    require_sign_in(change, command.actor)
    is_new = _count(change, command.actor, feedback, signed=require_signature(change, command))
    has_news = is_new or add_note(change, command.actor, feedback, with_yes=True)
    found = quorums(change.case, change.policy, change.now)
    if escalation.pass_stages(change, found):
        _close_approved(change, command, found)
    elif has_news or edits or change.case.tracks != before.tracks:
        escalation.reconsider(change)
    elif any(each.person == person for each in before.approvals):
        raise Problem(409, "counted", Phrase("Your approval is counted. It needs someone else's too."))
    else:
        raise Problem(409, "counted", Phrase("You and your deputy have one seat, and it is filled."))


def _count(change: Change, actor: Actor, feedback: str | None, *, signed: bool) -> bool:
    """False where this person has no empty seat to fill."""
    case, policy, now = change.case, change.policy, change.now
    found = [seats for seats in quorums(case, policy, now) if seats.seat_for(actor.person)]
    if found:
        other = on_behalf_of(found, actor.person)
        stages = {seats.track.rule: seats.track.stage for seats in found if seats.track.stage}
        change.set(
            approvals=[
                *case.approvals,
                Approval(actor.person, actor.via, now, feedback, other, stages, signed),
            ]
        )
        change.record(
            "approval", actor.person, actor.via, feedback=feedback, on_behalf_of=other, stages=stages or None
        )
    return bool(found)


def _close_approved(change: Change, command: Decide, found: list[Quorum]) -> None:
    filled: dict[str, str] = {}
    for seats in found:
        earlier = (each for stage, each in seats.track.passed.items() if stage != seats.track.stage)
        for each in (*earlier, seats.counted):
            filled |= each
    lapsed = [
        each.person
        for each in change.case.approvals
        if each.person not in filled and not any(seats.has_answered(each.person) for seats in found)
    ]
    if lapsed:
        void.drop_words(change, lapsed)
    case = change.case
    order = [each.person for each in case.approvals]
    by = [each for each in dict.fromkeys([*order, *filled]) if each in filled]
    stood_in = {person: holder for person, holder in filled.items() if person != holder}
    notes = "\n".join(each.feedback for each in case.approvals if each.feedback)
    _close(change, command, "approved", notes or None, by=by, on_behalf_of=stood_in)


def _edits(case: Case, args: dict[str, Any]) -> dict[str, Any]:
    fields = {field.name: field for field in edit_fields(case.request, case.args)}
    edits, errors = {}, {}
    shown = shown_values(case, case.args) if args else {}
    for name, value in args.items():
        # People see secrets masked. Sending the mask back is no edit, and must never replace the secret.
        if any(name in known and exact_json.same(value, known[name]) for known in (case.args, shown)):
            continue
        if name in shown and shown[name] != case.args.get(name) and HIDDEN in exact_json.dumps(value):
            errors[name] = Phrase(
                "This holds a hidden secret. Type the whole value, or send the request back."
            )
        elif name not in fields:
            errors[name] = Phrase("This cannot be changed. Send the request back with feedback instead.")
        elif error := fault(fields[name], value):
            errors[name] = error
        else:
            edits[name] = normal(fields[name], value)
    if errors:
        raise invalid_fields(errors)
    return edits


def route_again(change: Change, *, edited: bool) -> None:
    """Match today's rules again, so that neither an edit nor a reload dodges a stricter one."""
    case = change.case
    if case.own_rule:
        return
    rule = judge.todays_rule(case, change.policy)
    if rule.autonomy == "deny":
        raise Problem(422, "denied", judge.denial(rule))
    if edited:
        first, *others = case.tracks
        kept = [first, *(each for each in others if each.stands_in or each.rule == rule.name)]
        # With nothing passed, a track that is beyond its first stage starts there again.
        change.set(tracks=[replace(each, passed={}) for each in kept])
    escalation.follow_config(change)
    is_new = all(track.rule != rule.name for track in change.case.tracks)
    takes_one_answer = not kind_of(case.request).permits
    if rule.asks and (edited or is_new or (takes_one_answer and rule.stages)):
        require_routable(change.case, rule, change.policy, change.now)
    if rule.asks and is_new:
        change.record("routed", rule=rule.name, autonomy="ask")
        if takes_one_answer:  # which two rules' people could not both give
            change.set(tracks=[])
        escalation.start(change, rule)
