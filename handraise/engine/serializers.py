"""A case as the API shows it."""

from typing import Any, Protocol

from msgspec.structs import replace

from handraise.engine import grant_wording
from handraise.engine.actions.grant import offer, same_values
from handraise.engine.actions.revoke import may_have_acted
from handraise.engine.approvers.eligibility import waiting_for
from handraise.engine.approvers.progress import chain_of
from handraise.engine.notes import notes_of
from handraise.engine.policy import Policy
from handraise.engine.rule import split_name
from handraise.model.case import Case, Instruction
from handraise.model.plan import Plan, PlanView
from handraise.model.task import Task, TaskStep
from handraise.model.view import (
    ClaimView,
    CommentView,
    DecisionView,
    GrantOffer,
    GrantView,
    HandOverView,
    InstructionView,
    NoteView,
    RedemptionView,
    RequestView,
    StepView,
    TaskView,
    UndoView,
    moment,
)
from handraise.privacy.cases import masked
from handraise.privacy.detectors import mask_secrets
from handraise.privacy.glance import without_arguments, without_background
from handraise.util import exact_json

_STRANDED = (
    "Nobody who can decide this could be reached. The admins were told, and it waits in the web inbox."
)
_MAY_HAVE_ACTED = "The agent already had the yes when it was taken back. Check whether it has acted."
_WITHHELD = "An admin has stopped this agent, so it is given no approvals until that is lifted."


class Site(Protocol):
    """What a view needs of the config in force."""

    @property
    def router(self) -> Policy: ...

    @property
    def public_url(self) -> str: ...

    def request_url(self, request_id: str) -> str: ...

    def plan_url(self, plan_id: str) -> str: ...

    def receipts_of(self, request_id: str) -> list[str]:
        """The one to give out, and those that an earlier key gave."""


def agent_view(case: Case, site: Site, now: float) -> RequestView:
    view = webhook_view(case, site, now)
    # An answer to a choice or a form permits nothing, so it has no receipt.
    if view.decision is None or view.status != "approved" or case.own_rule:
        return view
    return replace(view, decision=replace(view.decision, receipt=site.receipts_of(case.id)[0]))


def webhook_view(case: Case, site: Site, now: float) -> RequestView:
    """What its agent sees, without the receipt."""
    view = _view(case, site, now)
    if case.request.preview:  # a gateway read these for people, and no rule has let the agent read them
        view = replace(view, request=replace(case.request, preview={}, before={}, signals={}))
    if not case.withheld:
        return view
    return replace(
        view, status="pending", decision=None, approvals=[], notes=[], grant=None, warning=_WITHHELD
    )


def person_view(case: Case, site: Site, now: float) -> RequestView:
    return _view(masked(case), site, now)


def brief_view(case: Case, site: Site, now: float) -> RequestView:
    """For a person's list: without the arguments and the background, which may be large."""
    waiting = waiting_for(case, site.router, now)  # which may rest on an argument
    view = person_view(without_background(without_arguments(case)), site, now)
    return replace(
        view, waiting_for=waiting, stages=chain_of(case, site.router, now), grant_offer=None, grant=None
    )


def _view(case: Case, site: Site, now: float) -> RequestView:
    undoable = case.undo is not None or case.request.undo_for is not None
    return RequestView(
        id=case.id,
        status=case.status,
        revision=case.revision,
        version=case.version,
        url=site.request_url(case.id),
        agent=case.agent,
        key=case.request.key,
        rule=split_name(case.rule)[1],
        rule_file=split_name(case.rule)[0],
        request=case.request,
        args=case.args,
        screenshot_url=f"{site.public_url}/v1/requests/{case.id}/screenshot" if case.screenshot else None,
        created_at=moment(case.created_at),
        timeout_at=moment(case.timeout_at) if case.timeout_at else None,
        waiting_for=waiting_for(case, site.router, now),
        approvals=list(dict.fromkeys(each.person for each in case.approvals)),
        notes=[NoteView(each.by, each.text) for each in notes_of(case)],
        comments=[
            CommentView(number, each.by or case.agent, not each.by, each.text, moment(each.at), each.answers)
            for number, each in enumerate(case.comments, 1)
        ],
        grace_until=moment(case.grace.until) if case.grace else None,
        grant_offer=_grant_offer(case, site.router),
        grant=_grant(case, site.router),
        stages=chain_of(case, site.router, now),
        hand_overs=[HandOverView(each.by, each.to, moment(each.at), each.note) for each in case.hand_overs],
        warning=_warning(case),
        decision=_decision(case),
        claims={
            purpose: ClaimView(
                moment(claim.at),
                claim.result.ok if claim.result else None,
                claim.result.detail if claim.result else "",
            )
            for purpose, claim in case.claims.items()
        },
        redemption=RedemptionView(used.service, moment(used.at)) if (used := case.redemption) else None,
        undo=UndoView(
            moment(case.undo_until) if case.undo_until else None, case.undo.by if case.undo else None
        )
        if undoable
        else None,
        has_checkpoint=case.has_checkpoint,
    )


def _grant_offer(case: Case, policy: Policy) -> GrantOffer | None:
    if (rule := offer(case, policy)) is None or rule.grants is None:
        return None
    return GrantOffer(rule.grants.max, str(grant_wording.covers(case, rule.grants.same, policy)))


def _grant(case: Case, policy: Policy) -> GrantView | None:
    grant, request = case.grant, case.request
    if grant is None or grant.until is None:
        return None
    return GrantView(
        id=case.id,
        by=grant.by,
        at=moment(grant.until - grant.seconds),
        until=moment(grant.until),
        agent=case.agent,
        task=request.task,
        requester=request.requester,
        rule=case.rule,
        action=request.action,
        same=same_values(case, grant.same),
        covers=str(grant_wording.covers(case, grant.same, policy)),
        ended_at=moment(grant.end.at) if grant.end else None,
        ended_by=grant.end.by if grant.end else None,
        end_reason=grant.end.reason if grant.end else None,
    )


def _warning(case: Case) -> str | None:
    warnings = {
        _STRANDED: case.stranded and case.is_open,
        _WITHHELD: case.stopped or case.withheld,
        _MAY_HAVE_ACTED: may_have_acted(case),
    }
    return " ".join(text for text, holds in warnings.items() if holds) or None


def _decision(case: Case) -> DecisionView | None:
    decision = case.decision
    if decision is None:
        return None
    return DecisionView(
        status=decision.status,
        by=decision.by,
        on_behalf_of=decision.on_behalf_of,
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
        withdrawn=decision.withdrawn,
        revoked_by=decision.revocation.by if decision.revocation else None,
        grant=decision.grant,
        withheld_fields=decision.secret_fields,
    )


def _instructions(instructions: list[Instruction]) -> list[InstructionView]:
    return [InstructionView(each.text, each.by, moment(each.at)) for each in instructions]


def plan_view(plan: Plan, items: list[RequestView], site: Site) -> PlanView:
    return PlanView(
        id=plan.id,
        url=site.plan_url(plan.id),
        title=mask_secrets(plan.title),
        task=plan.task,
        exclusive=plan.exclusive,
        size=len(plan.items),
        items=items,
        replaced_by=plan.replaced_by,
        stopped_by=plan.stopped_by,
    )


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


def with_secret_values(view: RequestView, secrets: dict[str, Any]) -> RequestView:
    """For the agent's own read alone."""
    if view.decision is None or not secrets:
        return view
    values = (view.decision.values or {}) | secrets
    return replace(view, decision=replace(view.decision, values=values, withheld_fields=[]))
