"""A person's answer: may they give it, does it fit, and does it close the case?"""

from typing import Any

from handraise.core import escalation, exact_json, limits, task_cycle
from handraise.core.case import Approval, Case, Decision, Status, Track
from handraise.core.change import Change
from handraise.core.commands import Actor, Answer, Decide
from handraise.core.eligibility import eligible, progress, rule_of, rules_of
from handraise.core.form import checked_values, edit_fields, fault, form_fields, normal
from handraise.core.language import Phrase
from handraise.core.policy import Policy
from handraise.core.privacy.cases import shown_values
from handraise.core.privacy.detectors import mask_secrets
from handraise.core.privacy.masking import HIDDEN, meanings, without_secrets
from handraise.core.problem import Problem, invalid, invalid_fields, too_large
from handraise.core.request import options_of
from handraise.core.rule import Rule


def decision_phrase(decision: Decision, policy: Policy) -> Phrase:
    who = ", ".join(map(policy.display_name, decision.by))
    if decision.withdrawn is not None:
        return {
            "replaced": Phrase("Withdrawn: the agent replaced it with a new request"),
            "task_ended": Phrase("Withdrawn: its task has ended"),
        }[decision.withdrawn]
    if decision.status == "cancelled":
        return Phrase("Task stopped by {who}", who=who) if who else Phrase("Withdrawn by the agent")
    if who:
        return {
            "approved": Phrase("Approved by {who}", who=who),
            "rejected": Phrase("Rejected by {who}", who=who),
            "answered": Phrase("Answered by {who}", who=who),
            "returned": Phrase("Sent back by {who}", who=who),
        }[decision.status]
    return {
        "approved": Phrase("Went ahead under a rule"),
        "answered": Phrase("Answered by a rule"),
        "rejected": Phrase("Refused by a rule"),
        "skipped": Phrase("Skipped: nobody answered in time"),
        "expired": Phrase("Expired: nobody answered in time"),
        "noted": Phrase("For your information"),
    }[decision.status]


def require_open(case: Case, policy: Policy) -> None:
    if case.decision is not None:
        detail = Phrase("This is already closed. {outcome}.", outcome=decision_phrase(case.decision, policy))
        raise Problem(409, "closed", detail, request_status=case.status, by=case.decision.by)


def require_eligible(case: Case, person: str, policy: Policy, now: float) -> None:
    people = eligible(case, policy, now)
    if person in people:
        return
    who = ", ".join(map(policy.display_name, people))
    if not people:
        detail = Phrase("Nobody can decide this at the moment. Ask an admin to check its rule.")
    elif person == case.request.requester:
        detail = Phrase("The agent acts for you, so someone else must decide: {who}.", who=who)
    else:
        detail = Phrase("You cannot decide this. These people can: {who}.", who=who)
    raise Problem(403, "not_eligible", detail, eligible=people)


def needs_sign_in(case: Case, policy: Policy) -> bool:
    rules = [rule_of(case, case.rule, policy), *rules_of(case, policy)]
    return case.request.risk == "critical" or any(rule and rule.require_sign_in for rule in rules)


def has_spent_link(case: Case, actor: Actor) -> bool:
    """A mail can be forwarded, so its link gives one answer to a revision."""
    return not actor.signed_in and any(each.person == actor.person for each in case.approvals)


def require_sign_in(change: Change, actor: Actor) -> None:
    if not actor.signed_in and needs_sign_in(change.case, change.policy):
        raise Problem(403, "sign_in", Phrase("This request needs a real sign-in; a link is not enough."))


def require_approver(change: Change, actor: Actor) -> None:
    require_open(change.case, change.policy)
    require_eligible(change.case, actor.person, change.policy, change.now)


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
        case "approve":
            _approve(change, command, feedback)
        case "answer":
            _answer(change, command, feedback)
        case "reject":
            _close(change, command, "rejected", feedback)
        case "return":
            _close(change, command, "returned", feedback)
    if answer.for_task and feedback is not None:
        task_cycle.instruct(change, command.actor.person, feedback)
    if answer.stop_task:
        task_cycle.stop(change, command.actor)


