"""A plan: requests that are proposed together, and that people see as one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Context, Decimal
from typing import Any

from msgspec import Struct

from handraise.model.case import Case, Status
from handraise.model.kinds import kind_of
from handraise.model.request import Request
from handraise.model.validation import check_name, check_request
from handraise.model.view import RequestView
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, invalid, too_large

PREFIX = "plan_"
_EXACT = Context(prec=4 * limits.NUMBER_DIGITS)


class Proposal(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A plan as its agent sends it. docs/guides/plans.md explains each field."""

    title: str
    items: list[Request]
    task: str | None = None
    key: str | None = None
    reasoning: str = ""
    exclusive: bool = False
    revises: str | None = None


class Plan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The stored form. All that happens to an item is on the item's own case."""

    format: int
    id: str
    agent: str
    title: str
    task: str
    created_at: float
    items: list[str]
    digest: str  # of what was proposed, so that a repeated key can be held against it
    key: str | None = None
    reasoning: str = ""
    exclusive: bool = False
    revises: str | None = None
    kept: list[str] = []  # the items that came unchanged from the plan that it revises
    dropped: list[str] = []  # that plan's items which have no successor
    replaced_by: str | None = None
    stopped_by: str | None = None


class PlanView(Struct, frozen=True, kw_only=True):
    id: str
    url: str
    title: str
    task: str
    exclusive: bool
    size: int
    items: list[RequestView]  # for a person, those that they may see
    replaced_by: str | None = None
    stopped_by: str | None = None


class ItemAnswer(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    revision: int
    args: dict[str, Any] | None = None  # edits, with an approval


class PlanAnswer(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    approve: list[ItemAnswer] = []
    reject: list[ItemAnswer] = []
    feedback: str | None = None


class ItemResult(Struct, frozen=True, omit_defaults=True):
    id: str
    ok: bool
    status: Status | None = None
    code: str | None = None  # with `detail`, why it was refused
    detail: str | None = None


class PlanResults(Struct, frozen=True):
    results: list[ItemResult]


@contextmanager
def about_item(index: int) -> Iterator[None]:
    """A refusal says which item it is about."""
    try:
        yield
    except Problem as problem:
        detail = f"Item {index + 1}: {problem}"
        raise Problem(problem.status, problem.code, detail, **problem.members, item=index) from None


def check_size(count: int) -> None:
    if count > limits.PLAN_ITEMS:
        raise too_large(f"A plan may have {limits.PLAN_ITEMS:,} items; this has {count:,}. Split it.")
    if not count:
        raise invalid("A plan needs at least one item.")


def check_proposal(proposal: Proposal) -> None:
    check_size(len(proposal.items))
    for name in ("task", "key", "revises"):
        check_name(name, getattr(proposal, name))
    if not proposal.title.strip():
        raise invalid("title is empty. Say in a line what the plan is for.")
    if max(len(proposal.title), len(proposal.reasoning)) > limits.FEEDBACK_LENGTH:
        raise too_large(f"A plan's title and reasoning may each have {limits.FEEDBACK_LENGTH:,} characters.")
    for index, item in enumerate(proposal.items):
        with about_item(index):
            check_request(item)
            if not kind_of(item).permits:
                raise invalid("A plan holds only approvals. Ask this by itself.")
            for name in ("screenshot", "attachment", "checkpoint"):
                if getattr(item, name) is not None:
                    raise invalid(f"A plan's item takes no {name}. Leave it out, or ask this by itself.")
            if item.task not in (None, proposal.task):
                raise invalid("It names another task than the plan's. Give the plan that task.")


def signature(action: str, args: Mapping[str, Any]) -> str:
    """Equal for the same action with the same arguments, in which 40 is 40.0."""
    return exact_json.digest([action, _normal(args)])[:32]


def _normal(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _normal(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_normal(each) for each in value]
    return (Decimal(value).normalize(_EXACT) or 0) if exact_json.is_number(value) else value


def signatures_of(case: Case) -> set[str]:
    """Those of the later requests that this case stands for: as it was proposed, or as people edited it."""
    decision = case.decision
    by_agent = decision and decision.status == "cancelled" and decision.via == "api" and not decision.by
    is_used = case.status == "approved" and case.is_taken_up
    if case.request.plan is None or case.replaced_by or by_agent or is_used:
        return set()
    versions = [case.request.args, case.args] if case.revision > 1 else [case.args]
    return {signature(case.request.action, each) for each in versions}


def totals_of(items: list[tuple[str, Mapping[str, Any]]]) -> dict[str, dict[str, Decimal]]:
    """By action and argument. Signs are dropped, so that no item can cancel the others out.

    An argument that is a number only in some of an action's items has no total. One that only other
    actions have totals 0.
    """
    sums: dict[str, dict[str, Decimal]] = {}
    spoilt: set[tuple[str, str]] = set()
    for action, args in items:
        own = sums.setdefault(action, {})
        for name, value in args.items():
            if exact_json.is_number(value):
                own[name] = _EXACT.add(own.get(name, 0), Decimal(value).copy_abs())
            elif value is not None:
                spoilt.add((action, name))
    names = list(dict.fromkeys(name for own in sums.values() for name in own))
    if len(names) > limits.PLAN_TOTALS:
        raise too_large(f"A plan's items may have {limits.PLAN_TOTALS} different arguments that are numbers.")
    return {
        action: {name: own.get(name, Decimal(0)) for name in names if (action, name) not in spoilt}
        for action, own in sums.items()
    }


def plan_facts(request: Request, args: Mapping[str, Any]) -> dict[str, Any] | None:
    """`plan` in a rule's condition, with this item's own edits counted in."""
    if request.plan is None:
        return None
    totals = dict(request.plan.totals)
    for name in totals.keys() & args.keys():
        old, new = request.args.get(name), args[name]
        if exact_json.is_number(old) and exact_json.is_number(new):
            totals[name] += abs(new) - abs(old or 0)
    return {"size": request.plan.size, "totals": totals}
