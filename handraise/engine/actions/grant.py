"""A yes that also covers what follows. A grant lives on the case that it was given on, and has its id."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from handraise.engine.approvers.eligibility import governing, is_admin
from handraise.engine.approvers.quorum import Quorum
from handraise.engine.approvers.stages import stages_of, standing
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.engine.rule import Rule, seconds_in
from handraise.model.case import Case, Grant, GrantEnd, Track
from handraise.model.commands import Actor, Decide
from handraise.model.kinds import kind_of
from handraise.model.task import Task
from handraise.util import exact_json
from handraise.util.durations import duration
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid_fields

_USUAL_SECONDS = 1800
_LENGTHS = (300, 900, _USUAL_SECONDS, 3600, 4 * 3600, 8 * 3600, 86400)


def same_values(case: Case, paths: list[str]) -> dict[str, Any]:
    """By path, those that the request has."""
    found = {}
    for path in paths:
        value: Any = {"args": case.args, "signals": case.request.signals, "context": case.request.context}
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            found[path] = value
    return found


def scope_of(case: Case, rule: Rule) -> str | None:
    """Equal for the requests that one grant covers. None where no grant can."""
    request = case.request
    if (
        rule.grants is None
        or rule.require_passkey
        or not kind_of(request).permits
        or request.risk == "critical"
    ):
        return None
    values = same_values(case, rule.grants.same)
    if values.keys() != set(rule.grants.same):
        return None
    if rule.grants.any_action and request.task is None:
        return None
    action = None if rule.grants.any_action else request.action
    return exact_json.digest([case.agent, request.task, request.requester, rule.digest, action, values])


def _first_stage(case: Case, rule: Rule, policy: Policy) -> tuple[Track, Rule] | None:
    """None unless one yes is enough."""
    if rule.require_passkey:  # A signature is for one request alone.
        return None
    track, staged = standing(case, Track(rule.name), rule, policy)
    return (track, staged) if staged.needed == 1 and len(stages_of(case, rule, policy)) < 2 else None


def decides_alone(case: Case, rule: Rule, grant: Grant, policy: Policy, now: float) -> bool:
    """Whether the giver's yes would be enough, were this asked anew and had it come as far as their step."""
    if (first := _first_stage(case, rule, policy)) is None:
        return False
    anew = replace(case, approvals=[], hand_overs=[])
    seats = Quorum(anew, replace(first[0], reached=grant.step), first[1], policy, now)
    holder = seats.seat_for(policy.person_named(grant.by) or grant.by)
    return holder is not None and seats.helps(holder)


def offer(case: Case, policy: Policy) -> Rule | None:
    """The case's rule, if a yes to it can come with a grant now."""
    rule = policy.rule(case.rule)
    if rule is None or rule.grants is None or case.own_rule or not case.is_open or case.grace or case.stopped:
        return None
    is_plain = case.revision == 1 and [each.name for _, each in governing(case, policy)] == [rule.name]
    return rule if is_plain and scope_of(case, rule) and _first_stage(case, rule, policy) else None


def offer_to(case: Case, person: str, policy: Policy, now: float) -> Rule | None:
    """`offer`, unless this person's grant would be refused, as when only this request was handed to them."""
    if (rule := offer(case, policy)) is None:
        return None
    trial = Grant(person, "", 0, "", [], case.tracks[0].reached)
    return rule if decides_alone(case, rule, trial, policy, now) else None


def terms_of(rule: Rule) -> str:
    """A button carries this, so that it gives no more than its card said."""
    return rule.digest[:4]


def lengths(rule: Rule) -> list[int]:
    """Those to pick from, in seconds."""
    most = int(rule.grants.max) if rule.grants else 0
    return [*(each for each in _LENGTHS if each < most), most]


def usual_length(rule: Rule) -> int:
    """One for any action is meant for the whole run, and ends with its task."""
    most = lengths(rule)[-1]
    return most if rule.grants and rule.grants.any_action else min(_USUAL_SECONDS, most)


