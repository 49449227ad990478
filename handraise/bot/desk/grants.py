"""Joins grants to the store: which one covers a new request, and who may see which."""

from itertools import islice

from handraise.bot.desk.access import MOST_PER_PAGE
from handraise.bot.directory.setup import Caller, Setup
from handraise.core import granting
from handraise.core.case import Case
from handraise.core.language import Phrase
from handraise.core.problem import Problem, invalid
from handraise.core.rule import Rule
from handraise.core.task import Task
from handraise.store.cases import count, guard_all, newest_first
from handraise.store.lookup import find_case
from handraise.store.store import Store
from handraise.store.transaction import Transaction


def covering(
    transaction: Transaction, setup: Setup, case: Case, rule: Rule, task: Task | None
) -> Case | None:
    """The case whose grant covers this new one. It is guarded, so a use never follows the grant's end."""
    scope, policy, now = granting.scope_of(case, rule), setup.router, case.created_at
    for origin in guard_all(transaction, f"grant-scope:{scope}") if scope else ():
        grant = origin.live_grant
        is_in_force = grant and not granting.why_over(origin, grant, policy, now, task)
        if grant and is_in_force and granting.decides_alone(case, rule, grant, policy, now):
            return origin
    return None


def list_grants(
    store: Store, setup: Setup, caller: Caller, now: float, *, ended: bool, cursor: str | None, limit: int
) -> tuple[list[Case], str | None]:
    """One's own, or everyone's for admins and auditors. With `ended`, those too."""
    _require_person(caller)
    whose = "" if setup.router.sees_all(caller.name, now) else f":{caller.name}"
    return _page(store, f"grants{whose}" if ended else f"grants-live{whose}", cursor, limit)


def visible_grant(store: Store, setup: Setup, caller: Caller, grant_id: str, now: float) -> Case:
    _require_person(caller)
    case = find_case(store, grant_id)
    grant = case and case.grant
    may_see = grant and grant.until and (grant.by == caller.name or setup.router.sees_all(caller.name, now))
    if case is None or not may_see:
        raise Problem(404, "not_found", Phrase("There is no such grant, or it is not yours to see."))
    return case


def uses_of(store: Store, origin: Case, cursor: str | None, limit: int) -> tuple[list[Case], str | None]:
    return _page(store, f"granted:{origin.id}", cursor, limit)


def use_count(store: Store, origin: Case) -> int:
    return count(store, f"granted:{origin.id}")


def _require_person(caller: Caller) -> None:
    if caller.person is None:
        raise Problem(403, "forbidden", "Grants are for people. Use a person's token.")


def _page(store: Store, index: str, cursor: str | None, limit: int) -> tuple[list[Case], str | None]:
    if not 0 < limit <= MOST_PER_PAGE:
        raise invalid(f"limit is {limit}; it must be from 1 to {MOST_PER_PAGE}.")
    cases = list(islice(newest_first(store, [index], cursor, limit + 1), limit + 1))
    return cases[:limit], cases[limit - 1].id if len(cases) > limit else None