def _check_answer(change: Change, command: Decide, feedback: str | None) -> None:
    case, answer = change.case, command.answer
    rules = rules_of(case, change.policy)
    if len(feedback or "") > limits.FEEDBACK_LENGTH:
        error = Phrase("Enter at most {limit} characters.", limit=limits.FEEDBACK_LENGTH)
        raise invalid_fields({"feedback": error})
    exact_json.check_plain([answer.args, answer.values], "The answer")
    if len(exact_json.encode(answer)) > limits.FIELD_BYTES:
        raise too_large("An answer may be 256 KB. Shorten it.")
    yes = "approve" if case.request.kind == "approve" else "answer"
    if answer.verdict not in (yes, "reject", "return"):
        raise invalid(f"A request of kind {case.request.kind!r} takes the verdict {yes!r}, reject or return.")
    for name, kind in (("args", "approve"), ("choice", "choose"), ("values", "input")):
        if getattr(answer, name) and (case.request.kind != kind or answer.verdict != yes):
            raise invalid(f"{name} does not go with this verdict on this kind of request. Leave it out.")
    wants_reason = answer.verdict == "reject" and any(rule.require_reason for rule in rules)
    if feedback is None and (
        wants_reason or answer.for_task or (answer.verdict == "return" and not answer.correction)
    ):
        raise invalid_fields({"feedback": Phrase("Say why, so that the agent can do better.")})
    if (answer.for_task or answer.stop_task) and case.request.task is None:
        raise invalid(Phrase("This request is not part of a task."))
    if answer.stop_task and answer.verdict != "reject":
        raise invalid("stop_task goes with the verdict reject.")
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
    decision = Decision(
        status=status,
        via=command.actor.via,
        at=change.now,
        feedback=feedback,
        correction=command.answer.correction,
        stopped_task=command.answer.stop_task,
        **{"by": [command.actor.person], **fields},
    )
    change.close(decision, rules_of(change.case, change.policy))


def _answer(change: Change, command: Decide, feedback: str | None) -> None:
    request, answer = change.case.request, command.answer
    if not change.case.own_rule:
        _todays_rule(change)
    if request.kind == "choose":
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
        change.set(
            args=before.args | edits,
            revision=before.revision + 1,
            approvals=[],
            reviewers=[person] if person in before.reviewers else [],
            editors=list(dict.fromkeys([*before.editors, person])),
        )
        old, new = (
            {name: without_secrets(each.args[name], meanings(each.args)[name]) for name in edits}
            for each in (before, change.case)
        )
        change.record("edited", person, command.actor.via, before=old, after=new)
    _route_again(change, edited=bool(edits))
    require_sign_in(change, command.actor)
    repeated = any(each.person == person for each in change.case.approvals)
    if not repeated and person in eligible(change.case, change.policy, change.now):
        change.set(
            approvals=[*change.case.approvals, Approval(person, command.actor.via, change.now, feedback)]
        )
        change.record("approval", person, command.actor.via, feedback=feedback)
    quorums = progress(change.case, change.policy, change.now)
    if quorums and all(len(people) >= rule.needed for rule, people in quorums):
        counted = {name for _, people in quorums for name in people}
        approvals = [each for each in change.case.approvals if each.person in counted]
        notes = "\n".join(each.feedback for each in change.case.approvals if each.feedback)
        _close(change, command, "approved", notes or None, by=[each.person for each in approvals])
    elif repeated and change.case.tracks == before.tracks:
        raise Problem(409, "counted", Phrase("Your approval is counted. It needs someone else's too."))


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


def _todays_rule(change: Change) -> Rule:
    case = change.case
    rule = change.policy.match(case.agent, case.request, case.args, case.created_at)
    if rule.autonomy == "deny":
        raise Problem(422, "denied", Phrase("The rule {rule} forbids these values.", rule=rule.name))
    return rule


def _route_again(change: Change, *, edited: bool) -> None:
    """Match today's rules again, so that neither an edit nor a reload dodges a stricter one."""
    case = change.case
    if case.own_rule:
        return
    rule = _todays_rule(change)
    escalation.follow_config(change)
    tracks = change.case.tracks
    if edited:
        tracks = [track for index, track in enumerate(tracks) if index == 0 or track.rule == rule.name]
    change.set(tracks=tracks)
    if rule.asks and all(track.rule != rule.name for track in tracks):
        change.record("routed", rule=rule.name, autonomy="ask")
        escalation.enter(change, Track(rule.name), rule, 0, 0)
