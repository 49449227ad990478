"""Limits that use up: a rule's budget, and a learned rule's cap."""

from datetime import datetime
from decimal import Context, Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from handraise.engine.rule import Budget
from handraise.model.request import Request
from handraise.util import exact_json, limits

DAY = 86400
# How each period is written, and a time after which its counter is surely of no use.
_PERIODS = {
    "hour": ("%Y-%m-%dT%H", 2 * DAY),
    "day": ("%Y-%m-%d", 3 * DAY),
    "week": ("%G-W%V", 9 * DAY),
    "month": ("%Y-%m", 33 * DAY),
}
# Wide enough that no sum of numbers that a request may hold is rounded.
EXACT = Context(prec=4 * limits.NUMBER_DIGITS)


class Charge(NamedTuple):
    """What going ahead would take from one counter."""

    counter: str
    amount: Decimal
    limit: Decimal
    keep_for: float
    refusal: str


def period(per: str, now: float, timezone: ZoneInfo) -> str:
    return datetime.fromtimestamp(now, timezone).strftime(_PERIODS[per][0])


def budget_charge(
    agent: str, request: Request, rule: str, budget: Budget, now: float, timezone: ZoneInfo
) -> Charge | None:
    """None where the request has no amount that can be counted."""
    value = 1 if budget.of is None else request.args.get(budget.of.removeprefix("args."))
    if not exact_json.is_number(value) or (amount := Decimal(str(value))) < 0:
        return None
    return Charge(
        f"budget:{agent}:{period(budget.per, now, timezone)}:{rule}:{budget.of or ''}",
        amount,
        budget.limit,
        _PERIODS[budget.per][1],
        f"This would go over the budget of {budget.limit:,f} per {budget.per}.",
    )