def give(change: Change, before: Case, command: Decide) -> None:
    """Follows the yes that it comes with. A refusal undoes that too."""
    case, actor, policy = change.case, command.actor, change.policy
    if not actor.signed_in:
        raise Problem(403, "sign_in", Phrase("A grant needs a real sign-in; a link is not enough."))
    if change.stopped:
        raise Problem(409, "stopped", Phrase("An admin has stopped this agent, so it can be given no grant."))
    if case.revision != before.revision:
        raise _refusal(Phrase("A grant goes with the values as they are. Approve your changes without one."))
    rule = offer(before, policy)
    scope = rule and scope_of(case, rule)
    if not (rule and rule.grants and scope) or len(case.tracks) > 1 or (case.is_open and not case.grace):
        raise _refusal(
            Phrase(
                "This request takes no grant. That needs a rule with `grants`, for which one yes is enough,"
                " and a request that is not critical and has each of the rule's `same` values."
            )
        )
    if command.saw_terms not in (None, terms_of(rule)):
        detail = Phrase("Its rule has changed. See on the request's page what a grant covers now.")
        raise Problem(409, "stale", detail, revision=case.revision)
    seconds = seconds_in(command.answer.grant or "")
    if not seconds or seconds > rule.grants.max:
        most = duration(rule.grants.max)
        raise _refusal(Phrase("Give a length such as 15m, of at most {most}.", most=most))
    grant = Grant(actor.person, actor.via, seconds, scope, rule.grants.same, case.tracks[0].reached)
    grant = replace(grant, any_action=rule.grants.any_action)
    if not decides_alone(case, rule, grant, policy, change.now):
        raise _refusal(Phrase("Only this request was handed to you, so you cannot approve later ones."))
    change.set(grant=grant)


def _refusal(error: Phrase) -> Problem:
    return invalid_fields({"grant": error})


def why_over(case: Case, grant: Grant, policy: Policy, now: float, task: Task | None) -> GrantEnd | None:
    """All that ends a grant without a command of its own, but for the stop switch."""
    if grant.until is not None and now >= grant.until:
        return GrantEnd("expired", grant.until)
    if regret := case.regret:
        return GrantEnd("revoked", now, regret.by)
    if task and (task.stopped_by or (task.ended_at or 0) > case.created_at):
        return GrantEnd("task_ended", now, task.stopped_by)
    rule = policy.rule(case.rule)
    if rule is None or scope_of(case, rule) != grant.scope:
        return GrantEnd("rule_changed", now)
    return None if decides_alone(case, rule, grant, policy, now) else GrantEnd("not_eligible", now)


def follow(change: Change) -> None:
    """Start a grant once its yes stands, and end it once it no longer should."""
    case, grant = change.case, change.case.grant
    if grant is None or grant.end is not None:
        return
    if grant.until is None:
        if change.stopped or not (case.grace or case.status == "approved"):
            change.set(grant=None)
        if change.case.grant is None or case.grace:
            return
        change.set(grant=(grant := replace(grant, until=change.now + grant.seconds)))
        change.record("granted", grant.by, grant.via, until=grant.until, rule=case.rule, same=grant.same)
    over = why_over(case, grant, change.policy, change.now, change.task)
    if over or change.stopped:
        end(change, over or GrantEnd("stopped", change.now))


def end(change: Change, how: GrantEnd, via: str | None = None) -> None:
    if (grant := change.case.live_grant) is not None:
        change.set(grant=replace(grant, end=how))
        change.record("grant_ended", how.by, via, reason=how.reason)
    elif change.case.grace:
        change.set(grant=None)  # before it began


def giver(case: Case) -> list[str]:
    return [case.live_grant.by] if case.live_grant else []


def admit(change: Change, actor: Actor) -> None:
    grant = change.case.grant
    if grant is None or grant.until is None:
        raise Problem(409, "no_grant", Phrase("No grant was given on this request."))
    if actor.person != grant.by and not is_admin(actor.person, change.policy, change.now):
        raise Problem(403, "forbidden", Phrase("Only whoever gave a grant, or an admin, can end it."))
    if grant.end is not None:
        raise Problem(409, "closed", Phrase("This grant has already ended."))


def revoke(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    end(change, GrantEnd("revoked", change.now, actor.person), actor.via)
