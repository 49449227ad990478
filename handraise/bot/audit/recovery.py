"""After Redis has gone back in time: apply what the record still has, and hold the rest for an admin."""

import logging
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from handraise.bot.commands.commit import write_change
from handraise.bot.commands.handler import Commands
from handraise.bot.commands.opening import task_of
from handraise.engine import tasks
from handraise.engine.actions import grant, revoke, void
from handraise.engine.approvers import escalation
from handraise.engine.approvers.eligibility import rules_of
from handraise.engine.change import Change
from handraise.model.case import (
    OWN_AGENT,
    YES,
    Claim,
    Comment,
    Decision,
    GrantEnd,
    Redemption,
    Result,
    Revocation,
    Undo,
)
from handraise.model.event import Event
from handraise.model.form import form_fields
from handraise.privacy.masking import HIDDEN
from handraise.store import enrollments, learning
from handraise.store.audit import recorded, rollback_marker
from handraise.store.coordination import stops
from handraise.store.passkeys import forget_passkey
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import load_case, restore_to_timeline, write_events
from handraise.store.requests.plans import load_plan
from handraise.store.requests.sidecars import spend_key
from handraise.util import exact_json

_VOIDED = "Handraise was restored from a backup, which lost part of this decision. Ask again."

log = logging.getLogger("handraise.audit")


def hold(commands: Commands, transaction: Transaction) -> None:
    """Turn the stop switch on: in the lost time any approval may have been used, and any budget spent."""
    transaction.makes_room = True
    rollback_marker.catch_up(commands.store, transaction)
    recorded.forget(transaction)
    now, current = commands.clock(), stops.load_stops(transaction)
    if stops.ALL in current and current[stops.ALL].by == OWN_AGENT:
        return
    stops.write_stops(transaction, current | {stops.ALL: stops.Stop(OWN_AGENT, now)})
    events = [
        Event(type="redis_rewound", at=now),
        Event(type="stop_set", at=now, agent=stops.ALL, via="rule"),
    ]
    write_events(transaction, events, commands.setup.digest)
    log.error(
        "Redis has lost data that it had, so the stop switch is on for all agents. Check what they did"
        " meanwhile, then run `handraise audit restored --checked`."
    )


def replay(commands: Commands, events: Iterable[Event]) -> None:
    """Bring Redis into line with sealed events. One that it reflects already changes nothing."""
    for event in events:
        if "key_digest" in event.detail:
            commands.store.transact(partial(_spend_key, commands, event))
        if event.type in _EFFECTS and event.request is not None:
            commands.store.transact(partial(_replay_on_case, commands, event.request, event))
        elif event.type in ("stop_set", "stop_lifted") and event.agent != stops.ALL:
            commands.store.transact(partial(_replay_stop, event))
        elif event.type == "enrollment_ended":
            commands.store.transact(
                partial(enrollments.drop_enrollment, enrollment_id=event.detail["enrollment"])
            )
        elif event.type == "passkey_removed":
            person, passkey = event.detail["person"], event.detail["passkey"]
            commands.store.transact(partial(forget_passkey, person=person, passkey_id=passkey))
        elif event.type == "rule_revoked":
            commands.store.transact(partial(learning.forget_rule, rule_id=event.detail["learned"]))


def _spend_key(commands: Commands, event: Event, transaction: Transaction) -> None:
    """Or its agent, run again, would be given a second yes."""
    config, name = commands.setup.config, event.request or event.detail["plan"]
    found = load_case(transaction, name) if event.request else load_plan(transaction, name)
    if found is None or event.type == "joined":  # A key that still leads to its item is not refused.
        seconds = config.max_age + config.retention
        spend_key(transaction, event.agent or "", event.detail["key_digest"], name, seconds)


def _replay_stop(event: Event, transaction: Transaction) -> None:
    others = {name: stop for name, stop in stops.load_stops(transaction).items() if name != event.agent}
    mine = {event.agent or "": stops.Stop(event.by or "", event.at)} if event.type == "stop_set" else {}
    stops.write_stops(transaction, others | mine)


def _replay_on_case(commands: Commands, request_id: str, event: Event, transaction: Transaction) -> None:
    if (before := load_case(transaction, request_id)) is None:
        return
    setup, task = commands.setup, task_of(transaction, before)
    change = Change(before, setup.router, event.at, task=task)
    _EFFECTS[event.type](change, event)
    if change.case != before or change.task != task:
        # All else is on record already.
        change.events = [
            replace(each, at=commands.clock()) for each in change.events if each.type == "voided"
        ]
        change.set(version=before.version + 1)  # so that a change to its task alone is written too
        restore_to_timeline(transaction, request_id, event)
        write_change(transaction, setup, before, task, change)


