"""Redeeming a receipt: the system that does the work uses a yes up, for exactly what was approved."""

from handraise.engine.actions import judge
from handraise.engine.change import Change
from handraise.model.case import Case, Mismatch, Redemption
from handraise.model.commands import Redeem
from handraise.model.receipt import Redeemed
from handraise.model.view import moment
from handraise.privacy.cases import shown_values
from handraise.privacy.detectors import mask_secrets
from handraise.privacy.invisible import one_line
from handraise.util import exact_json
from handraise.util.problem import Problem
from handraise.util.text import shorten

_TRIED_BYTES = 300


def redeem(change: Change, command: Redeem) -> None:
    case, held = change.case, change.case.redemption
    if tried := _difference(case, command):
        count = case.mismatch.count + 1 if case.mismatch else 1
        change.set(mismatch=Mismatch(command.service, tried, count))
        # It does not say what was approved: a service reads nothing but its own answer.
        detail = "This receipt is for another action or other arguments. Do not act."
        _refuse(change, command, Problem(409, "mismatch", detail), tried)
    elif held and held.attempt and (held.service, held.attempt) == (command.service, command.attempt):
        change.record("redeemed", service=command.service, repeat=True)
    elif problem := _obstacle(change):
        _refuse(change, command, problem)
    else:
        change.set(redemption=Redemption(command.service, change.now, command.attempt))
        change.record("redeemed", service=command.service, attempt=command.attempt)


def redeemed(case: Case) -> Redeemed:
    assert case.decision is not None and case.redemption is not None
    return Redeemed(case.id, case.decision.by, moment(case.redemption.at))


def _refuse(change: Change, command: Redeem, problem: Problem, tried: str | None = None) -> None:
    """Not raised, which would also undo the note for the approvers."""
    change.refusal = problem
    change.record("refused", command="Redeem", reason=problem.code, service=command.service, text=tried)


def _difference(case: Case, command: Redeem) -> str:
    """What was tried in place of what was approved, fit to be shown. Empty if they are the same."""
    if command.action != case.request.action:
        return shorten(one_line(mask_secrets(f"action: {command.action}")), _TRIED_BYTES)
    approved, given = case.args, command.args
    if exact_json.same(approved, given):
        return ""
    other = {n: v for n, v in given.items() if n not in approved or not exact_json.same(approved[n], v)}
    parts = [f"{name}: {exact_json.dumps(value)}" for name, value in shown_values(case, other).items()]
    parts += [f"{mask_secrets(name)}: —" for name in approved if name not in given]
    return shorten(one_line("; ".join(parts)), _TRIED_BYTES)


def _obstacle(change: Change) -> Problem | None:
    case, decision = change.case, change.case.decision
    if case.redemption is not None:
        return Problem(409, "redeemed", "This receipt has been redeemed. Do not act again.")
    if decision is None or case.status != "approved" or case.replaced_by or case.undo:
        return Problem(409, "revoked", "This approval was taken back or replaced. Do not act.")
    if change.stopped or case.withheld or change.stopped_by:
        return Problem(409, "stopped", "A person has stopped this agent or its task. Do not act.")
    if case.valid_until is not None and change.now > case.valid_until:
        return Problem(409, "lapsed", "This approval is past its rule's valid_for. Do not act.")
    # A claim ends the time for second thoughts, but not for the rules.
    found = judge.objection(case, decision.by, change.policy, change.now)
    if found and found.kind == "denied":
        return Problem(409, "revoked", "A rule has come to forbid this since it was approved. Do not act.")
    return None
