"""What a plan adds to its items: who joins which, what a revision keeps, and who may stop it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from handraise.engine.actions.revoke import standing_yes
from handraise.engine.approvers.eligibility import eligible, is_admin
from handraise.engine.change import Change
from handraise.engine.lifecycle import Ruling
from handraise.engine.policy import Policy
from handraise.model.case import FORMAT, Case
from handraise.model.kinds import kind_of
from handraise.model.plan import Plan, Proposal, signature, signatures_of, totals_of
from handraise.model.request import TOOL_HINTS, InPlan, Request, key_digest
from handraise.model.task import Task
from handraise.util import exact_json
from handraise.util.problem import Problem, invalid

OUTSIDE = Ruling(
    "deny", "This task runs only the items of its plan, and this is none of them. Revise the plan."
)
_REFUSED = Ruling("deny", "This was in the task's plan, and was not approved there.")
_CHANGED = Ruling("ask", "It changes a plan that was exclusive, or that a person stopped.")


class Layout(NamedTuple):
    """All that a proposal comes to, before any item is routed."""

    plan: Plan
    items: list[Case]  # in order: drafts, and those that are kept from the earlier plan
    replaced: list[tuple[Case, str]]  # the earlier items that must give way, and to what
    ruling: Ruling | None  # for each draft, in place of its rule's autonomy


def digest_of(proposal: Proposal) -> str:
    items = [[signature(each.action, each.args), each.requester] for each in proposal.items]
    return exact_json.digest([items, proposal.task, proposal.exclusive, proposal.revises])


def require_same(first: Plan, proposal: Proposal) -> None:
    if first.digest != digest_of(proposal):
        detail = f"The key {proposal.key!r} was used for another plan. Give this one a key of its own."
        raise Problem(409, "key_conflict", detail, plan_id=first.id)


def task_for(proposal: Proposal, plan_id: str, earlier: Plan | None) -> str:
    if earlier is None:
        return proposal.task or plan_id
    if earlier.replaced_by is not None:
        detail = f"{earlier.id} has been revised already. Revise {earlier.replaced_by} instead."
        raise Problem(409, "replaced", detail, replaced_by=earlier.replaced_by)
    if proposal.task not in (None, earlier.task):
        raise invalid(f"A revised plan stays in its task, {earlier.task!r}.")
    return earlier.task


def as_item(request: Request, task: Task) -> Request:
    """Rules for the gateway read a tool's hints, which a plan cannot know. The defaults assume the worst."""
    hints = TOOL_HINTS if request.action.startswith("mcp.") else {}
    return replace(request, task=task.id, signals=hints | request.signals)


def lay_out(
    plan_id: str,
    proposal: Proposal,
    drafts: list[Case],
    task: Task,
    earlier: Plan | None,
    old: Sequence[Case],
) -> Layout:
    """`old` are the items of `earlier`, the plan that this one revises."""
    items, left = _keep_unchanged(drafts, old)
    kept = [item.id for item, draft in zip(items, drafts, strict=True) if item is not draft]
    successors = _pair_changed(items, left, set(kept))
    totals = totals_of([(each.request.action, each.request.args) for each in items])
    for index, item in enumerate(items):
        facts = InPlan(plan_id, len(items), totals[item.request.action])
        items[index] = replace(item, request=replace(item.request, plan=facts))
    plan = Plan(
        format=FORMAT,
        id=plan_id,
        agent=task.agent,
        title=proposal.title,
        task=task.id,
        created_at=drafts[0].created_at,
        items=[each.id for each in items],
        digest=digest_of(proposal),
        key=proposal.key,
        reasoning=proposal.reasoning,
        exclusive=proposal.exclusive or task.exclusive,
        revises=earlier.id if earlier else None,
        kept=kept,
        dropped=[each.id for each in left if each.id not in successors and can_be_halted(each)],
    )
    ruling = None
    if earlier and (earlier.exclusive or earlier.stopped_by):
        ruling = _CHANGED
    elif task.exclusive:
        ruling = OUTSIDE
    replaced = [(each, successors.get(each.id, plan_id)) for each in left if can_be_halted(each)]
    return Layout(plan, items, replaced, ruling)


