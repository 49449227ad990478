"""Joins grants to the store: which one covers a new request, and who may see which."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from handraise.bot.commands.access import MOST_PER_PAGE
from handraise.bot.directory.setup import Caller, Setup
from handraise.engine.actions import judge
from handraise.engine.actions.grant import scope_of, why_over
from handraise.engine.rule import Rule
from handraise.model.case import Case
from handraise.model.commands import EndGrant
from handraise.model.task import Task
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import count, guard_all, guard_case, newest_first
from handraise.store.requests.lookup import find_case
from handraise.store.store import Store
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid


def covering(
    transaction: Transaction, setup: Setup, case: Case, rule: Rule, task: Task | None
) -> Case | None:
    """The case whose grant covers this new one. It is guarded, so a use never follows the grant's end."""
    scope, policy, now = scope_of(case, rule), setup.router, case.created_at
    for origin in guard_all(transaction, f"grant-scope:{scope}") if scope else ():
        grant = origin.live_grant
        is_in_force = grant and not why_over(origin, grant, policy, now, task)
        if grant and is_in_force and not judge.objection(case, [grant.by], policy, now, grant):
            return origin
    return None


def contradicted(
    transaction: Transaction, setup: Setup, before: Case, case: Case
) -> Iterator[tuple[Case, EndGrant]]:
    """Each grant that would cover what a person has just refused, taken back or undone, and how it ends.

    Otherwise the agent would only have to ask again.
    """
    decision, regret = case.decision, case.regret
    if regret is not None and before.regret is None and regret.via != "rule":
        ending = EndGrant("revoked", regret.by, regret.via)
    elif before.is_open and decision and decision.by and decision.status in ("rejected", "returned"):
        ending = EndGrant("rejected", decision.by[-1], decision.via)
    else:
        return
    scopes = set()
    for each in (case, replace(case, args=case.request.args)):
        with suppress(Problem):
            scopes.add(scope_of(each, judge.todays_rule(each, setup.router)))
    indexes = [f"{name}:{scope}" for scope in scopes if scope for name in ("grant-scope", "grant-in-grace")]
    origins = {each.id: each for index in indexes for each in guard_all(transaction, index)}
    if decision and decision.grant and (used := guard_case(transaction, decision.grant)):
        origins[used.id] = used
    yield from ((origin, ending) for origin in origins.values() if origin.id != case.id)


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