def _edited(change: Change, event: Event) -> None:
    args = change.case.args | event.detail.get("after", {})
    is_whole = exact_json.digest(args) == event.args_digest
    if change.case.is_open and change.case.revision + 1 == event.revision and is_whole:
        change.set(args=args, revision=event.revision, approvals=[], reviewers=[], grace=None)


def _decided(change: Change, event: Event) -> None:
    case, detail = change.case, event.detail
    decision = Decision(
        status=detail["status"],
        via=event.via or "",
        at=event.at,
        by=detail.get("people", []),
        choice=detail.get("choice"),
        values=detail.get("values"),
        feedback=detail.get("feedback"),
    )
    same_args = exact_json.digest(case.args) == event.args_digest
    if case.is_open:
        # The record has no secrets, so it cannot give an answer that held one.
        held_secrets = decision.status == "answered" and (
            any(field.secret for field in (form_fields(case.request.form) if case.request.form else ()))
            or HIDDEN in str([decision.choice, decision.values])
        )
        if same_args and not held_secrets:
            change.close(decision, rules_of(case, change.policy))
        else:
            _void(change)
    elif case.status in YES and not case.is_taken_up and not (same_args and case.status == decision.status):
        _void(change)


def _void(change: Change) -> None:
    change.close(Decision(status="cancelled", via="rule", at=change.now, feedback=_VOIDED), [])
    change.record("voided")


def _claimed(change: Change, event: Event) -> None:
    change.set(claims={event.detail["purpose"]: Claim(None, event.at)} | change.case.claims)


def _redeemed(change: Change, event: Event) -> None:
    redemption = Redemption(event.detail["service"], event.at, event.detail.get("attempt"))
    change.set(redemption=change.case.redemption or redemption)


def _reported(change: Change, event: Event) -> None:
    purpose = event.detail["purpose"]
    if (claim := change.case.claims.get(purpose)) and claim.result is None:
        result = Result(event.detail["ok"], event.detail.get("text", ""), event.at)
        change.set(claims=change.case.claims | {purpose: replace(claim, result=result)})


def _withdrawn(change: Change, event: Event) -> None:
    case = change.case
    change.set(replaced_by=event.detail.get("replaced_by", case.replaced_by))
    if case.decision is not None:
        change.set(decision=replace(case.decision, withdrawn=event.detail["reason"]))


def _taken_back(change: Change, event: Event) -> None:
    """Only a yes from before the event is meant: the same person may have given another since."""
    case = change.case
    if case.decision is not None:
        if revoke.standing_yes(case) and case.decision.at <= event.at:
            _void(change)  # Its grace ran out before the record was read.
        return
    earlier = {each.person for each in case.approvals if each.at <= event.at}
    if case.grace and case.grace.decision.at <= event.at:
        earlier.update(case.grace.decision.by)
    if people := earlier.intersection(event.detail["people"]):
        void.void(change, people, event.by or "", "taken_back")
        escalation.reconsider(change)


def _revoked(change: Change, event: Event) -> None:
    if yes := revoke.standing_yes(change.case):
        revocation = Revocation(event.by or "", event.via or "", event.at, was_told=True)
        revoke.revoke(change, yes, revocation, event.detail.get("text"))


def _commented(change: Change, event: Event) -> None:
    if all(each.at != event.at for each in change.case.comments):
        comment = Comment(event.by, event.detail["text"], event.at, event.detail.get("answers"))
        change.set(comments=[*change.case.comments, comment])


def _grant_ended(change: Change, event: Event) -> None:
    grant.end(change, GrantEnd(event.detail["reason"], event.at, event.by))


def _undo_asked(change: Change, event: Event) -> None:
    change.set(undo=change.case.undo or Undo(event.by or "", event.via or "", event.at), undo_until=None)


def _instructed(change: Change, event: Event) -> None:
    if change.task and all((e.by, e.at) != (event.by, event.at) for e in change.task.instructions):
        tasks.instruct(
            change, event.by or "", event.detail["text"], with_yes=event.detail.get("with_yes", False)
        )


def _instruction_removed(change: Change, event: Event) -> None:
    people = event.detail["people"]
    tasks.remove_instructions(
        change, lambda each: each.request == event.request and each.by in people and each.at <= event.at
    )


def _task_stopped(change: Change, event: Event) -> None:
    if change.stopped_by is None:
        change.set_task(status="stopped", stopped_by=event.by, ended_at=event.at)


_EFFECTS = {
    "edited": _edited,
    "decided": _decided,
    "claimed": _claimed,
    "redeemed": _redeemed,
    "result": _reported,
    "withdrawn": _withdrawn,
    "taken_back": _taken_back,
    "revoked": _revoked,
    "commented": _commented,
    "grant_ended": _grant_ended,
    "undo_asked": _undo_asked,
    "instruction": _instructed,
    "instruction_removed": _instruction_removed,
    "task_stopped": _task_stopped,
}
