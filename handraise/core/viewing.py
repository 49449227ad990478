"""A case as the API shows it."""

from typing import Any

from msgspec.structs import replace

from handraise.bot.directory.setup import Setup
from handraise.core import exact_json
from handraise.core.case import Case, Instruction
from handraise.core.eligibility import waiting_for
from handraise.core.privacy.masking import meanings, shown_names, without_secret_texts, without_secrets
from handraise.core.request import Option, Request, bounds_of
from handraise.core.task import Task, TaskStep
from handraise.core.view import (
    ClaimView,
    DecisionView,
    InstructionView,
    RequestView,
    StepView,
    TaskView,
    UndoView,
    moment,
)

_STRANDED = (
    "Nobody who can decide this could be reached. The admins were told, and it waits in the web inbox."
)
_WITHHELD = "An admin has stopped this agent, so it is given no approvals until that is lifted."


def agent_view(case: Case, setup: Setup, now: float) -> RequestView:
    view = _view(case, setup, now)
    return replace(view, status="pending", decision=None, warning=_WITHHELD) if case.withheld else view


def person_view(case: Case, setup: Setup, now: float) -> RequestView:
    return _view(masked(case), setup, now)


def masked(case: Case) -> Case:
    """The case with each secret hidden. People see no more than this, anywhere."""
    decision = case.decision and replace(
        case.decision,
        feedback=without_secrets(case.decision.feedback),
        values=without_secrets(case.decision.values),
        choice=without_secrets(case.decision.choice),
    )
    claims = {
        purpose: replace(
            claim, result=claim.result and replace(claim.result, detail=without_secrets(claim.result.detail))
        )
        for purpose, claim in case.claims.items()
    }
    return replace(
        case,
        request=_masked_request(case),
        args=shown_values(case, case.args),
        revised_args=case.revised_args and shown_values(case, case.revised_args),
        instructions=[replace(each, text=without_secrets(each.text)) for each in case.instructions],
        approvals=[replace(each, feedback=without_secrets(each.feedback)) for each in case.approvals],
        decision=decision,
        claims=claims,
    )


def shown_values(case: Case, values: dict[str, Any]) -> dict[str, Any]:
    called = meanings(case.args | values)
    return {
        shown: without_secrets(values[name], "" if name in case.unmasked else called[name])
        for name, shown in shown_names(values).items()
    }


def _masked_request(case: Case) -> Request:
    request = case.request
    names = ("action", "title", "suggested", "reasoning", "goal", "steps", "signals", "default")
    fields: dict[str, Any] = {name: without_secrets(getattr(request, name)) for name in names}
    fields |= {name: shown_values(case, getattr(request, name)) for name in ("args", "before", "context")}
    # An argument whose very name holds a secret cannot be named back, so it cannot be edited.
    editable = {name: bounds for name, bounds in bounds_of(request).items() if name in fields["args"]}
    fields["editable"] = editable if isinstance(request.editable, dict) else list(editable)
    fields["form"] = without_secret_texts(request.form)
    options: list[str | Option] = [
        without_secrets(each) if isinstance(each, str) else replace(each, label=without_secrets(each.label))
        for each in request.options
    ]
    return replace(request, options=options, **fields)


def _view(case: Case, setup: Setup, now: float) -> RequestView:
    undoable = case.undo is not None or case.request.undo_for is not None
    return RequestView(
        id=case.id,
        status=case.status,
        revision=case.revision,
        version=case.version,
        url=setup.request_url(case.id),
        agent=case.agent,
        key=case.request.key,
        rule=case.rule,
        request=case.request,
        args=case.args,
        screenshot_url=f"{setup.public_url}/v1/requests/{case.id}/screenshot" if case.screenshot else None,
        created_at=moment(case.created_at),
        timeout_at=moment(case.timeout_at) if case.timeout_at else None,
        waiting_for=waiting_for(case, setup.router, now),
        approvals=[each.person for each in case.approvals],
        warning=_STRANDED if case.stranded and case.is_open else None,
        decision=_decision(case),
        claims={
            purpose: ClaimView(
                moment(claim.at),
                claim.result.ok if claim.result else None,
                claim.result.detail if claim.result else "",
            )
            for purpose, claim in case.claims.items()
        },
        undo=UndoView(
            moment(case.undo_until) if case.undo_until else None, case.undo.by if case.undo else None
        )
        if undoable
        else None,
        has_checkpoint=case.has_checkpoint,
    )


def _decision(case: Case) -> DecisionView | None:
    decision = case.decision
    if decision is None:
        return None
    return DecisionView(
        status=decision.status,
        by=decision.by,
        via=decision.via,
        at=moment(decision.at),
        args=case.args,
        edited=case.revision > 1 and not exact_json.same(case.args, case.request.args),
        choice=decision.choice,
        values=decision.values,
        feedback=decision.feedback,
        correction=decision.correction,
        instructions=_instructions(case.instructions),
        task_stopped=decision.stopped_task,
        valid_until=moment(case.valid_until) if case.valid_until else None,
        withheld_fields=decision.secret_fields,
    )


def _instructions(instructions: list[Instruction]) -> list[InstructionView]:
    return [InstructionView(each.text, each.by, moment(each.at)) for each in instructions]


def task_view(task: Task, steps: list[TaskStep]) -> TaskView:
    return TaskView(
        id=task.id,
        agent=task.agent,
        goal=task.goal,
        requester=task.requester,
        status=task.status,
        detail=task.detail,
        started_at=moment(task.started_at),
        ended_at=moment(task.ended_at) if task.ended_at else None,
        instructions=_instructions(task.instructions),
        stopped_by=task.stopped_by,
        steps=[StepView(each.text, moment(each.at)) for each in steps],
    )
