"""The life of a case: (case, command, policy, now) in, a Change out."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from handraise.engine import tasks
from handraise.engine.actions import cancel, checks, claim, comment, decide, judge, redeem, revoke, take_over
from handraise.engine.actions.grant import end, follow
from handraise.engine.actions.verbs import VERBS, Verb, name_on_record
from handraise.engine.approvers import escalation, stages
from handraise.engine.approvers.eligibility import rules_of
from handraise.engine.approvers.quorum import Quorum, named
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.engine.rule import Rule
from handraise.model import commands as c
from handraise.model.case import Case, Decision, Destination, GrantEnd, Scan, Status, Track
from handraise.model.event import EventType
from handraise.model.kinds import kind_of
from handraise.model.request import OnTimeout
from handraise.model.task import Task
from handraise.util.problem import Problem


class Ruling(Struct, frozen=True):
    """How much freedom a new request gets, and on what basis."""

    autonomy: Literal["ask", "notify", "allow", "deny", "abstain"]
    basis: str = ""
    answer: Any = None  # for choose and input: the option id or the values to go ahead with
    granted_on: Case | None = None  # the case whose grant allows it


def begin(
    case: Case, rule: Rule, ruling: Ruling, policy: Policy, now: float, *, task: Task | None = None
) -> Change:
    change = Change(replace(case, basis=ruling.basis), policy, now, task=task)
    tasks.carry_instructions(change)
    request = case.request
    within = {"task": request.task, "plan": request.plan and request.plan.id}
    change.record(
        "asked", None, None, kind=request.kind, action=request.action, title=request.title, **within
    )
    change.record("routed", rule=rule.name, autonomy=ruling.autonomy, basis=ruling.basis or None)
    if ruling.autonomy in ("ask", "notify") or ruling.granted_on:
        stages.require_routable(case, rule, policy, now)
    for connector in policy.webhooks(case.agent):
        change.place(Destination(connector, occasion="webhook"))
    if ruling.autonomy == "deny":
        feedback = ruling.basis or f"The rule {rule.name!r} forbids this."
        change.close(Decision(status="rejected", via="rule", at=now, feedback=feedback), [rule])
    elif ruling.autonomy == "abstain":
        change.close(Decision(status="abstained", via="rule", at=now), [])
    elif not kind_of(request).asks:
        _go_ahead(change, rule, Decision(status="noted", via="rule", at=now), tell=ruling.autonomy != "allow")
    elif ruling.autonomy == "ask":
        timeout = min(request.timeout or stages.default_timeout(case, rule, policy), policy.max_age)
        change.set(timeout=timeout, timeout_at=now + timeout, expires_at=now + policy.max_age)
        if change.stopped_by is None:
            escalation.start(change, rule)
        else:
            cancel.follow_task(change)
    elif ruling.granted_on and (grant := ruling.granted_on.grant):
        change.set(asked=[grant.by], tracks=[Track(rule.name, reached=grant.step)])
        yes = Decision(status="approved", via="grant", at=now, by=[grant.by], grant=ruling.granted_on.id)
        change.close(yes, [rule])
    elif kind_of(request).permits:
        _go_ahead(
            change, rule, Decision(status="approved", via="rule", at=now), tell=ruling.autonomy == "notify"
        )
    else:
        answer = kind_of(request).own_answer(request, ruling.answer, "suggested")
        decision = Decision(status="answered", via="rule", at=now, **answer)
        _go_ahead(change, rule, decision, tell=ruling.autonomy == "notify")
    return change


def _go_ahead(change: Change, rule: Rule, decision: Decision, *, tell: bool) -> None:
    if tell:
        track, first = stages.standing(change.case, Track(rule.name), rule, change.policy)
        step, seats = first.ladder[0], Quorum(change.case, track, first, change.policy, change.now)
        holders = named(change.case, first, step.to, change.policy, change.now)
        people = list(dict.fromkeys([*holders, *filter(None, map(seats.asked_for, holders))]))
        for destination in escalation.destinations_of(step, people, change.policy):
            change.place(replace(destination, urgent=False))
        undo_for = change.case.request.undo_for
        change.set(
            asked=people,
            tracks=[Track(rule.name)],
            undo_until=change.now + undo_for if undo_for else None,
        )
    change.close(decision, [rule])


def advance(
    case: Case,
    command: c.Command,
    policy: Policy,
    now: float,
    *,
    task: Task | None = None,
    stopped: bool = False,
) -> Change:
    """Apply one command. A refusal is a result too: it changes nothing, but is recorded.

    `stopped` is the agent's stop switch.
    """
    change = Change(case, policy, now, task=task, stopped=stopped)
    # What is due comes first, so a late click loses even when no timer has run yet.
    cancel.follow_task(change)
    take_over.follow(change)
    _tick(change)
    if isinstance(command, c.TakeClaim | c.Redeem | c.Release) and not stopped:
        _look_again(change)
    follow(change)
    if change.case.stopped != (is_held := stopped and change.case.is_open and not case.own_rule):
        change.set(stopped=is_held)
    settled = change.case, change.task, list(change.events)
    try:
        _apply(change, command)
        take_over.follow(change)
        follow(change)
    except Problem as problem:
        change.case, change.task, change.events = settled
        change.secrets = {}
        change.refuse(problem, c.actor_of(command), name_on_record(command))
    if case.is_open and task is not None:
        tasks.carry_instructions(change)
    return change


def verbs_open_to(actor: c.Actor, case: Case, policy: Policy, now: float) -> list[Verb]:
    """Found by trying each, so that a page offers exactly what would be accepted."""
    tried = ((each, advance(case, c.Act(actor, each.name), policy, now).refusal) for each in VERBS.values())
    return [
        verb for verb, refusal in tried if refusal is None or refusal.errors
    ]  # its fields were left empty


def _apply(change: Change, command: c.Command) -> None:
    if actor := c.actor_of(command):
        checks.require_sign_in(change, actor)
    match command:
        case c.Decide():
            decide.decide(change, command)
        case c.Overrule():
            _overrule(change, command)
        case c.TakeOver():
            take_over.apply(change, command)
        case c.ShareScreen():
            take_over.share(change, command)
        case c.Halt(actor, note):
            revoke.halt(change, actor, note)
        case c.Review():
            _review(change, command)
        case c.Act():
            VERBS[command.verb].use(change, command.actor, command.values)
            _tick(change)  # what fell due during a grace that has just been cut short
        case c.Recheck() if change.case.is_open and not change.case.grace:
            escalation.reconsider(change)
        case c.Cancel():
            cancel.cancel(change, command)
        case c.Replace():
            cancel.give_way(change, command)
        case c.Undelivered():
            escalation.undelivered(change, command)
        case c.Delivered():
            escalation.delivered(change, command)
        case c.Scanned(picture, covered, error) if change.case.scan is None:
            change.set(scan=Scan(picture))
            kind: EventType = "scanned" if picture else "scan_failed"
            change.record(kind, picture=picture, covered=covered, error=error)
        case c.TakeClaim():
            claim.take_claim(change, command)
        case c.Report():
            claim.report(change, command)
        case c.Redeem():
            redeem.redeem(change, command)
        case c.AgentComment():
            comment.comment_as_agent(change, command)
        case c.EndGrant(reason, by, via):
            end(change, GrantEnd(reason, change.now, by), via)
        case c.Release() if change.case.withheld and not change.stopped:
            change.set(withheld=False)
            change.offer_undo()
            change.record("released")


def _look_again(change: Change) -> None:
    """A yes that its agent has read yields only to a denial. One that was held back must still be enough."""
    case = change.case
    if (yes := revoke.standing_yes(case)) is None:
        return
    found = judge.objection(case, yes.by, change.policy, change.now)
    if found and (found.kind == "denied" or case.withheld):
        revoke.revoke_by_rule(change, yes, str(found.reason))


def _tick(change: Change) -> None:
    case, now = change.case, change.now
    if case.deadline is None or now < case.deadline:
        return
    if case.grace is not None:
        decide.end_grace(change, case.grace.decision)
        _tick(change)  # If the yes did not stand, what fell due meanwhile happens now.
        return
    if not case.is_open:
        if now >= (case.undo_until or now):
            change.set(undo_until=None)
        return
    if case.timeout_at is not None and now >= case.timeout_at:
        _time_out(change)
    if change.case.is_open and case.expires_at is not None and now >= case.expires_at:
        change.close(Decision(status="expired", via="timeout", at=now), [])
    if change.case.is_open:
        escalation.catch_up(change)


_AFTER_TIMEOUT: dict[OnTimeout, Status] = {"skip": "skipped", "expire": "expired", "default": "expired"}


def _time_out(change: Change) -> None:
    request = change.case.request
    rules = rules_of(change.case, change.policy)
    change.record("timed_out", strategy=request.on_timeout)
    if any(rule.ask_all_after_timeout for rule in rules):
        change.set_task(ask_all=True)
    escalation.inform(change, [name for rule in rules for name in rule.owner], "timeout")
    if request.on_timeout == "pause":
        tracks = [replace(track, remind_at=None) for track in change.case.tracks]
        change.set(status="paused", timeout_at=None, tracks=tracks)
        return
    answer = (
        {} if request.default is None else kind_of(request).own_answer(request, request.default, "default")
    )
    change.close(
        Decision(status=_AFTER_TIMEOUT[request.on_timeout], via="timeout", at=change.now, **answer), []
    )


def _overrule(change: Change, command: c.Overrule) -> None:
    actor = command.actor
    if actor.person not in change.policy.people(["admin"], change.now):
        raise Problem(403, "forbidden", "Only an admin may do this.")
    checks.require_open(change.case, change.policy)
    decision = Decision(
        status="rejected", via=actor.via, at=change.now, by=[actor.person], feedback=command.feedback
    )
    change.close(decision, [])


def _review(change: Change, command: c.Review) -> None:
    checks.require_approver(change, command.actor)
    if command.copy:
        private = Destination(
            command.actor.via, person=command.actor.person, people=[command.actor.person], occasion="review"
        )
        old = change.case.destination(private.key)
        change.place(private if old is None else replace(old, occasion="review", failed=False))
    elif command.whole_revision == change.case.revision:
        change.set(reviewers=list(dict.fromkeys([*change.case.reviewers, command.actor.person])))
    change.record("reviewed", command.actor.person, command.actor.via)
