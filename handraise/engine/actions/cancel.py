"""Taking a request back: because its agent says so, or because nothing can act on it any more."""

from msgspec.structs import replace

from handraise.engine.actions.checks import require_open
from handraise.engine.change import Change
from handraise.model.case import YES, Decision, Obsolete
from handraise.model.commands import Cancel, Replace
from handraise.model.kinds import kind_of
from handraise.model.request import can_be_rejoined
from handraise.util.problem import Problem


def cancel(change: Change, command: Cancel) -> None:
    if change.case.status == "cancelled":
        return
    if change.case.withheld:
        raise Problem(409, "stopped", "An admin has stopped this agent. Cancel again once that is lifted.")
    require_open(change.case, change.policy)
    change.close(Decision(status="cancelled", via="api", at=change.now, feedback=command.reason), [])


def follow_task(change: Change) -> None:
    """Close an open case whose task is over, unless a later process can still take it up."""
    case, task = change.case, change.task
    if task is None or not case.is_open:
        return
    if task.stopped_by is not None:
        by = [task.stopped_by]
        change.close(Decision(status="cancelled", via="rule", at=change.now, by=by, stopped_task=True), [])
    elif task.ended_at is not None and task.ended_at > case.created_at:
        may_be_retried = task.status == "failed" and can_be_rejoined(case.request)
        if not (case.has_checkpoint or may_be_retried):
            _withdraw(change, "task_ended")


def give_way(change: Change, command: Replace) -> None:
    case = change.case
    claim = case.claims.get("act")
    came_to_nothing = case.undo is not None or (claim and claim.result and not claim.result.ok)
    is_used = claim is not None or case.redemption is not None
    if is_used and kind_of(case.request).permits and not came_to_nothing:
        detail = (
            f"revises names {case.id}, which was already claimed and so cannot be replaced."
            " Report that it failed, or leave revises out to ask for a second action."
        )
        raise Problem(409, "claimed", detail, request_id=case.id, result=claim and claim.result)
    change.set(replaced_by=command.by)
    if case.decision is None:
        _withdraw(change, "replaced")
    elif case.status in YES and not is_used:
        change.set(decision=replace(case.decision, withdrawn="replaced"), undo_until=None)
        change.record("withdrawn", reason="replaced", replaced_by=command.by)


def _withdraw(change: Change, reason: Obsolete) -> None:
    change.record("withdrawn", reason=reason, replaced_by=change.case.replaced_by)
    change.close(Decision(status="cancelled", via="api", at=change.now, withdrawn=reason), [])