def _keep_unchanged(drafts: list[Case], old: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """An earlier item stands in for each draft that equals it. Also returns those that are left."""
    alike: defaultdict[tuple[str, str | None], deque[Case]] = defaultdict(deque)
    for case in filter(_still_speaks, old):
        for each in {signature(case.request.action, args) for args in (case.request.args, case.args)}:
            alike[each, case.request.requester].append(case)
    items, taken = [], set()
    for draft in drafts:
        queue = alike[signature(draft.request.action, draft.args), draft.request.requester]
        while queue and queue[0].id in taken:
            queue.popleft()
        items.append(queue.popleft() if queue else draft)
        taken.add(items[-1].id)
    return items, [each for each in old if each.id not in taken]


def _still_speaks(case: Case) -> bool:
    """What failed, was sent back or met silence is asked again. A yes and a no both stay."""
    claim = case.claims.get("act")
    if case.replaced_by or (claim and claim.result and not claim.result.ok):
        return False
    return case.is_open or case.status in ("approved", "rejected") or case.regret is not None


def _pair_changed(items: list[Case], left: list[Case], kept: set[str]) -> dict[str, str]:
    """Marks each new item that is an earlier one with other values. Returns the new ids by the old."""
    by_id, successors = {each.id: each for each in left}, {}
    by_title: defaultdict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in left:
        by_title[case.request.action, case.request.title].append(case)
    for index, item in enumerate(items):
        if item.id in kept:
            continue
        request = item.request
        if request.revises is not None and request.revises not in by_id:
            raise invalid(
                f"Item {index + 1}: revises must name a changed item of the plan that this one revises."
            )
        found = [by_id[request.revises]] if request.revises else by_title[request.action, request.title]
        if len(found) == 1 and found[0].id not in successors:
            successors[found[0].id] = item.id
            items[index] = replace(
                item, request=replace(request, revises=found[0].id), revised_args=found[0].args
            )
    return successors


def signatures_asked(request: Request) -> list[str]:
    """A plan lists what will be sent, so the defaults that a tool adds need not be in it."""
    sent = {name: value for name, value in request.args.items() if name not in request.defaults}
    return list(dict.fromkeys(signature(request.action, each) for each in (request.args, sent)))


def stands_for(item: Case, request: Request) -> bool:
    same = {signature(item.request.action, each) for each in (item.request.args, item.args)}
    return (
        item.request.plan is not None
        and kind_of(request).permits
        and (request.task, request.requester or item.request.requester)
        == (item.request.task, item.request.requester)
        and not same.isdisjoint(signatures_asked(request))
    )


def item_for(draft: Case, candidates: Sequence[Case], policy: Policy) -> Case | Ruling | None:
    """The item that a later request joins; or its ruling, where the plan has refused it."""
    alike = [each for each in candidates if signatures_of(each) and stands_for(each, draft.request)]
    # Two equal calls take two equal items, and a yes comes before a wait or a no.
    alike.sort(key=lambda each: (_is_no(each), each.joined, each.is_open, each.id))
    for item in alike:
        is_free = not item.is_taken_up and not (item.has_checkpoint and draft.has_checkpoint)
        if is_free and (_is_no(item) or _was_judged_for(item, draft, policy)):
            return item
    return _REFUSED if any(map(_is_no, alike)) else None


def _is_no(case: Case) -> bool:
    return not case.is_open and case.status != "approved"


def _was_judged_for(item: Case, draft: Case, policy: Policy) -> bool:
    """The later request may bring a risk or signals that the item lacked, and so meet a stricter rule."""
    request = replace(draft.request, plan=item.request.plan)
    rule = policy.match(draft.agent, request, draft.args, draft.created_at)
    if rule.autonomy == "deny":
        return False
    went_to_people = item.timeout is not None
    return rule.name in (item.rule, *(each.rule for each in item.tracks)) or (
        went_to_people and not rule.asks
    )


def join(change: Change, draft: Case) -> None:
    """The item takes on what its new caller needs in order to find it again."""
    item, asked = change.case, draft.request
    if draft.has_checkpoint or not item.joined:
        request = replace(item.request, key=asked.key, conversation=asked.conversation)
        change.set(request=request, has_checkpoint=item.has_checkpoint or draft.has_checkpoint)
    change.set(joined=True, expects_claim=item.expects_claim or draft.has_checkpoint)
    change.record("joined", key_digest=key_digest(asked.key))


def can_be_halted(case: Case) -> bool:
    return case.is_open or standing_yes(case) is not None


def may_stop(items: Sequence[Case], person: str, policy: Policy, now: float) -> bool:
    """Stopping only takes power from the agent, so whoever has a part in any item may stop them all."""
    return policy.is_active(person) and (
        is_admin(person, policy, now)
        or any(person in (*each.asked, each.request.requester) for each in items)
        or any(each.is_open and person in eligible(each, policy, now) for each in items)
    )
