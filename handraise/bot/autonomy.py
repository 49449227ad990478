"""How much freedom a new request gets."""

from handraise.bot.setup import Setup
from handraise.core.case import Case
from handraise.core.lifecycle import Grant
from handraise.core.rule import Rule
from handraise.store.transaction import Transaction


def grant(transaction: Transaction, setup: Setup, case: Case, rule: Rule, now: float) -> Grant:
    """Called within the commit that opens `case`, unless a stop switch or its task already says to ask."""
    request = case.request
    if rule.autonomy == "deny":
        return Grant("deny")
    if rule.autonomy in ("allow", "notify"):
        if request.kind in ("approve", "notify"):
            return Grant(rule.autonomy)
        if request.suggested is not None:
            return Grant(rule.autonomy, answer=request.suggested)
    return Grant("ask")


def observe(transaction: Transaction, setup: Setup, before: Case | None, case: Case, now: float) -> None:
    """Called within every commit that changes a case."""
